"""Codex's saved sessions, which it calls rollouts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from forewarn_shared.results.envelopes import text_of, unwrap
from forewarn_shared.results.wording import still_running, typed_by_user
from forewarn_shared.traces.documents import Document, Fields, Problem, arguments, tokens_in
from forewarn_shared.traces.recorded import Conversation, Origin, RecordedRun

_AGENT = "codex"
_SHELLS = ("exec_command", "shell_command", "shell")
# One launches a sub-agent. The other looks in on a command, whose result is its own call's.
_UNJUDGED = ("spawn_agent", "write_stdin")
# Codex flags no failure, and these calls never got as far as an exit status.
_MALFORMED = re.compile(
    r"apply_patch verification failed|unsupported (?:custom tool )?call|failed to parse function"
)


def recognises(first: Any) -> bool:
    return isinstance(first, dict) and first.get("type") == "session_meta" and "payload" in first


def read(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    session = None
    for document in documents:
        with origin.reading(document):
            entry = Fields(document.value, "the entry")
            if not recognises(entry.values):
                if session:
                    session.add(entry)
            elif session is None or not session.descends_from(entry.child("payload")):
                if session:
                    yield session.run()
                session = _Session(entry.child("payload"))
    if session:
        yield session.run()


class _Session:
    def __init__(self, about: Fields) -> None:
        if not (own := about.name("id")):
            raise Problem('the session has no "id"')
        root = about.name(about.first("session_id", "parent_thread_id")) or own
        self._named = RecordedRun(
            own if root == own else f"{root}/{own}",
            folder=about.name("cwd"),
            remote=about.child("git").name("repository_url"),
            parent=None if root == own else root,
        )
        self._is_fork = bool(about.get("forked_from_id"))
        self._conversation = conversation = Conversation()
        conversation.agent, conversation.caller = (_AGENT, None) if root == own else (own, _AGENT)
        self._commands: set[str | None] = set()
        # The reply that is under way. Its usage is told after its calls' results.
        self._reply: str | None = None

    def descends_from(self, about: Fields) -> bool:
        """A fork begins with a copy of its ancestors' lines, their headers too."""
        return self._is_fork or self._named.run_id.endswith(str(about.get("id")))

    def run(self) -> RecordedRun:
        named = self._named
        run = self._conversation.run(named.run_id, agent=_AGENT)
        return replace(run, folder=named.folder, remote=named.remote, parent=named.parent)

    def add(self, entry: Fields) -> None:
        if entry.get("type") in ("response_item", "event_msg"):
            self._conversation.now = entry.moment("timestamp")
            add = self._add_item if entry.get("type") == "response_item" else self._add_event
            add(entry.child("payload"))

    def _add_item(self, item: Fields) -> None:
        conversation, kind, role = self._conversation, item.get("type"), item.get("role")
        if kind == "message" and role == "user":
            self._add_prompt(item)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            self._add_result(item.name("call_id"), item.get("output"))
        elif kind in ("function_call", "custom_tool_call"):
            self._replying()
            self._add_call(item)
        elif kind == "reasoning" or (kind == "message" and role == "assistant"):
            self._replying()
            conversation.reasoning(text_of(item.get("summary", "content") or None))

    def _add_event(self, event: Fields) -> None:
        conversation, kind = self._conversation, event.get("type")
        if kind == "token_count" and self._reply:
            usage = event.child("info").child("last_token_usage")
            conversation.reply(tokens_in(usage), key=self._reply)
            self._reply = None
        elif kind in ("item_completed", "exec_command_end"):
            # Only this tells how a command went that outlasted its call.
            ended = event.child("item") if kind == "item_completed" else event
            call_id, code = ended.name(ended.first("call_id", "id")), ended.get("exit_code")
            if (
                type(code) is int
                and ended.get("status") != "declined"
                and conversation.awaits(call_id)
            ):
                status = f"Exit code {code}\n" if code else ""
                printed = status + ended.text("aggregated_output")
                conversation.result(call_id, printed.rstrip(), code != 0)

    def _replying(self) -> None:
        if self._reply is None:
            self._reply = str(len(self._conversation.steps))
            self._conversation.reply(None, key=self._reply)

    def _add_prompt(self, message: Fields) -> None:
        about = message.child("internal_chat_message_metadata_passthrough")
        authors = [
            one.child("provenance") for one in about.children("content_item_metadata", "item")
        ]
        if not authors or any(one.get("type") == "user" for one in authors):
            said = (typed_by_user(one.text("text")) for one in message.children("content", "part"))
            self._conversation.user("\n".join(filter(None, said)))

    def _add_call(self, item: Fields) -> None:
        """Named as Codex names it to a hook, so that a saved call and a live one are the same."""
        tool, call_id = item.required("name", str, "a string"), item.name("call_id")
        args = item.get("arguments", "input")
        if tool in _SHELLS and (command := Fields(arguments(args), "a call").get("cmd", "command")):
            tool, args = "Bash", {"command": command}
            self._commands.add(call_id)
        elif tool == "apply_patch" and "input" in item.values:
            args = {"command": args}
        elif (server := item.text("namespace")).startswith("mcp__"):
            tool = f"{server.removesuffix('__')}__{tool}"
        elif tool in _UNJUDGED:
            self._conversation.unjudged.add(call_id)
        self._conversation.call(call_id, tool, args)

    def _add_result(self, call_id: str | None, output: Any) -> None:
        conversation = self._conversation
        if not conversation.awaits(call_id):
            return
        found = unwrap(output)
        malformed = bool(_MALFORMED.match(found.text))
        if call_id in self._commands and found.exit_code is None and not malformed:
            if still_running(found.text):
                return
            conversation.unjudged.add(call_id)
        conversation.result(call_id, output, malformed or None)
