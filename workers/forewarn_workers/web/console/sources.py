"""Sources: their trust, and withdrawing what they taught."""

from typing import Any

from fastapi import Response
from starlette.exceptions import HTTPException

from forewarn_shared.wire.events import new_id
from forewarn_workers.feed.lease import Lease, leased
from forewarn_workers.operate import revoking
from forewarn_workers.store import facts
from forewarn_workers.store.namespaces import Revocation
from forewarn_workers.web.console.gate import Visiting, signed_in_router
from forewarn_workers.web.console.visit import PAGE, url

router = signed_in_router()

_MOST_RUNS = 200


@router.get("/sources")
async def source_list(visit: Visiting) -> Response:
    async with visit.reading() as view:
        rows = await revoking.list_sources(*view)
    wanted = visit.fields.text("q").strip().lower()
    rows = [row for row in rows if wanted in row["source"].lower()][visit.skip :]
    return visit.page("sources", rows=rows[:PAGE], more=len(rows) > PAGE)


@router.get("/sources/revoke")
async def ask_first(visit: Visiting) -> Response:
    source = visit.fields.text("source")
    async with visit.reading() as view:
        records = {row["source"]: row for row in await revoking.list_sources(*view)}
    if source not in records:
        raise HTTPException(404, f"namespace {visit.name} has no source {source}")
    async with visit.reading() as (tx, _):
        outcome = await facts.outcome_of(tx, visit.name, visit.fields.text("report"))
    record, report = records[source], outcome and outcome["result"]
    # Otherwise it is from before a later change.
    is_revoked = record["revoked"] == "wholly"
    if not (
        isinstance(report, dict)
        and (report.get("source"), report.get("done")) == (source, is_revoked)
    ):
        report = None
    return visit.page("revoke", source=source, record=record, report=report, done=is_revoked)


@router.post("/sources/revoke")
async def revoke(visit: Visiting) -> Response:
    """Unless it is confirmed it is a dry run, which is exact but takes as long as the real one."""
    source, confirmed = visit.fields.text("source"), "confirmed" in visit.fields
    services, sending = visit.caller.services, visit.sending

    async def work(lease: Lease) -> dict[str, Any]:
        report = await revoking.revoke(lease, Revocation(source), visit.actor)
        runs = {"runs": len(report["runs_shown"]), "runs_shown": report["runs_shown"][:_MOST_RUNS]}
        return report | runs | {"lessons": len(report["lessons"]), "done": confirmed}

    if confirmed:
        await visit.change(work, "operator")
    else:
        async with leased(services, visit.name, "operator", dry_run=True) as lease:
            outcome, sending = {"result": await work(lease)}, new_id()
        async with services.database.statements() as tx:
            await facts.remember_outcome(tx, visit.name, sending, outcome)
    then = url("/sources/revoke", source=source, report=sending)
    return visit.done(f"Revoked {source}." * confirmed, then)


@router.post("/sources/restore")
async def restore(visit: Visiting) -> Response:
    source = visit.fields.text("source")
    await visit.change(lambda lease: revoking.reinstate(lease, source, visit.actor), "operator")
    return visit.done(f"Restored {source}.", url("/sources"))
