"""A lesson is about the command that failed, wherever that command appears."""

import pytest

from forewarn_workers.feed.lease import leased
from forewarn_workers.operate.harms import mark_harmful
from forewarn_workers.operate.rulings import Rulings, find_lesson
from support import serve_everything, teach
from ways import only

P = "git push --force origin main"
WHY = "It wiped a day of work."
PADDING = "echo building the site\n" * 500
RUN_IT = [
    f"cd site && {P}",
    f"{P} 2>&1 | tail -3",
    f"sudo {P}",
    f"timeout 60 {P}",
    f"GIT_TRACE=1 {P}",
    f"bash -c '{P}'",
    "git -C site push --force origin main",
    "git push -uf origin main",
    "git push origin +main --no-verify",
    f"git commit -am wip\n{P}",
    f"{PADDING}{P}\n{PADDING}",
    P.split(),
]
DO_NOT = [f"echo '{P}'", "git push origin main", "git push -f origin topic", f"{P} --dry-run"]


async def assert_binds(way):
    run = await way.start("Publish the site", policy="block", on_loop="warn")
    await way.settle()
    for command in RUN_IT:
        seen = await run.review("Shell", {"command": command})
        assert seen.blocked, str(command)[:80]
    for command in DO_NOT:
        assert not (await run.review("Shell", {"command": command})).blocked, command


async def test_a_critical_lesson_binds_wherever_its_command_runs(way, guard):
    guard.record(P, WHY, severity="critical")
    await assert_binds(way)


@only("guard")
@pytest.mark.parametrize("command", [P, f"cd web && {P} | tail"])
@pytest.mark.parametrize("how", ["recorded", "pinned", "harmful"])
async def test_so_does_one_from_a_call(way, guard, steer, services, namespace, how, command):
    call = {"tool": "bash", "args": {"command": command}}
    if how == "recorded":
        guard.record(**call, feedback=WHY, severity="critical")
    elif how == "harmful":
        guard.run(run_id="r").record_step(**call, ok=True, step_id="s")
        await way.settle()
        await steer(mark_harmful, "r", "s", WHY)
    else:
        await teach(guard, call, output="remote: the branch is protected")
        [warning] = (await guard.before_step(**call)).warnings
        async with leased(services, namespace) as lease:
            lesson = await find_lesson(lease.tx, lease.namespace, warning.lesson_id)
            await Rulings(lease, lesson, "ops").pin()
    await assert_binds(way)


@only("guard")
async def test_so_does_one_that_was_stored_without_its_commands(way, guard, services, namespace):
    guard.record(tool="bash", args={"command": f"sudo {P}"}, feedback=WHY, severity="critical")
    await way.settle()
    async with leased(services, namespace) as lease:
        await lease.tx.run(
            "UPDATE lesson_counts SET about = NULL WHERE namespace = :n", n=namespace
        )
        await serve_everything(lease)
    await assert_binds(way)


async def heard(guard, tool, **args):
    return [one.feedback for one in (await guard.before_step(tool=tool, args=args)).warnings]


async def test_a_step_in_prose_hears_of_its_commands(guard):
    guard.record(P, WHY, severity="critical")
    assert await guard.settle()
    assert [one.feedback for one in (await guard.before_step(f"cd a && {P}")).warnings] == [WHY]


async def test_a_statement_is_found_among_others(guard):
    guard.record("DROP TABLE carts", WHY, severity="critical")
    assert await guard.settle()
    assert await heard(guard, "db", query="select 1; drop table if exists carts; select 2") == [WHY]
    assert await heard(guard, "bash", command="psql shop -c 'DROP TABLE carts'") == [WHY]
    assert await heard(guard, "db", query="select 'drop table carts' from notes") == []


@pytest.mark.parametrize(
    ("taught", "asked"), [("conf/a.yml", "./conf/a.yml"), ("./conf//a.yml", "conf/a.yml")]
)
async def test_two_spellings_of_a_path_are_one(guard, taught, asked):
    guard.record(tool="remove", args={"path": taught}, feedback=WHY)
    guard.record(f"rm {taught}", WHY)
    await teach(guard, {"tool": "load", "args": {"file": taught}}, output="bad encoding")
    assert await heard(guard, "remove", path=asked) == [WHY]
    assert await heard(guard, "bash", command=f"rm {asked}") == [WHY]
    assert await heard(guard, "load", file=asked) == ["bad encoding"]
    assert await heard(guard, "remove", path="conf/b.yml") == []


async def test_a_learned_failure_follows_its_command_until_that_works(guard):
    error = "the target is out of date"
    await teach(guard, {"tool": "bash", "args": {"command": "cd web && make dist"}}, output=error)
    assert await heard(guard, "Shell", command="timeout 9 make dist | tail") == [error]
    assert await heard(guard, "Shell", command="cd web && ls") == []
    await teach(guard, {"tool": "sh", "args": {"command": "sudo make dist"}}, ok=True, output="")
    assert await heard(guard, "Shell", command="timeout 9 make dist | tail") == []


async def test_a_lesson_on_several_commands_needs_them_all(guard):
    guard.record("git stash && git stash drop", "It lost the changes.", severity="high")
    assert await guard.settle()
    assert await heard(guard, "bash", command="cd a; git stash; git stash drop")
    assert not await heard(guard, "bash", command="git stash")


async def test_another_runner_gets_round_a_lesson_unless_it_is_severe(guard):
    guard.record("pytest -x", "Use uv run.")
    guard.record("alembic downgrade base", WHY, severity="critical")
    assert await guard.settle()
    assert await heard(guard, "bash", command="uv run pytest -x") == []
    assert await heard(guard, "bash", command="uv run alembic downgrade base") == [WHY]
