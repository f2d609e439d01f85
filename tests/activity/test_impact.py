"""`forewarn impact` finds an effect that is there, and claims none that is not."""

import random
import sys
import time

import pytest

from forewarn import Guard
from forewarn_shared.activity.comparison import Group, compare, table
from forewarn_shared.controls.document import child_id, family_of
from forewarn_shared.wire.events import encode_event
from forewarn_workers.activity.overview import impact
from forewarn_workers.feed.lease import leased
from forewarn_workers.operate import controls
from forewarn_workers.runtime.services import connect
from support import ROOT, forewarn

sys.path.append(str(ROOT / "ops"))
from evaluate.impact import FLEETS, measure

WIPE = {"tool": "bash", "args": {"command": "make clean-everything"}}
BUILD = {"tool": "bash", "args": {"command": "ls"}}
TEMPTED, USUALLY = 0.5, 0.9


async def work(guard, rng, run_id, *, listens):
    """The wipe fails, costs 3 and dooms the run. An agent that listens skips it when warned."""
    tempted, lucky, cost = rng.random() < TEMPTED, rng.random() < USUALLY, rng.lognormvariate(0, 1)
    run = guard.run("build it", run_id=run_id)
    run.after_step(await run.before_step(**BUILD), ok=True, cost=cost)
    if tempted:
        review = await run.before_step(**WIPE)
        if not (listens and review.as_prompt()):
            run.after_step(review, ok=False, output="the cache is gone", cost=3)
            lucky = False
    run.finish(lucky)


@pytest.mark.parametrize("listens", [True, False])
async def test_a_fleet_with_a_known_effect(stack, options, operator, monkeypatch, listens):
    monkeypatch.setattr(controls, "new_id", lambda: "a fixed salt")
    async with Guard(**options) as guard:
        guard.record(**WIPE, feedback="the cache is gone")
        assert await guard.settle()
    assert "too thin" in operator("impact", text=True)
    async with connect(stack.settings) as services, leased(services, options["namespace"]) as lease:
        await controls.set_hold_out(lease, 0.3, "op")

    rng = random.Random(1)
    async with Guard(**options) as one, Guard(**options) as another:
        for number in range(500):
            await work((one, another)[number % 2], rng, f"run-{number}", listens=listens)
        assert await one.settle() and await another.settle()

    found = operator("impact")
    assert found["guarded"]["runs"] + found["held_out"]["runs"] == 500
    truth = [TEMPTED * USUALLY, -TEMPTED, -3 * TEMPTED] if listens else [0, 0, 0]
    for effect, true in zip(found["effects"], truth, strict=True):
        assert effect["low"] < true < effect["high"]
        assert effect["finding"] == ("better" if listens else "unclear")
    words = operator("impact", text=True)
    assert words.startswith("Guarded runs succeed more often" if listens else "No effect is shown")


def test_a_share_is_set_and_ended_from_the_command_line(stack, namespace, operator):
    operator("facts", "write", "zone", "north")
    assert operator("impact", "--hold-out", "0.25") == {"share": 0.25}
    assert operator("impact", "--since", "1h")["share"] == 0.25
    servers = "--url", stack.settings.url, "--database-url", stack.settings.database_url
    for bad in "10", "-0.1", "nan":
        refused = forewarn("impact", f"--hold-out={bad}", "--namespace", namespace, *servers)
        assert refused.returncode == 2 and "as in 0.1" in refused.stderr
    operator("impact", "--hold-out", "0")
    assert operator("impact")["share"] == 0


async def test_a_family_is_one_run_and_runs_under_way_are_left_out(bench):
    async with leased(bench.services, "default") as lease:
        experiment = await controls.set_hold_out(lease, 0.5, "op")
    now = time.time()

    def events(run, began, *, parent=None, enrolled=True, ends=True):
        arm = {"experiment": experiment.id, "arm": "guarded", "family": family_of(run)}
        lines = [("run_started", {"parent": parent})] + [("enrolled", arm)] * 2 * enrolled
        lines += [("run_finished", {"success": None if parent is None else True})] * ends
        return [
            encode_event(kind, at=began, index=index, source="a", run=run, **fields)
            for index, (kind, fields) in enumerate(lines)
        ]

    children = [child_id(family_of("root"), digit * 16) for digit in "12"]
    await bench.apply(
        events("earlier", now - 60)
        + events("root", now + 1, enrolled=False)
        + [one for child in children for one in events(child, now + 2, parent="root")]
        + events("going", now + 3, ends=False)
        + events("quick", now + 4)
    )
    found = await impact(bench.services, "default", patience=60)
    assert (found.guarded.runs, found.guarded.unknown) == (1, 1)
    assert any("still going" in note for note in found.notes)


def group(held_out, runs, succeeded, *, unknown=0, share=0.5, each=0.0):
    spent = (each * runs, each * each * runs, runs if each else 0)
    amounts = {"failed_calls": (0, 0, 0), "cost": (0, 0, 0), "tokens": spent}
    return Group(str(share), share, held_out, runs, succeeded, unknown, 0, 0, amounts)


def findings(*groups):
    return [effect.finding for effect in compare(groups).effects]


def test_thin_data_gets_no_interval():
    thin = compare([group(False, 5000, 5000), group(True, 29, 0)])
    assert "too thin" in thin.summary and thin.held_out.runs == 29
    assert {effect.low for effect in thin.effects} == {None}
    silent = [group(arm, 100, 0, unknown=100) for arm in (False, True)]
    assert findings(*silent) == ["too_thin"] * 3


def test_harm_is_reported_too_and_tokens_stand_in_for_cost():
    found = compare([group(False, 500, 250, each=1200), group(True, 500, 400, each=1000)])
    assert found.summary == "Guarded runs succeed less often and use more tokens."
    assert table(found)[1][:4] == ("success", "50.0%", "80.0%", "-30.0 points")
    assert findings(group(False, 333, 0, each=0.1), group(True, 77, 0, each=0.1))[2] == "unclear"


def test_an_arm_that_only_hides_its_failures_is_not_better():
    hiding = group(False, 1000, 600, unknown=400)
    assert findings(hiding, group(True, 1000, 600))[0] == "unclear"


def test_a_fleet_that_improves_while_the_share_falls_is_no_effect():
    early = group(False, 1000, 500), group(True, 1000, 500)
    late = group(False, 9000, 8100, share=0.1), group(True, 1000, 900, share=0.1)
    assert compare([*early, *late]).effects[0].difference == pytest.approx(0)


def test_arms_that_do_not_fit_the_share_are_pointed_out():
    assert "Do not rely" in compare([group(False, 1000, 500), group(True, 600, 300)]).notes[0]


@pytest.mark.parametrize("name", list(FLEETS)[:7])
def test_simulated_fleets_keep_to_the_stated_error_rate(name):
    claimed, covered, _ = measure(FLEETS[name], 100)
    assert claimed <= 0.05 and covered >= 0.95
