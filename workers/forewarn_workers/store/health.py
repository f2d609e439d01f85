"""What the doctor and the metrics ask of Postgres. Nothing here writes."""

from typing import NamedTuple

from forewarn_shared.activity.figures import figures_of
from forewarn_workers.store import activity, transfer
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.events import ERASED
from forewarn_workers.store.migrate import VERSION_TABLE

# What `forewarn doctor` asks of Postgres. Nothing here writes, not even the version table.


class Server(NamedTuple):
    version: int
    encoding: str
    read_only: bool
    # Those of `fsync` and `synchronous_commit` that are off.
    unsafe: list[str]
    may_create: bool


async def server(tx: Transaction) -> Server:
    [row] = await tx.rows(
        """SELECT current_setting('server_version_num')::int / 10000,
                  current_setting('server_encoding'),
                  current_setting('transaction_read_only')::boolean,
                  ARRAY(SELECT name FROM pg_settings
                        WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off'),
                  coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)"""
    )
    return Server(*row)


async def revision(tx: Transaction) -> str | None:
    if await tx.value("SELECT to_regclass(:name)::text", name=VERSION_TABLE) is None:
        return None
    found: str | None = await tx.value(f"SELECT version_num FROM {VERSION_TABLE}")
    return found


async def missing_tables(tx: Transaction) -> list[str]:
    return await tx.column(
        "SELECT name FROM unnest(CAST(:names AS text[])) name WHERE to_regclass(name) IS NULL",
        names=sorted(transfer.tables()),
    )


# The work that waits in Postgres.


async def ping(tx: Transaction) -> None:
    await tx.value("SELECT 1")


async def waiting(tx: Transaction) -> dict[str, tuple[int, int]]:
    """The events to fold and the texts to embed, for every namespace."""
    rows = await tx.rows(
        """SELECT namespace, coalesce(events, 0), coalesce(texts, 0) FROM namespaces
           FULL JOIN (SELECT namespace, count(*) AS events FROM unfolded GROUP BY 1) a
               USING (namespace)
           FULL JOIN (SELECT namespace, count(*) AS texts FROM texts WHERE NOT embedded
                      GROUP BY 1) b USING (namespace)"""
    )
    return {name: (events, texts) for name, events, texts in rows}


async def gauges(tx: Transaction) -> dict[str, dict[str, int]]:
    """By namespace and by the name of the metric."""
    rows = await tx.rows(
        """SELECT namespace, coalesce(sizes[1], 0) AS common_counts,
                  coalesce(sizes[2] + sizes[3], 0) AS rare_counts, coalesce(runs, 0) AS runs_to_mine
           FROM namespaces LEFT JOIN rooms USING (namespace)
           LEFT JOIN (SELECT namespace, count(DISTINCT run) AS runs FROM unmined GROUP BY 1) m
               USING (namespace)"""
    )
    return {row[0]: dict(zip(row._fields[1:], row[1:], strict=True)) for row in rows}


# How much a namespace holds.


async def totals(tx: Transaction, namespace: str) -> dict[str, int]:
    [row] = await tx.rows(
        f"""WITH left_out AS (
               SELECT source FROM revocations
               WHERE namespace = :namespace AND num_nonnulls(run, since, until) = 0),
           lessons AS (
               SELECT bool_or(ok) AS ok,
                      coalesce(bool_or(removed_as IN ('false_alarm', 'rejected'))
                               OR max(last_seen) <= max(removed_at), false) AS removed
               FROM lesson_counts LEFT JOIN lesson_rulings USING (namespace, lesson)
               LEFT JOIN links USING (namespace, lesson)
               WHERE namespace = :namespace AND source NOT IN (TABLE left_out)
               GROUP BY coalesce(root, lesson))
           SELECT * FROM
           (SELECT count(*) AS events, count(DISTINCT run) AS runs,
                   count(DISTINCT source) AS sources
            FROM events WHERE namespace = :namespace AND kind <> '{ERASED}') a,
           (SELECT coalesce(sum(failures), 0) AS failures, coalesce(sum(successes), 0) AS successes
            FROM action_counts WHERE namespace = :namespace AND source NOT IN (TABLE left_out)) b,
           (SELECT count(*) FILTER (WHERE NOT ok AND NOT removed) AS mistake_lessons,
                   count(*) FILTER (WHERE ok AND NOT removed) AS success_lessons,
                   count(*) FILTER (WHERE removed) AS removed_lessons FROM lessons) c,
           (SELECT count(*) AS merged_phrasings FROM links
            WHERE namespace = :namespace AND root <> lesson AND lesson IN (
                SELECT lesson FROM lesson_counts WHERE namespace = :namespace)) merged,
           (SELECT count(*) AS vectors FROM vectors WHERE namespace = :namespace) d,
           (SELECT count(*) AS texts_to_embed FROM texts
            WHERE namespace = :namespace AND NOT embedded) e,
           (SELECT count(*) AS events_to_fold FROM unfolded WHERE namespace = :namespace) f""",
        namespace=namespace,
    )
    return dict(row._mapping) | figures_of(await activity.totals(tx, namespace))
