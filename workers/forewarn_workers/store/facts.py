"""Every value that a key has had."""

import json
import time
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import ARRAY, BigInteger, Boolean, Column, Double, Index, Text

from forewarn_shared.facts.fact import StoredFact
from forewarn_shared.facts.ranking import searched_text
from forewarn_shared.hashing import digest
from forewarn_shared.review import DAY
from forewarn_workers.store.database import Transaction, like_patterns
from forewarn_workers.store.schema import table
from forewarn_workers.store.vectors import queue

_TABLE = table(
    "facts",
    {"id": Text},
    {
        # Empty for a fact that is for everybody.
        "subject": Text,
        "key": Text,
        "key_id": BigInteger,
        "text": Text,
        "text_id": BigInteger,
        "status": Text,
        "source": Text,
        "via": Text,
        "importance": Double,
        "half_life": Double,
        "tags": ARRAY(Text),
        "polarity": Text,
        "written_at": Double,
        "renewed_at": Double,
        "replaces": Boolean,
        "tripped": Boolean,
        "notes": ARRAY(Text),
    },
    Column("run", Text),
    Column("rank", BigInteger),
    Column("expires_at", Double),
    Column("reason", Text),
    Column("deleted_by", Text),
    Column("deleted_run", Text),
    Column("deleted_at", Double),
    Index("facts_by_key", "namespace", "key_id", "status"),
    Index("facts_by_status", "namespace", "status", "subject"),
    Index("facts_by_source", "namespace", "source", "written_at"),
)
FIELDS = [name for name in StoredFact.__dataclass_fields__ if name in _TABLE.columns]
_REPLACE = "(namespace, id) DO UPDATE SET " + ", ".join(
    f"{name} = excluded.{name}" for name in FIELDS if name != "id"
)
_OF_KEY = "key_id = :key_id AND key = :key AND subject = :subject"


async def _where(tx: Transaction, namespace: str, test: str, **values: Any) -> list[StoredFact]:
    rows = await tx.rows(
        f"""SELECT {", ".join(FIELDS)} FROM facts WHERE namespace = :namespace AND ({test})
            ORDER BY rank DESC NULLS LAST, written_at DESC, id DESC""",
        namespace=namespace,
        **values,
    )
    return [_fact(row._mapping) for row in rows]


def _fact(row: Mapping[str, Any]) -> StoredFact:
    read = {"subject": row["subject"] or None, "tags": (*row["tags"],), "notes": (*row["notes"],)}
    return StoredFact(**{**row, **read})


def _named(subject: str | None, key: str) -> dict[str, Any]:
    return {"subject": subject or "", "key": key, "key_id": digest(key)}


async def save(tx: Transaction, namespace: str, facts: Iterable[StoredFact]) -> None:
    rows = (
        {
            **{name: getattr(fact, name) for name in FIELDS},
            **_named(fact.subject, fact.key),
            "text_id": digest(searched_text(fact)),
        }
        for fact in facts
    )
    await tx.insert("facts", namespace, rows, _REPLACE)


async def of_key(
    tx: Transaction, namespace: str, subject: str | None, key: str, *, whole: bool = False
) -> list[StoredFact]:
    """Newest first. Without `whole`, superseded values, which only pile up, are left out."""
    current = " AND status <> 'superseded'"
    return await _where(tx, namespace, _OF_KEY + ("" if whole else current), **_named(subject, key))


async def by_id(tx: Transaction, namespace: str, ids: Collection[str]) -> list[StoredFact]:
    return await _where(tx, namespace, "id = ANY(:ids)", ids=list(ids)) if ids else []


async def everything(tx: Transaction, namespace: str) -> list[StoredFact]:
    return await _where(tx, namespace, "true")


async def alive(tx: Transaction, namespace: str, subject: str | None) -> list[StoredFact]:
    test = "status = 'alive' AND subject = :subject"
    return await _where(tx, namespace, test, subject=subject or "")


async def pending(tx: Transaction, namespace: str) -> list[StoredFact]:
    """Oldest first."""
    return (await _where(tx, namespace, "status = 'pending'"))[::-1]


async def holding(
    tx: Transaction, namespace: str, status: str, words: Collection[str], most: int, skip: int
) -> list[StoredFact]:
    """The values, of every subject, that hold all the words; the latest first."""
    rows = await tx.rows(
        f"""SELECT {", ".join(FIELDS)} FROM facts WHERE namespace = :namespace AND status = :status
            AND lower(concat_ws(' ', key, text, source, subject, array_to_string(tags, ' ')))
                LIKE ALL (ARRAY(SELECT lower(unnest(CAST(:patterns AS text[])))))
            ORDER BY written_at DESC, id LIMIT :most OFFSET :skip""",
        namespace=namespace,
        status=status,
        patterns=like_patterns(words),
        most=most,
        skip=skip,
    )
    return [_fact(row._mapping) for row in rows]


async def concerning(
    tx: Transaction, namespace: str, subject: str | None, runs: Collection[str]
) -> list[StoredFact]:
    test = "subject = :subject OR run = ANY(:runs) OR deleted_run = ANY(:runs)"
    return await _where(tx, namespace, test, subject=subject or None, runs=list(runs))


async def has_held(
    tx: Transaction, namespace: str, subject: str | None, key: str, source: str
) -> bool:
    held: bool = await tx.value(
        f"""SELECT EXISTS (SELECT FROM facts WHERE namespace = :namespace AND {_OF_KEY}
                           AND source = :source AND rank IS NOT NULL AND via <> 'repeat')""",
        namespace=namespace,
        source=source,
        **_named(subject, key),
    )
    return held


async def recent_writes(
    tx: Transaction, namespace: str, source: str, since: float, until: float
) -> int:
    """Reserved updates of one key count as one write, and repeats and imports as none."""
    count: int = await tx.value(
        """SELECT count(*) FILTER (WHERE via = 'write')
                  + count(DISTINCT (subject, key_id)) FILTER (WHERE via = 'reservation')
           FROM facts WHERE namespace = :namespace AND source = :source
           AND written_at > :since AND written_at <= :until""",
        namespace=namespace,
        source=source,
        since=since,
        until=until,
    )
    return count


async def delete(tx: Transaction, namespace: str, ids: Collection[str]) -> None:
    await tx.run(
        "DELETE FROM facts WHERE namespace = :namespace AND id = ANY(:ids)",
        namespace=namespace,
        ids=list(ids),
    )


async def queue_texts(tx: Transaction, namespace: str, facts: Iterable[StoredFact]) -> None:
    """Hands the texts that are new to the embedding stage."""
    await queue(tx, namespace, {digest(text): text for text in map(searched_text, facts)})


async def totals(tx: Transaction, namespace: str) -> dict[str, int]:
    rows = await tx.rows(
        """SELECT status, count(*) FROM facts WHERE namespace = :namespace
           AND (via <> 'repeat' OR status IN ('alive', 'tombstoned')) GROUP BY status""",
        namespace=namespace,
    )
    return {row[0]: row[1] for row in rows}


async def lifetimes(tx: Transaction, namespace: str) -> list[tuple[float, float, float, Any]]:
    """Importance, half-life, renewal and expiry of every live fact."""
    rows = await tx.rows(
        """SELECT importance, half_life, renewed_at, expires_at FROM facts
           WHERE namespace = :namespace AND status = 'alive'""",
        namespace=namespace,
    )
    return [(*row,) for row in rows]


# Reservations, and the outcomes that make a repeated request or form harmless. Neither holds text.


table(
    "fact_reservations",
    {"token": Text},
    {"slot": BigInteger, "expires_at": Double},
    Index("fact_reservations_by_slot", "namespace", "slot"),
    Index("fact_reservations_by_expiry", "namespace", "expires_at"),
)
table(
    "fact_outcomes",
    {"request": Text},
    {"at": Double, "outcome": Text},
    Index("fact_outcomes_by_time", "namespace", "at"),
)


def _slot(subject: str | None, key: str) -> int:
    return digest(subject or "", key)


async def reserve(
    tx: Transaction,
    namespace: str,
    subject: str | None,
    key: str,
    token: str,
    now: float,
    ttl: float,
) -> None:
    await tx.run(
        """WITH expired AS (
               DELETE FROM fact_reservations WHERE namespace = :namespace AND expires_at <= :now)
           INSERT INTO fact_reservations VALUES (:namespace, :token, :slot, :until)""",
        namespace=namespace,
        token=token,
        slot=_slot(subject, key),
        now=now,
        until=now + ttl,
    )


async def is_reserved(
    tx: Transaction, namespace: str, subject: str | None, key: str, token: str, now: float
) -> bool:
    found = await tx.value(
        """SELECT true FROM fact_reservations WHERE namespace = :namespace
           AND token = :token AND slot = :slot AND expires_at > :now""",
        namespace=namespace,
        token=token,
        slot=_slot(subject, key),
        now=now,
    )
    return bool(found)


async def release(tx: Transaction, namespace: str, token: str) -> bool:
    sql = "DELETE FROM fact_reservations WHERE namespace = :namespace AND token = :token"
    return bool(await tx.run(sql, namespace=namespace, token=token))


async def void_reservations(tx: Transaction, namespace: str, subject: str | None, key: str) -> None:
    """Stands in for a version number, which could come round again after a purge."""
    sql = "DELETE FROM fact_reservations WHERE namespace = :namespace AND slot = :slot"
    await tx.run(sql, namespace=namespace, slot=_slot(subject, key))


async def outcome_of(tx: Transaction, namespace: str, request: str) -> dict[str, Any] | None:
    stored = await tx.value(
        "SELECT outcome FROM fact_outcomes WHERE namespace = :namespace AND request = :request",
        namespace=namespace,
        request=request,
    )
    return None if stored is None else dict(json.loads(stored))


async def remember_outcome(
    tx: Transaction, namespace: str, request: str, outcome: dict[str, Any]
) -> None:
    """For a day, by the worker's own clock."""
    now = time.time()
    await tx.run(
        """WITH old AS (DELETE FROM fact_outcomes WHERE namespace = :namespace AND at < :before)
           INSERT INTO fact_outcomes VALUES (:namespace, :request, :now, :outcome)""",
        namespace=namespace,
        request=request,
        now=now,
        before=now - DAY,
        outcome=json.dumps(outcome),
    )
