import asyncio
import json

import asyncpg
import pytest

from forewarn import Guard, LoopInterrupted, SyncGuard
from support import forewarn

LOOKUP = {"tool": "find_customer", "args": {"name": "Odalys Brandvold"}}


@pytest.fixture
def offline(tmp_path):
    """Makes guards whose Redis is not there."""
    guards = []

    def make(**settings):
        url = f"unix://{tmp_path}/absent.sock"
        guards.append(SyncGuard(url, deadline=0.01, close_timeout=0.01, **settings))
        return guards[-1]

    yield make
    for guard in guards:
        guard.close()


async def heard(guard):
    link = guard._core.link
    await asyncio.wrap_future(link.submit(link.channels.catch_up()))


def repeat(run, times, call=LOOKUP):
    reviews = []
    for _ in range(times):
        reviews.append(run.before_step(**call))
        run.after_step(reviews[-1], ok=True, output="Odalys lives at 4 Quay Lane")
    return reviews


def test_by_default_a_loop_is_only_advised_even_with_redis_down(offline):
    reviews = repeat(offline().run(), 8)
    actions = [review.decision.action for review in reviews]
    assert actions == ["continue"] * 3 + ["warn", "pause", "pause", "stop", "stop"]
    assert reviews[3].status == "unchecked"
    assert "called 3 times with the same result" in reviews[3].as_prompt()


def test_a_pause_holds_until_resumed_and_a_stop_for_good(offline):
    run = offline(on_loop="raise").run()
    repeat(run, 4)
    run.user("go on")
    with pytest.raises(LoopInterrupted, match="paused") as raised:
        run.before_step(tool="other")
    assert raised.value.decision.action == "pause"
    run.resume()
    repeat(run, 4)
    run.resume()
    assert [review.decision.action for review in repeat(run, 2)] == ["continue", "replan"]
    run.resume()
    run.user("go on")
    with pytest.raises(LoopInterrupted, match="stopped"):
        run.before_step(tool="other")
    assert run.report().metrics["tool_calls"] == 10


def test_under_shadow_nothing_raises_and_the_model_hears_nothing(offline):
    last = repeat(offline(on_loop="raise", policy="shadow").run(), 8)[-1]
    assert (last.decision.action, last.as_prompt()) == ("stop", "")


def test_a_warning_is_given_once_and_escalates_if_ignored(offline):
    reviews = repeat(offline().run(), 15, {"tool": "job_status"})
    prompts = [review.as_prompt() for review in reviews]
    assert sum("Caution" in prompt for prompt in prompts) == 1
    assert "Change your plan" in prompts[-1]


def test_calls_issued_in_one_batch_count(offline):
    run = offline(on_loop="raise").run()
    for n in range(5):
        run.before_step(tool="set", args={"on": n % 2})
    with pytest.raises(LoopInterrupted):
        run.before_step(tool="set", args={"on": 1})


def test_the_call_beyond_a_budget_does_not_run(offline):
    run = offline(on_loop="raise", max_tool_calls=2).run()
    repeat(run, 2)
    with pytest.raises(LoopInterrupted, match="budget"):
        run.before_step(tool="other")


def test_pace_comes_from_the_guards_clock(offline):
    now = [0.0]
    run = offline(on_loop="raise", clock=lambda: now[0]).run()
    for _ in range(12):
        now[0] += 120
        repeat(run, 1)
    assert run.decision.action == "continue"


def test_calls_that_differ_in_a_dropped_field_are_not_repeats(offline):
    run = offline(drop_fields={"mail": ["to"]}).run()
    for n in range(8):
        run.record_step(tool="mail", args={"to": f"person {n}"}, ok=True)
    assert run.decision.action == "continue"


def test_a_broken_detector_harms_neither_the_agent_nor_the_others(offline, swallowed_errors):
    run = offline(detectors=[lambda *_: 1 / 0]).run()
    assert repeat(run, 4)[-1].decision.action == "warn"
    assert len(swallowed_errors) == 4
    swallowed_errors.clear()


async def test_a_stopped_loop_is_published_and_taught_without_its_values(options, stack):
    async with Guard(**options, on_loop="raise") as guard, Guard(**options) as other:
        run = guard.run()
        for _ in range(4):
            run.record_step(**LOOKUP, ok=True, output="Odalys lives at 4 Quay Lane")
        assert await guard.settle()
        assert await other.settle()
        [warning] = (await other.before_step(**LOOKUP)).warnings
        assert "again and again" in warning.feedback
    database = await asyncpg.connect(stack.settings.database_url)
    try:
        lessons, events = [
            await database.fetch(
                f"SELECT * FROM {table} WHERE namespace = $1", options["namespace"]
            )
            for table in ("lesson_counts", "events")
        ]
    finally:
        await database.close()
    assert "find_customer(name=<value>)" in repr([dict(row) for row in lessons])
    assert "Odalys" not in repr([dict(row) for row in lessons])
    decisions = [json.loads(row["body"]) for row in events if row["kind"] == "decision"]
    assert sorted(one["action"] for one in decisions) == ["pause", "warn"]


@pytest.mark.parametrize("rejoin", [False, True])
async def test_hand_offs_are_seen_across_guards_that_share_a_run(options, rejoin):
    async with Guard(**options, on_loop="raise") as a, Guard(**options, on_loop="raise") as b:
        runs = [a.run(agent="planner")]
        runs.append(b.run(agent="coder", run_id=runs[0].run_id))
        with pytest.raises(LoopInterrupted, match="gone round"):
            for turn in range(14):
                guard, run = (a, b)[turn % 2], runs[turn % 2]
                if rejoin:
                    run = guard.run(agent=("planner", "coder")[turn % 2], run_id=run.run_id)
                else:
                    await heard(guard)
                review = await run.before_step(tool="pass_on")
                run.after_step(review, ok=True, output=f"not mine ({turn})")
                await heard(guard)


def test_replay_takes_pace_and_agents_from_the_recording(stack, tmp_path):
    same = {"kind": "tool", "tool": "look", "args": {}, "ok": True, "output": "grey"}
    runs = {
        "stuck": [same] * 5,
        "unjudged": [same | {"ok": None}] * 4,
        "paced": [same | {"at": 300 * n} for n in range(5)],
        "apart": [same | {"agent": f"a{n}"} for n in range(5)],
    }
    trace, verdicts = tmp_path / "runs.json", tmp_path / "verdicts.jsonl"
    trace.write_text(json.dumps([{"run_id": name, "steps": one} for name, one in runs.items()]))
    result = forewarn("replay", trace, "--url", stack.settings.url, "--verdicts", verdicts)
    assert "paused or stopped 2 runs" in result.stdout, result.stderr
    rows = map(json.loads, verdicts.read_text().splitlines())
    halted = [(row["run_id"], row["step"]) for row in rows if row.get("decision") == "pause"]
    assert halted == [("stuck", 3), ("stuck", 4), ("unjudged", 3)]
