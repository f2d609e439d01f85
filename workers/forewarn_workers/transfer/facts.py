"""Adds imported facts to a namespace without overruling what it holds or has erased."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from forewarn_shared.facts.fact import is_recalled, same_text
from forewarn_shared.facts.history import StoredFact
from forewarn_workers.facts.slot import Slot
from forewarn_workers.facts.transfer import import_rows
from forewarn_workers.memory.lease import Lease
from forewarn_workers.store import facts, transfer
from forewarn_workers.store.ledger import Record
from forewarn_workers.transfer.report import Report

CONFLICT = "conflict: the key has another live value"


async def add_facts(
    lease: Lease, values: Sequence[StoredFact], ledger: Iterable[Record], report: Report
) -> None:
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
