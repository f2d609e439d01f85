"""A review for an operator. It leaves no trace: it is not counted as a warning given."""

import json
import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from forewarn_shared.controls.document import NO_CONTROLS, decode_controls
from forewarn_shared.controls.rules import with_rules
from forewarn_shared.errors import InvalidInput
from forewarn_shared.privacy.outgoing import Outgoing
from forewarn_shared.run.proposal import Answer
from forewarn_shared.settings import Settings
from forewarn_shared.wire.requests import REVIEW_SETTINGS, ReviewReply, ReviewRequest
from forewarn_workers.runtime.requests import ask_and_wait


def question_about(
    action: str | None, tool: str | None, args: object, context: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """The body of a `review` request."""
    outgoing = Outgoing(None, {})
    call = outgoing.call(action, tool, args)
    asked = {**call.fields, "context": context or {}, "controls": NO_CONTROLS.tag}
    return ReviewRequest(**asked, script=outgoing.script(call, args), now=time.time()).model_dump()


def answer_in(body: dict[str, Any], tool: str | None, args: object) -> Answer:
    """Its reply, with the rules that the whole call hits."""
    reply = ReviewReply(**body)
    hits = decode_controls(reply.controls).hit_by(tool, args) if tool and reply.controls else []
    return Answer(with_rules(reply.findings, hits, time.time()), reply.status, reply.reason)


def call_arguments(text: str) -> dict[str, Any]:
    if not text.lstrip().startswith(('{"', "{}", '{ "', "{\n")):
        return {"command": text}
    try:
        return dict(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the arguments are not valid JSON: {error}") from None


def explanation(
    settings: Settings,
    action: str | None,
    tool: str | None,
    args: dict[str, Any] | None,
    context: dict[str, str],
) -> dict[str, Any]:
    """A review that leaves no trace: it is not counted as a warning given."""
    chosen = {"settings": settings.model_dump(include=set(REVIEW_SETTINGS)), "explain": True}
    reply = ask_and_wait(settings, "review", question_about(action, tool, args, context) | chosen)
    findings, status, reason = answer_in(reply, tool, args)
    verdict = {"status": status, "reason": reason, **asdict(findings)}
    return verdict | (reply.get("explained") or {"counts": [], "weighed": {}})
