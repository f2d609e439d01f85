import pytest

from forewarn_shared.errors import InvalidInput
from forewarn_shared.traces import runs_in


def entry(kind, content, message=(), **more):
    body = {"role": kind, "content": content, **dict(message)}
    return {"type": kind, "sessionId": "s", "message": body, **more}


def use(key, tool="Bash", **args):
    return [{"type": "tool_use", "id": key, "name": tool, "input": args}]


def result(key, text, **more):
    return [{"type": "tool_result", "tool_use_id": key, "content": text, **more}]


def test_only_the_flag_makes_a_failure_and_a_refusal_is_none():
    trace = [
        entry("assistant", use("a") + use("b") + use("c")),
        entry("user", result("a", "Error: a line of the log")),
        entry("user", result("b", "Exit code 1", is_error=True)),
        entry("user", result("c", "The user doesn't want to take this action", is_error=True)),
    ]
    assert [step.ok for step in runs_in(trace, "t")[0].steps] == [True, False, None]


def test_what_the_harness_writes_is_not_a_users_turn():
    trace = [
        {"type": "summary", "leafUuid": "x"},
        entry("user", "A caveat", isMeta=True),
        entry("user", "<local-command-stdout>ok</local-command-stdout>"),
        entry("user", "Tidy up", timestamp="2026-03-01T10:00:00Z"),
        entry("user", "So far", isCompactSummary=True),
        entry("assistant", use("a"), timestamp="2026-03-01T11:00:04+01:00"),
    ]
    (run,) = runs_in(trace, "t")
    assert run.goal == "Tidy up"
    assert [(step.kind, step.at) for step in run.steps] == [("user", 0), ("tool", 4)]


def test_split_retried_and_rewritten_replies_count_once():
    reply = {"id": "m", "usage": {"input_tokens": 9, "output_tokens": 1}}
    done = [entry("assistant", use("a"), reply, uuid="1"), entry("user", result("a", ""), uuid="2")]
    trace = [entry("assistant", "Looking", reply), entry("assistant", use("a"), reply), *done * 2]
    assert [step.tokens for step in runs_in(trace, "t")[0].steps] == [None, 10]


def test_sub_agents_are_named_and_their_prompts_are_not_turns():
    tasks = use("x", "Task", subagent_type="scout") + use("y", "Task", subagent_type="scout")
    trace = [entry("assistant", tasks), entry("user", "Look around", parent_tool_use_id="x")]
    trace += [entry("assistant", use(key * 2), parent_tool_use_id=key) for key in "xy"]
    assert [(step.agent, step.caller) for step in runs_in(trace, "t")[0].steps[2:]] == [
        ("scout", "claude-code"),
        ("scout#2", "claude-code"),
    ]


def test_a_sidechain_file_is_a_run_of_its_own():
    (run,) = runs_in([entry("user", "Look around", isSidechain=True, agentId="a1")], "t")
    assert (run.run_id, run.goal) == ("s/a1", "Look around")


def test_each_session_id_is_a_run_with_its_own_ending():
    end = {"type": "result", "session_id": "s", "subtype": "error_max_turns", "total_cost_usd": 0.5}
    trace = [entry("assistant", use("a")), entry("assistant", use("a"), sessionId="other"), end]
    assert [(run.run_id, run.success, run.steps[0].cost) for run in runs_in(trace, "t")] == [
        ("s", False, 0.5),
        ("other", None, None),
    ]


def test_a_result_without_messages_is_an_error():
    with pytest.raises(InvalidInput, match="stream-json"):
        runs_in({"type": "result", "session_id": "s", "subtype": "success"}, "t")


def test_lines_of_unknown_types_are_skipped_even_if_they_hold_a_message():
    copy = entry("assistant", use("a"), type="api-request-message")
    trace = [{"type": "novelty"}, entry("user", "Go"), copy, entry("assistant", use("b")), copy]
    assert [step.kind for step in runs_in(trace, "t")[0].steps] == ["user", "tool"]


def test_a_call_that_was_not_permitted_or_only_launched_has_no_outcome():
    trace = [
        entry("assistant", use("a", command="make ship") + use("b", "Agent")),
        entry("user", result("a", "make ship needs approval", is_error=True)),
        entry("user", result("b", [{"type": "text", "text": "Async agent launched."}])),
    ]
    assert [step.ok for step in runs_in(trace, "t")[0].steps] == [None, None]
