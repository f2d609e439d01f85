"""The review that an action would get. It leaves no trace, as `forewarn explain` leaves none."""

import asyncio

from fastapi import Response

from forewarn_shared.errors import InvalidInput, Unavailable
from forewarn_shared.prompt import compose
from forewarn_shared.run.proposal import unchecked
from forewarn_workers.operate.explaining import answer_in, call_arguments, question_about
from forewarn_workers.web.console.gate import Visiting, signed_in_router

router = signed_in_router()

# A person waits for this one.
_PATIENCE = 30.0


@router.get("/try")
async def try_form(visit: Visiting) -> Response:
    return visit.page("try", answer=None, problem=None)


# A form, because an action may hold what does not belong in a browser's history.
@router.post("/try")
async def try_action(visit: Visiting) -> Response:
    text, tool = visit.fields.text("action"), visit.fields.text("tool").strip()
    try:
        given = (None, tool, call_arguments(text)) if tool else (text, None, None)
        question = await asyncio.to_thread(question_about, *given)
        answer = answer_in(await visit.caller.ask("review", question, _PATIENCE), *given[1:])
    except InvalidInput as error:
        return visit.page("try", 422, answer=None, problem=str(error))
    except Unavailable as error:
        answer = unchecked(str(error))
    prompt, _ = compose(answer.findings)
    return visit.page("try", answer=answer, prompt=prompt, problem=None)
