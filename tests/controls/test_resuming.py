import asyncio

import pytest

from forewarn import Guard, LoopInterrupted
from forewarn_shared.errors import InvalidInput
from forewarn_workers.operate.controls import resume_run
from support import eventually


async def repeat(run, times, name="Odalys"):
    for _ in range(times):
        review = await run.before_step(tool="find_customer", args={"name": name})
        run.after_step(review, ok=True, output=f"{name} lives on the quay")


@pytest.fixture
async def live(options):
    async with Guard(**options, on_loop="raise") as opened:
        yield opened


async def test_a_paused_run_goes_on_and_is_stopped_if_it_carries_on_looping(live, operator, steer):
    run = live.run()
    await repeat(run, 4)
    with pytest.raises(LoopInterrupted, match="paused"):
        await run.before_step(tool="other")
    assert await live.settle()
    assert "Resumed" in operator("resume", run.run_id, text=True)
    await eventually(lambda: run.decision.action == "continue")
    with pytest.raises(InvalidInput, match="is not paused"):
        await steer(resume_run, run.run_id)
    with pytest.raises(LoopInterrupted, match="stopped"):
        await repeat(run, 10)
    assert run.report().metrics["tool_calls"] > 5
    assert await live.settle()
    with pytest.raises(InvalidInput, match="only a pause"):
        await steer(resume_run, run.run_id)
    assert [one["action"] for one in operator("audit", "--run", run.run_id)] == ["run_resumed"]


async def test_an_old_resume_does_not_lift_a_later_pause(live, steer):
    for run in live.run(run_id="r"), live.run(run_id="r"):
        await repeat(run, 4)
        assert await live.settle()
        link = live._core.link
        await asyncio.wrap_future(link.submit(link.channels.catch_up()))
        assert run.decision.action == "pause"
        await steer(resume_run, "r")
        await eventually(lambda run=run: run.decision.action == "continue")


async def test_a_run_that_its_own_program_resumed_is_not_paused(live, steer):
    run = live.run()
    await repeat(run, 4)
    run.resume()
    assert await live.settle()
    with pytest.raises(InvalidInput, match="is not paused"):
        await steer(resume_run, run.run_id)
