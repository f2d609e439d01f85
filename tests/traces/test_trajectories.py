from datetime import datetime

import pytest

from forewarn import analyze_trace
from forewarn_shared.errors import InvalidInput
from forewarn_shared.traces import RecordedStep, runs_in


def atif(*steps, name="lead", **more):
    return {"schema_version": "ATIF-v1.7", "agent": {"name": name}, "steps": list(steps), **more}


def acts(tool, *results, **more):
    call = {"tool_call_id": tool, "function_name": tool, "arguments": {}}
    return {"source": "agent", "tool_calls": [call], "observation": {"results": results}, **more}


@pytest.mark.parametrize(
    "keys",
    [
        ("tool", "args", "output", "agent", "caller"),
        ("tool_name", "arguments", "result", "node", "parent"),
        ("name", "input", "observation", "actor", "parent_agent"),
        ("function", "parameters", "response", "role", "invoked_by"),
        ("tool", "params", "content", "agent", "caller"),
    ],
)
def test_loopguards_aliases_mean_the_same(keys):
    step = dict(zip(keys, ("dig", {"m": 2}, "Error: rock", "mole", "boss"), strict=True))
    assert runs_in({"steps": [step]}, "t")[0].steps == [
        RecordedStep("tool", "", "dig", {"m": 2}, False, "Error: rock", None, "mole", "boss")
    ]


def test_a_loopguard_file_may_open_with_an_empty_run_and_give_results_apart():
    _, run = runs_in([{"steps": []}, {"steps": [{"tool": "dig"}, {"output": "clay"}]}], "t")
    assert [(step.tool, step.ok, step.output) for step in run.steps] == [("dig", True, "clay")]


def test_atif_results_flags_and_metrics_are_read():
    metrics = {"prompt_tokens": 7, "cached_tokens": 5, "completion_tokens": 1, "cost_usd": 0.25}
    trace = atif(
        acts("old", is_copied_context=True),
        acts("a", {"content": "fine"}, metrics=metrics),
        acts("b", {"source_call_id": "b", "content": "no\n\n[error] tool reported failure"}),
        acts("c", {"source_call_id": "c", "content": "no", "extra": {"is_error": True}}),
    )
    assert [(s.ok, s.output, s.tokens, s.cost) for s in runs_in(trace, "t")[0].steps] == [
        (True, "fine", 8, 0.25),
        (False, "no", None, None),
        (False, "no", None, None),
    ]


def test_an_embedded_atif_sub_agent_follows_the_call_that_started_it():
    child = atif({"source": "user", "message": "Dig"}, acts("b"), name="mole", trajectory_id="m")
    start = acts("a", {"subagent_trajectory_ref": [{"trajectory_id": "m"}]})
    (run,) = runs_in(atif(start, acts("c"), subagent_trajectories=[child]), "t")
    assert [(s.tool, s.caller) for s in run.steps] == [("a", None), ("b", "lead"), ("c", None)]


@pytest.mark.parametrize(
    "later", ["2026-01-01 00:00:05", 1767225605, "1767225605000", datetime(2026, 1, 1, 0, 0, 5)]
)
def test_times_are_read_in_any_unit_and_set_the_order(later):
    trace = atif(acts("b", timestamp=later), acts("a", timestamp="2026-01-01T00:00:00Z"))
    assert [(step.tool, step.at) for step in runs_in(trace, "t")[0].steps] == [("a", 0), ("b", 5)]


def test_an_ambiguous_time_is_refused():
    with pytest.raises(InvalidInput, match="ISO 8601"):
        runs_in(atif(acts("a", timestamp="01/02/2026")), "t")


def test_swe_agent_gives_the_task_its_commands_and_its_refusals():
    history = [{"role": "user", "content": "An example", "is_demo": True}]
    history.append({"role": "user", "content": "ISSUE:\nIt leaks\n\nINSTRUCTIONS:\nFix it"})
    steps = [{"action": "open a.py\n", "observation": "File a.py not found"}]
    steps.append({"action": "openssl version", "observation": "3.0"})
    trace = {"trajectory": steps, "history": history, "info": {"exit_status": "exit_cost"}}
    (run,) = runs_in(trace, "t")
    assert (run.goal, run.success) == ("It leaks", False)
    assert [(step.tool, step.ok) for step in run.steps[1:]] == [("open", False), ("bash", True)]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda messages: {"trajectory_format": "mini-swe-agent-1", "messages": messages},
        lambda messages: messages,
        lambda messages: [messages],
    ],
)
def test_mini_swe_agents_code_blocks_are_calls(wrap):
    turns = [("system", "Help"), ("user", "Build"), ("assistant", "Try\n```bash\nmake\n```")]
    turns.append(("user", "<returncode>2</returncode>"))
    (run,) = runs_in(wrap([{"role": role, "content": content} for role, content in turns]), "t")
    assert (run.goal, run.steps[-1].args, run.steps[-1].ok) == ("Build", {"command": "make"}, False)


def test_a_loopguard_step_with_arguments_is_a_call_though_it_names_no_tool():
    steps = [{"agent": "mole", "arguments": {"m": 2}, "result": "clay"}] * 5
    report = analyze_trace({"steps": steps})
    assert (report.metrics["tool_calls"], report.looped) == (5, True)
