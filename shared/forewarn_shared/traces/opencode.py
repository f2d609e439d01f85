"""OpenCode's sessions, in its database or as `opencode export` prints one."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from forewarn_shared.traces.documents import Document, Fields
from forewarn_shared.traces.recorded import Conversation, Origin, RecordedRun

FILE = "opencode*.db"
_AGENT = "opencode"


def recognises(first: Any) -> bool:
    info = first.get("info") if isinstance(first, dict) else None
    return isinstance(info, dict) and "directory" in info and "messages" in first


def sessions_in(path: Path, origin: Origin) -> Iterator[Document]:
    """Each session in the shape of an export. OpenCode may be writing meanwhile."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            listing = "SELECT id, parent_id, directory FROM session ORDER BY time_created"
            for number, row in enumerate(database.execute(listing).fetchall(), 1):
                info = dict(zip(("id", "parentID", "directory"), row, strict=True))
                try:
                    yield Document({"info": info, "messages": _messages(database, row[0])}, number)
                except (ValueError, TypeError, RecursionError):
                    origin.on_note(f"{origin.name}: session {number} is damaged, and is left out")
    except sqlite3.Error as error:
        raise origin.error(f"cannot be read as OpenCode's database ({error})") from None


def _messages(database: sqlite3.Connection, session: str) -> list[dict[str, Any]]:
    parts = defaultdict(list)
    query = "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id"
    for message, data in database.execute(query, [session]):
        parts[message].append(json.loads(data))
    query = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    rows = database.execute(query, [session])
    return [{"info": json.loads(data), "parts": parts[message]} for message, data in rows]


def read(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    for document in documents:
        with origin.reading(document):
            yield _run(Fields(document.value, "the session"))


def _run(session: Fields) -> RecordedRun:
    about, conversation = session.child("info"), Conversation()
    name, parent = about.required("id", str, "a string"), about.name("parentID")
    conversation.agent, conversation.caller = (name, _AGENT) if parent else (_AGENT, None)
    for message in session.children("messages", "message"):
        info, parts = message.child("info"), message.children("parts", "part")
        conversation.now = info.child("time").moment("created")
        spoken = (one for one in parts if one.get("type") in ("text", "reasoning"))
        said = [
            one.text("text") for one in spoken if not (one.get("synthetic") or one.get("ignored"))
        ]
        if info.get("role") == "user":
            conversation.user("\n".join(said))
        elif info.get("role") == "assistant":
            conversation.reply(info.child("tokens").count("total"), info.amount("cost"))
            conversation.reasoning("\n".join(said))
            for part in parts:
                if part.get("type") == "tool":
                    _add_call(conversation, part)
    run = conversation.run(name, agent=_AGENT)
    return replace(run, folder=about.name("directory"), parent=parent)


def _add_call(conversation: Conversation, part: Fields) -> None:
    tool, state = part.required("tool", str, "a string"), part.child("state")
    call_id, args, output = part.name("callID"), state.child("input"), state.get("error", "output")
    conversation.now = state.child("time").moment("start") or conversation.now
    if tool == "invalid":
        # It answers for a tool that does not exist, or whose arguments could not be read.
        conversation.settle(
            conversation.call(call_id, args.text("tool"), {}), args.get("error"), True
        )
        return
    index, failed = conversation.call(call_id, tool, args.values), state.get("status") == "error"
    if tool == "bash" and not failed:
        # A command that was aborted or timed out has no exit status.
        if (code := state.child("metadata").get("exit")) is None:
            conversation.unjudged.add(call_id)
        failed = bool(code)
    if state.get("status") in ("completed", "error"):
        conversation.settle(index, output, failed)
