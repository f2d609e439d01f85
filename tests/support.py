import asyncio
import inspect
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import forked
from forewarn_shared.actions import FEATURES_VERSION, parse_call, parse_text
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.wire.events import EVENT_FIELD, encode_event, new_id
from forewarn_shared.wire.feed import decode_change
from forewarn_shared.wire.keys import NAMESPACES, Keys
from forewarn_workers.feed.snapshots import read_snapshot
from forewarn_workers.fold.settle import fold_all, serve_afterwards
from forewarn_workers.ingest.consumer import Consumer
from forewarn_workers.operate.revoking import apply_revocations
from forewarn_workers.runtime.streams import backlog
from forewarn_workers.store import namespaces
from forewarn_workers.store.namespaces import Revocation

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
needs_traces = pytest.mark.skipif(not (SHARED / "traces").is_dir(), reason="no recorded traces")

CLONE = {"tool": "bash", "args": {"command": "git clone https://example.com/app.git"}}
NO_GIT = "bash: git: command not found"


async def done(value):
    """Lets one test drive both the sync and the async client."""
    return await value if inspect.isawaitable(value) else value


async def eventually(condition, timeout=40):
    deadline = time.monotonic() + timeout
    while not (result := await done(condition())):
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.05)
    return result


async def teach(guard, call=CLONE, *, ok=False, output=NO_GIT, runs=1, **run_options):
    for _ in range(runs):
        guard.run(**run_options).record_step(**call, ok=ok, output=output)
    assert await done(guard.settle())


async def teach_remedy(guard, **run_options):
    """Three runs lack git, install it and go on."""
    for _ in range(3):
        run = guard.run(**run_options)
        run.record_step(**CLONE, ok=False, output=NO_GIT)
        run.record_step(tool="bash", args={"command": "apt-get install -y git"}, ok=True)
        run.record_step(**CLONE, ok=True)
    assert await done(guard.settle())


def forewarn(*arguments, afresh=False, env=None, **options):
    """`afresh` starts a new interpreter, as a shell would."""
    if not afresh:
        return forked.forewarn(*arguments, env=env, **options)
    command = [sys.executable, "-P", "-m", "forewarn_workers.cli", *map(str, arguments)]
    environment = os.environ | (env or {})
    return subprocess.run(command, capture_output=True, text=True, env=environment, **options)


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == 0, result.stderr
    return result


def step(command, *, ok=False, output="it broke", run=None, source="coder", at=None, **more):
    call = {"tool": "bash", "args": {"command": command}, "ok": ok, "output": output}
    at = at or time.time()
    return encode_event("step", at=at, source=source, run=run, step=new_id(), **call, **more)


def recorded(action, feedback="it broke", *, ok=False, source="coder", at=None, **more):
    at = at or time.time()
    return encode_event(
        "recorded", at=at, source=source, action=action, feedback=feedback, ok=ok, **more
    )


async def serve_everything(lease):
    """Afresh, from the counts as they stand."""
    lease.stale.everything = True
    serve_afterwards(lease)


async def leave_out(lease, sources):
    await apply_revocations(lease, [Revocation(source) for source in sources])


class Bench:
    def __init__(self, services):
        self.services, self.redis = services, services.redis
        self.consumer = Consumer(services)

    def configure(self, **settings):
        self.services.settings = self.services.settings.model_copy(update=settings)

    async def publish(self, events, name="default"):
        pipeline = self.redis.pipeline().sadd(NAMESPACES, name)
        for event in events:
            pipeline.xadd(Keys(name).events, {EVENT_FIELD: event})
        await pipeline.execute()

    async def ingest(self, name="default"):
        while await backlog(self.redis, Keys(name).events):
            await self.consumer.consume()

    async def apply(self, events, name="default"):
        await self.publish(events, name)
        await self.ingest(name)
        await fold_all(self.services, name)

    async def rows(self, sql, **values):
        async with self.services.database.statements() as tx:
            return [tuple(row) for row in await tx.rows(sql, **values)]

    async def run(self, sql, **values):
        async with self.services.database.statements() as tx:
            await tx.run(sql, **values)

    async def served(self, name="default"):
        """All that a replica would hold."""
        snapshot = await read_snapshot(self.services, name)
        return sorted(snapshot.counts), sorted([*snapshot.entries, *snapshot.causes])

    async def memory(self, *, command=None, text=None, name="default"):
        replica = Replica()
        replica.apply(await read_snapshot(self.services, name))
        action = parse_text(text) if text else parse_call("bash", {"command": command})
        return replica.memory(action.signature)

    async def start_over(self):
        async with self.services.database.transaction() as tx:
            await namespaces.drop(tx, "default")
        await self.redis.flushdb()
        self.consumer = Consumer(self.services)


async def changes(bench):
    entries = await bench.redis.xrange(Keys("default").feed)
    return [decode_change(fields[b"change"], FEATURES_VERSION) for _, fields in entries]


async def places_that_hold(bench, word="Quibble", namespace="default"):
    """Searches every table that Postgres has and every key, inside compressed changes too."""

    def unpacked(data):
        change = decode_change(data, FEATURES_VERSION)
        entries = (*change.entries, *change.facts, *change.causes)
        return [change.controls, *(one.data for one in entries)]

    found, redis = set(), bench.redis
    tables = """SELECT table_name FROM information_schema.columns
                WHERE table_schema = 'public' AND column_name = 'namespace'"""
    for [table] in await bench.rows(tables):
        rows = await bench.rows(f"SELECT * FROM {table} WHERE namespace = :name", name=namespace)
        if table == "outbox":
            rows = [unpacked(row[-1]) for row in rows]
        if word.lower() in repr(rows).lower():
            found.add(table)
    readers = {b"stream": redis.xrange, b"hash": redis.hgetall, b"set": redis.smembers}
    readers |= {b"list": lambda key: redis.lrange(key, 0, -1), b"string": redis.get}
    readers[b"zset"] = lambda key: redis.zrange(key, 0, -1)
    for key in await redis.keys(Keys(namespace).everything):
        if (kind := await redis.type(key)) == b"none":
            continue
        value = await readers[kind](key)
        if key.endswith(b":feed"):
            value = [unpacked(fields[b"change"]) for _, fields in value]
        elif key.endswith(b":snapshot"):
            value = unpacked(value)
        if word.lower() in repr((key, value)).lower():
            found.add(key.decode().split(":")[2])
    return found
