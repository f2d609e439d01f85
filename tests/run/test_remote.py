"""A run whose state is on the server, driven through its log."""

import asyncio
import time

import pytest
from redis.asyncio import Redis

from forewarn._link.waiting import ask
from forewarn_shared.errors import InvalidInput
from forewarn_shared.run.log import appending
from forewarn_shared.wire.events import new_id
from forewarn_shared.wire.keys import Keys
from forewarn_workers.runtime.services import connect
from forewarn_workers.search.following import Indexes
from forewarn_workers.search.runs import RunReviewer
from support import CLONE, NO_GIT, step, teach


class Remote:
    """Writes only to the run's log, so nothing here can be learned from the fleet's memory."""

    def __init__(self, redis, namespace):
        self.redis, self.keys = redis, Keys(namespace)

    def body(self, **more):
        return {
            "run": "r",
            "source": "coder",
            "step": new_id(),
            "now": time.time(),
            **CLONE,
            **more,
        }

    async def review(self, **more):
        return await ask(self.redis, self.keys, "run_review", self.body(**more), 30)

    async def log(self, event):
        for command in appending(self.keys, "r", "coder", event):
            await self.redis.execute_command(*command)

    async def fail(self, times=1):
        for _ in range(times):
            await self.log(step(CLONE["args"]["command"], output=NO_GIT, run="r"))


@pytest.fixture
async def remote(stack, namespace):
    async with Redis.from_url(stack.settings.url) as redis:
        yield Remote(redis, namespace)


async def test_a_step_is_seen_before_any_worker_has_stored_it(remote):
    await remote.log(b"not an event")
    await remote.fail()
    assert (await remote.review())["findings"]["warnings"][0]["own_run"]


async def test_prose_is_reviewed_too(remote, guard):
    guard.record("restart the mail server", "mail was lost")
    assert await guard.settle()
    reply = await remote.review(tool=None, action="restart the mail server")
    assert "mail was lost" in reply["prompt"]


async def test_another_source_cannot_read_the_run(remote):
    await remote.fail()
    assert (await remote.review(source="other"))["findings"]["warnings"] == []


async def test_an_erased_log_is_forgotten_by_the_worker_too(remote):
    await remote.fail()
    assert (await remote.review())["findings"]["warnings"]
    await remote.redis.delete(remote.keys.run_log("r", "coder"))
    assert (await remote.review())["findings"]["warnings"] == []


async def test_calls_made_together_are_told_once(remote, guard):
    await teach(guard, runs=3)
    replies = await asyncio.gather(remote.review(), remote.review())
    assert sum("command not found" in reply["prompt"] for reply in replies) == 1


async def test_asking_again_about_a_step_gives_the_same_answer(remote, guard):
    await teach(guard, runs=3)
    first, *again = [await remote.review(step="one") for _ in range(5)]
    assert first["prompt"]
    assert {(one["prompt"], one["decision"]["action"]) for one in again} == {
        (first["prompt"], "continue")
    }


async def test_an_event_that_was_sent_twice_counts_once(remote):
    event = step(CLONE["args"]["command"], run="r")
    for _ in range(8):
        await remote.log(event)
    assert (await remote.review())["decision"]["action"] == "continue"


async def test_a_worker_new_to_the_run_reaches_the_same_decision(remote, namespace, stack):
    await remote.fail(8)
    settings = {"on_loop": "raise"}
    known = await remote.review(settings=settings)
    async with connect(stack.settings) as services:
        newcomer = RunReviewer(services, Indexes(services, "unused"), review_prose=None)
        fresh = await newcomer.on_review(namespace, remote.body(settings=settings))
    assert (fresh["objection"], fresh["decision"]) == ("loop", known["decision"])


@pytest.mark.parametrize("policy", ["shadow", "warn"])
async def test_a_loop_stops_nothing_unless_asked_to(remote, policy):
    await remote.fail(8)
    on_loop = "raise" if policy == "shadow" else "warn"
    reply = await remote.review(settings={"policy": policy, "on_loop": on_loop})
    assert reply["decision"]["action"] == "stop"
    assert (reply["objection"], bool(reply["prompt"])) == (None, policy == "warn")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"settings": {"embedding_backend": "torch"}}, "cannot choose"),
        ({"settings": {"loop_repeets": 2}}, "loop_repeats"),
        ({"action": "both"}, "either a tool or an action"),
    ],
)
async def test_a_bad_request_is_refused_with_the_reason(remote, fields, message):
    with pytest.raises(InvalidInput, match=message):
        await remote.review(**fields)
