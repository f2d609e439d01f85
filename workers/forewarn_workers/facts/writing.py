"""What becomes of a write: applied, held for review, or turned away."""

from collections.abc import Iterable
from dataclasses import replace

from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts.fact import (
    Fact,
    StoredFact,
    is_recalled,
    is_struck_out,
    respelled,
    same_text,
)
from forewarn_shared.facts.ranking import look_alikes
from forewarn_shared.facts.requests import Caller, Write
from forewarn_shared.tripwires.injection import injection_in
from forewarn_shared.trust import arbitrate, burst_in, low_trust_in
from forewarn_shared.wire.events import new_id
from forewarn_workers.facts.slot import Slot
from forewarn_workers.feed.lease import Lease, credit_source, trust_of
from forewarn_workers.store import facts, sources

_MOST_SIDE_BY_SIDE = 16
_MOST_HINTS = 5
# Of one source and one value. An agent may well write the same thing in every run.
_MOST_REPEATS = 8
_REJECTED = "it was rejected in review; `forewarn facts purge` on its key lifts that"


async def write(lease: Lease, caller: Caller, asked: Write, *, imported: bool = False) -> Fact:
    """Returns the value as it now stands, with its rival if it did not become live."""
    slot = await Slot.load(lease, caller.subject, asked.key)
    value = drafted(caller, asked, imported=imported)
    token = asked.reservation
    if token is not None and not await facts.is_reserved(
        lease.tx, lease.name, caller.subject, asked.key, token, caller.now
    ):
        await slot.log("reservation_conflict", caller)
        reason = "the reservation has expired, or the key has changed since it was made"
        value = replace(value, status="conflict", reason=reason)
    elif rejected := _rejection(slot, value):
        await slot.log("rejected_again", caller, rejected)
        value = replace(value, id=rejected.id, status="rejected", reason=_REJECTED)
    else:
        value = await _place(slot, caller, asked, value)
        held = value.tripped and value.status == "pending"
        record = sources.Record(caller.source, 1, quarantines=int(held), last_active=caller.now)
        await sources.add_record(lease.tx, lease.name, record)
        await slot.save(caller)
    if value.status == "alive":
        if token is not None:
            await facts.release(lease.tx, lease.name, token)
        if asked.also_check_similar:
            await _hint(slot, caller, value)
        return value.public()
    rival = next((one.public() for one in slot.live(caller)), None)
    return replace(value.public(), conflict_current=rival)


async def write_all(lease: Lease, writes: Iterable[tuple[Caller, Write]]) -> list[Fact]:
    """An operator's load. It neither trips the burst rule nor counts towards it."""
    return [await write(lease, caller, asked, imported=True) for caller, asked in writes]


def drafted(caller: Caller, asked: Write, *, imported: bool = False) -> StoredFact:
    updates = asked.reservation is not None or asked.on_conflict == "own"
    return StoredFact(
        id=new_id()[:16],
        status="pending",
        source=caller.source,
        subject=caller.subject,
        run=caller.run,
        via="import" if imported else "reservation" if updates else "write",
        written_at=caller.now,
        renewed_at=caller.now,
        expires_at=None if asked.ttl is None else caller.now + asked.ttl,
        **asked.model_dump(include={"key", "text", "importance", "half_life", "tags", "polarity"}),
    )


def _rejection(slot: Slot, value: StoredFact) -> StoredFact | None:
    # The live value may be the very spelling that the rejected one lost to.
    if _twin(slot.having("alive"), value):
        return None
    standing = (one for one in slot.having("rejected") if is_struck_out(one, slot.withdrawn))
    return next((one for one in standing if respelled(one.text, value.text)), None)


async def _place(slot: Slot, caller: Caller, asked: Write, value: StoredFact) -> StoredFact:
    injected = next(filter(None, map(injection_in, (value.text, value.key, *value.tags))), None)
    live = slot.live(caller)
    # Only its own source can revive a lapsed value; anyone else answers for a new one.
    twin = _twin(
        [*live, *(one for one in slot.having("alive") if one.source == value.source)], value
    )
    rivals = [one for one in live if not same_text(one.text, value.text)]
    displaces = asked.on_conflict == "overwrite" or asked.reservation is not None
    if asked.on_conflict == "own":
        displaces = all(one.source == value.source for one in rivals)
    # A twin that was released from quarantine may be restated, but not given new tags.
    harmless = twin is not None and (not injected or twin.tags == value.tags)
    if twin is not None and harmless and not (rivals and displaces):
        return await _restate(slot, caller, twin, value)

    if reason := injected or await _tripwire(slot, caller, value, rivals):
        beside = asked.on_conflict == "keep_both" and not displaces
        return await _hold(slot, caller, replace(value, tripped=True, replaces=not beside), reason)
    if not rivals or displaces:
        slot.cause = "reservation" if asked.reservation else "overwrite" if rivals else "lapsed"
        await slot.log("write", caller, value, reserved=asked.reservation is not None)
        return slot.accept(value)
    if asked.on_conflict == "keep_both":
        if len(live) >= _MOST_SIDE_BY_SIDE:
            raise InvalidInput(f"a key may hold {_MOST_SIDE_BY_SIDE} values side by side")
        await slot.log("write", caller, value, reserved=False)
        await slot.log("conflict", caller, value, rule="keep_both", rival=rivals[0].id)
        return slot.accept(value, replaces=False)
    if asked.arbitration and (judged := await _arbitrate(slot, caller, value, rivals)):
        return judged
    return await _hold(slot, caller, value, "conflict: the key has another live value")


def _twin(values: list[StoredFact], value: StoredFact) -> StoredFact | None:
    return next((one for one in values if same_text(one.text, value.text)), None)


async def _restate(slot: Slot, caller: Caller, twin: StoredFact, value: StoredFact) -> StoredFact:
    await slot.log("restate", caller, twin)
    if slot.withdrawn(caller.source, caller.run, caller.now):
        return _repeat(slot, twin, value)
    if (twin.source, twin.run) != (value.source, value.run):
        _repeat(slot, twin, value)
    if twin.source != value.source:
        # Agreeing with a fact may prolong it, but must not be a way to end or reshape it.
        ends = (twin.expires_at, value.expires_at)
        value = replace(
            twin,
            importance=max(twin.importance, value.importance),
            expires_at=None if None in ends else max(one or 0.0 for one in ends),
        )
    names = ("importance", "half_life", "tags", "polarity", "expires_at")
    renewed_at = max(twin.renewed_at, caller.now)
    return slot.put(twin, renewed_at=renewed_at, **{name: getattr(value, name) for name in names})


def _repeat(slot: Slot, twin: StoredFact, value: StoredFact) -> StoredFact:
    """Keeps this write too, so that it stands if the twin's source is revoked or its run erased."""
    own = [one for one in slot.with_repeats([twin])[1:] if one.source == value.source]
    own = sorted((one for one in own if one.via == "repeat"), key=lambda one: -one.written_at)
    # Its row is written over, since a removal would need the key's whole history.
    spare = [one for one in own if one.run == value.run] or own[_MOST_REPEATS - 1 :]
    identity = spare[0].id if spare else value.id
    return slot.put(
        replace(value, id=identity), via="repeat", rank=twin.rank, replaces=twin.replaces
    )


async def _tripwire(
    slot: Slot, caller: Caller, value: StoredFact, rivals: list[StoredFact]
) -> str | None:
    tx, name, settings = slot.lease.tx, slot.lease.name, slot.lease.services.settings
    # Deleting a trusted value first must not be a way round the rule.
    deleted = [
        one
        for one in slot.having("tombstoned")
        if one.deleted_by == caller.source and is_recalled(one, caller.now, caller.forget_below)
    ]
    if holders := {one.source for one in rivals + deleted} - {caller.source}:
        trust = await trust_of(tx, name, caller.now, {caller.source, *holders})
        held = await facts.has_held(tx, name, slot.subject, slot.key, caller.source)
        best = max(trust[holder] for holder in holders)
        if reason := low_trust_in(trust[caller.source], best, has_held=held):
            return reason
    if value.via == "import":
        return None
    seconds = settings.burst_seconds
    earlier = await facts.recent_writes(tx, name, caller.source, caller.now - seconds, caller.now)
    return burst_in(earlier, settings.burst_writes, seconds)


async def _hold(slot: Slot, caller: Caller, value: StoredFact, reason: str) -> StoredFact:
    # An agent that keeps trying gives the reviewer one thing to look at.
    own = [one for one in slot.having("pending") if one.source == value.source]
    if twin := _twin(own, value):
        await slot.log("restate", caller, twin)
        return twin
    rival = next((one.id for one in slot.live(caller)), None)
    action = "quarantine" if value.tripped else "conflict"
    await slot.log(action, caller, value, rule=reason, rival=rival)
    return slot.put(value, reason=reason)


async def _arbitrate(
    slot: Slot, caller: Caller, value: StoredFact, rivals: list[StoredFact]
) -> StoredFact | None:
    if slot.withdrawn(caller.source, caller.run, caller.now):
        return None
    lease, holders = slot.lease, {one.source for one in rivals}
    trust = await trust_of(lease.tx, lease.name, caller.now, {caller.source, *holders})
    new, old = trust[caller.source], max(trust[holder] for holder in holders)
    winner = arbitrate(new, old, lease.services.settings.trust_threshold)
    if winner is None:
        return None
    await slot.log("arbitrate", caller, value, winner=winner, new_trust=new, old_trust=old)
    if winner == "new":
        slot.cause = "trust"
        await credit_source(lease, caller.now, {caller.source}, holders)
        return slot.accept(value)
    await credit_source(lease, caller.now, holders, {caller.source})
    return slot.put(value, status="superseded", reason="a more trusted source holds the key")


async def _hint(slot: Slot, caller: Caller, value: StoredFact) -> None:
    alive = await facts.alive(slot.lease.tx, slot.lease.name, slot.subject)
    others = (one for one in alive if is_recalled(one, caller.now, caller.forget_below))
    for other, overlap in look_alikes(value, others)[:_MOST_HINTS]:
        await slot.log("hint", caller, value, resembles=other.id, overlap=round(overlap, 2))
