"""The audit log, latest first."""

import re

from fastapi import Response

from forewarn_shared.errors import InvalidInput
from forewarn_shared.hashing import from_hex
from forewarn_workers.facts.reading import audit_trail
from forewarn_workers.web.console.gate import Visiting, signed_in_router
from forewarn_workers.web.console.visit import PAGE

router = signed_in_router()


@router.get("/audit")
async def audit_log(visit: Visiting) -> Response:
    filters = {name: visit.fields.text(name) or None for name in ("source", "key", "run")}
    if not re.fullmatch(r"([0-9a-f]{16})?", lesson := visit.fields.text("lesson").strip()):
        raise InvalidInput("a lesson's id is 16 hex digits")
    async with visit.reading() as (tx, _):
        trail = await audit_trail(
            tx,
            visit.name,
            every_subject=True,
            lesson=from_hex(lesson) if lesson else None,
            limit=PAGE + 1,
            skip=visit.skip,
            **filters,
        )
    return visit.page("audit", rows=trail[::-1][:PAGE], more=len(trail) > PAGE)
