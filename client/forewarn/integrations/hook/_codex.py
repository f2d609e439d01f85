"""Codex's hooks. They are shaped like Claude Code's, but only its transcript tells of failure."""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

from forewarn.integrations.hook import _claude_code
from forewarn.integrations.hook._events import Advice, Call, Ended, Event, Fields, child
from forewarn.integrations.hook._known import Known

_PATCH = "apply_patch"
# Bytes. A command's entry holds up to a megabyte of its output.
_TAIL = 4 << 20
# Seconds. Codex writes its transcript in the background.
_PAUSES = (0, 0.02, 0.08)


def read(fields: Fields, known: Known) -> Event:
    event, call = _claude_code.event_of(fields), _claude_code.call_of(fields)
    path, output = fields.get("transcript_path"), fields.get("tool_response")
    if fields["hook_event_name"] == "PostToolUse":
        known.take_note(event.run, f"patch {call.id}")
        failed = child(fields, "tool_response").get("isError") is True
        ran = call.tool == "Bash"
        event.ended = [_command(call, output, path) if ran else Ended(call, output, not failed)]
    elif not event.is_empty:
        event.ended = list(_rejected_patches(event.run, path, known))
        if event.proposed and call.tool == _PATCH:
            known.leave_note(event.run, f"patch {call.id}", str(call.id))
    return event


def _command(call: Call, output: object, path: object) -> Ended:
    for pause in _PAUSES if path else ():
        time.sleep(pause)
        for entry in _entries(path, str(call.id)):
            item = child(entry, "item")
            if item.get("id") == call.id and type(code := item.get("exit_code")) is int:
                took = (entry.get("completed_at_ms", 0) - entry.get("started_at_ms", 0)) / 1000
                result = {"output": output, "exit_code": code}
                return Ended(call, result, code == 0, max(took, 0))
    return Ended(call, output, None)


def _rejected_patches(run: str, path: object, known: Known) -> Iterator[Ended]:
    """No event follows a patch that does not apply, so the next one looks for what came of it."""
    for name in known.notes(run, "patch").values():
        entries = {one.get("type"): one for one in _entries(path, name) if "call_id" in one}
        made, result = entries.get("custom_tool_call"), entries.get("custom_tool_call_output")
        if made and result and known.take_note(run, f"patch {name}"):
            call = Call(name, _PATCH, {"command": made.get("input")})
            yield Ended(call, result["output"], str(result["output"]).startswith("Exit code: 0"))


def _entries(path: object, word: str) -> list[Fields]:
    """Those near the transcript's end that hold the word."""
    found = []
    with contextlib.suppress(OSError), Path(str(path)).open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL))
        for line in file.read(_TAIL).split(b"\n"):
            if word.encode() in line:
                with contextlib.suppress(ValueError, AttributeError):  # It is cut off.
                    found.append(child(json.loads(line), "payload"))
    return found


def answer(fields: Fields, event: Event, advice: Advice, known: Known) -> Fields:
    # Given `ask` or `continue`, Codex takes the hook for broken and runs the call.
    if advice.verdict:
        advice = Advice("deny", advice.refusal, warning=advice.warning or advice.stopped)
    return _claude_code.answer(fields, event, advice, known)
