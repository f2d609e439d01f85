"""Gemini CLI's hooks. They name no call, no sub-agent and no compaction."""

import contextlib
import json
from pathlib import Path

from forewarn.integrations.hook._events import Advice, Call, Ended, Event, Fields, child
from forewarn.integrations.hook._known import Known
from forewarn_shared.wire.events import new_id

_DELEGATE = "invoke_agent"
_APPENDED = "\n\nForewarn "
# How the summary that replaces the history is tagged.
_SUMMARY = b"</state_snapshot>"
_MOST_READ = 8 << 20


def read(fields: Fields, known: Known) -> Event:
    event, kind = Event(fields["session_id"]), fields["hook_event_name"]
    tool, args = fields.get("tool_name"), child(fields, "tool_input")
    if tool == _DELEGATE:
        args = args | {"prompt": str(args.get("prompt")).partition(_APPENDED)[0]}
    if kind == "SessionStart":
        event.starts = event.briefs = True
        _was_compacted(fields, known)
    elif kind == "BeforeAgent":
        event.prompt, event.briefs = str(fields.get("prompt") or ""), _was_compacted(fields, known)
    elif kind == "BeforeTool":
        event.proposed, event.briefs = Call(new_id(), tool, args), tool == _DELEGATE
    elif kind == "AfterTool":
        step = known.take_note(event.run, f"step {_named(tool, args)}")
        response = child(fields, "tool_response")
        output = response.get("llmContent")
        if isinstance(output, list):
            output = "\n".join(one.get("text", "") for one in output if isinstance(one, dict))
        ok: bool | None = not response.get("error")
        if ok and tool == "run_shell_command":
            ok = _exited_well(output)
        event.ended = [Ended(Call(step, tool, args), output, ok)]
        event.briefs = _was_compacted(fields, known)
    return event


def _exited_well(output: object) -> bool | None:
    # Here, so that the hook does not load the rules for the events that have no result.
    from forewarn_shared.results.envelopes import unwrap

    return None if (code := unwrap(output).exit_code) is None else code == 0


def _named(tool: object, args: object) -> str:
    return json.dumps([tool, args], sort_keys=True)


def _was_compacted(fields: Fields, known: Known) -> bool:
    """Since the last look. `PreCompress` is no help, as it fires before every request."""
    run = fields["session_id"]
    with contextlib.suppress(OSError), Path(fields.get("transcript_path") or "").open("rb") as file:
        seen, end = known.take_note(run, "read"), file.seek(0, 2)
        if not known.leave_note(run, "read", str(end)):
            return False
        file.seek(start := max(min(int(seen or 0), end), end - _MOST_READ))
        return _SUMMARY in file.read(end - start)
    return False


def answer(fields: Fields, event: Event, advice: Advice, known: Known) -> Fields:
    said: Fields = {"systemMessage": advice.warning} if advice.warning else {}
    specific: Fields = {}
    if call := event.proposed:
        if advice.verdict:
            # Its `ask` would override a policy of the user's that denies the call.
            said |= {"decision": "deny", "reason": advice.refusal}
            if advice.verdict == "stop":
                said |= {"continue": False, "stopReason": advice.stopped}
            return said
        known.leave_note(event.run, f"step {_named(call.tool, call.args)}", call.id)
        # The model hears from a hook only after the call.
        if advice.notes:
            known.leave_note(event.run, f"notes {call.id}", "\n\n".join(advice.notes))
        if advice.briefing and "prompt" in child(fields, "tool_input"):
            given = fields["tool_input"]
            specific["tool_input"] = given | {"prompt": f"{given['prompt']}\n\n{advice.briefing}"}
    else:
        notes = [known.take_note(event.run, f"notes {one.call.id}") for one in event.ended]
        context = "\n\n".join(filter(None, [*notes, advice.context]))
        if context and (error := child(fields, "tool_response", "error").get("message")):
            # It drops what is added to an error, but lets a hook replace the error.
            said |= {"decision": "deny", "reason": f"{error}\n\n{context}"}
        elif context:
            specific["additionalContext"] = context
    if specific:
        said["hookSpecificOutput"] = {"hookEventName": fields["hook_event_name"], **specific}
    return said
