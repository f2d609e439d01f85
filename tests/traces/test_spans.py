import json

import pytest

from forewarn_shared.errors import InvalidInput
from forewarn_shared.traces import otlp, runs_in
from forewarn_shared.traces.reader import _documents
from forewarn_shared.traces.recorded import Origin


def otlp_runs(document):
    origin = Origin("export", "export", "item")
    return list(otlp.runs(_documents(document, origin), origin))


def span(key, second, attributes, parent="", **more):
    pairs = [{"key": name, "value": {"stringValue": text}} for name, text in attributes.items()]
    ids = {"traceId": "ab", "spanId": key, "parentSpanId": parent}
    start = str((1_800_000_000 + second) * 10**9)
    return {**ids, "name": key, "startTimeUnixNano": start, "attributes": pairs, **more}


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def tool(name, **more):
    named = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return named | {f"gen_ai.tool.call.{key}": value for key, value in more.items()}


def agent(name):
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}


def chat(**sides):
    messages = {f"gen_ai.{side}.messages": json.dumps([one]) for side, one in sides.items()}
    return {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": "30", **messages}


WANTS = {"parts": [{"type": "tool_call", "id": "c", "name": "dig", "arguments": {"m": 2}}]}
GOT = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": "clay"}]}


def test_spans_are_ordered_joined_and_deduplicated_across_batches():
    late, early = span("2", 5, tool("fill")), span("1", 2, tool("dig"))
    other = span("3", 9, tool("rest"), traceId="cd")
    tempo = {"batches": [{"instrumentationLibrarySpans": [{"spans": [early, late]}]}]}
    first, second = runs_in([export(other, late), tempo], "t")
    assert [(step.tool, step.at) for step in first.steps] == [("dig", 0), ("fill", 3)]
    assert second.run_id == "cd"


@pytest.mark.parametrize(
    ("attributes", "status", "output"),
    [
        ({}, {"code": 2, "message": "rock"}, "rock"),
        ({}, {"code": "STATUS_CODE_ERROR"}, ""),
        ({"error.type": "timeout"}, {}, "timeout"),
        ({"output.value": "Error: rock"}, {"code": 1}, "Error: rock"),
        ({"output.value": '{"content":[{"type":"text","text":"no"}],"isError":true}'}, {}, "no"),
    ],
)
def test_a_tool_span_fails_by_status_type_or_result(attributes, status, output):
    (run,) = otlp_runs(export(span("1", 0, tool("dig") | attributes, status=status)))
    assert (run.steps[0].ok, run.steps[0].output) == (False, output)


def raised(kind):
    pair = {"key": "exception.type", "value": {"stringValue": kind}}
    return {"events": [{"name": "exception", "attributes": [pair]}]}


@pytest.mark.parametrize(
    ("attributes", "more"),
    [
        ({}, raised("langgraph.errors.GraphInterrupt") | {"status": {"code": 1}}),
        ({}, raised("pydantic_ai.exceptions.ApprovalRequired") | {"status": {"code": 2}}),
        ({"error.type": "GraphInterrupt"}, {"status": {"code": 2, "message": "Sure?"}}),
        ({"pydantic_ai.tool.deferral.name": "ApprovalRequired"}, {}),
    ],
)
def test_an_interrupted_tool_span_neither_worked_nor_failed(attributes, more):
    (run,) = otlp_runs(export(span("1", 0, tool("dig") | attributes, **more)))
    assert run.steps[0].ok is None


def test_openllmetrys_envelopes_are_taken_off():
    given = {"input_str": "{'m': 2}", "metadata": {"step": 7}, "inputs": {"m": 2}, "kwargs": {}}
    reply = {"lc": 1, "kwargs": {"content": "Error: rock", "tool_call_id": "c"}}
    result = json.dumps({"output": reply, "kwargs": {"name": "dig"}})
    (run,) = otlp_runs(
        export(span("1", 0, tool("dig", arguments=json.dumps(given), result=result)))
    )
    assert [(s.args, s.ok, s.output) for s in run.steps] == [({"m": 2}, False, "Error: rock")]


def test_nested_agents_give_agent_and_caller():
    spans = [span("1", 0, agent("lead")), span("2", 1, agent("mole"), "1")]
    (run,) = otlp_runs(export(span("3", 2, tool("dig"), "2"), *spans))
    assert (run.agent, run.steps[0].agent, run.steps[0].caller) == ("lead", "mole", "lead")


@pytest.mark.parametrize("between", [[], [span("2", 1, tool("dig", id="c"))]])
def test_model_spans_supply_what_tool_spans_leave_out(between):
    spans = [span("1", 0, chat(output=WANTS)), *between, span("3", 2, chat(input=GOT))]
    (step,) = otlp_runs(export(*spans))[0].steps
    assert (step.tool, step.args, step.ok, step.output) == ("dig", {"m": 2}, True, "clay")


def test_doubled_instrumentation_counts_once():
    models = [span("1", 0, chat()), span("2", 0, chat(), "1")]
    tools = [span("3", 1, tool("dig")), span("4", 1, tool("dig"), "3")]
    assert [step.tokens for step in otlp_runs(export(*models, *tools))[0].steps] == [30]


def test_openinference_attributes_are_read():
    model = {"openinference.span.kind": "LLM", "llm.input_messages.0.message.role": "user"}
    model["llm.input_messages.0.message.content"] = "Plant it"
    call = {"openinference.span.kind": "TOOL", "tool.name": "dig", "input.value": "{'deep': True}"}
    (run,) = otlp_runs(export(span("1", 0, model), span("2", 1, call)))
    assert (run.goal, run.steps[1].args) == ("Plant it", {"deep": True})


def test_parents_in_a_circle_lose_no_step():
    (run,) = otlp_runs(export(span("1", 0, tool("a"), "2"), span("2", 1, tool("b"), "1")))
    assert len(run.steps) == 2


def test_spans_of_no_agent_are_an_error_in_a_file_but_not_in_a_request():
    plain = export(span("1", 0, {"http.method": "GET"}))
    assert otlp_runs(plain) == otlp_runs({}) == []
    with pytest.raises(InvalidInput, match="no span is a tool or model call"):
        runs_in(plain, "t")
    with pytest.raises(InvalidInput, match="resourceSpans"):
        otlp_runs({"resourceLogs": []})


ROOT = {"id": "r", "run_type": "chain", "name": "gardener", "inputs": {"input": "Plant it"}}
DIG = {"id": "d", "run_type": "tool", "name": "dig", "inputs": {"input": "{'m': 2}"}}
ROCK = {"outputs": {"output": {"tool_call_id": "c", "content": "rock", "status": "error"}}}


@pytest.mark.parametrize(
    "trace",
    [
        {**ROOT, "child_runs": [DIG | ROCK]},
        {"runs": [DIG | {"parent_run_id": "r", "error": "rock", "start_time": 5}, ROOT]},
        [ROOT, DIG | {"parent_run_id": "r"}, {"id": "d", "inputs": None, **ROCK}],
    ],
)
def test_langsmith_runs_are_the_same_nested_flat_or_patched(trace):
    (run,) = runs_in(trace, "t")
    assert (run.run_id, run.agent, run.goal) == ("r", "gardener", "Plant it")
    assert [(s.args, s.ok, s.output) for s in run.steps[1:]] == [({"m": 2}, False, "rock")]


def test_a_langsmith_tool_that_never_ended_has_no_outcome():
    assert runs_in(DIG, "t")[0].steps[0].ok is None


def test_langsmith_roots_without_their_children_are_an_error():
    with pytest.raises(InvalidInput, match="export the child runs"):
        runs_in([ROOT], "t")
