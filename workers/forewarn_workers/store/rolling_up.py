"""What keeps the counts from growing with time: old days are joined, and one-offs dropped."""

from forewarn_shared.lessons.memory import MOST_FIX_RUNS
from forewarn_shared.review import DAY
from forewarn_workers.store.counts import COUNTS, FEATURES, Counts
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.schema import metadata

# The counts of expired days are added to the first day of their block.
BLOCK_DAYS = 30
# A call or a value that has only ever worked teaches little, unless it is met this often.
_OFTEN = 10
_MINE = "namespace = :namespace"
JOINED_SHARDS = """namespace, feature, source, period, sum(failed) AS failed, sum(worked) AS worked,
    max(latest_failure) AS latest_failure, max(last_seen) AS last_seen,
    bool_or(fleeting) AS fleeting"""


def block_of(period: int) -> int:
    return period - period % BLOCK_DAYS


async def join_shards(
    tx: Transaction, namespace: str, *, features: list[int] | None = None, before: int | None = None
) -> None:
    """Of these features, or of all in the periods before one."""
    which = "period < :before" if features is None else "feature = ANY(:features)"
    await tx.run(
        f"""WITH moved AS (
                DELETE FROM feature_counts WHERE ctid = ANY(ARRAY(
                    SELECT ctid FROM feature_counts WHERE {_MINE} AND shard <> 0 AND {which}
                    FOR UPDATE SKIP LOCKED))
                RETURNING *)
            INSERT INTO feature_counts AS old (namespace, feature, source, period,
                failed, worked, latest_failure, last_seen, fleeting, shard)
            SELECT {JOINED_SHARDS}, 0 FROM moved GROUP BY 1, 2, 3, 4 ORDER BY 2, 3, 4
            ON CONFLICT {FEATURES.merge}""",
        namespace=namespace,
        features=features,
        before=before,
    )


async def days_to_roll_up(tx: Transaction, namespace: str, before: int) -> list[tuple[Counts, int]]:
    found = []
    for counts in COUNTS:
        periods = await tx.column(
            f"""SELECT DISTINCT period FROM {counts.table}
                WHERE {_MINE} AND period < :before AND period % {BLOCK_DAYS} <> 0""",
            namespace=namespace,
            before=before,
        )
        found += [(counts, period) for period in periods]
    return found


async def roll_up(tx: Transaction, namespace: str, counts: Counts, period: int) -> None:
    columns = [one.name for one in metadata.tables[counts.table].columns]
    moved = ["CAST(:block AS int)" if name == "period" else name for name in columns]
    await tx.run(
        f"""WITH moved AS (
                DELETE FROM {counts.table} WHERE {_MINE} AND period = :period RETURNING *)
            INSERT INTO {counts.table} AS old ({", ".join(columns)})
            SELECT {", ".join(moved)} FROM moved ON CONFLICT {counts.merge}""",
        namespace=namespace,
        period=period,
        block=block_of(period),
    )


async def forget_features(
    tx: Transaction, namespace: str, hashes: range, *, today: int, first: int, stale: float
) -> list[int]:
    """Drops those in the range that are unlikely to teach any more. Returns the served ones.

    `first` is the first period whose events are kept, and `stale` the time at which a lesson is.
    """
    return await tx.column(
        f"""WITH doomed AS MATERIALIZED (
                SELECT feature FROM feature_counts WHERE {_MINE} AND feature BETWEEN :low AND :high
                GROUP BY feature HAVING CASE
                    WHEN bool_or(fleeting) THEN max(period) < CASE
                        WHEN sum(failed) < 2 AND sum(worked) < 3 THEN :today - 1 ELSE :first END
                    WHEN sum(failed) = 0 THEN sum(worked) < {_OFTEN} AND max(period) < :first
                    ELSE sum(failed) < 2 AND sum(worked) < 3 AND max(period) < :first
                         AND max(coalesce(last_seen, period * {DAY})) < :stale END),
            gone AS (DELETE FROM feature_counts WHERE ctid = ANY(ARRAY(
                SELECT ctid FROM feature_counts WHERE {_MINE} AND feature BETWEEN :low AND :high
                AND feature IN (TABLE doomed) AND period < :today - 1 FOR UPDATE SKIP LOCKED)))
            SELECT feature FROM served_counts WHERE {_MINE} AND feature IN (TABLE doomed)""",
        namespace=namespace,
        low=hashes[0],
        high=hashes[-1],
        today=today,
        first=first,
        stale=stale,
    )


async def forget_causes(tx: Transaction, namespace: str, first: int) -> list[int]:
    """What one run alone has met goes with its events, unless an operator has ruled on it."""
    return await tx.column(
        f"""WITH doomed AS (
               SELECT cause FROM cause_counts c WHERE {_MINE} AND NOT EXISTS (
                   SELECT FROM lesson_rulings WHERE {_MINE} AND lesson = c.cause)
               GROUP BY cause HAVING sum(runs) < 2 AND max(period) < :first),
           counts AS (DELETE FROM cause_counts WHERE {_MINE} AND cause IN (TABLE doomed)),
           rest AS (DELETE FROM sequels WHERE {_MINE} AND cause IN (TABLE doomed))
           TABLE doomed""",
        namespace=namespace,
        first=first,
    )


async def forget_pruned(tx: Transaction, namespace: str, first: int, seen_before: float) -> None:
    """Lessons that were pruned long ago, and that nobody has met or ruled on since."""
    tables = ("lesson_counts", "warning_counts", "fixes", "credits", "links", "lesson_rulings")
    doomed = await tx.column(
        f"""SELECT lesson FROM lesson_rulings r JOIN lesson_counts USING (namespace, lesson)
            WHERE {_MINE} AND removed_as = 'pruned' AND num_nonnulls(fix, approved_fix) = 0
            AND NOT EXISTS (SELECT FROM links WHERE {_MINE} AND root <> lesson
                            AND r.lesson IN (root, lesson))
            GROUP BY lesson HAVING max(last_seen) <= least(max(removed_at), :before)
            AND max(period) < :first""",
        namespace=namespace,
        first=first,
        before=seen_before,
    )
    for table in tables if doomed else ():
        sql = f"DELETE FROM {table} WHERE {_MINE} AND lesson = ANY(:doomed)"
        await tx.run(sql, namespace=namespace, doomed=doomed)


async def forget_expired(tx: Transaction, namespace: str, first: int) -> None:
    """What was kept only beside the events, and what adds nothing without them."""
    expired = f"{_MINE} AND period < :first"
    for sql in (
        f"DELETE FROM run_counts WHERE {expired}",
        f"DELETE FROM sightings WHERE {expired}",
        # Those of incidents stay, since they say which sightings are not to count.
        f"DELETE FROM outcomes WHERE {expired} AND outage IS NULL",
        f"""DELETE FROM action_counts WHERE {expired} AND signature IN (
                SELECT signature FROM action_counts a WHERE {_MINE} AND NOT EXISTS (
                    SELECT FROM lesson_counts WHERE {_MINE} AND signature = a.signature)
                GROUP BY signature HAVING sum(successes) < {_OFTEN} AND max(period) < :first)""",
        # The first gives a fix its wording, and no rule looks further back than the others.
        f"""DELETE FROM fixes WHERE {expired} AND (event, lesson) IN (
                SELECT event, lesson FROM (
                    SELECT event, lesson, row_number() OVER (alike ORDER BY at, event) AS place,
                           count(*) OVER alike AS found
                    FROM fixes WHERE {_MINE} WINDOW alike AS (
                        PARTITION BY lesson, error, key, source, scope, reach, hazard, unexplained)
                ) ranked WHERE place > 1 AND place <= found - {3 * MOST_FIX_RUNS})""",
    ):
        await tx.run(sql, namespace=namespace, first=first)
