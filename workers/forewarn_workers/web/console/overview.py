"""The overview: what costs the fleet most, and what the guard has done about it."""

import time

from fastapi import Response

from forewarn_shared.lessons.tally import period_of
from forewarn_shared.review import DAY
from forewarn_workers.activity.overview import overview
from forewarn_workers.operate import quarantine
from forewarn_workers.operate.causes import costliest
from forewarn_workers.operate.describing import list_incidents
from forewarn_workers.store import ranking
from forewarn_workers.web.console.gate import Visiting, signed_in_router
from forewarn_workers.web.console.lessons import ORDERS

router = signed_in_router()

_SPANS = {"hour": 3600, "day": DAY, "week": 7 * DAY, "month": 30 * DAY, "": None}
_CAUSES, _INCIDENTS = 8, 5


@router.get("")
async def overview_page(visit: Visiting) -> Response:
    seconds = _SPANS[visit.fields.choice("last", _SPANS)]
    seen = await overview(visit.caller.services, visit.name, seconds=seconds)
    order: ranking.Order = visit.fields.choice("order", ORDERS) or "runs"
    which = {
        "place": visit.fields.text("place") or None,
        "first_period": period_of(time.time() - seconds) if seconds else 0,
    }
    async with visit.reading() as (tx, namespace):
        causes = await costliest(tx, namespace, visit.settings, most=_CAUSES, order=order, **which)
        places = await ranking.places(tx, namespace)
        incidents = await list_incidents(tx, namespace, time.time(), _INCIDENTS)
        waiting = len(await quarantine.waiting(tx, namespace, visit.settings))
    one_day = len({bucket.start // DAY for bucket in seen.buckets}) == 1
    form = "%b %d" if seen.width >= DAY else "%H:%M" if one_day else "%b %d %H:%M"
    return visit.page(
        "overview",
        causes=causes,
        places=places,
        orders=ORDERS,
        seen=seen,
        incidents=incidents,
        waiting=waiting,
        spans=_SPANS,
        time_form=form,
    )
