"""The review that an action would get. It leaves no trace, as `forewarn explain` leaves none."""

import asyncio

from fastapi import Response

from forewarn._lookup import look_up
from forewarn._waiting import suspend
from forewarn_shared.errors import InvalidInput
from forewarn_shared.prompt import compose
from forewarn_shared.risk import RunHistory
from forewarn_workers.call_arguments import call_arguments
from forewarn_workers.web.console.gate import Visiting, signed_in_router

router = signed_in_router()


@router.get("/try")
async def try_form(visit: Visiting) -> Response:
    return visit.page("try", answer=None, problem=None)


# A form, because an action may hold what does not belong in a browser's history.
@router.post("/try")
async def try_action(visit: Visiting) -> Response:
    core = visit.caller.core
    text, tool = visit.fields.text("action"), visit.fields.text("tool").strip()
    try:
        given = (None, tool, call_arguments(text)) if tool else (text, None, None)
        call = await asyncio.to_thread(core.outgoing.call, *given)
        answer = await look_up(core, suspend, call, {}, RunHistory(), [], set())
    except InvalidInput as error:
        return visit.page("try", 422, answer=None, problem=str(error))
    prompt, _ = compose(answer.findings)
    return visit.page("try", answer=answer, prompt=prompt, problem=None)
