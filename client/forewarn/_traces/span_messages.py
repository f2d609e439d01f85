"""The messages that a span shows going into and out of a model. What is not one is passed over."""

from typing import Any

from forewarn._traces.spans import Span
from forewarn_shared.results.envelopes import text_of

_ROLES = {"human": "user", "HumanMessage": "user", "ToolMessage": "tool"}


def note_input(span: Span, messages: Any) -> None:
    for message in _messages(messages):
        role = str(message.get("role") or message.get("type"))
        role = _ROLES.get(role, role)
        if role == "user":
            # Earlier turns belong to earlier traces.
            span.prompt = _said(message) or span.prompt
        elif role == "tool" and message.get("tool_call_id"):
            span.results[str(message["tool_call_id"])] = text_of(message.get("content"))
        for part in _parts(message):
            if part.get("type") in ("tool_call_response", "tool_result"):
                result = _first(part, "response", "result", "content")
                span.results[str(_first(part, "id", "tool_use_id"))] = text_of(result)


def note_output(span: Span, messages: Any) -> None:
    # Further messages are alternatives to the first, not later turns.
    for message in _messages(messages)[:1]:
        span.output = _said(message)
        parts = [part for part in _parts(message) if part.get("type") in ("tool_call", "tool_use")]
        for call in _objects(message.get("tool_calls")) or parts:
            call = unwrapped(call, "tool_call")
            body = unwrapped(call, "function")
            args = _first(body, "arguments", "args", "input")
            span.requests.append((text_of(call.get("id")) or None, text_of(body.get("name")), args))


def unwrapped(value: dict[str, Any], key: str) -> dict[str, Any]:
    inner = value.get(key)
    return inner if isinstance(inner, dict) else value


def _messages(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, list) and len(value) == 2 and value[0] in ("user", "human"):
        return [{"role": "user", "content": value[1]}]
    if isinstance(value, list):
        return [message for item in value for message in _messages(item)]
    if not isinstance(value, dict):
        return []
    message = unwrapped(value, "message")
    # LangChain serialises a message as its class's path and its keyword arguments.
    path = message.get("id")
    kind = {"type": path[-1]} if isinstance(path, list) and path else {}
    return [kind | unwrapped(message, "kwargs")]


def _said(message: dict[str, Any]) -> str:
    content = _first(message, "content", "text")
    if isinstance(content, str) and content:
        return content
    texts = (part for part in _parts(message) if part.get("type") == "text")
    return "\n".join(text_of(_first(part, "text", "content")) for part in texts)


def _parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    parts = _objects(_first(message, "parts", "contents", "content"))
    return [unwrapped(part, "message_content") for part in parts]


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _first(values: dict[str, Any], *keys: str) -> Any:
    return next((values[key] for key in keys if values.get(key) is not None), None)
