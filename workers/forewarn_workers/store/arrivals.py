"""The queue of runs whose events have changed, for those who add up the fleet's activity.

Time cannot find them: an event may arrive days late, or be erased.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Column,
    Double,
    Identity,
    Integer,
    PrimaryKeyConstraint,
    Table,
    Text,
)

from forewarn_shared.hashing import digest
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.schema import metadata

Table(
    "arrivals",
    metadata,
    Column("namespace", Text, nullable=False),
    Column("number", BigInteger, Identity(), nullable=False),
    Column("runs", ARRAY(Text)),
    # Of events outside any run.
    Column("minutes", ARRAY(Integer)),
    Column("due", Double),
    PrimaryKeyConstraint("namespace", "number"),
)

_DUE = "coalesce(due <= :now, true)"


class Unit(NamedTuple):
    """What is added up in one piece: a run, or one minute of the events outside any run."""

    run: str = ""
    minute: int = 0


def noting(events: str) -> str:
    """The statement that queues these events, as one row however many they are."""
    return f"""INSERT INTO arrivals (namespace, runs, minutes)
               SELECT namespace, array_agg(DISTINCT run COLLATE "C") FILTER (WHERE run IS NOT NULL),
                      array_agg(DISTINCT floor(at / 60)::int) FILTER (WHERE run IS NULL)
               FROM {events} GROUP BY namespace"""


async def note_stored(tx: Transaction, namespace: str, ids: Collection[str]) -> None:
    await tx.run(
        noting("events WHERE namespace = :namespace AND id = ANY(:ids)"),
        namespace=namespace,
        ids=list(ids),
    )


async def add(tx: Transaction, namespace: str, unit: Unit, due: float | None = None) -> None:
    await tx.run(
        """INSERT INTO arrivals (namespace, runs, minutes, due)
           VALUES (:namespace, :runs, :minutes, :due)""",
        namespace=namespace,
        runs=[unit.run] if unit.run else None,
        minutes=None if unit.run else [unit.minute],
        due=due,
    )


async def hold(tx: Transaction, namespace: str, *, wait: bool) -> bool:
    """Makes this transaction the only one to add up the namespace. The fold is not held up."""
    lock = "pg_advisory_xact_lock(:key) IS NOT NULL" if wait else "pg_try_advisory_xact_lock(:key)"
    held: bool = await tx.value(
        f"""SELECT {lock}, set_config('plan_cache_mode', 'force_custom_plan', true),
                   set_config('jit', 'off', true)""",
        key=digest("@activity", namespace),
    )
    return held


async def take(tx: Transaction, namespace: str, now: float, most: int) -> list[Unit]:
    """A rollback puts them back."""
    rows = await tx.rows(
        f"""DELETE FROM arrivals WHERE namespace = :namespace AND number = ANY(ARRAY(
                SELECT number FROM arrivals WHERE namespace = :namespace AND {_DUE}
                ORDER BY number LIMIT :most))
            RETURNING runs, minutes""",
        namespace=namespace,
        now=now,
        most=most,
    )
    runs = {Unit(run) for row in rows for run in row.runs or ()}
    return sorted(runs | {Unit(minute=minute) for row in rows for minute in row.minutes or ()})


async def due_range(tx: Transaction, namespace: str, now: float) -> tuple[int, int] | None:
    [(first, last)] = await tx.rows(
        f"SELECT min(number), max(number) FROM arrivals WHERE namespace = :namespace AND {_DUE}",
        namespace=namespace,
        now=now,
    )
    return None if first is None else (first, last)


async def waiting_namespaces(tx: Transaction, now: float) -> list[str]:
    return await tx.column(f"SELECT DISTINCT namespace FROM arrivals WHERE {_DUE}", now=now)
