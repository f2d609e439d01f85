"""Reads memgovern's database as facts, a ledger and an audit log."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, Json

from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts.fact import HALF_LIFE, SecretInFact, StoredFact, refuse_secrets
from forewarn_shared.facts.requests import Caller, Write, checked
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.privacy.redaction import redact_text
from forewarn_shared.text import clean_text
from forewarn_shared.tripwires.injection import injection_in
from forewarn_workers.store.audit import AuditRow
from forewarn_workers.store.sources import Record
from forewarn_workers.transfer.facts import CONFLICT
from forewarn_workers.transfer.files import Report, Tables, records

TABLES = ("memories", "conflicts", "audit", "source_stats", "reservations")

Time = Annotated[float, Field(ge=0, le=1e11)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


class _Memory(BaseModel):
    id: int
    key: str
    text: str
    status: Literal["alive", "pending", "superseded", "tombstoned"]
    created_at: Time
    updated_at: Time
    expires_at: Annotated[float, Field(allow_inf_nan=False)] | None
    source: str
    importance: float
    half_life: float | None
    tags: Json[list[str]]
    polarity: str
    conflict_id: int | None
    deleted_reason: str | None


class _Entry(BaseModel):
    id: int
    ts: Time
    actor: str
    action: str
    key: str | None
    memory_id: int | None
    details: Json[dict[str, Any]]


class _Source(BaseModel):
    source: str
    writes: Count
    conflicts_won: Count
    conflicts_lost: Count
    tombstoned: Count
    quarantined: Count
    last_update: Time


@dataclass
class Contents:
    facts: list[StoredFact]
    ledger: list[Record]
    audit: list[AuditRow]


def is_database(tables: Tables) -> bool:
    return {"memories", "conflicts", "audit"} <= tables.keys()


def read(tables: Tables, report: Report) -> Contents:
    log = sorted(records(_Entry, tables["audit"], "audit row"), key=lambda entry: entry.id)
    about: dict[int | None, dict[str, _Entry]] = defaultdict(dict)
    tripped_conflicts: dict[int, _Entry] = {}
    for entry in log:
        about[entry.memory_id][entry.action] = entry
        conflict = entry.details.get("conflict_id")
        if entry.action == "tripwire_flagged" and isinstance(conflict, int):
            tripped_conflicts[conflict] = entry
    facts: dict[int | None, StoredFact] = {}
    replaced: set[str] = set()
    for row in sorted(records(_Memory, tables["memories"], "memory"), key=lambda row: row.id):
        try:
            fact = _fact(row, report)
        except SecretInFact:
            report.not_carried["facts that hold a secret"] += 1
            continue
        except InvalidInput as error:
            report.not_carried[f"facts beyond our limits ({error})"] += 1
            continue
        # The holder of a key has the id of the conflict too, and tripped nothing.
        if row.status == "pending" and row.conflict_id in tripped_conflicts:
            about[row.id].setdefault("tripwire_flagged", tripped_conflicts[row.conflict_id])
        fact = _screened(_with_status(fact, row, about[row.id]))
        if fact.status == "alive":
            # Live rows of one key stand side by side, and the highest id is read first.
            fact = replace(fact, replaces=fact.key not in replaced)
            replaced.add(fact.key)
        facts[row.id] = fact
    report.not_carried["reservations"] += len(tables.get("reservations", ()))
    audit = [_audit_row(entry, facts.get(entry.memory_id)) for entry in log]
    sources = records(_Source, tables.get("source_stats", []), "source")
    return Contents(list(facts.values()), list(map(_record, sources)), audit)


def _safe(text: str) -> str:
    return redact_text(clean_text(text))


def _fact(row: _Memory, report: Report) -> StoredFact:
    refuse_secrets(row.key, row.text, row.tags)
    asked = checked(
        Write,
        key=clean_text(row.key),
        text=clean_text(row.text),
        importance=row.importance,
        half_life=HALF_LIFE if row.half_life is None else row.half_life,
        tags=sorted(set(map(clean_text, row.tags))),
        polarity="lesson" if row.polarity == "lesson" else "fact",
    )
    caller = checked(Caller, source=clean_text(row.source), now=row.created_at)
    other = row.polarity != asked.polarity
    report.not_carried["polarities other than fact and lesson (now plain facts)"] += other
    return StoredFact(
        id=to_hex(digest("memgovern", str(row.id), row.key, repr(row.created_at))),
        source=caller.source,
        written_at=row.created_at,
        # memgovern ages a value from its creation, whatever happened to it since.
        renewed_at=row.created_at,
        expires_at=row.expires_at,
        **asked.model_dump(include={"key", "text", "importance", "half_life", "tags", "polarity"}),
    )


def _with_status(fact: StoredFact, row: _Memory, logged: dict[str, _Entry]) -> StoredFact:
    if row.status == "alive":
        return replace(fact, rank=row.id)
    if row.status == "superseded":
        return replace(fact, status="superseded")
    if row.status == "pending":
        flag = logged.get("tripwire_flagged")
        reason = f"memgovern: {_safe(str(flag.details.get('reason')))}" if flag else CONFLICT
        return replace(fact, status="pending", reason=reason, tripped=flag is not None)
    if "tripwire_rejected" in logged and "tombstone" not in logged:
        # It was never accepted, so undoing a deletion must not bring it to life.
        return replace(fact, status="rejected", tripped=True)
    deletion = logged.get("tombstone")
    return replace(
        fact,
        status="tombstoned",
        rank=row.id,
        replaces=False,
        deleted_by=clean_text(deletion.actor) if deletion else fact.source,
        deleted_at=row.updated_at,
        notes=(_safe(row.deleted_reason or ""),),
    )


def _screened(fact: StoredFact) -> StoredFact:
    reason = next(filter(None, map(injection_in, (fact.text, fact.key, *fact.tags))), None)
    if reason is None:
        return fact
    # A dead value can be restored with no tripwire, unless it counts as rejected.
    waits = fact.status in ("alive", "pending")
    status: Literal["pending", "rejected"] = "pending" if waits else "rejected"
    return replace(fact, status=status, rank=None, tripped=True, reason=reason)


def _record(row: _Source) -> Record:
    decided = row.last_update if row.conflicts_won + row.conflicts_lost else 0.0
    counts = (row.writes, row.conflicts_won, row.conflicts_lost, row.tombstoned, row.quarantined)
    return Record(clean_text(row.source), *counts, row.last_update, decided)


def _audit_row(entry: _Entry, fact: StoredFact | None) -> AuditRow:
    # Our audit holds no text, so that text can be erased.
    numbers = {name: one for name, one in entry.details.items() if isinstance(one, int | float)}
    return AuditRow(
        id=to_hex(digest("memgovern", str(entry.id), entry.key or "", repr(entry.ts))),
        at=entry.ts,
        action=f"memgovern_{clean_text(entry.action)}",
        actor=clean_text(entry.actor),
        source=fact.source if fact else None,
        key_id=None if entry.key is None else digest(_safe(entry.key)),
        fact=fact.id if fact else None,
        details=numbers,
    )
