"""A worker is ready only while every one of its loops is doing its work."""

import asyncio

from forewarn_shared.wire.keys import NAMESPACES, Keys
from forewarn_workers.ingest.consumer import Consumer
from support import eventually, step


async def test_readiness_fails_while_redis_is_away_and_the_consumer_resumes(stack, bench, working):
    problems = bench.services.readiness.problems
    assert problems()
    async with working(bench.services, ["ingest", "jobs"]):
        await eventually(lambda: not problems())
        stack.servers.redis.stop()
        try:
            await eventually(lambda: "ingest" in problems())
        finally:
            stack.servers.redis.start()
        await eventually(lambda: not problems())
        await bench.publish([step("make")])
        assert await eventually(lambda: bench.rows("SELECT id FROM events"))
    assert "ingest" in problems()


async def test_readiness_fails_when_the_consumer_hangs(bench, working, monkeypatch):
    problems, stopping = bench.services.readiness.problems, bench.services.stopping
    rounds = iter([asyncio.sleep(0)])
    monkeypatch.setattr(Consumer, "consume", lambda _: next(rounds, None) or stopping.wait())
    async with working(bench.services, ["ingest"]):
        await eventually(lambda: not problems())
        assert "no round" in problems(stalled_after=0)["ingest"]


async def test_a_stray_cancellation_does_not_end_the_consumer(bench, working, monkeypatch):
    real, mishaps = Consumer.consume, [asyncio.CancelledError]

    async def consume(consumer):
        if mishaps:
            raise mishaps.pop()
        await real(consumer)

    monkeypatch.setattr(Consumer, "consume", consume)
    await bench.publish([step("make")])
    async with working(bench.services, ["ingest"]):
        assert await eventually(lambda: bench.rows("SELECT id FROM events"))


async def test_one_namespaces_broken_stream_holds_up_no_other(bench):
    await bench.redis.sadd(NAMESPACES, "broken")
    await bench.redis.set(Keys("broken").events, "not a stream")
    await bench.apply([step("make")])
    assert (await bench.memory(command="make")).failures == 1


async def test_a_worker_starts_although_an_index_cannot_be_loaded_yet(bench, working):
    await bench.apply([step("make")])
    await bench.run("UPDATE namespaces SET features_version = 0")
    recounted = "SELECT 1 FROM namespaces WHERE features_version > 0"
    async with working(bench.services, ["fold", "search"]) as worker:
        await eventually(lambda: worker.done() or bench.rows(recounted), timeout=120)
    assert await bench.rows(recounted)
