"""PYTHONPATH=ops python -m chaos [--short] [--seed N] [--events N]"""

import argparse
import asyncio
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

from chaos import checks
from chaos.faults import LEAST_EVENTS, storm
from chaos.fleet import running_fleet
from chaos.governing import KILLS, govern
from chaos.violation import Violation, in_time, say
from chaos.workload import NAMESPACE, events_of
from forewarn_shared.errors import ForewarnError
from forewarn_shared.review import DAY
from forewarn_workers.fold.settle import fold_all

_FULL, _SHORT, _MOST = 20_000, 1_300, 200_000


async def _calm_run(folder: Path, events: checks.Events) -> checks.Derived:
    """One producer and one worker, in order, with nothing going wrong."""
    roles = [("ingest", "fold")]
    async with running_fleet(folder, producers=1, workers=roles, replicas=0) as fleet:
        await fleet.until_ready()
        fleet.publish(events, random.Random())
        await fleet.flush()
        await fleet.until_stored()
        await fold_all(fleet.services, NAMESPACE)
        await checks.check_exactly_once(fleet, events)
        return await checks.derived(fleet)


async def _run(folder: Path, seed: int, total: int) -> int:
    # Just before a midnight, so that the counts span two periods.
    events = events_of(seed, total, (time.time() // DAY - 1) * DAY - 60)
    roles = [("ingest", "fold", "jobs")] * 2
    async with running_fleet(folder / "storm", producers=3, workers=roles, replicas=2) as fleet:
        # Meanwhile the replicas load their model.
        say("a calm run, to compare with")
        calm = await _calm_run(folder / "calm", events)
        say("waiting for the fleet")
        await fleet.until_ready()
        struck = await storm(fleet, events, seed)
        say("settling")
        await fleet.until_ready()
        await fleet.flush()
        await fleet.ask("settle")
        say("checking the counts")
        await checks.check_exactly_once(fleet, events)
        await checks.check_like_calm(fleet, calm)
        await checks.check_bad_events(fleet)
        say("checking the replicas")
        await checks.check_caches(fleet)
        await checks.check_search_replicas(fleet, events)
        await govern(fleet, calm)
        checks.check_logs(fleet)
        return struck + KILLS


async def _bounded_run(seed: int, total: int) -> int:
    task = asyncio.current_task()
    assert task is not None
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    with tempfile.TemporaryDirectory(prefix="forewarn-chaos-") as folder:
        async with in_time("the whole run", 300 + total / 25):
            return await _run(Path(folder), seed, total)


def main() -> int:
    parser = argparse.ArgumentParser(prog="chaos", description="See docs/evaluation.md.")
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="default: 1")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--events", type=int, default=_FULL, metavar="N", help=f"default: {_FULL}")
    size.add_argument("--short", action="store_true", help=f"{_SHORT} events, each fault once")
    options = parser.parse_args()
    seed, total = options.seed, _SHORT if options.short else options.events
    if not LEAST_EVENTS <= total <= _MOST:
        parser.error(f"--events must be from {LEAST_EVENTS} to {_MOST}")
    began = time.monotonic()
    try:
        struck = asyncio.run(_bounded_run(seed, total))
    except (Violation, ForewarnError) as error:
        print(f"FAILED (--seed {seed} --events {total}): {error}", file=sys.stderr)
        return 1
    except (KeyboardInterrupt, asyncio.CancelledError):
        return 130
    print(
        f"Passed in {time.monotonic() - began:.0f} s: {total:,} events through {struck} faults "
        f"(seed {seed}). None lost or counted twice; every replica agrees with Postgres."
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
