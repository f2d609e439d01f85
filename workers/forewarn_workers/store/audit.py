"""The audit log. Rows are only ever added, and name text by id, so that text can be erased."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import BigInteger, Column, Double, Identity, Index, Text

from forewarn_shared.hashing import digest
from forewarn_shared.lessons.memory import OPERATOR
from forewarn_shared.wire.events import new_id
from forewarn_workers.store import lessons
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.schema import table

table(
    "audit",
    {"id": Text},
    {"at": Double, "action": Text, "actor": Text, "details": Text},
    Column("source", Text),
    # A key is text too, so only its hash is kept.
    Column("key_id", BigInteger),
    Column("fact", Text),
    Column("lesson", BigInteger),
    Column("run", Text),
    Column("number", BigInteger, Identity(), nullable=False),
    Index("audit_in_order", "namespace", "number"),
    *(
        Index(f"audit_by_{column}", "namespace", column, "number")
        for column in ("key_id", "lesson", "source", "actor", "run")
    ),
)

_COLUMNS = "id, at, action, actor, source, key_id, fact, lesson, run, details"


@dataclass(frozen=True)
class AuditRow:
    id: str
    at: float
    action: str
    # Who made the change, and whose teaching it concerns.
    actor: str
    source: str | None = None
    key_id: int | None = None
    fact: str | None = None
    lesson: int | None = None
    run: str | None = None
    details: dict[str, Any] = field(default_factory=dict)


async def append(
    tx: Transaction,
    namespace: str,
    *,
    at: float,
    action: str,
    actor: str,
    source: str | None = None,
    key: str | None = None,
    fact: str | None = None,
    lesson: int | None = None,
    run: str | None = None,
    details: Mapping[str, Any] | None = None,
) -> None:
    """`details` is for ids, numbers and operators' rules, never for what agents wrote."""
    key_id = None if key is None else digest(key)
    row = AuditRow(
        new_id(), at, action, actor, source, key_id, fact, lesson, run, {**(details or {})}
    )
    await add(tx, namespace, [row])


async def add(tx: Transaction, namespace: str, rows: Iterable[AuditRow]) -> int:
    """Adds, in order, the rows that are not there yet, and returns their number."""
    return await tx.run(
        f"""INSERT INTO audit (namespace, {_COLUMNS}) SELECT :namespace, {_COLUMNS}
            FROM json_populate_recordset(NULL::audit, CAST(:rows AS text)::json)
            ON CONFLICT DO NOTHING""",
        namespace=namespace,
        rows=json.dumps([{**vars(row), "details": json.dumps(row.details)} for row in rows]),
    )


async def search(
    tx: Transaction,
    namespace: str,
    *,
    key: str | None = None,
    lesson: int | None = None,
    source: str | None = None,
    run: str | None = None,
    limit: int | None = 100,
    skip: int = 0,
) -> list[AuditRow]:
    """The latest rows that pass every filter, oldest first. `source` also matches who acted."""
    key_id = None if key is None else digest(key)
    lesson = None if lesson is None else await lessons.current_id(tx, namespace, lesson)
    filters = {"key_id": key_id, "lesson": lesson, "source": source, "run": run}
    given = {name: value for name, value in filters.items() if value is not None}
    tests = "".join(
        " AND (source = :source OR actor IN (:source, :operator))"
        if name == "source"
        else f" AND {name} = :{name}"
        for name in given
    )
    rows = await tx.rows(
        f"""SELECT {_COLUMNS} FROM audit WHERE namespace = :namespace{tests}
            ORDER BY number DESC LIMIT :limit OFFSET :skip""",
        namespace=namespace,
        limit=limit,
        skip=skip,
        operator=f"{OPERATOR}:{source}",
        **given,
    )
    return [
        AuditRow(**{**row._mapping, "details": json.loads(row.details)}) for row in reversed(rows)
    ]
