import random
import time

import pytest

from forewarn import GuardrailTriggered
from forewarn_workers.feed.lease import leased
from forewarn_workers.fold.settle import rebuild
from support import CLONE, NO_GIT, leave_out, step


def shell(command):
    return {"tool": "bash", "args": {"command": command}}


async def mend(guard, remedy="apt-get install -y git", call=CLONE):
    run = guard.run()
    run.record_step(**call, ok=False, output=NO_GIT)
    run.record_step(**shell("ls"), ok=True)
    run.record_step(**shell(remedy), ok=True)
    run.record_step(**call, ok=True)
    assert await guard.settle()


async def offered(guard):
    return [one.fix for one in (await guard.before_step(**CLONE)).warnings if one.fix]


async def test_a_fix_is_served_once_two_runs_agree_whatever_they_were_cloning(guard):
    await mend(guard)
    assert await offered(guard) == []
    await mend(guard, "apt install git", shell("git clone https://example.org/other.git"))
    review = await guard.before_step(**CLONE)
    assert (review.warnings[0].fix, review.warnings[0].fix_runs) == (
        "first run: apt-get install -y git",
        2,
    )
    assert "(it worked in 2 runs)" in review.as_prompt()


async def test_applying_the_fix_unblocks_the_call_and_does_not_wear_the_lesson_out(guard):
    await mend(guard)
    await mend(guard)
    for _ in range(8):
        run = guard.run()
        with pytest.raises(GuardrailTriggered) as caught:
            await run.before_step(**CLONE, policy="block", min_confidence=0)
        fix = caught.value.review.warnings[0].fix
        run.record_step(**shell(fix.removeprefix("first run: ")), ok=True)
        run.after_step(await run.before_step(**CLONE, policy="block", min_confidence=0), ok=True)
        assert await guard.settle()
    assert await offered(guard)


async def test_a_hazardous_fix_waits_for_an_operator_who_can_also_replace_it(guard, operator):
    for _ in range(3):
        await mend(guard, "sudo apt-get install -y git")
    assert await offered(guard) == []
    lesson = operator("lessons", "list")[0]["lesson_id"]
    assert operator("lessons", "show", lesson)["mined_fixes"][0]["hazard"]
    for command, served in [
        (["approve-fix", lesson], ["first run: sudo apt-get install -y git"]),
        (["set-fix", lesson, "use the image that has git"], ["use the image that has git"]),
        (["remove-fix", lesson], []),
    ]:
        operator("lessons", *command)
        assert await guard.settle()
        assert await offered(guard) == served


async def test_fixes_do_not_depend_on_the_order_of_arrival_and_leave_with_their_source(bench):
    start, events = time.time() - 100, []
    for run in "ab":
        steps = [("jq . a.json", False), ("apt-get install -y jq", True), ("jq . a.json", True)]
        for command, ok in steps:
            output = "" if ok else "bash: jq: command not found"
            events.append(
                step(command, ok=ok, output=output, run=run, source=run, at=start + len(events))
            )
    await bench.apply(events)
    calm = await bench.served()
    assert (await bench.memory(command="jq . a.json")).mistakes[0].fix

    await bench.start_over()
    random.Random(2).shuffle(events)
    for event in events:
        await bench.apply([event])
    assert await bench.served() == calm
    async with leased(bench.services, "default") as lease:
        await rebuild(lease)
    assert await bench.served() == calm
    async with leased(bench.services, "default") as lease:
        await leave_out(lease, ["b"])
    assert (await bench.memory(command="jq . a.json")).mistakes[0].fix is None
