"""Whether a namespace stays the same size under months of calls with fresh ids."""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil

from bench import rig
from bench.measuring import against, first_line, say
from evaluate.score.ranking import ranking
from evaluate.score.replayed import replayed
from forewarn_shared.review import DAY
from forewarn_shared.settings import Settings
from forewarn_shared.wire.events import encode_event, new_id
from forewarn_shared.wire.keys import Keys
from forewarn_workers.fold.prune import expire_events, prune
from forewarn_workers.runtime.services import Services, connect

NAME, _DAYS, _CALLS_IN_A_RUN = "soak", 90, 10
# Each with the share of its calls that fail, and its error.
_CALLS = (
    ("get_order", '{{"order_id": "{uuid}"}}', 0.03, "order {uuid} not found"),
    ("get_customer", '{{"email": "user{number}@example.com"}}', 0.02, "no such customer"),
    ("refund", '{{"order_id": "ORD-{number}", "amount": {amount}}}', 0.05, "refund window closed"),
    ("bash", '{{"command": "git show {hash} --stat"}}', 0.03, "fatal: bad object {hash}"),
    ("read_file", '{{"path": "/tmp/jobs/{uuid}/report.json"}}', 0.02, "File does not exist."),
)
_CLIENT = """
import sys
from forewarn import SyncGuard
guard = SyncGuard(sys.argv[1], sys.argv[2], connect_timeout=60)
assert guard.before_step(tool="get_order", args={"order_id": "1"}).status == "checked"
print(flush=True)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmRSS")))
"""
_ROWS = ("events", "feature_counts", "action_counts", "lesson_counts", "served_counts")


def day_of_calls(chance: random.Random, start: float, calls: int) -> Iterator[bytes]:
    for number in range(calls):
        if number % _CALLS_IN_A_RUN == 0:
            run = {"run": new_id(), "source": f"agent-{chance.randrange(5)}"}
        tool, args, failing, error = chance.choice(_CALLS)
        values = {
            "uuid": uuid.UUID(int=chance.getrandbits(128), version=4),
            "number": chance.randrange(10**7, 10**8),
            "hash": f"{chance.getrandbits(160):040x}",
            "amount": chance.randrange(1, 200),
        }
        ok = chance.random() >= failing
        yield encode_event(
            "step",
            at=start + DAY * number / calls,
            step=str(number),
            tool=tool,
            args=json.loads(args.format(**values)),
            ok=ok,
            output="done" if ok else error.format(**values),
            **run,
        )


def run(settings: Settings, trace: Path | None, calls: int = 500_000) -> None:
    print(f"Soak: {calls:,} calls with fresh ids over {_DAYS} days, with each night's jobs")
    # The days lie in the past, so ingest must take them. The nightly jobs keep the default.
    patient = settings.model_copy(update={"retention_days": 2 * _DAYS})
    with rig.workers(patient, 1, ["ingest", "fold", "embed", "search"]) as [worker]:
        early, late = asyncio.run(_soak(settings, calls, worker.process.pid))
        for label, value in late.items():
            figures = f"{early[label]:,.2f}; {value:,.2f}"
            say(f"{label}, at {calls // 10:,} and {calls:,} calls", figures.replace(".00", ""))
            if not label.startswith("rows"):
                against("  ratio", value / early[label], "x", 2, at_most=True)
        if trace is not None:
            empty, soaked = (_ap(settings, trace, name) for name in ("empty", NAME))
            say(f"ap on {trace.name}: in an empty namespace; here", f"{empty:.3f}; {soaked:.3f}")
            against("  difference", abs(empty - soaked), "", 0.02, at_most=True)


async def _soak(settings: Settings, calls: int, worker: int) -> list[dict[str, float]]:
    chance, first, sizes = random.Random(0), (time.time() // DAY - _DAYS) * DAY, []
    async with connect(settings) as services:
        for day in range(1, _DAYS + 1):
            today = day * calls // _DAYS - (day - 1) * calls // _DAYS
            rig.load(settings, NAME, day_of_calls(chance, first + (day - 1) * DAY, today))
            rig.settle(settings, NAME)
            await prune(services, NAME, now=first + day * DAY, dry_run=False)
            await expire_events(services, NAME, now=first + day * DAY)
            if day in (_DAYS // 10, _DAYS):
                sizes.append(await _measure(services, worker))
    return sizes


async def _measure(services: Services, worker: int) -> dict[str, float]:
    settings = services.settings
    # The worker takes the snapshot, when the first of the clients finds none.
    await services.redis.delete(Keys(NAME).snapshot)
    starts = [
        first_line([sys.executable, "-c", _CLIENT, str(settings.url), NAME]) for _ in range(7)
    ]
    async with services.database.statements() as tx:
        rows = {
            f"rows in {table}": await tx.value(f"SELECT count(*) FROM {table}") for table in _ROWS
        }
    return {
        "snapshot, in MB": await services.redis.strlen(Keys(NAME).snapshot) / 1e6,
        "a client's first review, in s": median(seconds for seconds, _ in starts),
        "a client's memory, in MB": median(int(size) for _, size in starts) / 1e3,
        "the worker's memory, in MB": psutil.Process(worker).memory_info().rss / 1e6,
        **rows,
    }


def _ap(settings: Settings, trace: Path, name: str) -> float:
    urls = {"FOREWARN_URL": str(settings.url), "FOREWARN_DATABASE_URL": str(settings.database_url)}
    with tempfile.NamedTemporaryFile() as verdicts:
        replay = ["replay", str(trace), "--namespace", name, "--verdicts", verdicts.name]
        subprocess.run(
            [sys.executable, "-m", "forewarn_workers.cli", *replay],
            env=os.environ | urls,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        return ranking(replayed(Path(verdicts.name), [str(trace)])[trace.stem])
