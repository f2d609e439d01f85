"""Facts, of every subject: reading, deleting and restoring them."""

import time

from fastapi import Response

from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts.fact import StoredFact, is_expired, is_recalled, scored
from forewarn_shared.facts.requests import Caller, Delete, Restore, checked
from forewarn_shared.text import MAX_NAME
from forewarn_workers.facts import changes
from forewarn_workers.feed.lease import Lease
from forewarn_workers.store import facts
from forewarn_workers.store.database import Transaction
from forewarn_workers.web.console.gate import Visiting, signed_in_router
from forewarn_workers.web.console.visit import PAGE, Visit, url

router = signed_in_router()

_SHOWN = {"": "Live", "tombstoned": "Deleted", "superseded": "Replaced"}


@router.get("/facts")
async def fact_list(visit: Visiting) -> Response:
    status, words = visit.fields.choice("only", _SHOWN) or "alive", visit.fields.text("q").split()
    async with visit.reading() as (tx, _):
        found = await facts.holding(tx, visit.name, status, words, PAGE + 1, visit.skip)
        live = {
            one.id: await _live(tx, visit, one) if status == "superseded" else []
            for one in found[:PAGE]
        }
    now, least = time.time(), visit.settings.fact_forget_below
    rows = [
        (scored(one.public(), now), _faded(one, now, least), live[one.id]) for one in found[:PAGE]
    ]
    return visit.page("facts", rows=rows, more=len(found) > PAGE, shown=_SHOWN)


def _faded(value: StoredFact, now: float, least: float) -> str | None:
    if is_recalled(value, now, least):
        return None
    return "expired" if is_expired(value, now) else "forgotten"


async def _live(tx: Transaction, visit: Visit, value: StoredFact) -> list[StoredFact]:
    """What it would replace."""
    values = await facts.of_key(tx, visit.name, value.subject, value.key)
    return [one for one in values if one.status == "alive"]


async def _shown(lease: Lease, visit: Visit, *statuses: str) -> StoredFact:
    for value in await facts.by_id(lease.tx, lease.name, [visit.fields.text("id")]):
        if value.status in statuses:
            return value
        state = {"alive": "restored", "tombstoned": "deleted"}.get(value.status, "replaced")
        raise InvalidInput(f"that value of {value.key} has been {state} since it was shown")
    raise InvalidInput("that value no longer exists")


@router.post("/facts/delete")
async def delete(visit: Visiting) -> Response:
    async def work(lease: Lease) -> None:
        value = await _shown(lease, visit, "alive")
        await changes.delete(lease, _caller(visit, value), Delete(key=value.key), only=value.id)

    await visit.change(work)
    notice = f"Deleted that value of {visit.fields.text('key')}. It can be restored from Deleted."
    return visit.done(notice, url("/facts"))


@router.post("/facts/restore")
async def restore(visit: Visiting) -> Response:
    async def work(lease: Lease) -> None:
        value = await _shown(lease, visit, "tombstoned", "superseded")
        caller = _caller(visit, value)
        if is_expired(value, caller.now):
            raise InvalidInput(f"that value of {value.key} has expired, so no agent would read it")
        if value.status == "tombstoned":
            await changes.undelete(lease, caller, value)
        else:
            replaced = [one.id for one in await _live(lease.tx, visit, value)]
            visit.require_unchanged(f"the live value of {value.key}", replaced)
            await changes.restore(lease, caller, Restore(key=value.key, fact_id=value.id))

    await visit.change(work)
    return visit.done(f"Restored {visit.fields.text('key')}.", url("/facts"))


def _caller(visit: Visit, value: StoredFact) -> Caller:
    return checked(
        Caller,
        source=visit.actor[:MAX_NAME],
        now=time.time(),
        subject=value.subject,
        forget_below=visit.settings.fact_forget_below,
    )
