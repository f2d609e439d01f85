"""What has happened lately that an operator should hear of, in every namespace."""

import json
from collections.abc import Sequence
from typing import Any

from forewarn_workers.store.announcements import QUARANTINES
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.outcomes import Incident


async def quarantines(tx: Transaction, since: float) -> Sequence[Any]:
    """Those that still wait. An old lesson that a replay or an import brings in is no news."""
    return await tx.rows(
        f"""SELECT namespace, at, source, fact, lesson, details FROM audit a
            WHERE {QUARANTINES} AND at > :since AND (
                EXISTS (SELECT FROM facts f WHERE f.namespace = a.namespace AND f.id = a.fact
                        AND status = 'pending' AND via <> 'import')
                OR EXISTS (SELECT FROM lesson_counts l WHERE l.namespace = a.namespace
                           AND l.lesson = a.lesson AND last_seen > :since))
            ORDER BY at""",
        since=since,
    )


async def interruptions(tx: Transaction, since: float) -> Sequence[Any]:
    """The latest decision that paused or stopped each run."""
    return await tx.rows(
        """SELECT s.namespace, s.run, agent, e.id, e.at, e.body FROM run_summaries s JOIN events e
           ON (e.namespace, e.run, e.at) = (s.namespace, s.run, interrupted_at)
           WHERE interrupted_at > 0 AND interrupted_at > :since AND kind = 'decision'
           ORDER BY e.at""",
        since=since,
    )


async def with_incidents(tx: Transaction, since: float) -> list[str]:
    return await tx.column(
        """SELECT namespace FROM namespaces n WHERE EXISTS (
               SELECT FROM outcomes WHERE namespace = n.namespace
               AND outage IS NOT NULL AND at > :since)""",
        since=since,
    )


async def tool_of(tx: Transaction, namespace: str, incident: Incident) -> str | None:
    body = await tx.value(
        """SELECT body FROM outcomes o JOIN events e ON e.namespace = o.namespace AND e.id = event
           WHERE o.namespace = :namespace AND scope = :scope AND o.at = :began LIMIT 1""",
        namespace=namespace,
        scope=incident.scope,
        began=incident.began,
    )
    tool: str | None = json.loads(body or "{}").get("tool")
    return tool
