"""Gemini CLI's saved chats: a header and then messages, or one object that holds them."""

from collections.abc import Iterator
from typing import Any

from forewarn_shared.results.wording import typed_by_user
from forewarn_shared.traces.documents import Document, Fields
from forewarn_shared.traces.recorded import Conversation, Origin, RecordedRun

_AGENT = "gemini-cli"


def recognises(first: Any) -> bool:
    return isinstance(first, dict) and "sessionId" in first and "projectHash" in first


def read(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    # A message is written again whenever it changes. One that is rewound still happened.
    chats: dict[str, dict[str, Document]] = {}
    helpers: set[str] = set()
    messages: dict[str, Document] = {}
    for document in documents:
        with origin.reading(document):
            entry = Fields(document.value, "the entry")
            if recognises(entry.values):
                name = entry.required("sessionId", str, "a string")
                messages = chats.setdefault(name, {})
                helpers |= {name} if entry.get("kind") == "subagent" else set()
            # After a compression the list is set anew, with outputs that may have been masked.
            for one in entry.child("$set").children("messages", "message"):
                messages.setdefault(str(one.get("id")), Document(one.values, document.line))
            for one in entry.children("messages", "message") or [entry]:
                if one.get("type") in ("user", "gemini"):
                    messages[str(one.get("id"))] = Document(one.values, document.line)
    for name, messages in chats.items():
        conversation = Conversation()
        conversation.agent, conversation.caller = (
            (name, _AGENT) if name in helpers else (_AGENT, None)
        )
        for document in messages.values():
            with origin.reading(document):
                _add(conversation, Fields(document.value, "the message"))
        yield conversation.run(name, agent=_AGENT)


def _add(conversation: Conversation, message: Fields) -> None:
    conversation.now = message.moment("timestamp")
    if message.get("type") == "user":
        # What is displayed lacks the files that the prompt names, which the model is also sent.
        said = map(typed_by_user, _texts(message.get("displayContent", "content")))
        conversation.user("\n".join(filter(None, said)))
    elif message.get("type") == "gemini":
        conversation.reply(message.child("tokens").count("total"))
        thoughts = [one.text("description") for one in message.children("thoughts", "thought")]
        conversation.reasoning("\n".join([*thoughts, *_texts(message.get("content"))]))
        for call in message.children("toolCalls", "call"):
            _add_call(conversation, call)


def _add_call(conversation: Conversation, call: Fields) -> None:
    tool, status = call.required("name", str, "a string"), call.get("status")
    index = conversation.call(call.name("id"), tool, call.get("args"))
    parts = call.children("result", "part") if isinstance(call.get("result"), list) else []
    if parts and status in ("success", "error"):
        response = parts[0].child("functionResponse").child("response")
        # A command that ran is a "success", whatever its exit status.
        failed = status == "error" or (None if tool == "run_shell_command" else False)
        conversation.settle(index, response.get("error", "output"), failed)


def _texts(content: Any) -> list[str]:
    parts = content if isinstance(content, list) else [content]
    if any(isinstance(part, dict) and "functionResponse" in part for part in parts):
        return []
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return [text for text in texts if isinstance(text, str) and text]
