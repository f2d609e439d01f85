"""What an export does with each table, and whole tables as plain rows, out and in again."""

import functools
import json
from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any, NamedTuple

from forewarn_workers.store import (  # noqa: F401  For their tables.
    activity,
    announcements,
    arrivals,
    audit,
    controls,
    facts,
    runs,
    sources,
)
from forewarn_workers.store.database import Transaction, given
from forewarn_workers.store.schema import metadata

Row = dict[str, Any]


class Exported(NamedTuple):
    # What reports call its rows.
    noun: str
    # For counts: where both sides have a row, the one in which this is greater is kept.
    weight: str | None = None


# In the order of the file: reading events back needs the two tables before them.
EXPORTED = {
    "revocations": Exported("revocations"),
    "unfolded": Exported("queued events"),
    "events": Exported("events"),
    "unmined": Exported("queued runs"),
    "feature_counts": Exported("counts", "{0}.failed + {0}.worked"),
    "action_counts": Exported("counts", "{0}.failures + {0}.successes"),
    "lesson_counts": Exported("counts", "{0}.frequency"),
    "cause_counts": Exported("counts", "{0}.calls"),
    "warning_counts": Exported("counts", "{0}.given + {0}.came_true + {0}.proved_false"),
    "word_counts": Exported("counts", "cardinality({0}.witnesses)"),
    "run_counts": Exported("counts", "length({0}.counted)"),
    "run_ties": Exported("ties between runs"),
    "fixes": Exported("fixes"),
    "sequels": Exported("outcomes"),
    "outcomes": Exported("outcomes"),
    "sightings": Exported("outcomes"),
    "lesson_rulings": Exported("rulings"),
    "controls": Exported("controls"),
    "links": Exported("links"),
    "facts": Exported("facts"),
    "ledger": Exported("ledger rows"),
    "audit": Exported("audit rows"),
    "drift_queue": Exported("drift rows"),
    "drift_steps": Exported("drift rows"),
    "drift_runs": Exported("drift rows"),
}
# Worked out again from the others. What matters of `namespaces` is in the file's header.
DERIVED = frozenset(
    {"credits", "memories", "causes", "texts", "vectors", "namespaces", "outbox"}
    | {"arrivals", "run_summaries", "activity", "stale", "served_counts", "rooms"}
)
# Credentials, what lasts for hours at most, and what is about one deployment's workers.
LEFT_OUT = frozenset(
    {"api_keys", "sign_ins", "fact_reservations", "fact_outcomes", "announcements", "lag_samples"}
)

_ROWS_AT_ONCE = 2_000


def tables() -> dict[str, list[str]]:
    """Every table, with the columns that mean the same in another namespace and database."""
    return {
        name: [one.name for one in table.columns if one.name != "namespace" and not one.identity]
        for name, table in metadata.tables.items()
    }


def exported_tables() -> list[str]:
    return [name for name in EXPORTED if name in tables()]


@functools.cache
def key_of(table: str) -> list[str]:
    return [one.name for one in metadata.tables[table].primary_key if one.name != "namespace"]


async def stream(tx: Transaction, namespace: str, table: str) -> AsyncIterator[Row]:
    """Through a cursor, in the order in which they are to be added again."""
    names, columns = tables()[table], metadata.tables[table].columns
    numbered = [one.name for one in columns if one.identity]
    order = ["at", "id"] if table == "events" else numbered or key_of(table)
    query = (
        metadata.tables[table]
        .select()
        .with_only_columns(*(columns[name] for name in names))
        .where(columns["namespace"] == namespace)
        .order_by(*(columns[name] for name in order))
    )
    async with tx.connection.stream(query) as result:
        async for page in result.partitions(_ROWS_AT_ONCE):
            for row in page:
                values = ("\\x" + one.hex() if isinstance(one, bytes) else one for one in row)
                yield dict(zip(names, values, strict=True))


def _listed(columns: Sequence[str], of: str = "") -> str:
    return ", ".join(f'{of}"{name}"' for name in columns)


async def add(tx: Transaction, namespace: str, table: str, rows: Sequence[Row]) -> int:
    """Returns how many were new, or outweighed the row that was there."""
    columns, action = tables()[table], "NOTHING"
    if weight := EXPORTED[table].weight:
        action = f"""UPDATE SET ({_listed(columns)}) = ({_listed(columns, "excluded.")})
                     WHERE {weight.format("excluded")} > {weight.format("old")}"""
    added = await tx.run(
        f"""INSERT INTO {table} AS old (namespace, {_listed(columns)})
            SELECT :namespace, {_listed(columns)} FROM {given(table)}
            ON CONFLICT (namespace, {_listed(key_of(table))}) DO {action}""",
        namespace=namespace,
        rows=json.dumps(rows),
    )
    if table == "events":
        await arrivals.note_stored(tx, namespace, [row["id"] for row in rows])
    return added


async def pages(tx: Transaction, namespace: str, table: str) -> AsyncIterator[list[Row]]:
    page = []
    async for row in stream(tx, namespace, table):
        page.append(row)
        if len(page) == _ROWS_AT_ONCE:
            yield page
            page = []
    yield page


async def replace(
    tx: Transaction, namespace: str, table: str, old: list[Row], new: list[Row]
) -> None:
    """A row that keeps its key also keeps its number, and so its place in order."""
    key = key_of(table)
    kept = {tuple(row[name] for name in key) for row in new}
    gone = [row for row in old if tuple(row[name] for name in key) not in kept]
    keys, columns = _listed(key), tables()[table]
    page_rows = f"FROM {given(table)}"
    delete = f"""DELETE FROM {table}
                 WHERE namespace = :namespace AND ({keys}) IN (SELECT {keys} {page_rows})"""
    listed, excluded = _listed(columns), _listed(columns, "excluded.")
    put = f"""INSERT INTO {table} (namespace, {listed}) SELECT :namespace, {listed} {page_rows}
              ON CONFLICT (namespace, {keys}) DO UPDATE SET ({listed}) = ({excluded})"""
    for sql, rows in (delete, gone), (put, new):
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            page = json.dumps(rows[start : start + _ROWS_AT_ONCE])
            await tx.run(sql, namespace=namespace, rows=page)


async def overlap(
    tx: Transaction, namespace: str, table: str, rows: Sequence[Row]
) -> tuple[int, int]:
    """How many of the rows have a key that is taken, and how many of those say something else."""
    # These two only record the progress of a worker.
    said = [name for name in tables()[table] if name not in ("compared", "flagged")]
    [(taken, different)] = await tx.rows(
        f"""SELECT count(*), count(*) FILTER (
                WHERE ({_listed(said, "old.")}) IS DISTINCT FROM ({_listed(said, "new.")}))
            FROM {given(table)} new JOIN {table} old USING ({_listed(key_of(table))})
            WHERE old.namespace = :namespace""",
        namespace=namespace,
        rows=json.dumps(rows),
    )
    return taken, different


async def stored_events(tx: Transaction, namespace: str, ids: Collection[str]) -> dict[str, Any]:
    """The `kind`, `source` and `at` of those that are stored, by id."""
    rows = await tx.rows(
        "SELECT id, kind, source, at FROM events WHERE namespace = :namespace AND id = ANY(:ids)",
        namespace=namespace,
        ids=list(ids),
    )
    return {row.id: row for row in rows}


async def has_evidence(tx: Transaction, namespace: str) -> bool:
    found: bool = await tx.value(
        """SELECT EXISTS (SELECT FROM events WHERE namespace = :namespace)
               OR EXISTS (SELECT FROM action_counts WHERE namespace = :namespace)""",
        namespace=namespace,
    )
    return found


async def taught_by(tx: Transaction, namespace: str, source: str) -> Sequence[Any]:
    """Each lesson's `frequency` from this source, whether or not its events are still kept."""
    return await tx.rows(
        """SELECT lesson, signature, ok, min(feedback) AS feedback, sum(frequency) AS frequency
           FROM lesson_counts WHERE namespace = :namespace AND source = :source AND recorded
           GROUP BY lesson, signature, ok""",
        namespace=namespace,
        source=source,
    )


async def audited(tx: Transaction, namespace: str, actions: Collection[str]) -> Sequence[Any]:
    return await tx.rows(
        """SELECT id, action, source, fact, details FROM audit
           WHERE namespace = :namespace AND action = ANY(:actions)""",
        namespace=namespace,
        actions=list(actions),
    )


def is_refusal(error: BaseException) -> bool:
    """Whether Postgres would not take a value or a row."""
    state = getattr(getattr(error, "orig", None), "sqlstate", None) or ""
    return state.startswith(("21", "22", "23", "54"))
