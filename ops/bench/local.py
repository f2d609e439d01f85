"""Measures the local stack that agents wake: the time to its first answer, and what it costs idle.

Exits 1 if it holds more than 250 MB.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from bench.measuring import against, hardware, say
from forewarn import SyncGuard
from forewarn._waking import wake
from forewarn_shared.settings import Settings
from forewarn_workers.cli import on_demand
from forewarn_workers.runtime.requests import ask_and_wait

LIMIT_MB = 250


def teach(data: Path) -> None:
    with SyncGuard(data_dir=data) as guard:
        for number in range(200):
            with guard.run(context={"repo": f"repo-{number % 10}"}) as run:
                for step in range(5):
                    target = f"target-{'abcdefghij'[number // 20]}{'vwxyz'[step]}"
                    output = f"make: *** No rule to make target '{target}'.  Stop."
                    call = {"command": f"make {target}"}
                    run.record_step(tool="shell", args=call, ok=step > 1, output=output)
        guard.settle(300)


def processes(data: Path) -> list[psutil.Process]:
    wanted = ["forewarn_workers.keeper", str(data)]
    [keeper] = (
        one for one in psutil.process_iter(["cmdline"], []) if one.info["cmdline"][-2:] == wanted
    )
    return [keeper, *keeper.children(recursive=True)]


def cpu_seconds(found: list[psutil.Process]) -> float:
    return float(sum(sum(one.cpu_times()[:2]) for one in found))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=3)
    parser.add_argument("--idle", type=float, default=30, metavar="SECONDS")
    options = parser.parse_args()
    print(hardware())
    with tempfile.TemporaryDirectory(prefix="forewarn") as folder:
        data = Path(folder).resolve()
        settings = Settings(data_dir=data, http_port=0)
        try:
            began = time.perf_counter()
            on_demand.enable(settings)
            say("the very first start", f"{time.perf_counter() - began:.1f} s")
            teach(data)
            starts = []
            for _ in range(options.starts):
                on_demand.stop(settings)
                began = time.perf_counter()
                wake(data, wait=60)
                taking = time.perf_counter() - began
                ask_and_wait(settings, "review", {"now": 0}, timeout=60)
                starts.append((taking, time.perf_counter() - began, cpu_seconds(processes(data))))
            labels = "until Redis takes steps", "until the first review", "processor time for that"
            for label, seconds in zip(labels, zip(*starts, strict=True), strict=True):
                say(f"from sleep, {label}", f"{statistics.median(seconds):.2f} s")
            teach(data)
            time.sleep(10)
            found = processes(data)
            before = cpu_seconds(found)
            time.sleep(options.idle)
            say("idle, of one core", f"{(cpu_seconds(found) - before) / options.idle:.1%}")
            held = [one.memory_full_info() for one in found]
        finally:
            on_demand.disable(settings)
    resident = sum(one.rss for one in held) / 1e6
    say(f"idle, resident in {len(held)} processes, shared pages in each", f"{resident:.0f} MB")
    shared_once = sum(one.pss for one in held) / 1e6
    against("idle, shared pages counted once (PSS)", shared_once, " MB", LIMIT_MB, at_most=True)
    return int(shared_once > LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
