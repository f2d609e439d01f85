"""Separate processes throughout: two workers, and agents that share nothing but Redis."""

import json
import os
import signal

import pytest
import redis

from forewarn import Guard
from forewarn_shared.settings import Settings
from forewarn_workers.local.stack import local_stack
from support import CLONE, NO_GIT, eventually, python, teach

TEACHER = """
import sys
from forewarn import SyncGuard
with SyncGuard(*sys.argv[1:]) as guard, guard.run(agent="a") as run:
    review = run.before_step(tool="bash", args={"command": "terraform apply"})
    run.after_step(review, ok=False, output="Error: state file: permission denied")
    guard.record("delete the old snapshots", "the last good copy went too", "no way back")
    assert guard.settle()
"""
PUPIL = """
import asyncio, json, sys
from forewarn import Guard
async def main():
    async with Guard(*sys.argv[1:], deadline=20, connect_timeout=20) as guard:
        async with guard.run(agent="b") as run:
            call = await run.before_step(tool="bash", args={"command": "terraform apply"})
            prose = await run.before_step("remove the old snapshots")
    print(json.dumps([[r.status, [w.feedback for w in r.warnings]] for r in (call, prose)]))
asyncio.run(main())
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Durable and of this file's own, since these tests stop its servers."""
    settings = Settings(log_level="error", reclaim_after=1)
    with local_stack(settings, tmp_path_factory.mktemp("a fleet"), workers=2) as running:
        yield running


def test_what_one_agent_records_warns_another_and_no_other_namespace(stack, namespace):
    url = stack.settings.url
    python(TEACHER, url, namespace)
    assert json.loads(python(PUPIL, url, namespace).stdout) == [
        ["checked", ["Error: state file: permission denied"]],
        ["checked", ["the last good copy went too"]],
    ]
    assert json.loads(python(PUPIL, url, "elsewhere").stdout) == [["checked", []]] * 2


async def test_with_redis_stopped_the_cache_answers_and_publishing_resumes(stack, options):
    async def status_is(status):
        return (await guard.before_step(**CLONE, policy="warn")).status == status

    async with Guard(**options, policy="block") as guard:
        await teach(guard, runs=3)
        stack.servers.redis.stop()
        await eventually(lambda: status_is("stale"))
        run = guard.run()
        review = await run.before_step(**CLONE)
        assert (review.status, review.warnings[0].feedback) == ("stale", NO_GIT)
        assert (await run.before_step("tidy the workspace")).status == "stale"
        run.after_step(review, ok=False, output=NO_GIT)
        assert await guard.flush(0.2) > 0

        stack.servers.redis.start()
        assert await guard.flush(30) == 0
        await eventually(guard.settle)
        assert await status_is("checked")
        assert (await guard.stats())["failures"] == 4


async def test_out_of_contact_for_too_long_the_answer_is_unchecked(stack, options):
    async def is_unchecked():
        review = await guard.before_step(**CLONE)
        return review.status == "unchecked" and not review.warnings

    async with Guard(**options, unchecked_after=0.5) as guard:
        await teach(guard)
        stack.servers.redis.stop()
        try:
            assert await eventually(is_unchecked)
        finally:
            stack.servers.redis.start()


async def test_with_redis_wiped_everything_comes_back_from_postgres(stack, guard, options):
    await teach(guard)
    redis.Redis.from_url(stack.settings.url).flushall()
    await teach(guard)
    async with Guard(**options) as newcomer:
        for client in guard, newcomer:
            assert (await client.before_step(**CLONE)).warnings[0].frequency == 2


async def test_killed_workers_and_servers_lose_nothing(stack, guard):
    for victim in stack.workers[0].process.pid, stack.servers.postgres.pid:
        for _ in range(150):
            guard.run().record_step(**CLONE, ok=False, output=NO_GIT)
        assert await guard.flush() == 0
        os.kill(victim, signal.SIGKILL)
    await eventually(lambda: stack.servers.postgres.pid is None)
    stack.revive()
    await eventually(guard.settle)
    assert (await guard.before_step(**CLONE)).warnings[0].frequency == 300


def test_a_worker_stops_gracefully(stack):
    worker = stack.workers[1].process
    worker.terminate()
    assert worker.wait(30) == 0
