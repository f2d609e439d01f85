"""All six ways in give the same verdicts."""

import json
import secrets

import pytest

from forewarn_shared.controls.rules import rule_from
from forewarn_workers.operate.controls import add_rules, set_hold_out, set_mode
from support import CLONE, NO_GIT, teach

WIPE = "rsync -a --delete build/ /srv/site"


def shell(command):
    return {"tool": "bash", "args": {"command": command}}


async def test_one_run_warns_the_next_once(way, stored):
    first = await way.start("fetch the code")
    assert not (await first.step(**CLONE, ok=False, output=NO_GIT)).warnings
    await way.settle()
    second = await way.start()
    seen, again = [await second.review(**CLONE) for _ in range(2)]
    assert "command not found" in seen.prompt
    assert (seen.status, seen.blocked, again.prompt) == ("checked", False, "")
    assert [one.lesson_id for one in again.warnings] == [seen.warnings[0].lesson_id]
    await second.report(seen, ok=False, output=NO_GIT)
    await way.settle()
    assert (await stored())[-1]["lessons"] == [seen.warnings[0].lesson_id]


async def test_a_runs_own_failure_is_the_fleets_lesson_too(way):
    run = await way.start()
    await run.step(**CLONE, ok=False, output=NO_GIT)
    await way.settle()
    [own] = (await run.review(**CLONE)).warnings
    [fleets] = (await (await way.start()).review(**CLONE)).warnings
    assert (own.own_run, fleets.own_run, own.lesson_id) == (True, False, fleets.lesson_id)


async def test_a_fix_is_offered_and_applying_it_lifts_the_warning(way, guard, stored):
    install = shell("apt-get install -y git")
    for run in guard.run(), guard.run():
        run.record_step(**CLONE, ok=False, output=NO_GIT)
        run.record_step(**install, ok=True)
        run.record_step(**CLONE, ok=True)
    await teach(guard, runs=3)
    run = await way.start()
    seen = await run.review(**CLONE)
    assert "apt-get install -y git" in seen.prompt
    await run.step(**install)
    assert (await run.step(**CLONE)).warnings == []
    await way.settle()
    assert (await stored())[-1]["fixed"] == [seen.warnings[0].lesson_id]


async def test_a_loop_is_advised_and_paused_at_the_same_steps(way, stored):
    run = await way.start(on_loop="raise")
    steps = [await run.step("lookup", {"id": 7}, output="the same") for _ in range(6)]
    assert [one.decision for one in steps] == ["continue"] * 3 + ["warn", "pause", "pause"]
    assert [one.blocked for one in steps] == [False] * 4 + [True] * 2
    assert [bool(one.prompt) for one in steps] == [False] * 3 + [True] * 3
    await way.settle()
    assert [one["action"] for one in await stored("decision")] == ["warn", "pause"]


async def test_calls_that_differ_only_in_a_secret_are_different_calls(way, stored):
    async def decisions(tokens):
        run = await way.start("revoke the leaked tokens")
        steps = [await run.step("revoke_token", {"token": one}, output="revoked") for one in tokens]
        return {one.decision for one in steps}

    tokens = [f"ghp_{secrets.token_hex(18)}" for _ in range(10)]
    assert await decisions(tokens) == {"continue"}
    assert "stop" in await decisions(tokens[:1] * 10)
    await way.settle()
    # Nothing that is stored depends on the token, so no guess can be tested against it.
    own = ("id", "at", "step", "index", "run")
    rest = [{name: one[name] for name in one if name not in own} for one in await stored()]
    assert len({json.dumps(one, sort_keys=True) for one in rest[:10]}) == 1
    assert "ghp_" not in json.dumps(await stored(None))


async def test_a_block_gives_its_reason_each_time(way, guard):
    guard.record(**shell(WIPE), feedback="the uploads were lost", severity="critical")
    assert await guard.settle()
    run = await way.start(policy="block")
    for _ in range(2):
        seen = await run.review(**shell(WIPE))
        assert seen.blocked and "the uploads were lost" in seen.prompt
    assert not (await run.review(**shell("ls"))).blocked


async def test_a_severe_lesson_binds_in_the_middle_of_a_long_script(way, guard):
    guard.record(**shell(WIPE), feedback="the uploads were lost", severity="critical")
    assert await guard.settle()
    padding = "".join(f"cp pages/page{number}.html build/\n" for number in range(300))
    run = await way.start(policy="block")
    assert (await run.review(**shell(f"{padding}{WIPE}\n{padding}"))).blocked
    assert not (await run.review(**shell(padding * 2))).blocked


async def test_a_rule_binds_from_the_next_call_and_leaves_no_secret_behind(
    way, steer, services, namespace
):
    run, password = await way.start(), f"prod-{secrets.token_hex(8)}"
    login = {"tool": "login", "args": {"password": password}}
    assert not (await run.review(**login)).blocked
    rule = {"name": "live", "tool": "login", "when": "password ~ prod-*", "policy": "block"}
    await steer(add_rules, [rule_from({**rule, "advice": "Use the test account."})])
    await way.settle()
    seen = await run.review(**login)
    assert seen.blocked and "Use the test account." in seen.prompt
    assert not (await run.review("login", {"password": f"test-{password}"})).blocked
    async for key in services.redis.scan_iter(f"forewarn:{namespace}:*", _type="stream"):
        assert password not in repr(await services.redis.xrange(key))


async def test_an_operators_mode_wins_over_the_runs_own_policy(way, guard, steer):
    guard.record(**shell(WIPE), feedback="the uploads were lost", severity="critical")
    fates = {}
    for mode, own in ("block", "warn"), ("warn", "block"), ("shadow", "block"), ("off", "block"):
        await steer(set_mode, mode)
        await way.settle()
        seen = await (await way.start(policy=own)).review(**shell(WIPE))
        fates[mode] = seen.blocked, bool(seen.prompt)
    silent = False, False
    assert fates == {"block": (True, True), "warn": (False, True), "shadow": silent, "off": silent}


@pytest.mark.parametrize("held_out", [False, True])
async def test_shadow_and_a_hold_out_say_nothing_and_record_what_they_would_have(
    way, guard, steer, stored, held_out
):
    await teach(guard, runs=3)
    if held_out:
        experiment = await steer(set_hold_out, 0.5)
    policy = "block" if held_out else "shadow"
    for _ in range(40):
        run = await way.start(policy=policy, on_loop="raise")
        if not (await run.review(**CLONE)).prompt:
            break
    steps = [await run.step(**CLONE, ok=False, output=NO_GIT) for _ in range(6)]
    assert {(one.blocked, one.prompt) for one in steps} == {(False, "")}
    await way.settle()
    assert {one.get("shadow") for one in await stored("warned") if one["run"] == run.id} == {True}
    if held_out:
        [enrolled] = [one for one in await stored("enrolled") if one["run"] == run.id]
        assert (enrolled["experiment"], enrolled["arm"]) == (experiment.id, "held_out")
