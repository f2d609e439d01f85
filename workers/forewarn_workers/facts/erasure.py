"""Changes that cannot be undone: the text leaves rows, vectors, the feed and the snapshot."""

from collections import defaultdict

from forewarn_shared.facts.fact import is_expired
from forewarn_shared.facts.history import StoredFact
from forewarn_shared.facts.requests import Caller
from forewarn_workers.facts.slot import Slot
from forewarn_workers.governance.target import Target
from forewarn_workers.memory.lease import Lease
from forewarn_workers.store import facts, vectors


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
    lease.scrub()
