"""Reviewing a tool call, publishing, a client's start and its memory."""

import asyncio
import json
import multiprocessing
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.synchronize import Event
from pathlib import Path

import redis.asyncio

from bench import peer, rig, workload
from bench.measuring import Spread, against, first_line, say, spread, timed
from forewarn import SyncGuard
from forewarn_shared.settings import Settings

_STEPS_A_RUN = 20
_FEED_RATE = 100
# A real agent waits for its tool and its model, and the processor's caches go cold meanwhile.
_PAUSE = 0.005
_START = """
import sys
from forewarn import SyncGuard
guard = SyncGuard(*sys.argv[1:], deadline=60)
assert guard.before_step(tool="bash", args={"command": "ls"}).status == "checked"
print("answered", flush=True)
import os, subprocess
print(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())], text=True))
"""


def run(settings: Settings, peer_python: Path, cache: Path, sizes: tuple[int, int]) -> None:
    print("Tool calls")
    peer_start, theirs = _peer(peer_python, cache)
    say(f"DriftGuard at {peer.LESSONS:,} lessons", theirs)
    client_python = _light_install(cache / "client")
    medians, stored = [], 0
    with rig.workers(settings):
        for size in sizes:
            rig.load(settings, "calls", map(rig.failure_event, workload.calls(stored, size)))
            rig.wait_until_counted(settings, "calls")
            stored = size
            with rig.guard(settings, "calls") as guard, _live_feed(settings, size):
                ours = _reviews(guard, 200_000 + size, _PAUSE)
                say(f"Forewarn at {size:,} lessons, feed live", ours)
                unpaused = _reviews(guard, 205_000 + size, 0)
                say("  with no pause between steps, as DriftGuard is timed", unpaused)
                sample = random.Random(3).sample(workload.calls(0, size), 2000)
                warned = [
                    guard.before_step(tool=one.tool, args=one.args).warnings for one in sample
                ]
            medians.append(ours.median)
            command = [client_python, "-I", "-c", _START, settings.url or "", "calls"]
            start, resident = sorted(first_line(command) for _ in range(5))[2]
            if size == sizes[0]:
                against("  times faster at the median", theirs.median / ours.median, "x", 100)
                against("    with no pause", theirs.median / unpaused.median, "x", 100)
                against("  times faster at p99", theirs.p99 / ours.p99, "x", 20)
                say("  start to first answer", f"{start:.2f} s; DriftGuard {peer_start:.1f} s")
                against("  times sooner", peer_start / start, "x", 15)
                continue
            against(
                "  median, over that of the smaller",
                ours.median / medians[0],
                "x",
                1.5,
                at_most=True,
            )
            against(
                "  stored lessons that still warn", 100 * sum(map(bool, warned)) / 2000, "%", 99
            )
            say("  start to first answer", f"{start:.2f} s")
            against(
                "  the client process, resident",
                int(resident) * 1024 / 1e6,
                " MB",
                100,
                at_most=True,
            )
        _publishing(settings)


def _light_install(folder: Path) -> str:
    """The plain client, installed as the peer is: compiled, and without our tools beside it."""
    root, python = Path(__file__).resolve().parents[2], str(folder / "bin" / "python")
    subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
    install = ["install", "--quiet", "--constraint", root / "ops" / "constraints.txt", root]
    subprocess.run([python, "-I", "-m", "pip", *map(str, install)], check=True)
    return python


def _peer(python: Path, cache: Path) -> tuple[float, Spread]:
    store = cache / "driftguard"
    command = [str(python.absolute()), "-m", "bench.peer"]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent.parent.resolve())}
    if not (store / "driftguard_graph.json").exists():
        store.mkdir(parents=True, exist_ok=True)
        subprocess.run([*command, "fill"], cwd=store, env=environment, check=True)
    quiet = subprocess.DEVNULL
    start, times = first_line([*command, "time"], cwd=store, env=environment, stderr=quiet)
    return start, spread(json.loads(times))


def _reviews(guard: SyncGuard, start: int, pause: float) -> Spread:
    """Unseen calls, in runs that have a history of their own."""
    seconds = []
    for number, call in enumerate(workload.calls(start, start + 3000)):
        if number % _STEPS_A_RUN == 0:
            run = guard.run("Keep the service healthy", agent="timed")
        began = time.perf_counter()
        review = run.before_step(tool=call.tool, args=call.args)
        seconds.append(time.perf_counter() - began)
        assert review.status == "checked", review.reason
        ok = number % 4 != 0
        run.after_step(review, ok=ok, output="done" if ok else call.error)
        if pause:
            time.sleep(pause)
    return spread(seconds)


@contextmanager
def _live_feed(settings: Settings, size: int) -> Iterator[None]:
    """The other agents have a process of their own, as they would in a fleet."""
    spawn = multiprocessing.get_context("spawn")
    began, stop = spawn.Event(), spawn.Event()
    others = spawn.Process(target=_keep_failing, args=(settings, size, began, stop))
    others.start()
    began.wait()
    yield
    stop.set()
    others.join()


def _keep_failing(settings: Settings, size: int, began: Event, stop: Event) -> None:
    calls, at_once = workload.calls(400_000 + size, 405_000 + size), _FEED_RATE // 5
    began.set()
    for first in range(0, len(calls), at_once):
        rig.load(settings, "calls", map(rig.failure_event, calls[first : first + at_once]))
        if stop.wait(0.2):
            return


def _publishing(settings: Settings) -> None:
    print("Publishing")
    results: dict[bool, list[float]] = {True: [], False: []}
    pings, records = [], []
    with (
        rig.guard(settings, "publishing") as guard,
        redis.Redis.from_url(settings.url or "") as bare,
    ):
        for number, call in enumerate(workload.calls(0, 2000)):
            if number % _STEPS_A_RUN == 0:
                run = guard.run()
            review, ok = run.before_step(tool=call.tool, args=call.args), number % 4 != 0
            time.sleep(_PAUSE)
            began = time.perf_counter()
            run.after_step(review, ok=ok, output=call.error)
            results[ok].append(time.perf_counter() - began)
            time.sleep(_PAUSE)
            pings += timed(lambda _: bare.ping(), [None])
            time.sleep(_PAUSE)
            records += timed(lambda one: guard.record(one.text, one.error), [call])
    ours = spread(results[True] + results[False])
    say("after_step", ours)
    say("  the quarter of them that report a failure", spread(results[False]))
    say("record, which only publishes", spread(records))
    say("a bare PING, over a unix socket", spread(pings))
    from_asyncio = asyncio.run(_async_pings(settings))
    say("  the same from asyncio", from_asyncio)
    against("  after_step in PINGs", ours.median / spread(pings).median, "x", 1, at_most=True)
    against("    in PINGs from asyncio", ours.median / from_asyncio.median, "x", 1, at_most=True)


async def _async_pings(settings: Settings) -> Spread:
    seconds = []
    async with redis.asyncio.Redis.from_url(settings.url or "") as bare:
        for _ in range(1000):
            await asyncio.sleep(_PAUSE)
            began = time.perf_counter()
            await bare.ping()
            seconds.append(time.perf_counter() - began)
    return spread(seconds)
