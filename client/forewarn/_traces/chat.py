"""A conversation as a list of messages. OpenAI's and Anthropic's differ only once tools appear.

mini-SWE-agent's look the same, but a command is a code block and its result is a user's message.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from forewarn._traces import anthropic_messages, openai_messages
from forewarn._traces.conversation import Conversation
from forewarn._traces.documents import Document
from forewarn._traces.fields import Fields, Problem, tokens_in
from forewarn._traces.origin import Origin
from forewarn._traces.recorded import RecordedRun
from forewarn._traces.swe_agent import task_in
from forewarn_shared.results.envelopes import text_of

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
    return ("role" in value and has_body) or value.get("type") in openai_messages.ITEMS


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
    if message.get("type") in openai_messages.ITEMS:
        openai_messages.add_item(conversation, message)
        return
    role = message.required("role", str, "a string").lower()
    if role in ("tool", "function"):
        openai_messages.add_result(conversation, message)
    elif role == "user":
        conversation.agent = None
        said = anthropic_messages.add_content(conversation, message, from_user=True)
        conversation.user("\n".join(said))
    elif role == "assistant":
        if not any(key in message.values for key in (*_BODIES, "refusal")):
            raise Problem('an assistant\'s message has neither "content" nor "tool_calls"')
        if message.get(key := message.first(*_FOREIGN_CALLS)):
            raise message.wrong(key, 'given as "tool_calls"')
        conversation.agent = message.name("name")
        conversation.reply(tokens_in(message.child("usage")), key=message.name("id"))
        conversation.reasoning(message.text("reasoning_content") or message.text("refusal"))
        anthropic_messages.add_content(conversation, message, from_user=False)
        for call in openai_messages.calls_in(message):
            # LangChain lists a call here and among Anthropic's blocks as well.
            if not (conversation.awaits(call[0]) and isinstance(message.get("content"), list)):
                conversation.call(*call)
    elif role not in ("system", "developer"):
        raise message.wrong("role", '"system", "developer", "user", "assistant" or "tool"')
