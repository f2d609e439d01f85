"""What a span's attributes mean under the GenAI and OpenInference conventions."""

import re
from collections import defaultdict
from typing import Any

from forewarn._traces.fields import Fields
from forewarn._traces.span_messages import note_input, note_output
from forewarn._traces.spans import Span
from forewarn_shared.results.envelopes import decoded, text_of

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
