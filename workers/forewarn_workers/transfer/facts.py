"""Adds imported facts to a namespace without overruling what it holds or has erased."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts.fact import StoredFact, is_recalled, same_text
from forewarn_shared.facts.requests import Caller, Write, checked
from forewarn_shared.text import plain
from forewarn_workers.facts.slot import Slot
from forewarn_workers.feed.lease import Lease
from forewarn_workers.store import audit, facts, sources, transfer
from forewarn_workers.store.sources import Record
from forewarn_workers.transfer.files import Report

# Facts, the ledger and the audit log from plain rows.
#
# Reservations and the outcomes of requests last minutes or hours, and are not carried.


T = TypeVar("T")

ROW_KINDS = ("fact", "ledger", "audit")
_FACT, _LEDGER, _AUDIT = (
    TypeAdapter(StoredFact),
    TypeAdapter(sources.Record),
    TypeAdapter(audit.AuditRow),
)


async def import_rows(lease: Lease, rows: Iterable[Mapping[str, Any]]) -> dict[str, int]:
    """Adds the rows that are not there yet, and returns their number by kind.

    This restores a state, so no tripwire runs: what was pending is pending again.
    """
    await lease.take()
    tx, name = lease.tx, lease.name
    by_kind: dict[str, list[Any]] = {kind: [] for kind in ROW_KINDS}
    for row in rows:
        if row.get("kind") not in ROW_KINDS:
            raise InvalidInput(f"a row's kind must be one of {', '.join(ROW_KINDS)}")
        by_kind[row["kind"]].append(plain(row))

    values = {one.id: one for one in map(_stored_fact, by_kind["fact"])}
    for known in await facts.by_id(tx, name, values):
        del values[known.id]
    slots: dict[tuple[str | None, str], Slot] = {}
    for value in values.values():
        place = value.subject, value.key
        if place not in slots:
            slots[place] = await Slot.load(lease, *place, whole=True)
        slots[place].values[value.id] = value
    for slot in slots.values():
        slot.restate()
        await slot.save()

    before = await sources.records(tx, name)
    for row in by_kind["ledger"]:
        await sources.raise_records(tx, name, _read(_LEDGER, row))
    after = await sources.records(tx, name)
    lease.credited |= after.keys()
    return {
        "fact": len(values),
        "ledger": sum(record != before.get(source) for source, record in after.items()),
        "audit": await audit.add(tx, name, [_read(_AUDIT, row) for row in by_kind["audit"]]),
    }


def _read(shape: TypeAdapter[T], row: Mapping[str, Any]) -> T:
    try:
        return shape.validate_python(row)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InvalidInput(f"{row['kind']} row, {problem['loc'][0]}: {problem['msg']}") from None


def _stored_fact(row: Mapping[str, Any]) -> StoredFact:
    value = _read(_FACT, row)
    # The limits of a write hold here too: one half-life of 0 would break every reader.
    checked(
        Write, **{n: vars(value)[n] for n in ("key", "text", "importance", "half_life", "tags")}
    )
    for moment in value.written_at, value.renewed_at:
        checked(Caller, source=value.source, subject=value.subject, run=value.run, now=moment)
    if value.rank is None and value.status in ("alive", "tombstoned", "withdrawn"):
        raise InvalidInput(f"fact row {value.id} is {value.status}, and so needs a rank")
    return value


CONFLICT = "conflict: the key has another live value"


async def add_facts(
    lease: Lease, values: Sequence[StoredFact], ledger: Iterable[Record], report: Report
) -> None:
    await lease.take()
    tx, name = lease.tx, lease.name
    removals = await transfer.audited(tx, name, ("erase", "purge"))
    # The file's audit is in by now, and may name facts that were erased after an earlier export.
    ids = [row.fact for row in removals if row.action == "erase" and row.fact]
    for value in await facts.by_id(tx, name, ids):
        slot = await Slot.load(lease, value.subject, value.key, whole=True)
        slot.remove([value.id])
        await slot.save()
    erased = {row.fact for row in removals}
    offered = {value.id: value for value in values if value.id not in erased}
    report.not_carried["facts that were erased or purged here"] += len(values) - len(offered)
    here = {value.id: value for value in await facts.everything(tx, name)}
    report.not_carried["deletions of facts that are live here"] += sum(
        value.status == "alive" and offered[one].status == "tombstoned"
        for one, value in here.items()
        if one in offered
    )
    # The values that the file knows nothing of, by subject and key.
    local = defaultdict(list)
    for value in here.values():
        if value.id not in offered and value.rank is not None:
            local[value.subject, value.key].append(value)
    now, least = time.time(), lease.services.settings.fact_forget_below
    new = [
        _beside(value, local[value.subject, value.key], now, least)
        for value in offered.values()
        if value.id not in here
    ]
    records = list(ledger)
    added = await import_rows(
        lease,
        [
            *({"kind": "fact", **vars(value)} for value in new),
            *({"kind": "ledger", **vars(record)} for record in records),
        ],
    )
    report.count("facts", offered=len(offered), added=added["fact"])
    report.count("ledger rows", offered=len(records), added=added["ledger"])
    waiting = sum(value.status == "pending" for value in new)
    report.notes["facts held for review; see forewarn quarantine list"] += waiting
    lapsed = sum(value.status == "alive" and not is_recalled(value, now, least) for value in new)
    report.notes["facts that have expired or faded, and so are hidden"] += lapsed


def _beside(value: StoredFact, local: list[StoredFact], now: float, least: float) -> StoredFact:
    """Ranks from two histories cannot be compared, so the local history stays as it is."""
    if not local or value.rank is None:
        return value
    if value.status != "alive" or not is_recalled(value, now, least):
        return replace(value, status="superseded", rank=None)
    live = [one for one in local if one.status == "alive" and is_recalled(one, now, least)]
    if any(same_text(one.text, value.text) for one in live):
        return replace(value, status="superseded", rank=None)
    if live:
        return replace(value, status="pending", rank=None, replaces=True, reason=CONFLICT)
    return replace(value, rank=value.rank + max(one.rank or 0 for one in local))
