"""Facts, of every subject: reading, deleting and restoring them."""

import time

from fastapi import Response

from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts.fact import is_expired, is_recalled, scored
from forewarn_shared.facts.requests import Caller, Delete, Restore, checked
from forewarn_shared.text import MAX_NAME
from forewarn_workers.facts import changes
from forewarn_workers.store import facts
from forewarn_workers.web.console.gate import Visiting, signed_in_router
from forewarn_workers.web.console.visit import PAGE, Visit, url

router = signed_in_router()

_SHOWN = {"": "Live", "tombstoned": "Deleted", "superseded": "Replaced"}


@router.get("/facts")
async def fact_list(visit: Visiting) -> Response:
    status, words = visit.fields.choice("only", _SHOWN) or "alive", visit.fields.text("q").split()
    async with visit.reading() as (tx, _):
        found = await facts.holding(tx, visit.name, status, words, PAGE + 1, visit.skip)
    now, least = time.time(), visit.settings.fact_forget_below
    rows = [
        (
            scored(one.public(), now),
            None
            if is_recalled(one, now, least)
            else "expired"
            if is_expired(one, now)
            else "forgotten",
        )
        for one in found[:PAGE]
    ]
    return visit.page("facts", rows=rows, more=len(found) > PAGE, shown=_SHOWN)


@router.post("/facts/delete")
async def delete(visit: Visiting) -> Response:
    asked = checked(Delete, key=visit.fields.text("key"))
    async with visit.changing() as lease:
        if not await changes.delete(lease, _caller(visit), asked):
            raise InvalidInput(f"{asked.key} has no value to delete")
    return visit.done(f"Deleted {asked.key}. It can be restored from Deleted.", url("/facts"))


@router.post("/facts/restore")
async def restore(visit: Visiting) -> Response:
    asked = checked(Restore, key=visit.fields.text("key"), fact_id=visit.fields.text("id") or None)
    async with visit.changing() as lease:
        if await changes.restore(lease, _caller(visit), asked) is None:
            raise InvalidInput(f"{asked.key} has no such value to restore")
    return visit.done(f"Restored {asked.key}.", url("/facts"))


def _caller(visit: Visit) -> Caller:
    return checked(
        Caller,
        source=visit.actor[:MAX_NAME],
        now=time.time(),
        subject=visit.fields.text("subject") or None,
        forget_below=visit.settings.fact_forget_below,
    )
