"""Events get out of the process, whatever shape the process has."""

import asyncio
import gc
import os
import signal

import pytest

from forewarn import Guard, SyncGuard
from forewarn._link import publisher
from forewarn_workers.local import LocalServers
from support import CLONE, eventually, python, teach

PRELUDE = """
import sys
from forewarn import SyncGuard
guard = SyncGuard(*sys.argv[1:], close_timeout=30)
def fail(n):
    guard.run().record_step(tool="job", args={"n": n}, ok=False, output="no")
"""
THREADS = """
from concurrent.futures import ThreadPoolExecutor
list(ThreadPoolExecutor(8).map(fail, range(300)))
"""
FORKS = """
import multiprocessing
for n in range(100):
    fail(n)
def work():
    for n in range(100):
        fail(n)
children = [multiprocessing.get_context("fork").Process(target=work) for _ in range(2)]
[child.start() for child in children]
[child.join() for child in children]
assert guard.flush(30) == 0
assert guard.metrics()["counters"]["events_sent_total"] == 200
"""


@pytest.mark.parametrize("script", [THREADS, FORKS], ids=["threads", "forks"])
async def test_a_script_that_just_ends_loses_nothing(guard, options, script):
    result = python(PRELUDE + script, options["url"], options["namespace"])
    assert result.stdout == ""
    assert await guard.settle()
    assert (await guard.stats())["failures"] == 300


def test_a_full_buffer_drops_events_and_counts_them():
    guard = SyncGuard(buffer_size=5)
    for number in range(8):
        guard.record(f"step {number}", "no")
    metrics = guard.metrics()
    assert metrics["gauges"]["events_buffered"] == 5
    assert metrics["counters"]["events_dropped_buffer_full_total"] == 3
    assert guard.close(0) == 5


def test_flush_notices_a_dead_sender_and_a_new_one_takes_over():
    guard = SyncGuard()
    guard.record("first", "no")
    dead = guard._core.link
    dead.close(0).result()
    assert guard.flush(timeout=600) == 1
    guard.record("second", "no")
    assert guard._core.link is not dead
    guard.close(0)


def test_a_guard_that_is_dropped_ends_its_thread(options):
    guard = SyncGuard(**options)
    guard.record("first", "no")
    link = guard._core.link
    del guard
    gc.collect()
    assert link.closed.result(30) == 0


async def test_a_frozen_redis_holds_up_no_other_agent(tmp_path):
    with LocalServers(tmp_path, durable=False) as servers:
        os.kill(servers.redis.pid, signal.SIGSTOP)
        try:
            guard = Guard(servers.redis_url, deadline=1)
            waiting = asyncio.gather(*(guard.before_step("stop the queue") for _ in range(30)))
            turns = 0
            while not waiting.done():
                turns += 1
                await asyncio.sleep(0)
            assert turns > 100
            assert {review.status for review in await waiting} == {"unchecked"}
            await guard.close(0)
        finally:
            os.kill(servers.redis.pid, signal.SIGCONT)


async def test_a_client_that_does_not_know_the_features_asks_a_replica(guard, options, monkeypatch):
    await teach(guard)
    monkeypatch.setattr("forewarn._link.cache.FEATURES_VERSION", 0)
    async with Guard(**options) as older:
        review = await older.before_step(**CLONE)
        assert (review.status, len(review.warnings)) == ("checked", 1)
        assert older.metrics()["gauges"]["cache_actions"] == 0


async def test_the_cache_follows_the_feed_without_being_asked(guard, options):
    async def warned():
        return (await guard.before_step(**CLONE)).warnings

    async with Guard(**options) as other:
        other.run().record_step(**CLONE, ok=False, output="no")
    assert await eventually(warned)
    assert guard.metrics()["counters"]["cache_loads_total"] == 1


@pytest.mark.parametrize("look_for", [60, 0])
async def test_a_success_gets_out_with_no_flush(guard, monkeypatch, look_for):
    monkeypatch.setattr(publisher, "_LOOK_FOR", look_for)
    run = guard.run()
    for sent in range(2, 5):
        run.record_step(tool=f"tool{sent}", ok=True, output=f"result {sent}")
        await eventually(lambda n=sent: guard.metrics()["counters"]["events_sent_total"] == n)


async def test_a_failure_does_not_wait_for_the_publisher_to_look(guard, monkeypatch):
    monkeypatch.setattr(publisher, "_LOOK_EVERY", 3600)
    run = guard.run()
    assert await guard.flush() == 0
    run.record_step(**CLONE, ok=True)
    run.record_step(**CLONE, ok=False, output="no")
    await eventually(lambda: guard.metrics()["counters"]["events_sent_total"] == 3)
