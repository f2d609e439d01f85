"""A review for an operator. It leaves no trace: it is not counted as a warning given."""

import time
from collections.abc import Mapping
from typing import Any

from forewarn_shared.controls.document import NO_CONTROLS, decode_controls
from forewarn_shared.controls.rules import with_rules
from forewarn_shared.privacy.outgoing import Outgoing
from forewarn_shared.requests import ReviewReply, ReviewRequest
from forewarn_shared.run.state import Answer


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
