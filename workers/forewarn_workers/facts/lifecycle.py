"""Changes that can be undone: deleting, restoring, reserving and renewing."""

from collections.abc import Collection

from forewarn_shared.events import new_id
from forewarn_shared.facts.fact import RENEW_EVERY, Fact, is_recalled
from forewarn_shared.facts.requests import Caller, Delete, Reserve, Restore
from forewarn_workers.facts.slot import Slot
from forewarn_workers.memory.lease import Lease
from forewarn_workers.store import fact_requests, facts, ledger

_UNDELETED = {"deleted_by": None, "deleted_run": None, "deleted_at": None}


async def delete(lease: Lease, caller: Caller, asked: Delete) -> bool:
    """Tombstones every value of the key, forgotten and expired ones too."""
    slot = await Slot.load(lease, caller.subject, asked.key)
    alive = slot.having("alive")
    for value in alive:
        await slot.log("delete", caller, value, note=len(value.notes))
        for one in slot.with_repeats([slot.put(value, notes=(*value.notes, asked.reason))]):
            slot.put(one, deleted_by=caller.source, deleted_run=caller.run, deleted_at=caller.now)
        await ledger.add(lease.tx, lease.name, ledger.Record(value.source, tombstones=1))
    await slot.save()
    return bool(alive)


async def restore(lease: Lease, caller: Caller, asked: Restore) -> Fact | None:
    """Undoes the key's deletion or, given an id, makes that earlier value the live one again."""
    slot = await Slot.load(lease, caller.subject, asked.key, whole=asked.fact_id is not None)
    if asked.fact_id is None:
        restored = slot.having("tombstoned")
        for one in slot.with_repeats(restored):
            slot.put(one, **_UNDELETED)
    else:
        earlier = [
            one for one in slot.having("tombstoned", "superseded") if one.id == asked.fact_id
        ]
        slot.cause = "restored"
        restored = [
            slot.accept(one, replaces=True, renewed_at=caller.now, **_UNDELETED) for one in earlier
        ]
    for value in restored:
        await slot.log("restore", caller, value)
    await slot.save(caller)
    return slot.values[restored[0].id].public() if restored else None


async def reserve(lease: Lease, caller: Caller, asked: Reserve) -> str:
    token, subject = new_id(), caller.subject
    await fact_requests.reserve(
        lease.tx, lease.name, subject, asked.key, token, caller.now, asked.ttl
    )
    await Slot(lease, subject, asked.key, []).log("reserve", caller, ttl=asked.ttl)
    return token


async def renew(lease: Lease, caller: Caller, ids: Collection[str]) -> None:
    """A lesson that is in use does not age. Being read says nothing of a plain fact's truth."""
    for value in await facts.by_id(lease.tx, lease.name, ids):
        due = value.polarity == "lesson" and caller.now - value.renewed_at >= RENEW_EVERY
        if due and value.status == "alive" and is_recalled(value, caller.now, caller.forget_below):
            slot = await Slot.load(lease, value.subject, value.key)
            slot.put(value, renewed_at=caller.now)
            await slot.save()
