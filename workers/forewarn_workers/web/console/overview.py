"""The overview: what the fleet and the guard have done, over time."""

import time

from fastapi import Response

from forewarn_shared.review import DAY
from forewarn_workers.activity.overview import overview
from forewarn_workers.operate import quarantine
from forewarn_workers.operate.describing import list_incidents
from forewarn_workers.web.console.gate import Visiting, signed_in_router

router = signed_in_router()

_SPANS = {"hour": 3600, "day": DAY, "week": 7 * DAY, "month": 30 * DAY, "": None}
_INCIDENTS = 5


@router.get("")
async def overview_page(visit: Visiting) -> Response:
    seconds = _SPANS[visit.fields.choice("last", _SPANS)]
    seen = await overview(visit.caller.services, visit.name, seconds=seconds)
    async with visit.reading() as (tx, namespace):
        incidents = await list_incidents(tx, namespace, time.time(), _INCIDENTS)
        waiting = len(await quarantine.waiting(tx, namespace, visit.settings))
    one_day = len({bucket.start // DAY for bucket in seen.buckets}) == 1
    form = "%b %d" if seen.width >= DAY else "%H:%M" if one_day else "%b %d %H:%M"
    return visit.page(
        "overview", seen=seen, incidents=incidents, waiting=waiting, spans=_SPANS, time_form=form
    )
