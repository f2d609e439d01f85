"""Claude Code's saved transcripts and its `--output-format stream-json`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from forewarn_shared.results.wording import typed_by_user
from forewarn_shared.traces.chat import add_content
from forewarn_shared.traces.documents import Document, Fields, tokens_in
from forewarn_shared.traces.recorded import Conversation, Origin, RecordedRun

_AGENT = "claude-code"
_MARKS = ("sessionId", "session_id", "leafUuid", "parentUuid", "snapshot")
_INJECTED = ("isMeta", "isCompactSummary", "isSynthetic")
_DELEGATING = ("Task", "Agent")


def recognises(first: Any) -> bool:
    if not isinstance(first, dict) or "type" not in first or "role" in first:
        return False
    is_turn = first["type"] in ("user", "assistant") and isinstance(first.get("message"), dict)
    return is_turn or any(key in first for key in _MARKS)


def read(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    sessions: dict[str, _Session] = defaultdict(_Session)
    current, is_saved = "", False
    for document in documents:
        with origin.reading(document):
            entry = Fields(document.value, "the entry")
            is_saved |= "session_id" not in entry.values
            # Each release adds types of line, and some of them hold a copy of a message.
            if entry.get("type") in ("user", "assistant", "result"):
                stated = entry.name(entry.first("sessionId", "session_id"))
                current = stated or current or origin.next_id(document)
                sessions[current].add(entry)
    runs = [one.run(name) for name, one in sessions.items()]
    runs = [run for run in runs if run.steps or run.goal]
    if not runs and is_saved:
        # One is saved even if its user left without a word.
        origin.on_note(f"{origin.name} holds no conversation")
    elif not runs:
        raise origin.error("no Claude Code messages; record with --output-format stream-json")
    yield from runs


class _Session:
    def __init__(self) -> None:
        # The stream repeats a call when a request is retried; it still runs once.
        self.conversation = Conversation(merge_retries=True)
        self._seen: set[str] = set()
        self._delegates: dict[str, tuple[str, str]] = {}
        self._kinds: Counter[str] = Counter()
        self._has_main = self._failed = False
        self._sidechain = self._folder = ""
        self._cost = 0.0

    def add(self, entry: Fields) -> None:
        # Resuming writes earlier entries again.
        if uuid := entry.name("uuid"):
            if uuid in self._seen:
                return
            self._seen.add(uuid)
        if entry.text("type") == "result":
            self._failed = bool(entry.flag("is_error")) or entry.text("subtype").startswith("error")
            self._cost = max(
                self._cost, entry.amount(entry.first("total_cost_usd", "cost_usd")) or 0
            )
            return
        entry.required("message", dict, "an object")
        conversation, message = self.conversation, entry.child("message")
        conversation.now = entry.moment("timestamp")
        conversation.agent, conversation.caller = self._speaker(entry)
        self._folder = self._folder or entry.text("cwd")
        if entry.text("type") == "user":
            self._note_unjudged(entry, message)
            said = add_content(conversation, message, from_user=True, always_flagged=True)
            if entry.get("promptSource") != "system" and not any(map(entry.flag, _INJECTED)):
                conversation.user("\n".join(filter(None, map(typed_by_user, said))))
        elif not entry.flag("isApiErrorMessage"):
            tokens = tokens_in(message.child("usage"))
            conversation.reply(tokens, entry.amount("costUSD"), message.name("id"))
            add_content(conversation, message, from_user=False, always_flagged=True)
            self._note_delegates(message)

    def run(self, name: str) -> RecordedRun:
        success = False if self._failed else None
        run = self.conversation.run(name, agent=_AGENT, success=success, cost=self._cost)
        if not self._has_main:
            # A sub-agent's own file carries its parent's id.
            run = replace(run, run_id=f"{name}/{self._sidechain}", parent=name)
        return replace(run, folder=self._folder or None)

    def _note_unjudged(self, entry: Fields, message: Fields) -> None:
        for block in _blocks(message):
            call_id = str(block.get("tool_use_id"))
            # A sub-agent is said to have completed even if it was stopped.
            delegated = call_id in self._delegates and not block.get("is_error")
            if delegated or entry.get("toolDenialKind"):
                self.conversation.unjudged.add(call_id)

    def _speaker(self, entry: Fields) -> tuple[str, str | None]:
        parent = entry.name("parent_tool_use_id")
        if not parent and not entry.flag("isSidechain"):
            self._has_main = True
            return _AGENT, None
        self._sidechain = entry.name("agentId") or parent or "sidechain"
        return self._delegates.get(parent or "", (self._sidechain, _AGENT))

    def _note_delegates(self, message: Fields) -> None:
        for block in _blocks(message):
            if block.get("name") in _DELEGATING:
                task = Fields(block, "a tool call")
                given = task.get("input")
                kind = str((isinstance(given, dict) and given.get("subagent_type")) or "sub-agent")
                # Two of a kind may rightly do the same thing once each.
                self._kinds[kind] += 1
                name = kind if self._kinds[kind] == 1 else f"{kind}#{self._kinds[kind]}"
                self._delegates[task.name("id") or name] = name, self.conversation.agent or _AGENT


def _blocks(message: Fields) -> list[dict[str, Any]]:
    content = message.get("content")
    return [one for one in content if isinstance(one, dict)] if isinstance(content, list) else []
