import gzip
import json
import os
import runpy

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from forewarn_shared.traces import read_runs
from support import CLONE, NO_GIT, ROOT
from traces.recordings.unpacking import SPANS

ASKS = [{"type": "tool_call", "id": "c1", "name": "bash", "arguments": CLONE["args"]}]
SEES = [{"type": "tool_call_response", "id": "c1", "response": NO_GIT}]
GOAL = {"role": "user", "parts": [{"type": "text", "content": "Get the code"}]}


def model(tracer, given, answer):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(given),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": answer}]),
    }
    tracer.start_span("chat", attributes=attributes).end()


def agent_spans(instrumentations=1):
    """A failed call whose arguments only the model's span holds, in the order that spans end."""

    def tool(depth):
        if depth:
            attributes = {"gen_ai.tool.name": "bash", "gen_ai.tool.call.id": "c1"}
            with tracer.start_as_current_span("execute_tool bash", attributes=attributes) as span:
                span.set_status(StatusCode.ERROR, NO_GIT)
                tool(depth - 1)

    provider, ended = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(ended))
    tracer = provider.get_tracer("test")
    with tracer.start_as_current_span("invoke_agent coder") as root:
        model(tracer, [GOAL], ASKS)
        tool(instrumentations)
        for text in "There is no git.", "I give up.":
            given = [GOAL, {"role": "tool", "parts": SEES}]
            model(tracer, given, [{"type": "text", "content": text}])
        root.set_status(StatusCode.ERROR, "gave up")
    return ended.get_finished_spans()


def export(client, batches, compression=Compression.NoCompression):
    headers = {"Authorization": client.headers["Authorization"]}
    exporter = OTLPSpanExporter(
        f"{client.base_url}traces", headers=headers, compression=compression, timeout=60
    )
    assert [exporter.export(batch) for batch in batches] == [SpanExportResult.SUCCESS] * len(
        batches
    )
    exporter.shutdown()


def as_json(*attributes):
    spans = [
        {
            "traceId": "ab" * 16,
            "spanId": f"{number:016x}",
            "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in one.items()],
        }
        for number, one in enumerate(attributes, 1)
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def called(args, result="done"):
    return {
        "gen_ai.tool.name": "login",
        "gen_ai.tool.call.arguments": json.dumps(args),
        "gen_ai.tool.call.result": result,
    }


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
async def test_the_real_exporter_teaches_the_fleet_and_a_retry_counts_once(
    agent, guard, stored, compression
):
    export(agent, [agent_spans()] * 2, compression)
    kinds = [one["kind"] for one in await stored(None)]
    assert kinds == ["run_started", "user", "step", "reasoning", "reasoning", "run_finished"]
    [warning] = (await guard.before_step(**CLONE)).warnings
    assert (warning.frequency, warning.sources) == (1, ("coder",))


@pytest.mark.parametrize("instrumentations", [0, 1, 2])
async def test_a_trace_that_comes_a_span_at_a_time_gives_the_same_run(
    agent, stored, instrumentations
):
    export(agent, [[span] for span in agent_spans(instrumentations) for _ in range(2)])
    started, _, step, *_, finished = events = await stored(None)
    assert len(events) == 6
    assert (started["goal"], finished["success"]) == ("Get the code", False)
    assert (step["args"], step["ok"], step["output"]) == (CLONE["args"], False, NO_GIT)


async def test_json_is_redacted_and_one_sources_ids_do_not_hide_anothers(holder, agent, stored):
    body = json.dumps(as_json(called({"password": "plumtree9"}, "Error: plumtree9 is wrong")))
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    for client in agent, await holder("tester"):
        answer = await client.post("/traces", content=gzip.compress(body.encode()), headers=headers)
        assert (answer.status_code, answer.json()) == (200, {})
    steps = await stored()
    assert [(one["source"], one["ok"]) for one in steps] == [("coder", False), ("tester", False)]
    assert steps[0]["run"] != steps[1]["run"]
    assert "plumtree9" not in str(steps)


async def test_an_oversized_span_is_reported_and_the_rest_is_kept(agent, stored):
    answer = await agent.post("/traces", json=as_json(called({"a": [0] * 6000}), called({})))
    assert answer.json()["partialSuccess"]["rejectedSpans"] == "1"
    assert len(await stored()) == 1


@pytest.mark.parametrize("name", sorted(path.name for path in SPANS.iterdir()))
@pytest.mark.parametrize("apart", [False, True])
async def test_real_spans_teach_what_their_file_holds(agent, stored, name, apart):
    for line in gzip.decompress((SPANS / name).read_bytes()).splitlines():
        exports = [json.loads(line)]
        if apart:
            scopes = [one for held in exports[0]["resourceSpans"] for one in held["scopeSpans"]]
            spans = [span for scope in scopes for span in scope["spans"]]
            exports = [{"resourceSpans": [{"scopeSpans": [{"spans": [one]}]}]} for one in spans]
        for one in exports:
            assert (await agent.post("/traces", json=one)).json() == {}
    steps = [step for run in read_runs(SPANS / name, pytest.fail) for step in run.steps]
    expected = [(step.tool, step.args, step.ok) for step in steps if step.ok is not None]
    assert [(one["tool"], one["args"], one["ok"]) for one in await stored()] == expected


async def test_spans_of_other_work_are_passed_over_and_counted(agent, stored, operator):
    assert (await agent.post("/traces", json=as_json({"http.route": "/"}))).json() == {}
    assert await stored(None) == []
    assert operator("stats")["spans_unread"] == 1


async def test_a_damaged_export_is_refused_in_its_own_encoding(agent):
    headers = {"Content-Type": "application/x-protobuf"}
    answer = await agent.post("/traces", content=b"\x0a\xff", headers=headers)
    assert answer.status_code == 400
    assert "not an OTLP export" in Status.FromString(answer.content).message
    assert (await agent.post("/traces", json={"resourceSpans": 3})).status_code == 400


async def test_the_example_needs_only_opentelemetrys_variables(api, agent, stored, monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    header = agent.headers["Authorization"].replace(" ", "%20")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", api)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization={header}")
    runpy.run_path(str(ROOT / "examples" / "http" / "traced_agent.py"), run_name="__main__")
    assert [one["ok"] for one in await stored()] == [True, False]
