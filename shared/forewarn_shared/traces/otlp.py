"""OTLP's JSON encoding of spans, and what their attributes mean."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from forewarn_shared.results.envelopes import decoded, text_of
from forewarn_shared.results.wording import never_finished
from forewarn_shared.traces.documents import Document, Fields, Problem
from forewarn_shared.traces.recorded import Origin, RecordedRun
from forewarn_shared.traces.spans import Span, note_input, note_output, run_of

# What a span's attributes mean, under the conventions of GenAI, OpenInference, OpenLLMetry,
# Langfuse, the Vercel AI SDK and Claude Code.


_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content")
_KIND = ("openinference.span.kind", "traceloop.span.kind", "langfuse.observation.type")
_TOOL = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_CALL_ID = ("gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
_ARGS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.input",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
    "input.value",
    "traceloop.entity.input",
    "ai.toolCall.args",
    "langfuse.observation.input",
)
_RESULT = (
    "gen_ai.tool.call.result",
    "gen_ai.tool.output",
    "gcp.vertex.agent.tool_response",
    "tool_response",
    "output.value",
    "traceloop.entity.output",
    "langfuse.observation.output",
)
_INPUT = (
    "gen_ai.input.messages",
    "llm.input_messages",
    "gen_ai.prompt",
    "ai.prompt.messages",
    "langfuse.observation.input",
)
_OUTPUT = (
    "gen_ai.output.messages",
    "llm.output_messages",
    "gen_ai.completion",
    "langfuse.observation.output",
)
_TOKENS = (
    ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
)
_TOTAL = ("llm.token_count.total", "gen_ai.usage.total_tokens", "llm.usage.total_tokens")
_COST = ("llm.cost.total", "gen_ai.usage.cost", "operation.cost")
_NUMBER = re.compile(r"[0-9]{1,15}(\.[0-9]+)?([eE]-[0-9]+)?")
_MAX_KEY_PARTS = 12
# The arguments that Claude Code records, by the names that its tools give them.
_CLAUDE_ARGS = {"full_command": "command", "file_path": "file_path"}


def interpret(span: Span, name: str, values: dict[str, Any]) -> None:
    attributes = Fields(values, "a span")
    operation = attributes.text("gen_ai.operation.name")
    kind = attributes.text(attributes.first(*_KIND)).lower()
    span.agent = attributes.name(attributes.first("gen_ai.agent.name", "agent.name"))
    named_tool = name.startswith("execute_tool ") or attributes.get(
        "gen_ai.tool.name", "ai.toolCall.name"
    )
    if name.startswith(("claude_code.tool", "claude_code.interaction")):
        _note_claude_code(span, name, attributes)
    elif kind == "tool" or operation == "execute_tool" or (named_tool and not operation):
        _note_tool(span, name, attributes)
    elif kind == "agent" or operation == "invoke_agent":
        span.agent = span.agent or name.removeprefix("invoke_agent").strip() or None
        note_input(span, _messages(values, _INPUT))
    elif (
        kind in ("llm", "generation")
        or operation in _MODEL_OPERATIONS
        or _is_older_model_span(attributes)
    ):
        span.kind = "model"
        note_input(span, _messages(values, _INPUT))
        note_output(span, _messages(values, _OUTPUT))
        span.output = span.output or attributes.name("ai.response.text")
        parts = sum(_number(attributes, keys) for keys in _TOKENS)
        span.tokens = int(parts or _number(attributes, _TOTAL))
        span.cost = _number(attributes, _COST)
    elif not (kind or operation or "ai.operationId" in values):
        span.kind = "unread"
    if kind in ("agent", "chain") and isinstance(asked := decoded(values.get("input.value")), str):
        span.prompt = span.prompt or asked


def _note_claude_code(span: Span, name: str, attributes: Fields) -> None:
    if name == "claude_code.interaction":
        span.agent = "claude-code"
        span.prompt = attributes.text("user_prompt").replace("<REDACTED>", "")
    elif name == "claude_code.tool.execution":
        span.kind = "execution"
    elif name == "claude_code.tool":
        given = {new: attributes.get(old) for old, new in _CLAUDE_ARGS.items()}
        span.kind, span.tool, span.has_execution = "tool", attributes.text("tool_name"), True
        span.args = {key: value for key, value in given.items() if value is not None}
        span.agent = attributes.name("agent_id")
        # Its spans are the same for a sub-agent that was launched, was stopped or did its work.
        span.finished = span.tool not in ("Agent", "Task")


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
    elif result := attributes.text("ai.toolCall.result"):
        # It is JSON, even if the tool gave a string.
        with suppress(ValueError, RecursionError):
            result = json.loads(result)
        span.output = text_of(result)
    # Pydantic AI ends the span of a call that awaits approval as if nothing were amiss.
    span.finished = attributes.get("pydantic_ai.tool.deferral.name") is None


def _bare(args: Any) -> Any:
    """OpenLLMetry and Langfuse put a call's arguments among their own bookkeeping."""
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


# OTLP's JSON encoding of spans.


_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_BASE64_ID = re.compile(r"[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")


class Trace(NamedTuple):
    id: str
    spans: list[Span]
    service: str | None

    @property
    def unread(self) -> int:
        return sum(span.kind == "unread" for span in self.spans)


def recognises(first: Any) -> bool:
    return isinstance(first, dict) and any(key in _unwrapped(first) for key in _RESOURCES)


def _unwrapped(export: dict[str, Any]) -> dict[str, Any]:
    """Tempo and Jaeger answer queries with the export under one more key."""
    inner = export.get("trace", export.get("result"))
    return inner if isinstance(inner, dict) else export


def read(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    found = list(runs(documents, origin))
    if not found:
        raise origin.error("no span is a tool or model call in a convention that Forewarn knows")
    yield from found


def runs(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    every = traces(documents, origin)
    if unread := sum(one.unread for one in every):
        share = f"{unread:,} of {sum(len(one.spans) for one in every):,} spans"
        origin.on_note(f"{origin.name}: passed over {share}, in no convention that Forewarn knows")
    found = [one for one in every if any(span.is_step for span in one.spans)]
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
                if span.is_step:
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
    failed = str(status.get("code")).upper() in ("2", "2.0", "STATUS_CODE_ERROR", "ERROR")
    raised, kind = _exception(raw), text_of(attributes.get("error.type"))
    message = status.text("message") or text_of(
        attributes.get("langfuse.observation.status_message")
    )
    interpret(span, raw.text("name"), attributes)
    if span.has_execution:
        span.output = text_of(
            Fields(_event(raw, "tool.output"), "an event").get("output", "content")
        )
    # Instrumentations disagree on the status of an interrupt, but each names it somewhere.
    if interrupt := next(filter(never_finished, (raised, kind, message)), None):
        span.error = interrupt
    elif failed or kind:
        # OpenInference's message is a whole traceback, which the model never saw.
        message = raised if raised and "Traceback (most recent call last)" in message else message
        # Pydantic AI's exception is only a wrapper around what the model was told.
        told = span.output if span.output and span.output in raised else ""
        span.error = message or told or raised or ("" if span.output else kind)
    if span.kind == "execution" and span.error == "Shell command failed":
        # Claude Code says this of every command, so it must not be taken for a cause.
        span.error = ""
    return span


def _exception(raw: Fields) -> str:
    details = _event(raw, "exception")
    parts = (details.get("exception.type"), details.get("exception.message"))
    return ": ".join(text_of(part) for part in parts if part)


def _event(raw: Fields, name: str) -> dict[str, Any]:
    events = reversed(raw.children("events", "event"))
    return next((_attributes(one) for one in events if one.text("name") == name), {})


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
