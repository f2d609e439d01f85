"""The rate of ingest, and the time from one agent's failure to another's warning."""

import asyncio
import itertools
import json
import logging
import multiprocessing
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import asyncpg
from redis.asyncio import Redis

from bench import rig, workload
from bench.measuring import against, say, spread
from forewarn import SyncGuard
from forewarn_shared.lessons.sighting import read
from forewarn_shared.settings import Settings
from forewarn_shared.traces import read_runs, trace_files
from forewarn_shared.wire.events import EVENT_FIELD, new_id
from forewarn_shared.wire.keys import Keys
from forewarn_workers.runtime.streams import backlog
from forewarn_workers.store.events import SHARDS
from forewarn_workers.store.namespaces import lock_key

Events = list[dict[str, object]]

# What two workers of one namespace cannot hold at once: its locks, and the rows of counts that any
# batch may add to, which are locked from the first of them to the commit.
_HELD = """SELECT (classid::bigint << 32) | objid::bigint FROM pg_locks
           WHERE locktype = 'advisory' AND granted AND mode = 'ExclusiveLock'
           UNION SELECT 0 FROM pg_locks WHERE mode = 'RowExclusiveLock'
                 AND relation = 'action_counts'::regclass"""
_SUCCESSES, _BACKLOGS = 20_000, 5
_AGENTS, _STEPS_A_SECOND = 10_000, 1 / 10


class Drained(NamedTuple):
    # Seconds until all was counted and served, and until its fixes were mined too.
    served: float
    mined: float
    # For each lock, the share of that time in which it was held.
    held: dict[str, float]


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
    bodies, began = [one.decode() for one in fresh(events)], time.perf_counter()
    for body in bodies:
        read("bare", body)
    say(
        "reading each call and result, and nothing else",
        f"{len(events) / (time.perf_counter() - began):,.0f} events/s",
    )
    rates, alone = {}, None
    for count, spaces in (1, 1), (2, 1), (2, 2):
        names = [f"mix-{count}-{spaces}-{number}" for number in range(spaces)]
        with rig.workers(settings, count):
            for name in names:
                rig.load(settings, name, fresh(events), announce=False)
            drained = asyncio.run(_drain(settings, names))
        served, mined = rates[count, spaces] = [len(events) * spaces / one for one in drained[:2]]
        label = f"{count} worker(s), {spaces} namespace(s)"
        say(f"{label}: until served; until mined", f"{served:,.0f}; {mined:,.0f} events/s")
        say("  locks held", ", ".join(f"{n} {one:.0%}" for n, one in sorted(drained.held.items())))
        if alone is None:
            alone = drained
            against("  share of the bare loop, until served", 100 * served / floor, "%", 15)
        if spaces == 1:
            against("  the busiest lock", 100 * max(drained.held.values()), "%", 30, at_most=True)
    ratio = 100 * rates[2, 1][1] / rates[2, 2][1]
    against("two workers on one namespace, of two on two", ratio, "%", 85)
    assert alone is not None
    _size(events, rates[1, 1][1], max(alone.held.values()))
    with rig.workers(settings, 1, ["fold", "embed"]):
        ready = time.perf_counter()
        rig.settle(settings, "mix-1-1-0")
    say("embedding all that one run taught, afterwards", f"{time.perf_counter() - ready:.1f} s")
    _latency(settings, events, rates[1, 1][1] / 2)
    _behind_successes(settings, events)


def _size(events: Events, sustained: float, serial: float) -> None:
    ceiling = sustained / serial
    say("one namespace's ceiling: one worker over the busiest lock", f"{ceiling:,.0f} events/s")
    steps = sum(event["kind"] == "step" for event in events)
    needed = _AGENTS * _STEPS_A_SECOND * len(events) / steps
    say(
        f"{_AGENTS:,} agents, each taking a step in {1 / _STEPS_A_SECOND:.0f} s",
        f"{needed:,.0f} events/s: {needed / sustained:.1f} workers, {needed / ceiling:.0%} of that",
    )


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


async def _drain(settings: Settings, names: list[str]) -> Drained:
    redis, database = (
        Redis.from_url(settings.url or ""),
        await asyncpg.connect(settings.database_url),
    )
    locks = {lock_key(names[0], one): one for one in ("lease", "counts")} | {0: "shared rows"}
    locks |= {lock_key(names[0], "mining", part): f"mining {part}" for part in range(SHARDS)}
    held: Counter[str] = Counter()
    began, samples = time.perf_counter(), 0

    async def is_left(name: str, queues: Sequence[str]) -> bool:
        if await backlog(redis, Keys(name).events):
            return True
        # In one statement, since work moves from each queue to the next.
        left = " OR ".join(f"EXISTS (SELECT FROM {one} WHERE namespace = $1)" for one in queues)
        return bool(await database.fetchval(f"SELECT {left}", name))

    for name in names:
        rig.load(settings, name, [])

    async def until(condition: Callable[[str], Awaitable[bool]]) -> None:
        nonlocal samples
        for name in names:
            while await condition(name):
                held.update(locks.get(row[0], "") for row in await database.fetch(_HELD))
                samples += 1
                await asyncio.sleep(0.03)

    await until(partial(is_left, queues=["unfolded"]))
    # Mining begins now, and what it leaves stale is not what counting did.
    last = await database.fetchval("SELECT coalesce(max(number), 0) FROM stale")
    counted = f"(SELECT * FROM stale WHERE number <= {last}) s"
    await until(partial(is_left, queues=[counted, "outbox"]))
    served = time.perf_counter() - began
    await until(partial(is_left, queues=["unmined", "stale", "outbox"]))
    mined = time.perf_counter() - began
    await asyncio.gather(redis.aclose(), database.close())
    shares = {name: held[name] / samples for name in ("lease", "counts", "shared rows")}
    shares["a shard's mining"] = max(held[f"mining {part}"] for part in range(SHARDS)) / samples
    return Drained(served, mined, shares)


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
            seconds.append(until_warned(a, b, call))
            time.sleep(0.02)
        fleet.join()
    say(f"{len(seconds)} failures", spread(seconds))
    against("  p99", spread(seconds).p99 * 1000, " ms", 250, at_most=True)


def until_warned(a: SyncGuard, b: SyncGuard, call: workload.Failure) -> float:
    began, marker = time.perf_counter(), f"marker {call.args}"
    a.record(tool=call.tool, args=call.args, feedback=marker)
    while not any(
        one.feedback == marker for one in b.before_step(tool=call.tool, args=call.args).warnings
    ):
        time.sleep(0.005)
    return time.perf_counter() - began


def _behind_successes(settings: Settings, events: Events) -> None:
    print(f"The same, behind {_SUCCESSES:,} successes that have just reached Redis")
    successes = [event for event in events if event.get("ok")]
    calls, seconds = iter(workload.calls(5000, 6000)), []
    with rig.workers(settings):
        for name in (f"behind-{number}" for number in range(_BACKLOGS)):
            with rig.guard(settings, name) as a, rig.guard(settings, name) as b:
                until_warned(a, b, next(calls))
                again = itertools.chain.from_iterable(map(fresh, itertools.repeat(successes)))
                rig.load_at_once(settings, name, list(itertools.islice(again, _SUCCESSES)))
                # The first is behind all of them in Redis, and the others in Postgres too.
                seconds += [until_warned(a, b, next(calls)) for _ in range(20)]
                rig.wait_until_counted(settings, name)
    say(f"{len(seconds)} failures", spread(seconds))
    say("  the first of each backlog", ", ".join(f"{one * 1000:.0f} ms" for one in seconds[::20]))
    against("  p99", spread(seconds).p99 * 1000, " ms", 1000, at_most=True)
