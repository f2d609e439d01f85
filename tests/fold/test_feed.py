import asyncio
import contextlib

import pytest

from forewarn import Guard
from forewarn_shared.wire.keys import Keys
from forewarn_workers.feed import lease
from forewarn_workers.feed.heartbeat import Heartbeat
from forewarn_workers.fold import loops, turns
from forewarn_workers.worker import run_worker
from support import CLONE, changes, eventually, step, teach

KEYS = Keys("default")


@contextlib.asynccontextmanager
async def worker(bench, roles=("ingest", "fold", "embed")):
    bench.services.stopping = asyncio.Event()
    task = asyncio.create_task(run_worker(bench.services, roles))
    yield
    bench.services.stopping.set()
    await task


@pytest.fixture
async def client(bench):
    async with Guard(bench.services.settings.url, stale_after=3, connect_timeout=0.01) as guard:
        yield guard


async def test_lessons_go_at_once_and_counts_at_a_capped_rate(bench):
    bench.configure(feed_counts_per_second=1)
    for command in "tar -xzf site.tar.gz -C /srv/www --strip-components 1", "make":
        await bench.publish([step(command)])
        await bench.ingest()
        await loops.learn_from_failures(bench.services)
    first, second = [(list(one.entries), list(one.counts)) for one in await changes(bench)]
    assert all(first) and second[0] and not second[1]
    assert not await turns.serve_turn(bench.services, "default")

    await bench.run("UPDATE rooms SET spent_until = 0")
    assert await turns.serve_turn(bench.services, "default")
    sent = {count[0]: count for change in await changes(bench) for count in change.counts}
    assert sorted(sent.values()) == (await bench.served())[0]


async def test_a_change_committed_just_before_a_crash_still_reaches_the_feed(bench, monkeypatch):
    async def crash(*_):
        raise ConnectionResetError

    monkeypatch.setattr(lease, "publish", crash)
    await bench.publish([step("make")])
    await bench.ingest()
    await loops.learn_from_failures(bench.services)
    assert await changes(bench) == []
    await Heartbeat(bench.services).beat()
    assert [change.position.sequence for change in await changes(bench)] == [1]
    assert await bench.rows("SELECT * FROM outbox") == []


async def test_a_client_that_finds_a_gap_reloads(bench, client):
    async with worker(bench):
        assert await client.settle()
        await bench.run("UPDATE namespaces SET sequence = sequence + 5")
        await teach(client)
        assert (await client.before_step(**CLONE)).warnings
        assert client.metrics()["counters"]["cache_loads_total"] == 2


async def test_after_a_restore_from_backup_clients_drop_what_the_database_lost(bench, client):
    async def forgotten():
        review = await client.before_step(**CLONE)
        return review.status == "checked" and not review.warnings

    async with worker(bench):
        await teach(client, runs=2)
        assert not await forgotten()
        async with bench.services.database.transaction() as tx:
            await tx.run("DELETE FROM memories")
            await tx.run("UPDATE namespaces SET sequence = 0")
        assert await eventually(forgotten)


async def test_without_search_prose_is_degraded_and_without_workers_all_is_stale(bench, client):
    async def is_stale():
        return (await client.before_step(**CLONE)).status == "stale"

    async with worker(bench):
        client.record("empty the bin", "it held the only copy", severity="high")
        await client.flush()
        await eventually(lambda: client.metrics()["gauges"]["cache_actions"])
        review = await client.before_step("Empty the bin.", policy="block")
        assert (review.status, len(review.warnings)) == ("degraded", 1)
        assert "exact wording" in review.reason
    assert await eventually(is_stale)
