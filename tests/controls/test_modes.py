import pytest

from forewarn import Guard, LoopInterrupted
from forewarn_shared.controls.document import Scope, decode_controls, held_out
from forewarn_shared.controls.rules import rule_from
from forewarn_shared.wire.keys import Keys
from forewarn_workers.feed.lease import leased
from forewarn_workers.feed.snapshots import read_snapshot
from forewarn_workers.fold.settle import rebuild
from forewarn_workers.operate.controls import add_rules, clear_mode, set_hold_out, set_mode
from forewarn_workers.store.controls import list_experiments
from support import CLONE, eventually, forewarn, teach

LOOKUP = {"tool": "find_customer", "args": {"name": "Odalys"}}


@pytest.mark.parametrize("cache", [True, False])
@pytest.mark.parametrize("own", ["warn", "block", "record_only"])
async def test_a_mode_reaches_a_live_client_over_its_own_settings(
    guard, options, steer, fate, cache, own
):
    await teach(guard, runs=3)
    async with Guard(**options, cache=cache, policy=own) as live:

        async def becomes(wanted, **enforcement):
            async def there():
                return await fate(live.run(), CLONE, **enforcement) == wanted

            await eventually(there)

        usual = await fate(live.run(), CLONE)
        fates = {"shadow": "silent", "block": "blocked", "off": "skipped", "warn": "warned"}
        for mode, wanted in fates.items():
            await steer(set_mode, mode)
            await becomes(wanted)
            await becomes(wanted, policy="acknowledge")
        await steer(clear_mode)
        await becomes(usual)


async def test_a_new_client_obeys_from_its_first_step(guard, options, steer, fate):
    await teach(guard, runs=3)
    await steer(set_mode, "shadow")
    for cache in True, False:
        fresh = Guard(**options, cache=cache, policy="block")
        assert await fate(fresh.run(), CLONE) == "silent"
        await fresh.close()


async def test_modes_for_an_agent_and_a_tool_from_the_command_line(guard, operator, fate, stored):
    assert operator("mode", "shadow")[0]["mode"] == "shadow"
    await teach(guard, runs=3)
    operator("mode", "warn", "--agent", "coder")
    shown = operator("mode", "block", "--agent", "intern", "--tool", "bash", text=True)
    assert [line.split()[:3] for line in shown.splitlines()[1:]] == [
        ["shadow", "(all)", "(all)"],
        ["warn", "coder", "(all)"],
        ["block", "intern", "bash"],
    ]
    assert await guard.settle()
    fates = [await fate(guard.run(agent=agent), CLONE) for agent in ("other", "coder", "intern")]
    assert fates == ["silent", "warned", "blocked"]
    said = [(one.get("shadow"), one.get("blocked")) for one in await stored("warned")]
    assert said == [(True, None), (None, None), (None, True)]
    assert [one["action"] for one in operator("audit")] == ["mode_set"] * 3


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["mode", "blok"], "invalid choice"),
        (["mode", "off", "--agent", ""], "1 to 200 characters"),
        (["mode", "off", "--tool", "git_*"], "not a pattern"),
        (["mode", "clear", "--tool", "bash"], "no mode is set for tool bash"),
        (["rules", "add", "big", "--tool", "refund"], "needs its advice"),
        (["rules", "remove", "big"], "has no rule big"),
        (["harmful", "r", "s", "--reason", "bad"], "holds no step s"),
        (["resume", "r"], "has no run r"),
    ],
)
async def test_a_mistake_gets_one_clear_line(stack, guard, namespace, words, error):
    assert await guard.settle()
    urls = ["--url", stack.settings.url, "--database-url", stack.settings.database_url]
    result = forewarn(*words, *urls, "--namespace", namespace)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert error in result.stderr


async def test_shadow_stops_no_loop_and_warn_leaves_that_to_the_client(options, steer, stored):
    await steer(set_mode, "shadow")
    async with Guard(**options, on_loop="raise") as live:
        run = live.run()
        for _ in range(5):
            run.after_step(review := await run.before_step(**LOOKUP), ok=True, output="same")
        assert (review.decision.action, review.as_prompt()) == ("pause", "")
        await steer(set_mode, "warn")
        assert await live.settle()
        with pytest.raises(LoopInterrupted):
            await run.before_step(**LOOKUP)
    pauses = [one for one in await stored("decision") if one["action"] == "pause"]
    assert [one.get("enforced", False) for one in pauses] == [False, True]


async def test_controls_outlast_a_wiped_redis_a_rebuild_and_an_export(
    guard, options, services, namespace, steer, operator, fate, tmp_path
):
    await teach(guard, runs=3)
    await steer(set_mode, "block", tool="bash")
    await steer(set_mode, "off", agent="old")
    await steer(add_rules, [rule_from({"name": "r", "tool": "pay", "advice": "Ask."})])
    await steer(set_hold_out, 1e-9)

    async def controls(name=namespace):
        return decode_controls((await read_snapshot(services, name)).controls)

    before = await controls()
    async with leased(services, namespace) as lease:
        await rebuild(lease)
    await services.redis.delete(*await services.redis.keys(Keys(namespace).everything))
    async with Guard(**options) as fresh:
        assert await fresh.settle()
        assert await fate(fresh.run(), CLONE) == "blocked"

    operator("export", path := tmp_path / "all.jsonl")
    urls = ["--url", options["url"], "--database-url", services.settings.database_url]
    assert forewarn("import", path, *urls, "--namespace", f"{namespace}-2").returncode == 0
    assert await controls(f"{namespace}-2") == before
    await steer(clear_mode, agent="old")
    operator("import", path)
    assert (await controls()).modes == {Scope(tool="bash"): "block"}


async def test_a_held_out_run_is_in_shadow_with_its_children_in_every_process(
    guard, options, services, namespace, steer, fate, stored
):
    await teach(guard, runs=3)
    await steer(set_mode, "block")
    experiment = await steer(set_hold_out, 0.5)
    names = [f"run-{number}" for number in range(60)]
    arms = {held_out(experiment.id, name, 0.5): name for name in names}
    expected = set()
    async with Guard(**options, cache=False) as elsewhere:
        for is_out, name in arms.items():
            root = guard.run(run_id=name)
            child, named = guard.run(parent=root), guard.run(parent=root, run_id=f"{name}-named")
            joined = [elsewhere.run(run_id=one.run_id) for one in (root, child)]
            for run in root, root, child, named, *joined, elsewhere.run(parent=child.run_id):
                assert await fate(run, CLONE) == ("silent" if is_out else "blocked")
                expected.add((run.run_id, "held_out" if is_out else "guarded", experiment.id))
    enrolled = await stored("enrolled")
    assert {(one["run"], one["arm"], one["experiment"]) for one in enrolled} == expected
    assert (len(enrolled), len({one["family"] for one in enrolled})) == (12, 2)

    assert await steer(set_hold_out, 0.5) == experiment
    assert await steer(set_hold_out, 0) is None
    assert await fate(guard.run(run_id=arms[True]), CLONE) == "blocked"
    async with services.database.statements() as tx:
        [ended] = await list_experiments(tx, namespace)
    assert ended.ended_at > ended.started_at
