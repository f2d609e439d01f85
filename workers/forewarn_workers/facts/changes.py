"""What happens to a fact after it is written."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts.fact import (
    RENEW_EVERY,
    Fact,
    StoredFact,
    is_expired,
    is_recalled,
    same_text,
)
from forewarn_shared.facts.requests import Caller, Delete, Reserve, Restore
from forewarn_shared.wire.events import new_id
from forewarn_workers.facts.slot import Slot
from forewarn_workers.feed.lease import Lease, credit_source, trust_of
from forewarn_workers.store import facts, namespaces, sources, vectors
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.target import Target

# Changes that can be undone: deleting, restoring, reserving and renewing.


_UNDELETED = {"deleted_by": None, "deleted_run": None, "deleted_at": None}


async def delete(lease: Lease, caller: Caller, asked: Delete, only: str | None = None) -> bool:
    """Tombstones every value of the key, forgotten and expired ones too, or `only` that one."""
    slot = await Slot.load(lease, caller.subject, asked.key)
    alive = [one for one in slot.having("alive") if only in (None, one.id)]
    for value in alive:
        await slot.log("delete", caller, value, note=len(value.notes))
        for one in slot.with_repeats([slot.put(value, notes=(*value.notes, asked.reason))]):
            slot.put(one, deleted_by=caller.source, deleted_run=caller.run, deleted_at=caller.now)
        await sources.add_record(lease.tx, lease.name, sources.Record(value.source, tombstones=1))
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


async def undelete(lease: Lease, caller: Caller, value: StoredFact) -> None:
    """That one value, beside any others that are live."""
    slot = await Slot.load(lease, value.subject, value.key)
    for one in slot.with_repeats([value]):
        slot.put(one, renewed_at=caller.now, **_UNDELETED)
    await slot.log("restore", caller, value)
    await slot.save(caller)


async def reserve(lease: Lease, caller: Caller, asked: Reserve) -> str:
    token, subject = new_id(), caller.subject
    await facts.reserve(lease.tx, lease.name, subject, asked.key, token, caller.now, asked.ttl)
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


# Writes that wait for a person: conflicts and quarantines.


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
    before = await trust_of(lease.tx, lease.name, caller.now, holders | writer)
    if winner == "old":
        ruling = {"deleted_by": caller.source, "deleted_run": caller.run, "deleted_at": caller.now}
        value = slot.put(value, status="rejected", **ruling)
        if holders or value.tripped:
            await credit_source(lease, caller.now, holders, writer)
    else:
        slot.cause = "resolved"
        renewed_at = max(value.renewed_at, caller.now)
        value = slot.accept(value, renewed_at=renewed_at, replaces=value.replaces or not rivals)
        # Being let out of quarantine beats nobody, so it earns nothing.
        if holders and value.replaces:
            await credit_source(lease, caller.now, writer, holders)
    rival = rivals[0].id if rivals else None
    after = await trust_of(lease.tx, lease.name, caller.now, holders | writer)
    trust = {one: [round(before[one], 2), round(after[one], 2)] for one in sorted(after)}
    moved = {"trust": trust} if after != before else {}
    await slot.log("accept" if winner == "new" else "reject", caller, value, rival=rival, **moved)
    await slot.save(caller)
    return value.public()


# Changes that cannot be undone: the text leaves rows, vectors, the feed and the snapshot.


async def purge(lease: Lease, caller: Caller, key: str) -> int:
    """Removes every value of the key that is neither live nor waiting for review."""
    slot = await Slot.load(lease, caller.subject, key, whole=True)
    dead = slot.having("tombstoned", "superseded", "rejected")
    dead += [one for one in slot.having("alive") if is_expired(one, caller.now)]
    # The repeats of a withdrawn value may be what is live now.
    dead = slot.having("withdrawn") + slot.with_repeats(dead)
    if dead:
        await _remove(slot, caller, "purge", list(dict.fromkeys(dead)))
        await _scrub(lease)
    return len({one.id for one in dead if one.status != "repeated"})


async def erase_facts(lease: Lease, caller: Caller, target: Target) -> int:
    """Removes the values, of any status, that the target covers, and returns their number.

    Where only the reason for a deletion is covered, the reason goes and the value stays.
    """
    await lease.take()
    subject, runs = target.subject, target.runs

    def holds(*texts: str) -> bool:
        return any(map(target.is_in, texts))

    def is_doomed(one: StoredFact) -> bool:
        own = (subject is not None and one.subject == subject) or one.run in runs
        return own or holds(one.key, one.text, one.subject or "", *one.tags)

    def kept_notes(one: StoredFact) -> tuple[str, ...]:
        return tuple("" if one.deleted_run in runs or holds(note) else note for note in one.notes)

    if target.containing is None:
        candidates = await facts.concerning(lease.tx, lease.name, subject, runs)
    else:
        candidates = await facts.everything(lease.tx, lease.name)
    touched = defaultdict(list)
    for one in candidates:
        if is_doomed(one) or kept_notes(one) != one.notes:
            touched[one.subject, one.key].append(one)
    erased = 0
    for (whose, key), values in touched.items():
        slot = await Slot.load(lease, whose, key, whole=True)
        for one in values:
            slot.put(one, notes=kept_notes(one))
        doomed = list(filter(is_doomed, values))
        await _remove(slot, caller, "erase", doomed)
        erased += len(doomed)
    if touched:
        await _scrub(lease)
    return erased


async def _remove(slot: Slot, caller: Caller, action: str, values: list[StoredFact]) -> None:
    slot.remove(one.id for one in values)
    for value in values:
        await slot.log(action, caller, value)
    await slot.save()


async def _scrub(lease: Lease) -> None:
    await vectors.delete_orphans(lease.tx, lease.name)
    lease.start_epoch()
