"""A conversation as a list of messages. OpenAI's and Anthropic's differ only once tools appear.

mini-SWE-agent's look the same, but a command is a code block and its result is a user's message.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from forewarn_shared.results.envelopes import text_of
from forewarn_shared.traces.documents import Document, Fields, Problem, tokens_in
from forewarn_shared.traces.recorded import Conversation, Origin, RecordedRun
from forewarn_shared.traces.swe_agent import task_in

# Anthropic's content blocks, in which calls and results are parts of a message.


_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")


def add_content(
    conversation: Conversation, message: Fields, *, from_user: bool, always_flagged: bool = False
) -> list[str]:
    """Add the calls, results and reasoning, and return what a user's message says besides."""
    content = message.optional("content", str | list, "a string or a list of blocks") or []
    said: list[str] = []
    say = said.append if from_user else conversation.reasoning
    has_results = False
    for number, item in enumerate([content] if isinstance(content, str) else content):
        if isinstance(item, str):
            say(item)
            continue
        block = Fields(item, f"content block {number}")
        kind = block.required("type", str, "a string")
        if kind in _CALLS:
            tool = block.required("name", str, "a string")
            conversation.call(block.name("id"), tool, block.get("input"))
        elif kind.endswith("tool_result"):
            has_results = True
            _add_result(conversation, block, always_flagged)
        elif kind in ("thinking", "refusal"):
            say(block.text(kind))
        elif kind.startswith(("tool", "function")):
            # Passing over another SDK's calls would make the run look clean.
            raise block.wrong("type", '"tool_use" or "tool_result"')
        elif "text" in block.values:
            say(block.text("text"))
    # Text that rides along with results comes from the harness, not from a person.
    return [] if has_results else said


def _add_result(conversation: Conversation, block: Fields, always_flagged: bool) -> None:
    content, failed = block.get("content"), block.flag("is_error")
    if isinstance(content, dict) and str(content.get("type")).endswith("_error"):
        failed = True
    failed = bool(failed) if always_flagged else failed
    conversation.result(block.name("tool_use_id"), content, failed)


# OpenAI's chat messages and Responses items, in which calls sit beside the content.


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


_LISTS = ("messages", "traj", "conversation", "history", "input")
_BODIES = ("content", "tool_calls", "function_call")
# Passing over another SDK's calls would make the run look clean.
_FOREIGN_CALLS = ("toolCalls", "toolInvocations", "functionCall", "tool_call", "function_calls")
_FENCE = re.compile(r"```(?:bash|mswea_bash_command)[ \t]*\n")
_OBSERVED = re.compile(r"\s*(?:Observation:\s*)?<returncode>")


def recognises(first: Any) -> bool:
    if isinstance(first, dict) and not _is_message(first):
        first = Fields(first, "the run").get(*_LISTS)
    return _is_message(first[0] if isinstance(first, list) and first else first)


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    has_body = any(key in value for key in _BODIES)
    return ("role" in value and has_body) or value.get("type") in ITEMS


def read(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    for (loose, _), group in groupby(documents, lambda one: (_is_message(one.value), one.wrapper)):
        if loose:
            yield _loose_run(group, origin)
        else:
            yield from origin.each_run(map(_wrapped, group), _run)


def _wrapped(document: Document) -> Document:
    if isinstance(document.value, list):
        return Document({"messages": document.value}, document.line)
    return document


def _loose_run(group: Iterable[Document], origin: Origin) -> RecordedRun:
    conversation, documents = Conversation(), list(group)
    add = _add_fenced if _has_observations(one.value for one in documents) else _add_message
    for number, document in enumerate(documents):
        with origin.reading(document):
            add(conversation, Fields(document.value, f"message {number}"))
    with origin.reading(document):
        conversation.require_steps()
    return conversation.run(origin.next_id(documents[0]))


def _run(fields: Fields, default_id: str) -> RecordedRun:
    key = fields.first(*_LISTS)
    observed = _has_observations(fields.required(key, list, "a list"))
    is_mini = observed or str(fields.get("trajectory_format")).startswith("mini-swe")
    conversation = Conversation()
    for message in fields.children(key, "message"):
        (_add_fenced if is_mini else _add_message)(conversation, message)
    conversation.require_steps()
    info = fields.child("info") if is_mini else Fields({}, "the run")
    success = fields.get("success") if info.text("exit_status") in ("", "Submitted") else False
    name = fields.first("run_id", "id", "conversation_id", "session_id", "instance_id")
    return conversation.run(
        fields.name(name) or default_id,
        agent="mini-swe-agent" if is_mini else None,
        success=success if isinstance(success, bool) else None,
        tokens=tokens_in(fields.child("usage")),
        cost=info.child("model_stats").amount("instance_cost"),
    )


def _has_observations(messages: Iterable[Any]) -> bool:
    users = (one for one in messages if isinstance(one, dict) and one.get("role") == "user")
    return any(_OBSERVED.match(text_of(one.get("content"))) for one in users)


def _add_fenced(conversation: Conversation, message: Fields) -> None:
    role, text = message.get("role"), text_of(message.get("content"))
    if role == "user" and not conversation.steps:
        conversation.user(task_in(text))
    elif role == "user":
        conversation.result(None, text.removeprefix("Observation:").lstrip())
    elif role != "exit":
        _add_message(conversation, message)
        parts = _FENCE.split(text)
        # The agent runs nothing unless the reply holds exactly one block.
        if role == "assistant" and len(parts) == 2 and not message.get("tool_calls"):
            conversation.call(None, "bash", {"command": parts[1].partition("\n```")[0].strip()})


def _add_message(conversation: Conversation, message: Fields) -> None:
    conversation.now = message.moment(message.first("timestamp", "created_at"))
    if message.get("type") in ITEMS:
        add_item(conversation, message)
        return
    role = message.required("role", str, "a string").lower()
    if role in ("tool", "function"):
        add_result(conversation, message)
    elif role == "user":
        conversation.agent = None
        said = add_content(conversation, message, from_user=True)
        conversation.user("\n".join(said))
    elif role == "assistant":
        if not any(key in message.values for key in (*_BODIES, "refusal")):
            raise Problem('an assistant\'s message has neither "content" nor "tool_calls"')
        if message.get(key := message.first(*_FOREIGN_CALLS)):
            raise message.wrong(key, 'given as "tool_calls"')
        conversation.agent = message.name("name")
        conversation.reply(tokens_in(message.child("usage")), key=message.name("id"))
        conversation.reasoning(message.text("reasoning_content") or message.text("refusal"))
        add_content(conversation, message, from_user=False)
        for call in calls_in(message):
            # LangChain lists a call here and among Anthropic's blocks as well.
            if not (conversation.awaits(call[0]) and isinstance(message.get("content"), list)):
                conversation.call(*call)
    elif role not in ("system", "developer"):
        raise message.wrong("role", '"system", "developer", "user", "assistant" or "tool"')
