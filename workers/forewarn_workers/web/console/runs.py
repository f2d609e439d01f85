"""Runs: finding them, reading one step by step, and stepping in."""

from typing import get_args

from fastapi import Response
from starlette.exceptions import HTTPException

from forewarn_shared.activity.shapes import Having, Outcome
from forewarn_workers.activity.runs import list_runs, timeline
from forewarn_workers.feed.lease import Lease
from forewarn_workers.operate import controls, harms
from forewarn_workers.web.console.gate import Visiting, signed_in_router
from forewarn_workers.web.console.visit import PAGE, url

router = signed_in_router()

_OUTCOMES = {"": "Any"} | {name: name.capitalize() for name in get_args(Outcome)}
_HAVING = {"": "Anything"} | {name: name.capitalize() for name in get_args(Having)}
_MOMENTS = 300


@router.get("/runs")
async def run_list(visit: Visiting) -> Response:
    fields = visit.fields
    found = await list_runs(
        visit.caller.services,
        visit.name,
        agent=fields.text("agent") or None,
        outcome=fields.choice("outcome", _OUTCOMES) or None,
        having=fields.choice("having", _HAVING) or None,
        prefix=fields.text("id").strip() or None,
        words=fields.text("q").strip() or None,
        after=fields.text("after") or None,
        limit=PAGE,
    )
    return visit.page("runs", found=found, outcomes=_OUTCOMES, having=_HAVING)


@router.get("/runs/show")
async def run_page(visit: Visiting) -> Response:
    run, skip = visit.fields.text("id"), (visit.page_number - 1) * _MOMENTS
    found = await timeline(
        visit.caller.services,
        visit.name,
        run,
        skip=skip,
        limit=_MOMENTS,
        at=visit.fields.text("at"),
    )
    if found is None:
        raise HTTPException(404, f"namespace {visit.name} has no run {run}; it may have expired")
    async with visit.reading() as (tx, _):
        harmful = await harms.harmful_steps(tx, visit.name, run)
        held_by = await controls.interruptions(tx, visit.name, run)
    paused = any(one.action == "pause" for one in held_by)
    return visit.page(
        "run", timeline=found, harmful=harmful, paused=paused, number=found.skipped // _MOMENTS + 1
    )


@router.post("/runs/harmful")
async def mark(visit: Visiting) -> Response:
    run, step = visit.fields.text("id"), visit.fields.text("step")
    undo, reason = "undo" in visit.fields, visit.fields.text("reason")

    async def work(lease: Lease) -> str:
        if undo:
            await harms.unmark_harmful(lease, run, step, visit.actor)
            return "The mark is taken back."
        lesson = await harms.mark_harmful(lease, run, step, reason, visit.actor)
        if lesson["state"] == "quarantined":
            return "Marked as harmful. Its lesson waits in the review inbox."
        return "Marked as harmful."

    then = url("/runs/show", id=run, at=visit.fields.text("at"))
    return visit.done(await visit.change(work, "operator"), f"{then}#here")


@router.post("/runs/resume")
async def resume(visit: Visiting) -> Response:
    run = visit.fields.text("id")
    await visit.change(lambda lease: controls.resume_run(lease, run, visit.actor))
    return visit.done("The run may go on.", url("/runs/show", id=run))
