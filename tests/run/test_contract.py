"""All six ways in give the same verdicts."""

from support import CLONE, NO_GIT


async def test_one_run_warns_the_next_once(way):
    first = await way.start("fetch the code")
    assert not (await first.step(**CLONE, ok=False, output=NO_GIT)).warnings
    await way.settle()
    second = await way.start()
    seen, again = [await second.review(**CLONE) for _ in range(2)]
    assert "command not found" in seen.prompt
    assert (seen.status, seen.blocked, again.prompt) == ("checked", False, "")
    assert [one.lesson_id for one in again.warnings] == [seen.warnings[0].lesson_id]


async def test_a_loop_is_paused_at_the_same_step(way):
    run = await way.start(on_loop="raise")
    steps = [await run.step("lookup", {"id": 7}, output="the same") for _ in range(6)]
    assert [one.blocked for one in steps] == [False] * 4 + [True] * 2
    assert steps[-1].decision == "pause"
