"""Claude Code's hooks."""

import contextlib
import os
from pathlib import Path

from forewarn.integrations.hook._events import Advice, Call, Ended, Event, Fields, child, seconds_of
from forewarn.integrations.hook._known import Known
from forewarn_shared.coding_agents import PROGRAM

_REJECTED = "<tool_use_error>"


def read(fields: Fields, known: Known) -> Event:
    event, kind = event_of(fields), fields["hook_event_name"]
    if event.parent:
        event.run = f"{event.parent}/{event.run}"
    seconds = seconds_of(fields.get("duration_ms"))
    if kind == "PostToolUseFailure" and not fields.get("is_interrupt"):
        event.ended = [Ended(call_of(fields), fields.get("error"), False, seconds)]
    elif kind == "PostToolUse":
        response = child(fields, "tool_response")
        helper = f"{fields['session_id']}/{response.get('agentId')}"
        output = _shown(response) if response else fields.get("tool_response")
        ok = response.get("isError") is not True
        event.ended = [Ended(call_of(fields), output, ok, seconds, helper)]
    elif kind == "PostToolBatch":
        # No other event tells of a call whose input it rejects, such as an edit that cannot apply.
        event.ended = [
            Ended(call_of(one), one["tool_response"], False)
            for one in fields.get("tool_calls") or ()
            if str(one.get("tool_response")).startswith(_REJECTED)
        ]
        event.refused = event.ended[-1].call if event.ended else None
    return event


def event_of(fields: Fields) -> Event:
    """The part that Codex has in common with it."""
    kind, session, helper = fields["hook_event_name"], fields["session_id"], fields.get("agent_id")
    event = Event(str(helper or session), session if helper else None, fields.get("agent_type"))
    event.starts = event.briefs = kind in ("SessionStart", "SubagentStart")
    # What a sub-agent is asked comes from its parent, not from the user.
    if kind == "UserPromptSubmit" and not helper:
        event.prompt = str(fields.get("prompt") or "")
    elif kind == "PreToolUse":
        event.proposed = call_of(fields)
    return event


def call_of(fields: Fields) -> Call:
    return Call(fields.get("tool_use_id"), fields.get("tool_name"), fields.get("tool_input"))


def _shown(response: Fields) -> object:
    """What the model reads, without the bookkeeping around it."""
    if isinstance(file := response.get("file"), dict):
        # An image or a PDF comes as base64, and has no `content`.
        return file.get("content", "")
    # An edit comes back with the whole of the file as it was.
    return {name: value for name, value in response.items() if name != "originalFile"}


def answer(fields: Fields, event: Event, advice: Advice, known: Known) -> Fields:
    said: Fields = {"systemMessage": advice.warning} if advice.warning else {}
    specific: Fields = {"additionalContext": advice.context} if advice.context else {}
    if advice.verdict and event.proposed:
        # `continue` ends the turn but would let this call run; `deny` alone invites another try.
        decision = "ask" if advice.verdict == "ask" else "deny"
        specific |= {"permissionDecision": decision, "permissionDecisionReason": advice.reason}
    if advice.verdict == "stop":
        said |= {"continue": False, "stopReason": advice.stopped}
    if specific:
        said["hookSpecificOutput"] = {"hookEventName": fields["hook_event_name"], **specific}
    return said


def project_has_own_hook() -> bool:
    """Claude Code would run both that one and the installed one, and each step count twice."""
    project = os.environ.get("CLAUDE_PROJECT_DIR")
    for name in ("settings.json", "settings.local.json") if project else ():
        with contextlib.suppress(OSError):
            text = Path(project or "", ".claude", name).read_text("utf-8", "replace")
            if PROGRAM.search(text) and "PreToolUse" in text and "--installed" not in text:
                return True
    return False
