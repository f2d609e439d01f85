"""Counting a part of a namespace anew in tables of one's own, and swapping in the difference.

A temporary table hides the real one of its name from this transaction alone. So the usual
statements count into it, and lock no row that another worker wants.
"""

from forewarn_shared.review import DAY
from forewarn_workers.store.counts import COUNTS, FEATURES
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.events import IN_PART, IS_COUNTED, Part
from forewarn_workers.store.rolling_up import JOINED_SHARDS
from forewarn_workers.store.schema import metadata

_TABLES = (
    *(counts.table for counts in COUNTS),
    *("run_counts", "sightings", "outcomes", "fixes", "sequels"),
)
# What counting and mining look up beyond the events in hand.
_CONSULTED = {"lesson_counts": "recorded", "cause_counts": "true"}
_IN_PART = f"namespace = :namespace AND {IN_PART}"


async def begin(tx: Transaction, namespace: str, part: Part) -> None:
    schema = await tx.value("SELECT quote_ident(current_schema())")
    for table in _TABLES:
        await tx.run(f"CREATE TEMP TABLE {table} (LIKE {table} INCLUDING INDEXES) ON COMMIT DROP")
    for table, which in _CONSULTED.items():
        await tx.run(
            f"""INSERT INTO {table} SELECT * FROM {schema}.{table}
                WHERE namespace = :namespace AND {which} AND NOT ({IN_PART})""",
            namespace=namespace,
            **part._asdict(),
        )
    await tx.run(
        """CREATE TEMP TABLE recounted (
               number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, event text UNIQUE
           ) ON COMMIT DROP"""
    )


async def list_new(tx: Transaction, namespace: str, part: Part) -> int:
    """Lists the part's events that workers have counted since the last call. Gives their number."""
    added = await tx.run(
        f"""INSERT INTO recounted (event)
            SELECT id FROM (SELECT *, floor(at / {DAY})::int AS period FROM events) e
            WHERE {_IN_PART} AND {IS_COUNTED}
            AND NOT EXISTS (SELECT FROM recounted WHERE event = id) ORDER BY at""",
        namespace=namespace,
        **part._asdict(),
    )
    # Nothing else looks at temporary tables.
    await tx.run("ANALYZE recounted")
    return added


async def listed(tx: Transaction, namespace: str, after: int, most: int) -> list[str]:
    """The bodies of those that follow the first `after`."""
    return await tx.column(
        """SELECT (SELECT body FROM events WHERE namespace = :namespace AND id = event)
           FROM recounted WHERE number > :after ORDER BY number LIMIT :most""",
        namespace=namespace,
        after=after,
        most=most,
    )


async def swap(tx: Transaction, namespace: str, part: Part) -> None:
    schema = await tx.value("SELECT quote_ident(current_schema())")
    # Other workers wait meanwhile, so the comparisons should not spill to disk.
    await tx.run("SET LOCAL work_mem = '128MB'")
    for table in _TABLES:
        described = metadata.tables[table]
        key = [one.name for one in described.primary_key if one.name != "shard"]
        same_key = " AND ".join(f"old.{name} = new.{name}" for name in key)
        # Incidents are judged as outcomes are served.
        columns = [one.name for one in described.columns if one.name not in ("outage", "shard")]
        old, new = (", ".join(f"{row}.{name}" for name in columns) for row in ("old", "new"))
        stored = f"SELECT * FROM {schema}.{table} WHERE {_IN_PART}"
        if table == FEATURES.table:
            stored = f"SELECT {JOINED_SHARDS} FROM ({stored}) every GROUP BY {', '.join(key)}"
        for sql in (
            f"""DELETE FROM {schema}.{table} WHERE ({", ".join(key)}) IN (
                    SELECT {", ".join(key)} FROM ({stored}) old WHERE NOT EXISTS (
                        SELECT FROM {table} new WHERE {same_key}
                        AND ({old}) IS NOT DISTINCT FROM ({new})))
                AND namespace = :namespace""",
            f"""INSERT INTO {schema}.{table} SELECT * FROM {table} new WHERE {_IN_PART}
                AND NOT EXISTS (SELECT FROM {schema}.{table} old WHERE {same_key})""",
        ):
            await tx.run(sql, namespace=namespace, **part._asdict())
    await tx.run(f"DROP TABLE recounted, {', '.join(f'pg_temp.{one}' for one in _TABLES)}")


async def analyse(tx: Transaction) -> None:
    await tx.run(f"ANALYZE {', '.join(f'pg_temp.{one}' for one in _TABLES)}")
