"""Reads LangChain's messages, and adds notes to them."""

from collections.abc import Iterator
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from forewarn.integrations._invocation import GuardedCall, parsed_arguments, with_note
from forewarn.integrations._payloads import field_of

Message = TypeVar("Message", bound=BaseMessage)


def messages_in(state: object) -> list[BaseMessage]:
    found = state if isinstance(state, list) else field_of(state, "messages")
    found = found if isinstance(found, list | tuple) else [found]
    return [one for one in found if isinstance(one, BaseMessage)]


def user_turns(messages: list[BaseMessage]) -> list[str]:
    """Middleware writes in the user's role too, summaries for one, and names itself as source."""
    said = [one for one in messages if isinstance(one, HumanMessage)]
    return [str(one.text) for one in said if "lc_source" not in one.additional_kwargs]


def thoughts(message: AIMessage) -> str:
    blocks: list[Any] = message.content_blocks
    texts = (one.get(one["type"]) for one in blocks if one.get("type") in ("reasoning", "text"))
    return "\n".join(text for text in texts if isinstance(text, str))


def noted(message: Message, note: str) -> Message:
    old = message.content
    new = with_note(old, note) if isinstance(old, str) else [*old, {"type": "text", "text": note}]
    return message.model_copy(update={"content": new})


def replies(result: object, call_id: str | None) -> Iterator[ToolMessage]:
    """A tool answers with a message, or with commands that carry one."""
    for part in result if isinstance(result, list) else [result]:
        for one in messages_in(part.update) if isinstance(part, Command) else [part]:
            if isinstance(one, ToolMessage) and call_id in (None, one.tool_call_id):
                yield one


def close(step: GuardedCall, result: object, call_id: str | None) -> None:
    """Publishes what a tool gave or raised, unless the graph or a person cut in."""
    note = None
    if isinstance(result, BaseException):
        if isinstance(result, Exception) and not isinstance(result, GraphBubbleUp):
            note = step.close(result, failed=True)
    elif (reply := next(replies(result, call_id), None)) is None:
        note = step.close(result, failed=False)
    elif not _from_a_person(reply):
        note = step.close(_value(reply), failed=reply.status == "error")
    step.invocation.owe(call_id, note)


def _value(reply: ToolMessage) -> object:
    """LangChain has turned a dict or a list into JSON, and hooks are written for the original."""
    content = reply.content
    is_json = isinstance(content, str) and content.startswith(("{", "["))
    return parsed_arguments(content) if is_json else content


def _from_a_person(reply: ToolMessage) -> bool:
    return reply.additional_kwargs.get("lc_source") == "hitl_interrupt_decision"
