"""What real clients, a replay and an import leave for the console."""

import json

import pytest

from forewarn import Guard
from forewarn_workers.activity.overview import overview
from forewarn_workers.activity.runs import list_runs, timeline
from forewarn_workers.operate.controls import set_hold_out
from forewarn_workers.runtime.services import connect
from support import CLONE, NO_GIT, ROOT, forewarn, teach, teach_remedy


@pytest.fixture
async def services(stack):
    async with connect(stack.settings) as connected:
        yield connected


async def test_a_replay_is_all_there_at_once_and_an_import_brings_it_along(
    stack, services, namespace, operator, tmp_path
):
    path = ROOT / "examples/replay/runs.jsonl"
    recorded = [json.loads(line) for line in path.read_text().splitlines()]
    judged = [s["ok"] for run in recorded for s in run["steps"] if s.get("ok") is not None]
    verdicts = tmp_path / "verdicts.jsonl"
    operator("replay", path, "--verdicts", verdicts)

    found = await overview(services, namespace)
    assert found.totals[:2] == (len(judged), judged.count(False))
    warned = sum(json.loads(line).get("warned", 0) for line in verdicts.read_text().splitlines())
    assert found.totals.warnings == warned > 0
    # A recorded agent hears nothing, and nothing stops it.
    assert found.totals.heeded == found.totals.loops_stopped == 0 < found.totals.loops
    assert len((await list_runs(services, namespace, limit=1000)).runs) == len(recorded)

    operator("export", tmp_path / "all.jsonl", text=True)
    servers = "--url", stack.settings.url, "--database-url", stack.settings.database_url
    for _ in range(2):
        copy = forewarn("import", tmp_path / "all.jsonl", "--namespace", f"{namespace}2", *servers)
        assert copy.returncode == 0, copy.stderr
        assert (await overview(services, f"{namespace}2")).totals == found.totals


async def test_briefings_hints_and_holds_are_counted(services, guard, namespace, steer, operator):
    wipe = {"tool": "bash", "args": {"command": "rm -rf /srv/uploads"}}
    guard.record(**wipe, feedback="all was lost", severity="critical")
    await teach_remedy(guard)
    await steer(set_hold_out, 1e-9)
    run = guard.run("Build it")
    for _ in range(2):
        await run.briefing()
        await run.before_step(**wipe)
        run.record_step(**CLONE, ok=False, output=NO_GIT)
    run.finish(False)
    assert await guard.settle()

    counters = guard.metrics()["counters"]
    assert {counters[f"{one}_total"] for one in ("briefings", "hints", "reviews_held")} == {1}
    totals = (await overview(services, namespace)).totals
    assert (totals.briefings, totals.hints, totals.holds) == (1, 1, 1)
    moments = (await timeline(services, namespace, run.run_id)).moments
    assert {"briefing", "hint"} <= {one.kind for one in moments}
    [cause] = operator("impact")["causes"]
    assert (cause["briefed"], cause["runs"]) == (1, 4)


async def test_a_timeline_cites_its_lessons_and_has_the_drift_curve(services, options, namespace):
    async with Guard(**options, on_drift="log", drift_threshold=0.6) as guard:
        await teach(guard, runs=3)
        run = guard.run("Clone the repository and build the application", agent="coder")
        await run.before_step(**CLONE)
        for text in "I will build the application from its repository.", "Rye gives a fine loaf.":
            await run.observe(text, timeout=60)
        run.finish(False)
        assert await guard.settle()
    line = await timeline(services, namespace, run.run_id)
    [warning] = [one for one in line.moments if one.kind == "warning"]
    assert (warning.verdict, warning.lessons[0].feedback) == ("heeded", NO_GIT)
    assert [(one.threshold, one.exceeded) for one in line.drift["coder"]] == [
        (0.6, False),
        (0.6, True),
    ]
    assert [one.run for one in (await list_runs(services, namespace, having="drift")).runs] == [
        run.run_id
    ]
