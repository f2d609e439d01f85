"""Sources: their trust, and withdrawing what they taught."""

from fastapi import Response
from starlette.exceptions import HTTPException

from forewarn_workers.operate import revoking
from forewarn_workers.store.namespaces import Revocation
from forewarn_workers.web.console.gate import Visiting, signed_in_router
from forewarn_workers.web.console.visit import PAGE, url

router = signed_in_router()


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
    return visit.page("revoke", source=source, record=records[source], report=None, done=False)


@router.post("/sources/revoke")
async def revoke(visit: Visiting) -> Response:
    """Unless it is confirmed it is a dry run, which is exact but takes as long as the real one."""
    source, confirmed = visit.fields.text("source"), "confirmed" in visit.fields
    async with visit.changing("operator", dry_run=not confirmed) as lease:
        report = await revoking.revoke(lease, Revocation(source), visit.actor)
    return visit.page("revoke", source=source, report=report, done=confirmed)


@router.post("/sources/restore")
async def restore(visit: Visiting) -> Response:
    source = visit.fields.text("source")
    async with visit.changing("operator") as lease:
        await revoking.reinstate(lease, source, visit.actor)
    return visit.done(f"Restored {source}.", url("/sources"))
