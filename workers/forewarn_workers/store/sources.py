"""What each source has taught, who was shown it, and its revocations."""

from collections.abc import Collection
from typing import Any

from forewarn_shared.events import new_id
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import Revocation


async def activity(tx: Transaction, namespace: str) -> dict[str, dict[str, Any]]:
    rows = await tx.rows(
        """SELECT source, coalesce(steps, 0) AS steps, coalesce(lessons, 0) AS lessons
           FROM (SELECT source, sum(failures + successes) AS steps FROM action_counts
                 WHERE namespace = :namespace GROUP BY source) a
           FULL JOIN (SELECT source, count(*) AS lessons
                      FROM (SELECT DISTINCT lesson, source FROM lesson_counts
                            WHERE namespace = :namespace) taught
                      GROUP BY source) l USING (source)""",
        namespace=namespace,
    )
    return {source: {"steps": steps, "lessons": lessons} for source, steps, lessons in rows}


async def actions_taught(tx: Transaction, namespace: str, source: str) -> list[int]:
    """Those with a lesson or a fix from this source, or with a fix that it helped to agree on."""
    return await tx.column(
        """SELECT signature FROM lesson_counts WHERE namespace = :namespace AND source = :source
           UNION SELECT other.signature
                 FROM fixes own JOIN fixes other USING (namespace, error, key)
                 WHERE namespace = :namespace AND own.source = :source""",
        namespace=namespace,
        source=source,
    )


async def event_count(tx: Transaction, namespace: str, scope: Revocation) -> int:
    count: int = await tx.value(
        """SELECT count(*) FROM events WHERE namespace = :namespace AND source = :source
           AND coalesce(run = CAST(:run AS text), CAST(:run AS text) IS NULL)
           AND at >= coalesce(CAST(:since AS float8), at)
           AND at < coalesce(CAST(:until AS float8), 'Infinity')""",
        namespace=namespace,
        **scope._asdict(),
    )
    return count


async def runs_shown(tx: Transaction, namespace: str, lesson_ids: Collection[str]) -> list[str]:
    return await tx.column(
        """SELECT DISTINCT run FROM events WHERE namespace = :namespace AND run IS NOT NULL
           AND CASE WHEN kind = 'warned' THEN body::jsonb->'lessons' ?| CAST(:ids AS text[])
                                           OR body::jsonb->'shown' ?| CAST(:ids AS text[]) END
           ORDER BY run""",
        namespace=namespace,
        ids=list(lesson_ids),
    )


async def set_revocations(tx: Transaction, namespace: str, scopes: Collection[Revocation]) -> None:
    await tx.run("DELETE FROM revocations WHERE namespace = :namespace", namespace=namespace)
    rows = ({"id": new_id(), **scope._asdict()} for scope in scopes)
    await tx.insert("revocations", namespace, rows, "DO NOTHING")
