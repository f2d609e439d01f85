"""OpenAI's chat messages and Responses items, in which calls sit beside the content."""

from forewarn._traces.conversation import Conversation
from forewarn._traces.fields import Fields
from forewarn_shared.results.envelopes import text_of

_CALL_ITEMS = ("function_call", "custom_tool_call")
_RESULT_ITEMS = ("function_call_output", "custom_tool_call_output")
ITEMS = (*_CALL_ITEMS, *_RESULT_ITEMS, "reasoning")


def calls_in(message: Fields) -> list[tuple[str | None, str, object]]:
    """The id, tool and arguments of each call that a reply asks for."""
    calls = message.children("tool_calls", "call") + message.children("invalid_tool_calls", "call")
    if not calls and message.mapping("function_call"):
        calls = [message.child("function_call")]
    return [_call(call) for call in calls]


def _call(call: Fields) -> tuple[str | None, str, object]:
    key = call.first("function", "custom")
    body = call.child(key) if isinstance(call.get(key), dict) else call
    tool = body.stated_text(body.first("name", "function"))
    return call.name(call.first("call_id", "id")), tool, body.get("arguments", "args", "input")


def add_result(conversation: Conversation, message: Fields) -> None:
    output, failed = message.get("content", "output"), message.flag("is_error")
    if message.get("status") == "error" or message.get("error"):
        output, failed = output or message.get("error"), True
    call_id = message.name(message.first("tool_call_id", "call_id"))
    conversation.result(call_id, output, failed, message.name("name"))


def add_item(conversation: Conversation, item: Fields) -> None:
    kind = item.text("type")
    if kind in _RESULT_ITEMS:
        add_result(conversation, item)
    elif kind in _CALL_ITEMS:
        conversation.call(*_call(item))
    else:
        conversation.reasoning(text_of(item.get("summary") or None))
