"""What an operator's work costs, and what it holds up. And what idle namespaces cost."""

import asyncio
import random
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import psutil

from bench import rig, workload
from bench.ingest import until_warned
from bench.measuring import against, say
from bench.soak import day_of_calls
from forewarn import ForewarnError
from forewarn_shared.review import DAY
from forewarn_shared.settings import Settings
from forewarn_shared.wire.events import encode_event
from forewarn_workers.feed.lease import leased
from forewarn_workers.fold.settle import rebuild
from forewarn_workers.operate.controls import set_mode
from forewarn_workers.operate.erasing import erase
from forewarn_workers.operate.revoking import revoke
from forewarn_workers.runtime.services import Services, connect
from forewarn_workers.store.namespaces import Revocation
from forewarn_workers.store.target import Target

_SIZES, _SUBJECTS, _IDLE = (3_200, 32_000), 7, 200


def _subjects_run(number: int) -> Iterator[bytes]:
    """The same calls as everybody's, so that it shares their counts."""
    whose = {"run": f"run-{number}", "source": "agent-0", "subject": f"customer-{number}"}
    yield encode_event("run_started", at=time.time(), **whose)
    for step in range(20):
        said: dict[str, Any] = {
            "ok": step % 5 > 0,
            "output": "done" if step % 5 else "no such customer",
        }
        said |= {"tool": "get_customer", "args": {"email": f"user{number}{step}@example.com"}}
        yield encode_event("step", at=time.time(), step=str(step), **said, **whose)


def run(settings: Settings) -> None:
    print("Erasing one subject, whose run has 20 steps")
    with rig.workers(settings, 1, ["ingest", "fold", "embed", "jobs"]):
        small, large = (asyncio.run(_beside(settings, size)) for size in _SIZES)
        against("beside ten times the events", large / small, "x", 1.5, at_most=True)


async def _beside(settings: Settings, size: int) -> float:
    name, calls = f"beside-{size}", iter(workload.calls(0, 50_000))
    rig.load(settings, name, day_of_calls(random.Random(0), time.time() - DAY, size))
    for number in range(_SUBJECTS):
        rig.load(settings, name, _subjects_run(number))
    rig.settle(settings, name)
    async with connect(settings) as services:
        watch = partial(_watched, services, name, calls)
        targets = [Target(subject=f"customer-{number}") for number in range(_SUBJECTS)]
        times: list[float] = []

        async def erase_each() -> None:
            for target in targets:
                began = time.perf_counter()
                await erase(services, name, target, "operator")
                times.append(time.perf_counter() - began)

        async def under_the_lock(work: Callable[..., Awaitable[object]], *more: object) -> None:
            async with leased(services, name, "operator") as lease:
                await work(lease, *more)

        await watch(f"{_SUBJECTS} erasures beside {size:,} events", erase_each())
        say("  the median erasure", f"{median(times):.2f} s")
        if size == max(_SIZES):
            await watch("a rebuild", under_the_lock(rebuild))
            await watch("a revocation", under_the_lock(revoke, Revocation("agent-1"), "operator"))
    return median(times)


async def _watched(
    services: Services,
    name: str,
    calls: Iterator[workload.Failure],
    label: str,
    work: Awaitable[None],
) -> None:
    """Meanwhile facts are written, the mode is changed and failures are reported, in turn."""
    settings, done = services.settings, threading.Event()
    longest, failed = dict.fromkeys(("fact", "mode", "warning"), 0.0), []

    async def change_mode() -> float:
        async with connect(settings) as own:
            began = time.perf_counter()
            async with leased(own, name) as lease:
                await set_mode(lease, "warn", "operator")
            return time.perf_counter() - began

    def meanwhile() -> None:
        with rig.guard(settings, name) as a, rig.guard(settings, name) as b:
            while not done.wait(0.1):
                began = time.perf_counter()
                try:
                    a.facts.write(f"key.{began}", "a value", on_conflict="overwrite")
                except ForewarnError as error:
                    failed.append(error)
                waits = time.perf_counter() - began, asyncio.run(change_mode())
                for what, wait in zip(
                    longest, (*waits, until_warned(a, b, next(calls))), strict=True
                ):
                    longest[what] = max(longest[what], wait)

    watching, began = asyncio.create_task(asyncio.to_thread(meanwhile)), time.perf_counter()
    await work
    seconds = time.perf_counter() - began
    done.set()
    await watching
    say(label, f"{seconds:.1f} s")
    say("  the longest wait meanwhile", ", ".join(f"{n} {one:.2f} s" for n, one in longest.items()))
    against("  fact writes that failed", len(failed), "", 0, at_most=True)


def idle(settings: Settings) -> None:
    print("An idle worker with every role but web")
    with rig.workers(settings, 1, ["ingest", "fold", "embed", "search", "jobs"]) as [worker]:
        process, made = psutil.Process(worker.process.pid), 0
        for count in 1, _IDLE:
            for number in range(made, count):
                rig.load(settings, f"idle-{number}", [rig.failure_event(workload.calls(0, 1)[0])])
            for number in range(made, made := count):
                rig.settle(settings, f"idle-{number}")
            # Past the first snapshots, and then for a whole round of them.
            time.sleep(65 if count > 1 else 5)
            process.cpu_percent()
            time.sleep(60 if count > 1 else 15)
            say(f"{count} namespace(s)", f"{process.cpu_percent():.1f}% of a core")
