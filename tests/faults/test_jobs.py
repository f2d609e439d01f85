"""Scheduled jobs: through an outage, and what they keep within bounds."""

from forewarn_shared.wire.keys import Keys
from forewarn_workers import jobs
from support import step


async def test_a_job_that_loses_postgres_is_still_finished(bench, monkeypatch):
    monkeypatch.setattr(jobs, "_RETRY_AFTER", 0.01)
    await bench.apply([step("make")])
    real, outages = jobs.namespaces.positions, [ConnectionResetError] * 2

    async def positions(tx):
        if outages:
            raise outages.pop()
        return await real(tx)

    monkeypatch.setattr(jobs.namespaces, "positions", positions)
    await jobs.snapshots({"services": bench.services})
    assert await bench.redis.exists(Keys("default").snapshot)


async def test_the_feed_reaches_back_only_to_the_snapshot_before(bench):
    keys, taken = Keys("default"), []
    for minute in range(3):
        for number in range(3):
            await bench.apply([step(f"make part{minute}{number}")])
        await jobs.snapshots({"services": bench.services})
        taken.append(await bench.redis.get(keys.head))
    held = [entry for entry, _ in await bench.redis.xrange(keys.feed)]
    assert (held[0], held[-1]) == (taken[1], taken[2])
