"""What our OpenCode plugin sends, and is answered."""

from forewarn.integrations.hook._events import Advice, Call, Ended, Event, Fields, child, seconds_of
from forewarn.integrations.hook._known import Known


def read(fields: Fields, known: Known) -> Event:
    event = Event(fields["session_id"], fields.get("parent"), fields.get("agent"))
    kind, call = fields["hook_event_name"], Call(*map(fields.get, ("id", "tool", "args")))
    # The plugin keeps the briefing in the system prompt, and renews it at each turn.
    event.starts, event.briefs = kind == "start", kind in ("start", "prompt")
    if kind == "prompt" and not event.parent:
        event.prompt = str(fields.get("prompt") or "")
    elif kind == "before":
        event.proposed = call
    elif kind in ("after", "error"):
        event.ended = [_ended(call, fields)]
    return event


def _ended(call: Call, fields: Fields) -> Ended:
    output, about = fields.get("output"), child(fields, "metadata")
    ok: bool | None = fields["hook_event_name"] == "after"
    # It makes a call of this tool out of one that it cannot make, and calls that a success.
    if call.tool == "invalid":
        call, ok = Call(call.id, child(fields, "args").get("tool"), {}), False
    elif ok and call.tool == "bash":
        code = about.get("exit")
        output, ok = {"output": output, "exit_code": code}, None if code is None else code == 0
    elif child(fields, "output").get("isError") is True:
        ok = False
    return Ended(call, output, ok, seconds_of(fields.get("milliseconds")), about.get("sessionId"))


def answer(fields: Fields, event: Event, advice: Advice, known: Known) -> Fields:
    return {
        "refusal": advice.refusal if advice.verdict else None,
        "stop": advice.verdict == "stop",
        "briefing": advice.briefing,
        "notes": "\n\n".join(advice.notes),
        "warning": advice.warning or advice.stopped,
    }
