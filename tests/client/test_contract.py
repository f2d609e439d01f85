"""One suite for `Guard` and `SyncGuard`."""

import dataclasses
import pickle

import pytest

from forewarn import (
    Guard,
    GuardrailAcknowledgementRequired,
    GuardrailTriggered,
    GuardrailUnchecked,
    InvalidInput,
    SettingsError,
    SyncGuard,
)
from support import CLONE, NO_GIT, done, teach


@pytest.fixture(params=[Guard, SyncGuard])
async def connect(request, options):
    guards = []

    def make(**more):
        guards.append(request.param(**{**options, **more}))
        return guards[-1]

    yield make
    for guard in guards:
        await done(guard.close(0.1))


async def test_one_runs_failure_warns_the_next(connect):
    first, second = connect(), connect()
    run = first.run("Fetch the code", agent="one")
    review = await done(run.before_step(**CLONE))
    assert (review.status, review.warnings, review.as_prompt()) == ("checked", [], "")
    run.after_step(review, ok=False, output=NO_GIT)
    assert await done(first.flush()) == 0
    assert await done(second.settle())

    later = await done(second.run(agent="two").before_step(**CLONE))
    [warning] = later.warnings
    assert (warning.feedback, warning.frequency, warning.runs) == (NO_GIT, 1, 1)
    assert "git clone" in warning.trigger
    assert later.chains == [[warning.trigger, NO_GIT, ""]]
    assert later.risk > review.risk
    assert later.confidence == warning.confidence
    assert (later.decision.action, later.nudge) == ("continue", None)


@pytest.mark.parametrize("cache", [True, False])
async def test_recorded_mistakes_and_successes_are_found_by_meaning(connect, cache):
    guard = connect(cache=cache)
    guard.record("restart the mail server", "queued mail was lost", "customers complained")
    guard.record_success("restart the mail server", "drain the queue first", "nothing lost")
    assert await done(guard.settle())
    review = await done(guard.before_step("reboot the mail server"))
    assert review.status == "checked"
    assert review.chains == [
        ["restart the mail server", "queued mail was lost", "customers complained"]
    ]
    assert [one.recommendation for one in review.reinforcements] == ["drain the queue first"]
    assert (await done(guard.before_step("draft the weekly newsletter"))).warnings == []


async def test_a_client_without_a_cache_gets_the_same_review(connect):
    await teach(connect(), runs=2)
    reviews = []
    for cache in True, False:
        guard = connect(cache=cache)
        assert await done(guard.settle())
        with guard._core.holding():
            run = guard.run()
            run.record_step(tool="bash", args={"command": "git status"}, ok=False, output=NO_GIT)
            reviews.append(await done(run.before_step(**CLONE)))
            guard._core._held.clear()
    local, remote = reviews
    assert remote.status == "checked"
    assert (remote.risk, remote.chains) == (local.risk, local.chains)


async def test_block_raises_only_at_the_minimum_confidence(connect):
    guard = connect(policy="block")
    await teach(guard)
    assert (await done(guard.before_step(**CLONE))).warnings
    with pytest.raises(GuardrailTriggered):
        await done(guard.before_step(**CLONE, min_confidence=0.1))
    await teach(guard, runs=2)
    with pytest.raises(GuardrailTriggered, match="command not found") as caught:
        await done(guard.before_step(**CLONE))
    assert caught.value.review.confidence >= 0.8
    assert pickle.loads(pickle.dumps(caught.value)).review == caught.value.review
    assert (await done(guard.before_step(**CLONE, policy="warn"))).warnings
    assert guard.metrics()["counters"]["reviews_blocked_total"] == 2


async def test_acknowledge_raises_until_acknowledged(connect):
    guard = connect()
    await teach(guard, runs=3)
    with pytest.raises(GuardrailAcknowledgementRequired) as caught:
        await done(guard.before_step(**CLONE, policy="acknowledge"))
    assert caught.value.review.warnings
    review = await done(guard.before_step(**CLONE, policy="acknowledge", acknowledged=True))
    assert review.warnings


async def test_shadow_reviews_but_says_nothing_to_the_model(connect):
    guard = connect(policy="shadow", min_confidence=0)
    await teach(guard, runs=3)
    review = await done(guard.before_step(**CLONE))
    assert review.warnings
    assert review.as_prompt() == ""


async def test_record_only_skips_the_review_and_still_learns(connect):
    guard = connect(policy="record_only", on_unchecked="raise")
    run = guard.run()
    review = await done(run.before_step(**CLONE))
    run.after_step(review, ok=False, output=NO_GIT)
    assert await done(guard.settle())
    assert review.status == "unchecked"
    assert (await done(guard.before_step(**CLONE))).warnings == []
    assert (await done(guard.before_step(**CLONE, policy="warn"))).warnings
    assert guard.metrics()["counters"]["reviews_skipped_total"] == 2


async def test_blocked_and_unfinished_steps_are_neither_failures_nor_successes(connect):
    guard = connect()
    await teach(guard, runs=3)
    run = guard.run()
    with pytest.raises(GuardrailTriggered) as caught:
        await done(run.before_step(**CLONE, policy="block"))
    run.after_step(caught.value.review, ok=False, output="blocked")
    await done(run.before_step(**CLONE))
    assert await done(guard.settle())
    stats = await done(guard.stats())
    assert (stats["failures"], stats["successes"], stats["mistake_lessons"]) == (3, 0, 1)


async def test_steps_may_be_open_together_and_closed_by_id_once(connect):
    guard = connect()
    run = guard.run()
    await done(run.before_step(**CLONE, step_id="a"))
    await done(run.before_step(tool="bash", args={"command": "ls"}, step_id="b"))
    run.after_step("b", ok=True, tokens=12, cost=float("nan"))
    run.after_step("a", ok=False, output=NO_GIT)
    run.after_step("a", ok=False, output=NO_GIT)
    assert await done(guard.settle())
    stats = await done(guard.stats())
    assert (stats["failures"], stats["successes"]) == (1, 1)
    assert guard.metrics()["counters"]["events_dropped_invalid_total"] == 1


async def test_a_run_is_told_each_thing_once(connect):
    guard = connect()
    await teach(guard)
    run = guard.run()
    first, second = [await done(run.before_step(**CLONE)) for _ in range(2)]
    assert NO_GIT in first.as_prompt()
    assert first.as_prompt() == first.as_prompt()
    assert second.warnings
    assert second.as_prompt() == ""
    assert (await done(guard.run().before_step(**CLONE))).as_prompt()
    assert not any(name.startswith("_") for name in dataclasses.asdict(first))


async def test_with_no_server_the_answer_is_unchecked_and_nothing_raises(connect):
    guard = connect(url=None, policy="block")
    run = guard.run()
    for call in CLONE, {"action": "restart the queue"}:
        review = await done(run.before_step(**call))
        assert review.status == "unchecked"
        assert "forewarn up" in review.reason
        run.after_step(review, ok=False)
    assert await done(guard.flush(0.05)) == 3
    assert not await done(guard.settle(0.05))
    assert await done(guard.close(0.05)) == 3
    assert guard.metrics()["counters"]["events_dropped_at_close_total"] == 3
    with pytest.raises(GuardrailUnchecked):
        await done(connect(url=None, on_unchecked="raise").before_step(**CLONE))


async def test_an_internal_fault_gives_an_unchecked_review(connect, monkeypatch, swallowed_errors):
    monkeypatch.setattr("forewarn_shared.run.state.review_call", lambda *_, **__: 1 / 0)
    guard = connect()
    review = await done(guard.before_step(**CLONE))
    assert (review.status, review.reason) == ("unchecked", "internal error: ZeroDivisionError")
    assert guard.metrics()["counters"]["internal_errors_total"] == 1
    swallowed_errors.clear()


async def test_an_oversized_step_is_refused_without_raising(connect):
    guard, loop = connect(), []
    loop.append(loop)
    for args, cause in [({"rows": ["x" * 7000] * 40}, "bytes"), ({"loop": loop}, "nested")]:
        review = await done(guard.before_step(tool="load", args=args))
        assert review.status == "unchecked"
        assert cause in review.reason
    long_file = await done(guard.before_step(tool="write", args={"text": "x " * 1_000_000}))
    assert long_file.status == "checked"


async def test_misuse_is_an_error_that_names_the_cause(connect):
    guard = connect()
    with pytest.raises(InvalidInput, match="either"):
        await done(guard.before_step("prose", tool="bash"))
    with pytest.raises(InvalidInput, match="severity"):
        guard.record("drop it", "gone", severity="huge")
    with pytest.raises(InvalidInput, match="8,000"):
        guard.record("word " * 5000, "too long")
    with pytest.raises(SettingsError, match="blokc"):
        await done(guard.before_step("prose", policy="blokc"))
    with pytest.raises(TypeError, match="polcy"):
        await done(guard.before_step("prose", polcy="block"))
    with pytest.raises(SettingsError, match="did you mean deadline"):
        connect(dedline=1)


async def test_a_closed_guard_connects_again_when_used(connect):
    guard = connect()
    guard.record(**CLONE, feedback=NO_GIT)
    assert await done(guard.close()) == 0
    assert await done(guard.settle())
    assert (await done(guard.before_step(**CLONE))).warnings
    assert (await done(guard.prune(dry_run=True)))["lessons_removed"] == 0
