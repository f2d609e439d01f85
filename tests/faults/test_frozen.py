"""A frozen process closes no connection and reports no error, so only a limit ends the wait."""

import asyncio
import contextlib
import os
import signal

import asyncpg
import pytest

from chaos.processes import database_url
from chaos.proxy import Proxy, Trap
from forewarn import Guard
from forewarn_shared.addresses import socket_dir
from forewarn_shared.hashing import digest
from forewarn_shared.wire.keys import Keys
from forewarn_workers.ingest.intake import losses, take_in
from forewarn_workers.runtime.services import connect
from forewarn_workers.runtime.streams import GROUP, join_group
from support import CLONE, NO_GIT, eventually, step

KEYS = Keys("default")


@contextlib.contextmanager
def frozen(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


async def frequency_is(guard, expected):
    review = await guard.before_step(**CLONE)
    return review.status == "checked" and [w.frequency for w in review.warnings] == [expected]


@pytest.mark.parametrize("server", ["redis", "postgres"])
async def test_with_a_server_frozen_the_cache_answers_as_stale(stack, bench, working, server):
    async def stale_review():
        review = await guard.before_step(**CLONE)
        return review if review.status == "stale" else None

    url, pid = bench.services.settings.url, getattr(stack.servers, server).pid
    async with working(bench.services), Guard(url, stale_after=3) as guard:
        guard.run().record_step(**CLONE, ok=False, output=NO_GIT)
        await eventually(lambda: frequency_is(guard, 1))
        children = pytest.importorskip("psutil").Process(pid).children()
        with frozen(pid, *(child.pid for child in children)):
            guard.run().record_step(**CLONE, ok=False, output=NO_GIT)
            assert (await eventually(stale_review)).warnings[0].feedback == NO_GIT
            assert (await guard.before_step("tidy the workspace")).status == "stale"
        assert await eventually(lambda: frequency_is(guard, 2))


async def test_a_worker_gives_up_on_a_connection_that_has_gone_silent(stack, bench, working):
    sockets = socket_dir(stack.servers.data_dir)
    async with Proxy(sockets / ".s.PGSQL.1", sockets / "postgres/.s.PGSQL.5432") as proxy:
        [(name,)] = await bench.rows("SELECT current_database()")
        through = database_url(proxy.path).replace("/postgres?", f"/{name}?")
        changes = {"database_url": through, "database_timeout": 1}
        async with (
            connect(bench.services.settings.model_copy(update=changes)) as services,
            working(services, ["ingest"]),
        ):

            async def acknowledged():
                return not (await bench.redis.xpending(KEYS.events, GROUP))["pending"]

            proxy.trap = Trap(b'"kind"', "silence")
            await bench.publish([step("make")])
            await proxy.trap.sprung
            await eventually(acknowledged)
    assert await bench.rows("SELECT count(*) FROM events") == [(1,)]


@pytest.mark.parametrize("mid_statement", [False, True], ids=["idle", "mid-statement"])
async def test_a_frozen_workers_lease_passes_to_another(bench, working, monkeypatch, mid_statement):
    monkeypatch.setattr("forewarn_workers.store.database.SILENCE_SECONDS", 0.5)
    outsider = await asyncpg.connect(bench.services.settings.database_url)
    await outsider.execute("BEGIN")
    async with bench.services.database.statements() as tx:
        holder = (await tx.connection.get_raw_connection()).driver_connection
        await holder.execute(f"BEGIN; SELECT pg_advisory_xact_lock({digest('@lease', 'default')})")
        if mid_statement:
            # Postgres's own timeout for idle transactions does not run between these two steps.
            await holder.prepare("SELECT 1")
        await bench.publish([step("make")])
        async with working(bench.services):
            assert await eventually(lambda: bench.rows("SELECT failures FROM action_counts")) == [
                (1,)
            ]
        await eventually(holder.is_closed)
        await tx.connection.invalidate()
    assert await outsider.fetchval("SELECT 'not one of ours'")
    await outsider.close()


async def test_a_worker_that_wakes_after_a_takeover_counts_nothing_again(bench):
    await bench.publish([step("make"), b"not an event"])
    await join_group(bench.redis, KEYS.events)
    [(_, held)] = await bench.redis.xreadgroup(GROUP, "frozen", {KEYS.events: ">"})
    bench.configure(reclaim_after=0.001)
    await asyncio.sleep(0.01)
    await bench.ingest()
    await take_in(bench.services, "default", held)
    await bench.apply([])
    assert (await bench.memory(command="make")).failures == 1
    assert (await losses(bench.redis, KEYS))["events_dead_lettered"] == 1
    assert await bench.redis.xlen(KEYS.dead_letters) == 1
