"""The review that an action would get. It leaves no trace, as `forewarn explain` leaves none."""

import asyncio

from fastapi import Response

from forewarn_shared.actions import parse_call
from forewarn_shared.errors import InvalidInput, Unavailable
from forewarn_shared.prompt import compose
from forewarn_shared.run.proposal import Answer, unchecked
from forewarn_workers.operate.causes import context_of
from forewarn_workers.operate.describing import summarise
from forewarn_workers.operate.explaining import answer_in, question_about
from forewarn_workers.operate.trying import Meant, readings, without_secrets
from forewarn_workers.store import controls, lessons, ranking
from forewarn_workers.web.console.gate import Visiting, signed_in_router
from forewarn_workers.web.console.visit import Visit

router = signed_in_router()

# A person waits for this one.
_PATIENCE = 30.0


@router.post("/try")
async def try_action(visit: Visiting) -> Response:
    typed = {name: visit.fields.text(name) for name in ("tool", "place")}
    action = without_secrets(visit.fields.text("action"))
    return visit.as_query("/try", action=action, **typed) or await try_page(visit)


@router.get("/try")
async def try_page(visit: Visiting) -> Response:
    fields = visit.fields
    async with visit.reading() as (tx, namespace):
        places = await ranking.places(tx, namespace)
    if not fields.text("action"):
        return visit.page("try", places=places, answer=None, problem=None)
    try:
        async with visit.reading() as view:
            possible = await readings(*view, fields.text("action"), fields.text("tool").strip())
        meant, answer = await _likeliest(visit, possible)
    except InvalidInput as error:
        return visit.page("try", 422, places=places, answer=None, problem=str(error))
    async with visit.reading() as (tx, namespace):
        mode = (await controls.load(tx, visit.name)).stance([], meant.tool, None).mode
        # What is known of this very call, to say why it does not warn.
        signatures = [parse_call(meant.tool, meant.args).signature] if meant.tool else []
        taught = await lessons.evidence(tx, namespace, signatures)
        silent = await summarise(tx, namespace, taught, visit.settings)
    prompt, _ = compose(answer.findings)
    shown = {"meant": meant, "answer": answer, "prompt": prompt, "mode": mode, "silent": silent}
    return visit.page("try", places=places, problem=None, **shown)


async def _likeliest(visit: Visit, possible: list[Meant]) -> tuple[Meant, Answer]:
    """The first reading that anything is known of, or else the first."""
    reviewed = []
    for meant in possible:
        text, args = (None, meant.args) if meant.tool else (meant.text, None)
        tool = meant.tool or None
        context = context_of(visit.fields.text("place")) or meant.context
        question = await asyncio.to_thread(question_about, text, tool, args, context)
        try:
            answer = answer_in(await visit.caller.ask("review", question, _PATIENCE), tool, args)
        except Unavailable as error:
            return meant, unchecked(str(error))
        if answer.findings.warnings or answer.findings.reinforcements:
            return meant, answer
        reviewed.append((meant, answer))
    return reviewed[0]
