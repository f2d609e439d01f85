"""Writes that wait for a person: conflicts and quarantines."""

from dataclasses import replace
from typing import Literal

from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts.fact import Fact, is_recalled, same_text
from forewarn_shared.facts.requests import Caller
from forewarn_workers.facts.slot import Slot
from forewarn_workers.facts.trust import credit
from forewarn_workers.memory.lease import Lease
from forewarn_workers.store import facts, namespaces
from forewarn_workers.store.database import Transaction


async def list_pending(
    tx: Transaction, name: str, caller: Caller, *, every_subject: bool = True
) -> list[Fact]:
    """Oldest first, each with its `reason` and, in `conflict_current`, its rival."""
    if (namespace := await namespaces.load(tx, name)) is None:
        return []
    waiting = [
        one
        for one in await facts.pending(tx, name)
        if not namespace.withdraws(one.source, one.run, one.written_at)
        and (every_subject or one.subject in (None, caller.subject))
    ]
    rivals = {
        (subject, one.key): one.public()
        for subject in {one.subject for one in waiting}
        for one in reversed(await facts.alive(tx, name, subject))
        if is_recalled(one, caller.now, caller.forget_below)
    }
    return [
        replace(one.public(), conflict_current=rivals.get((one.subject, one.key)))
        for one in waiting
    ]


async def resolve(
    lease: Lease, caller: Caller, fact_id: str, winner: Literal["new", "old"]
) -> Fact:
    """Accepts or rejects a pending write, against whatever is live now, and returns it."""
    found = await facts.by_id(lease.tx, lease.name, [fact_id])
    if not found or found[0].status != "pending":
        state = f"is {found[0].status}, not pending" if found else "does not exist"
        raise InvalidInput(f"fact {fact_id} {state}")
    [value] = found
    slot = await Slot.load(lease, value.subject, value.key)
    rivals = [one for one in slot.live(caller) if not same_text(one.text, value.text)]
    holders, writer = {one.source for one in rivals}, {value.source}
    if winner == "old":
        ruling = {"deleted_by": caller.source, "deleted_run": caller.run, "deleted_at": caller.now}
        value = slot.put(value, status="rejected", **ruling)
        if holders or value.tripped:
            await credit(lease, caller.now, holders, writer)
    else:
        slot.cause = "resolved"
        renewed_at = max(value.renewed_at, caller.now)
        value = slot.accept(value, renewed_at=renewed_at, replaces=value.replaces or not rivals)
        # Being let out of quarantine beats nobody, so it earns nothing.
        if holders and value.replaces:
            await credit(lease, caller.now, writer, holders)
    rival = rivals[0].id if rivals else None
    await slot.log("accept" if winner == "new" else "reject", caller, value, rival=rival)
    await slot.save(caller)
    return value.public()
