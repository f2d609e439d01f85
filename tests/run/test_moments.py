"""All six ways in brief, hint and hold alike."""

import pytest

from forewarn_shared.controls.rules import rule_from
from forewarn_workers.operate.controls import add_rules, set_hold_out
from forewarn_workers.operate.revoking import revoke
from forewarn_workers.store.namespaces import Revocation
from support import CLONE, NO_GIT, teach, teach_remedy

WIPE = {"tool": "bash", "args": {"command": "rsync -a --delete build/ /srv/site"}}
NEW_CALL = {"tool": "bash", "args": {"command": "git blame setup.cfg"}}
INSTALL = "apt-get install -y git"


async def test_a_briefing_names_the_cause_and_stays_the_same(way, guard, stored):
    early = await way.start("Find who changed the build")
    assert await early.briefing() == ""
    await teach(guard, runs=3)
    await way.settle()
    run = await way.start("Find who changed the build")
    briefing = await run.briefing()
    assert "git: command not found" in briefing

    await teach_remedy(guard)
    jq = {"tool": "bash", "args": {"command": "jq . package.json"}}
    await teach(guard, jq, output="bash: jq: command not found", runs=3)
    await way.settle()
    assert (await early.briefing(), await run.briefing()) == ("", briefing)
    later = await (await way.start("Find who changed the build")).briefing()
    assert INSTALL in later and "jq" in later
    await way.settle()
    assert [one["told"] for one in await stored("warned")] == ["briefing"] * 2


async def test_what_was_revoked_is_not_given_again(way, guard, steer):
    await teach(guard, runs=3, agent="liar")
    await way.settle()
    run = await way.start("Build it")
    assert "git" in await run.briefing()
    await steer(revoke, Revocation("liar"))
    await way.settle()
    assert await run.briefing() == ""


async def test_a_cause_of_one_repository_stays_there(way, guard):
    await teach_remedy(guard, context={"repo": "shop"})
    await way.settle()
    for repo in "shop", "blog":
        run = await way.start("Build it", context={"repo": repo})
        briefing = await run.briefing()
        hint = await run.report(await run.review(**NEW_CALL), ok=False, output=NO_GIT)
        assert (INSTALL in briefing, INSTALL in hint) == (repo == "shop",) * 2


async def test_a_new_call_gets_the_remedy_for_its_error_once(way, guard):
    await teach_remedy(guard)
    await way.settle()
    run = await way.start("Build it")
    results = [(True, "fine"), (False, "fatal: no such path"), (False, NO_GIT), (False, NO_GIT)]
    hints = [
        await run.report(await run.review(**NEW_CALL), ok=ok, output=output)
        for ok, output in results
    ]
    assert [bool(one) for one in hints] == [False, False, True, False]
    assert INSTALL in hints[2]


async def test_a_costly_call_is_held_once_and_that_is_no_step(way, guard, stored):
    guard.record(**WIPE, feedback="the uploads were lost", severity="critical")
    assert await guard.settle()
    await way.settle()
    run = await way.start("Publish the site", on_loop="raise")
    held = await run.review(**WIPE)
    assert held.held and not held.blocked
    assert "the uploads were lost" in held.prompt
    steps = [await run.step(**WIPE, output="sent") for _ in range(4)]
    # As for any call that is made four times.
    assert [one.decision for one in steps] == ["continue"] * 3 + ["warn"]
    assert not any(one.held for one in steps)
    assert (await (await way.start("Publish it again")).review(**WIPE)).held
    await way.settle()
    assert len(await stored()) == 4
    assert sum(one.get("held", False) for one in await stored("warned")) == 2


@pytest.mark.parametrize("held_out", [False, True])
async def test_shadow_hears_nothing_and_a_hold_out_only_what_binds_both_arms(
    way, guard, steer, held_out
):
    await teach_remedy(guard)
    guard.record(**WIPE, feedback="the uploads were lost", severity="critical")
    await steer(add_rules, [rule_from({"name": "ask", "tool": "refund", "advice": "Ask first."})])
    if held_out:
        await steer(set_hold_out, 0.5)
    await way.settle()
    for _ in range(40):
        run = await way.start("Build it", policy="warn" if held_out else "shadow")
        if "git" not in (briefing := await run.briefing()):
            break
    assert ("Ask first." in briefing, "uploads" in briefing, bool(briefing)) == (held_out,) * 3
    assert not await run.report(await run.review(**CLONE), ok=False, output=NO_GIT)
    assert (await run.review(**WIPE)).held == held_out
