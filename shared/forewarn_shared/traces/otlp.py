"""OTLP's JSON encoding of spans, and what their attributes mean."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from forewarn_shared.results.envelopes import decoded, text_of
from forewarn_shared.results.wording import never_finished
from forewarn_shared.traces.documents import Document, Fields, Problem
from forewarn_shared.traces.recorded import Origin, RecordedRun
from forewarn_shared.traces.spans import Span, note_input, note_output, run_of

# What a span's attributes mean under the GenAI and OpenInference conventions.


_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content")
_TOOL = ("gen_ai.tool.name", "tool.name", "traceloop.entity.name")
_CALL_ID = ("gen_ai.tool.call.id", "tool_call.id", "tool.id")
_ARGS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.input",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
    "input.value",
    "traceloop.entity.input",
)
_RESULT = (
    "gen_ai.tool.call.result",
    "gen_ai.tool.output",
    "gcp.vertex.agent.tool_response",
    "tool_response",
    "output.value",
    "traceloop.entity.output",
)
_INPUT = ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt")
_OUTPUT = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
_TOKENS = (
    ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
)
_TOTAL = ("llm.token_count.total", "gen_ai.usage.total_tokens", "llm.usage.total_tokens")
_COST = ("llm.cost.total", "gen_ai.usage.cost", "operation.cost")
_NUMBER = re.compile(r"[0-9]{1,15}(\.[0-9]+)?([eE]-[0-9]+)?")
_MAX_KEY_PARTS = 12


def interpret(span: Span, name: str, values: dict[str, Any]) -> None:
    attributes = Fields(values, "a span")
    operation = attributes.text("gen_ai.operation.name")
    kind = attributes.text(attributes.first("openinference.span.kind", "traceloop.span.kind"))
    kind = kind.lower()
    span.agent = attributes.name(attributes.first("gen_ai.agent.name", "agent.name"))
    named_tool = "gen_ai.tool.name" in values or name.startswith("execute_tool ")
    if kind == "tool" or operation == "execute_tool" or (named_tool and not operation):
        _note_tool(span, name, attributes)
    elif kind == "agent" or operation == "invoke_agent":
        span.agent = span.agent or name.removeprefix("invoke_agent").strip() or None
        note_input(span, _messages(values, _INPUT))
    elif kind == "llm" or operation in _MODEL_OPERATIONS or _is_older_model_span(attributes):
        span.kind = "model"
        note_input(span, _messages(values, _INPUT))
        note_output(span, _messages(values, _OUTPUT))
        parts = sum(_number(attributes, keys) for keys in _TOKENS)
        span.tokens = int(parts or _number(attributes, _TOTAL))
        span.cost = _number(attributes, _COST)
    if kind in ("agent", "chain") and isinstance(asked := decoded(values.get("input.value")), str):
        span.prompt = span.prompt or asked


def _is_older_model_span(attributes: Fields) -> bool:
    kinds = ("gen_ai.operation.name", "llm.request.type", "openinference.span.kind")
    stated = attributes.get(*kinds)
    return "gen_ai.request.model" in attributes.values and stated in (None, "chat", "completion")


def _note_tool(span: Span, name: str, attributes: Fields) -> None:
    tool = attributes.name(attributes.first(*_TOOL)) or name.removeprefix("execute_tool ")
    # Google's ADK sums up parallel calls in one more span.
    if tool.startswith("(merged"):
        return
    span.kind, span.tool, span.args = "tool", tool, _bare(attributes.get(*_ARGS))
    span.call_id = attributes.name(attributes.first(*_CALL_ID))
    if (result := attributes.get(*_RESULT)) is not None:
        span.output = text_of(result)
    # Pydantic AI ends the span of a call that awaits approval as if nothing were amiss.
    span.finished = attributes.get("pydantic_ai.tool.deferral.name") is None


def _bare(args: Any) -> Any:
    """OpenLLMetry puts a call's arguments among its own bookkeeping."""
    wrapped = decoded(args)
    if not isinstance(wrapped, dict) or "kwargs" not in wrapped:
        return args
    if "input_str" in wrapped:
        return wrapped.get("inputs") or wrapped["input_str"]
    return wrapped["kwargs"] if wrapped == {"args": [], "kwargs": wrapped["kwargs"]} else args


def _number(attributes: Fields, keys: tuple[str, ...]) -> float:
    key = attributes.first(*keys)
    value = attributes.get(key)
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return float(value)
    return attributes.amount(key) or 0


def _messages(values: dict[str, Any], names: tuple[str, ...]) -> Any:
    """Messages are one JSON value, or flattened into keys such as `name.0.message.role`."""
    for name in names:
        flat = [
            (key.removeprefix(f"{name}.").split(".", _MAX_KEY_PARTS), value)
            for key, value in values.items()
            if key.startswith(f"{name}.")
        ]
        if found := decoded(values.get(name)) or (flat and _nested(flat)):
            return found
    return None


def _nested(flat: list[tuple[list[str], Any]]) -> Any:
    groups = defaultdict(list)
    for path, value in flat:
        if not path:
            return text_of(value)
        groups[path[0]].append((path[1:], value))
    if all(key.isdecimal() for key in groups):
        return [_nested(groups[key]) for key in sorted(groups, key=lambda key: (len(key), key))]
    return {key: _nested(group) for key, group in groups.items()}


# OTLP's JSON encoding of spans. What their attributes mean is in `otlp_attributes`.


_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_BASE64_ID = re.compile(r"[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")


class Trace(NamedTuple):
    id: str
    spans: list[Span]
    service: str | None


def recognises(first: Any) -> bool:
    return isinstance(first, dict) and any(key in _unwrapped(first) for key in _RESOURCES)


def _unwrapped(export: dict[str, Any]) -> dict[str, Any]:
    """Tempo and Jaeger answer queries with the export under one more key."""
    inner = export.get("trace", export.get("result"))
    return inner if isinstance(inner, dict) else export


def read(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    found = list(runs(documents, origin))
    if not found:
        raise origin.error("no span is a GenAI or OpenInference tool or model call")
    yield from found


def runs(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    found = [one for one in traces(documents, origin) if any(s.kind != "other" for s in one.spans)]
    for trace in sorted(found, key=lambda trace: min(span.start or 0 for span in trace.spans)):
        yield run_of(*trace)


def traces(documents: Iterator[Document], origin: Origin) -> list[Trace]:
    spans: dict[str, list[Span]] = defaultdict(list)
    services: dict[str, str | None] = {}
    for document in documents:
        with origin.reading(document):
            for service, raw in _raw_spans(Fields(document.value, "the export")):
                trace_id = _id(raw.required(raw.first("traceId", "trace_id"), str, "a string"))
                spans[trace_id].append(span := _span(raw))
                if span.kind != "other":
                    services.setdefault(trace_id, service)
    return [Trace(trace_id, found, services.get(trace_id)) for trace_id, found in spans.items()]


def _raw_spans(export: Fields) -> Iterator[tuple[str | None, Fields]]:
    # Protobuf's JSON leaves empty lists out, so an empty request is {}.
    if export.values and not recognises(export.values):
        raise Problem('the export has no "resourceSpans"')
    export = Fields(_unwrapped(export.values), "the export")
    for resource in export.children(export.first(*_RESOURCES), "resource"):
        service = text_of(_attributes(resource.child("resource")).get("service.name"))
        for scope in resource.children(resource.first(*_SCOPES), "scope"):
            for raw in scope.children("spans", "span"):
                yield None if service.startswith("unknown_service") else service or None, raw


def _span(raw: Fields) -> Span:
    attributes = _attributes(raw)
    span = Span(
        _id(raw.required(raw.first("spanId", "span_id"), str, "a string")),
        _id(raw.text(raw.first("parentSpanId", "parent_span_id"))) or None,
        raw.moment(raw.first("startTimeUnixNano", "start_time_unix_nano")),
    )
    status = raw.child("status")
    failed = str(status.get("code")).upper() in ("2", "STATUS_CODE_ERROR", "ERROR")
    raised, kind = _exception(raw), text_of(attributes.get("error.type"))
    # Instrumentations disagree on the status of an interrupt, but each names it somewhere.
    if interrupt := next(filter(never_finished, (raised, kind)), None):
        span.error = interrupt
    elif failed or kind:
        span.error = status.text("message") or raised
    interpret(span, raw.text("name"), attributes)
    if span.error == "" and not span.output:
        span.error = kind
    return span


def _exception(raw: Fields) -> str:
    for event in reversed(raw.children("events", "event")):
        if event.text("name") == "exception":
            details = _attributes(event)
            parts = (details.get("exception.type"), details.get("exception.message"))
            return ": ".join(text_of(part) for part in parts if part)
    return ""


def _id(text: str) -> str:
    """The standard says hexadecimal, but protobuf's own JSON printer writes base64."""
    return base64.b64decode(text).hex() if _BASE64_ID.fullmatch(text) else text.lower()


def _attributes(holder: Fields, key: str = "attributes") -> dict[str, Any]:
    if isinstance(holder.get(key), dict):
        return holder.mapping(key)
    pairs = holder.children(key, "attribute")
    return {pair.text("key"): _value(pair.child("value")) for pair in pairs}


def _value(value: Fields) -> Any:
    for key, inner in value.values.items():
        if inner is None:
            continue
        if key in ("arrayValue", "array_value"):
            return [_value(item) for item in value.child(key).children("values", "value")]
        if key in ("kvlistValue", "kvlist_value"):
            return _attributes(value.child(key), "values")
        if key in ("intValue", "int_value") and re.fullmatch(r"-?[0-9]{1,20}", str(inner)):
            return int(inner)
        if key.endswith(("Value", "_value")):
            return inner
    return None
