"""The rate of ingest, and the time from one agent's failure to another's warning."""

import asyncio
import json
import logging
import multiprocessing
import random
import time
from collections import Counter
from collections.abc import Iterator

import asyncpg
import psutil
from redis.asyncio import Redis

from bench import rig, workload
from bench.measuring import against, say, spread
from forewarn import SyncGuard
from forewarn_shared.settings import Settings
from forewarn_shared.traces import read_runs, trace_files
from forewarn_shared.wire.events import EVENT_FIELD, new_id
from forewarn_shared.wire.keys import Keys
from forewarn_workers.runtime.streams import backlog

Events = list[dict[str, object]]

# A worker waits for its turn outside Postgres, so only the time that leases are held shows a queue.
_WAITS = """SELECT coalesce(wait_event_type, 'running') FROM pg_stat_activity
            WHERE state = 'active' AND pid <> pg_backend_pid()
            AND backend_type = 'client backend'
            UNION ALL SELECT 'holding a lease' FROM pg_locks WHERE locktype = 'advisory'"""
_LEFT = """SELECT (SELECT count(*) FROM (SELECT FROM unfolded WHERE namespace = $1 LIMIT 1) u)
                  + (SELECT count(*) FROM outbox WHERE namespace = $1)
                  + coalesce((SELECT length(unsent) FROM namespaces WHERE namespace = $1), 1)"""


def trace_events(paths: list[str]) -> Events:
    """What a client publishes for these runs, shuffled so that the mix is the same throughout."""
    runs = [run for path in trace_files(paths) for run in read_runs(path, print)]
    random.Random(0).shuffle(runs)
    # Nothing is sent, so the lack of a server is no news.
    logging.getLogger("forewarn").setLevel(logging.ERROR)
    guard = SyncGuard(policy="record_only")
    with guard._core.holding():
        for recorded in runs:
            run = guard.run(recorded.goal, agent=recorded.agent)
            for step in recorded.steps:
                if step.kind != "tool":
                    (run.user if step.kind == "user" else run.reasoning)(step.text)
                elif step.ok is not None:
                    run.record_step(tool=step.tool, args=step.args, ok=step.ok, output=step.output)
            run.finish(recorded.success)
        held = guard._core._held or []
        events = [json.loads(event) for event in held]
        held.clear()
    guard.close(0)
    return events


def fresh(events: Events) -> Iterator[bytes]:
    """The same runs once more, under new ids and at the present time."""
    suffix = new_id()[:8]
    for event in events:
        new = {"id": new_id(), "run": f"{event['run']}{suffix}", "at": time.time()}
        yield json.dumps(event | new, ensure_ascii=False).encode()


def run(settings: Settings, events: Events) -> None:
    print(f"Ingest of {len(events):,} events")
    rig.load(settings, "bare", fresh(events), announce=False)
    floor = len(events) / asyncio.run(_bare_loop(settings))
    say("a bare loop: read, insert, acknowledge", f"{floor:,.0f} events/s")
    rates = []
    for count, spaces in (1, 1), (2, 1), (4, 1), (2, 2):
        names = [f"mix-{count}-{spaces}-{number}" for number in range(spaces)]
        with rig.workers(settings, count) as workers:
            for name in names:
                rig.load(settings, name, fresh(events), announce=False)
            processes = [psutil.Process(worker.process.pid) for worker in workers]
            cpu = -sum(sum(process.cpu_times()[:2]) for process in processes)
            seconds, waits = asyncio.run(_until_served(settings, names))
            cpu += sum(sum(process.cpu_times()[:2]) for process in processes)
        rates.append(len(events) * spaces / seconds)
        busy = ", ".join(f"{name} {share:.2f}" for name, share in sorted(waits.items()))
        say(f"{count} worker(s), {spaces} namespace(s), until served", f"{rates[-1]:,.0f} events/s")
        say("  cores in workers; Postgres sessions by state", f"{cpu / seconds:.2f}; {busy}")
        if len(rates) == 1:
            against("  share of the bare loop", 100 * rates[0] / floor, "%", 15)
            with rig.workers(settings, 1, ["fold", "embed"]):
                ready = time.perf_counter()
                rig.settle(settings, names[0])
            say(
                "  embedding all that it taught, afterwards", f"{time.perf_counter() - ready:.1f} s"
            )
    _latency(settings, events, rates[0] / 2)


async def _bare_loop(settings: Settings) -> float:
    redis, stream = Redis.from_url(settings.url or ""), Keys("bare").events
    database = await asyncpg.connect(settings.database_url)
    await database.execute("CREATE TABLE bare (id text PRIMARY KEY, body text)")
    await redis.xgroup_create(stream, "bare", id="0")
    began = time.perf_counter()
    while found := await redis.xreadgroup("bare", "one", {stream: ">"}, count=settings.batch_size):
        bodies = [fields[EVENT_FIELD].decode() for _, fields in found[0][1]]
        rows = [(json.loads(body)["id"], body) for body in bodies]
        await database.executemany("INSERT INTO bare VALUES ($1, $2) ON CONFLICT DO NOTHING", rows)
        await redis.xack(stream, "bare", *(entry for entry, _ in found[0][1]))
    seconds = time.perf_counter() - began
    await redis.delete(stream)
    await asyncio.gather(redis.aclose(), database.close())
    return seconds


async def _until_served(settings: Settings, names: list[str]) -> tuple[float, dict[str, float]]:
    redis, database = (
        Redis.from_url(settings.url or ""),
        await asyncpg.connect(settings.database_url),
    )
    waits: Counter[str] = Counter()
    began, samples = time.perf_counter(), 0
    for name in names:
        rig.load(settings, name, [])
    for name in names:
        while await backlog(redis, Keys(name).events) or await database.fetchval(_LEFT, name):
            waits.update([row[0] for row in await database.fetch(_WAITS)])
            samples += 1
            await asyncio.sleep(0.05)
    seconds = time.perf_counter() - began
    await asyncio.gather(redis.aclose(), database.close())
    return seconds, {state: count / samples for state, count in waits.items()}


def _background(settings: Settings, events: Events, rate: float) -> None:
    began, batch = time.perf_counter(), []
    for number, event in enumerate(fresh(events), 1):
        batch.append(event)
        if len(batch) >= rate / 50:
            rig.load(settings, "latency", batch)
            batch = []
            time.sleep(max(0, began + number / rate - time.perf_counter()))


def _latency(settings: Settings, events: Events, rate: float) -> None:
    print(f"From one agent's failure to another's warning, beside {rate:,.0f} events/s")
    fleet = multiprocessing.get_context("spawn").Process(
        target=_background, args=(settings, events, rate)
    )
    seconds: list[float] = []
    with (
        rig.workers(settings),
        rig.guard(settings, "latency") as a,
        rig.guard(settings, "latency") as b,
    ):
        fleet.start()
        for call in workload.calls(0, 5000):
            if not fleet.is_alive():
                break
            began = time.perf_counter()
            a.record(tool=call.tool, args=call.args, feedback=f"marker {len(seconds)}")
            while not any(
                one.feedback == f"marker {len(seconds)}"
                for one in b.before_step(tool=call.tool, args=call.args).warnings
            ):
                time.sleep(0.005)
            seconds.append(time.perf_counter() - began)
            time.sleep(0.02)
        fleet.join()
    say(f"{len(seconds)} failures", spread(seconds))
    against("  p99", spread(seconds).p99 * 1000, " ms", 250, at_most=True)
