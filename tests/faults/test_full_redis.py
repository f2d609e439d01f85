"""A Redis at its memory limit refuses writes, and only the workers can make room in it."""

import json

import pytest

from forewarn import Guard
from forewarn_shared.wire.keys import Keys
from forewarn_workers.ingest.intake import losses
from support import CLONE, NO_GIT, eventually, step

KEYS = Keys("default")


@pytest.fixture
async def limit(bench):
    async def set_limit(size):
        await bench.redis.config_set("maxmemory", size)

    yield set_limit
    await set_limit(0)


async def test_workers_drain_a_redis_that_filled_before_they_started(bench, limit):
    newer = json.dumps({**json.loads(step("make")), "v": 2})
    await bench.publish([step("make"), b"not an event", newer, step("make")])
    await bench.redis.xadd(KEYS.waiting, {"event": step("set aside by an older worker")})
    bench.configure(reclaim_after=0.001)
    await limit(1)
    for _ in range(3):
        await bench.consumer.consume()
    assert await bench.rows("SELECT count(*) FROM events") == [(3,)]
    assert await bench.redis.xlen(KEYS.events) == 0
    assert await bench.redis.xlen(KEYS.waiting) == 1
    assert (await losses(bench.redis, KEYS))["events_dead_lettered"] == 1


async def test_agents_are_answered_while_it_is_full_and_lose_nothing(bench, limit, working):
    async def frequency():
        review = await guard.before_step(**CLONE)
        return review.status, review.warnings[0].frequency

    async def has_caught_up():
        return await frequency() == ("checked", 2)

    url = bench.services.settings.url
    async with working(bench.services), Guard(url, stale_after=50) as guard:
        guard.run().record_step(**CLONE, ok=False, output=NO_GIT)
        await eventually(lambda: guard.metrics()["gauges"]["cache_actions"])
        await limit(1)
        guard.run().record_step(**CLONE, ok=False, output=NO_GIT)
        assert await guard.flush(0.2) > 0
        assert (await frequency())[1] == 1
        prose = await guard.before_step("tidy the workspace")
        assert prose.status in ("degraded", "stale")
        await limit(0)
        assert await eventually(has_caught_up)


async def test_a_batch_larger_than_the_free_memory_still_gets_through(bench, limit):
    async def drained():
        await bench.redis.delete(KEYS.events)
        return await guard.flush(0.05) == 0

    used = (await bench.redis.info("memory"))["used_memory"]
    async with Guard(bench.services.settings.url, cache=False) as guard:
        await limit(1)
        for number in range(400):
            guard.record(f"step {number}", "it broke " * 400)
        await limit(used + 900_000)
        assert await eventually(drained, timeout=20)
