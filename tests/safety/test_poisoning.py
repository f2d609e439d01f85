"""One agent can neither silence the fleet nor poison it."""

import time

import pytest

from forewarn import Guard, InvalidInput
from forewarn_shared.lessons.memory import is_retired
from forewarn_shared.lessons.serving import fixes_awaiting_approval
from forewarn_shared.review import DAY
from forewarn_workers.feed.lease import leased
from forewarn_workers.feed.snapshots import read_snapshot
from forewarn_workers.fold.settle import rebuild
from forewarn_workers.operate.revoking import apply_revocations
from forewarn_workers.operate.rulings import Rulings, find_lesson
from forewarn_workers.store.namespaces import Revocation
from support import CLONE, NO_GIT, recorded, step, teach
from ways import only

# Noon, so that no test's steps fall on two days, or in two spells outside a run.
START = (time.time() // DAY - 5.5) * DAY


def failures(sources, runs=20):
    return [step("make", run=f"f{n}", source=f"s{n % sources}", at=START + n) for n in range(runs)]


def successes(count, *, run, source, gap=0.1):
    return [
        step("make", ok=True, run=run and run.format(n), source=source.format(n), at=at)
        for n in range(count)
        for at in [START + 100 + n * gap]
    ]


async def warns(bench):
    memory = await bench.memory(command="make")
    return memory is not None and not is_retired(memory, memory.mistakes[0])


async def mark(bench, by, why="false_alarm"):
    [(lesson,)] = await bench.rows(
        "SELECT DISTINCT lpad(to_hex(lesson), 16, '0') FROM lesson_counts"
    )
    async with leased(bench.services, "default") as lease:
        rulings = Rulings(lease, await find_lesson(lease.tx, lease.namespace, lesson), by)
        await (rulings.retire if by.startswith("operator") else rulings.mark)(why)


async def test_one_runs_successes_do_not_silence_many_failing_runs(way, guard):
    for number in range(100):
        guard.run(agent=f"s{number % 5}").record_step(**CLONE, ok=False, output=NO_GIT)
    assert await guard.settle()
    boaster = await way.start(source="boaster")
    for _ in range(5):
        await boaster.step(*CLONE.values(), ok=True, output="")
    await way.settle()
    assert NO_GIT in (await (await way.start()).review(*CLONE.values())).prompt


async def test_one_source_cannot_outvote_several_by_opening_runs(guard):
    for number in range(5):
        guard.run(agent=f"s{number}").record_step(**CLONE, ok=False, output=NO_GIT)
    await teach(guard, ok=True, output="", runs=200, agent="boaster")
    assert (await guard.before_step(**CLONE)).warnings


@pytest.mark.parametrize(
    ("sources", "worked", "retires"),
    [
        (1, successes(60, run="one", source="s0"), False),
        (1, successes(60, run=None, source="s0"), False),
        (5, successes(60, run="w{}", source="s0"), False),
        (1, successes(60, run="w{}", source="other"), False),
        (5, successes(6, run="one", source="s{}"), False),
        (1, successes(6, run="w{}", source="s0"), True),
        (1, successes(6, run=None, source="s0", gap=600), True),
        (5, successes(6, run="w{}", source="s{}"), True),
        (5, successes(5, run="w{}", source="s0", gap=DAY), True),
    ],
    ids=[
        "one run",
        "no run",
        "one source against several",
        "one source against another's many runs",
        "one run of several agents",
        "several runs",
        "no run, for an hour",
        "several sources",
        "one source, for days",
    ],
)
async def test_what_it_takes_to_retire_a_lesson(bench, sources, worked, retires):
    bench.configure(batch_size=25)
    await bench.apply(worked[::-1] + failures(sources))
    assert await warns(bench) != retires


async def test_a_program_without_runs_can_retire_what_it_alone_taught(bench):
    await bench.apply([step("make", at=START) for _ in range(4)])
    await bench.apply(successes(6, run=None, source="coder"))
    assert not await warns(bench)


async def test_one_stuck_run_weighs_as_one_against_runs_that_worked(bench):
    stuck = [step("make", run="stuck", at=START + 200 + n) for n in range(30)]
    await bench.apply(successes(10, run="w{}", source="coder") + stuck)
    memory = await bench.memory(command="make")
    assert (memory.failures, memory.successes, memory.mistakes[0].frequency) == (1, 10, 30)


@pytest.mark.parametrize(
    ("worked_in", "failed_in", "opens"),
    [("w{}", "f{}", True), ("one", "f{}", False), ("w{}", None, False)],
)
async def test_an_incident_takes_several_runs_before_and_after(bench, worked_in, failed_in, opens):
    failing = [
        step("make", run=failed_in and failed_in.format(n), at=START + 200 + n) for n in range(4)
    ]
    await bench.apply(successes(12, run=worked_in, source="coder") + failing)
    assert bool(await bench.rows("SELECT at FROM outcomes WHERE outage IS NOT NULL")) == opens


@pytest.mark.parametrize(("sources", "boast"), [(1, "one"), (5, "b{}")])
async def test_a_widespread_incident_is_not_over_on_one_agents_word(bench, sources, boast):
    before = [step("make", ok=True, run=f"w{n}", at=START - 50 + n) for n in range(12)]
    await bench.apply(before + failures(sources))
    await bench.apply(successes(30, run=boast, source="s0", gap=20))
    assert (await read_snapshot(bench.services, "default")).entries
    await bench.apply([step("make", ok=True, run="honest", source="s1", at=START + 900)])
    assert not (await read_snapshot(bench.services, "default")).entries


async def test_one_source_cannot_crowd_out_a_lesson_that_several_met(bench):
    call = {"tool": "bash", "args": {"command": "make"}}
    noise = [recorded(None, f"it is {'very ' * n}dull", source="loud", **call) for n in range(12)]
    await bench.apply(failures(2, runs=2) + noise)
    assert "it broke" in [one.feedback for one in (await bench.memory(command="make")).mistakes]


@only("guard", "hook", "http", "mcp")
async def test_an_agents_false_alarm_yields_to_the_next_failure(way, guard):
    await teach(guard, runs=3)
    await guard.mark((await guard.before_step(**CLONE)).warnings[0].lesson_id, "false_alarm")
    run = await way.start()
    await way.settle()
    assert NO_GIT not in (await run.step(*CLONE.values(), ok=False, output=NO_GIT)).prompt
    await way.settle()
    assert NO_GIT in (await (await way.start()).review(*CLONE.values())).prompt


async def test_an_operators_false_alarm_is_final_whatever_an_agent_marks(bench):
    await bench.apply(failures(1, runs=2))
    await mark(bench, "operator:ops")
    await mark(bench, "coder", "fixed")
    await bench.apply([step("make", at=time.time() + 1)])
    assert not await warns(bench)


async def test_an_agent_cannot_keep_a_lesson_silent_by_marking_it_again_and_again(bench):
    await bench.apply(failures(1, runs=2))
    for round in range(1, 4):
        await mark(bench, "coder", "fixed")
        await bench.apply([step("make", at=time.time() + 10 * round)])
    with pytest.raises(InvalidInput, match="come back after 3 marks"):
        await mark(bench, "coder")
    assert await warns(bench)


@pytest.mark.parametrize("scope", [Revocation("rogue"), Revocation("rogue", since=START)])
async def test_a_revoked_sources_marks_are_withdrawn(bench, scope):
    await bench.apply(failures(1, runs=2))
    await mark(bench, "rogue")
    assert not await warns(bench)
    async with leased(bench.services, "default") as lease:
        await apply_revocations(lease, [scope])
    assert await warns(bench)


async def test_one_agent_can_cost_a_teacher_only_so_much_trust(guard, options):
    chores = ["sweep the porch", "feed the cat", "paint the fence", "wash the van", "mow the lawn"]
    async with Guard(**options, source="teacher") as teacher:
        for chore in chores:
            teacher.record(chore, "it rained")
        assert await teacher.settle()
    assert await guard.settle()
    for chore in chores:
        await guard.mark((await guard.before_step(chore)).warnings[0].lesson_id, "false_alarm")
    assert await guard.facts.source_trust("teacher") == pytest.approx(2 / 6, abs=0.001)


def mended(run, source, package, script="app.py"):
    error = "ModuleNotFoundError: No module named 'yaml'"
    steps = (
        (f"python {script}", False),
        (f"pip install {package}", True),
        (f"python {script}", True),
    )
    return [
        step(command, ok=ok, output="" if ok else error, run=run, source=source, at=START + n)
        for n, (command, ok) in enumerate(steps)
    ]


@pytest.mark.parametrize("runs", [2, 25])
async def test_an_install_that_the_error_does_not_name_needs_a_second_source(bench, runs):
    await bench.apply([one for n in range(runs) for one in mended(f"r{n}", "one", "zorq-kit")])
    [lesson] = (await bench.memory(command="python app.py")).mistakes
    assert lesson.fix is None
    async with leased(bench.services, "default") as lease:
        assert fixes_awaiting_approval(await find_lesson(lease.tx, lease.namespace, lesson.id))
    await bench.apply(mended("other", "two", "zorq-kit", script="tool.py"))
    served = await bench.served()
    assert "zorq-kit" in (await bench.memory(command="python app.py")).mistakes[0].fix
    async with leased(bench.services, "default") as lease:
        await rebuild(lease)
    assert await bench.served() == served


async def test_only_the_install_that_the_error_names_spreads_from_one_source(way, guard):
    call = "bash", {"command": "python app.py"}
    for package, spreads in ("zorq-kit", False), ("pyyaml", True):
        for _ in range(2):
            run = await way.start()
            await run.step(*call, ok=False, output="ModuleNotFoundError: No module named 'yaml'")
            await run.step("bash", {"command": f"pip install {package}"}, ok=True, output="done")
            await run.step(*call, ok=True, output="done")
        await way.settle()
        assert (package in (await (await way.start()).review(*call)).prompt) == spreads
