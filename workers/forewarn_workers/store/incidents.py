"""The sequence of outcomes in each scope (an action, or its whole operation), for incidents."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from forewarn_shared.lessons import outages
from forewarn_shared.lessons.memory import INCIDENT_LAPSES
from forewarn_shared.lessons.outages import Outcome
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import SOURCES, Namespace

_OF_SCOPE = (
    f"SELECT event, at, run, error, outage FROM outcomes WHERE {SOURCES} AND scope = s.scope"
)
_WORKED_SINCE = (
    f"outcomes WHERE {SOURCES} AND scope = f.scope AND at > last_failed AND error IS NULL"
)
# For a widespread one it takes a second run, and against several sources a second source.
_ENDED = f"""(SELECT CASE WHEN f.runs < {outages.WIDESPREAD} THEN first.at ELSE (
                 SELECT min(at) FROM {_WORKED_SINCE} AND run <> first.run
                 AND (source <> first.source OR cardinality(array_remove(struck, source)) < 2)) END
              FROM (SELECT at, run, source FROM {_WORKED_SINCE}
                    ORDER BY at, event LIMIT 1) first)"""


@dataclass(frozen=True)
class Incident:
    scope: int
    began: float
    last_failed: float
    failures: int
    runs: int
    # Of its first failure.
    lesson: int
    signature: int
    # The time of the success that showed it to be over.
    ended: float | None


async def around(
    tx: Transaction, namespace: Namespace, since: Mapping[int, float]
) -> dict[int, tuple[list[Outcome], list[Outcome]]]:
    """For each scope that may have an incident: its outcomes as `outages.outages` takes them."""
    if not since:
        return {}
    rows = await tx.rows(
        f"""WITH suspect AS MATERIALIZED (
                SELECT scope, greatest(s.since - {outages.WITHIN}, (
                    SELECT at FROM outcomes WHERE {SOURCES} AND scope = s.scope AND at < s.since
                    ORDER BY at DESC OFFSET {outages.WITHIN_FAILURES} LIMIT 1)) AS start
                FROM unnest(CAST(:scopes AS bigint[]), CAST(:times AS float8[])) s (scope, since)
                WHERE EXISTS (
                    SELECT FROM outcomes WHERE {SOURCES} AND scope = s.scope AND error IS NOT NULL
                    AND at >= s.since - {outages.WITHIN} OFFSET {outages.RUNS - 1})
                OR EXISTS (
                    SELECT FROM outcomes WHERE {SOURCES} AND scope = s.scope AND outage IS NOT NULL
                    AND at >= s.since - {outages.LONGEST}))
            SELECT scope, at >= start, o.* FROM suspect s, LATERAL (
                ({_OF_SCOPE} AND at >= start)
                UNION ({_OF_SCOPE} AND at < start ORDER BY at DESC, event DESC LIMIT 1)
                UNION ({_OF_SCOPE} AND at < start AND at >= start - {INCIDENT_LAPSES}
                       AND outage IS NOT NULL ORDER BY at DESC, event DESC LIMIT 1)
                UNION ({_OF_SCOPE} AND at < start AND outage IS NULL ORDER BY at DESC, event DESC
                       LIMIT {outages.WITHIN_FAILURES + outages.HISTORY})) o
            ORDER BY at, event""",
        scopes=list(since),
        times=list(since.values()),
        **namespace.scope,
    )
    found: dict[int, tuple[list[Outcome], list[Outcome]]] = defaultdict(lambda: ([], []))
    for scope, is_recent, *outcome in rows:
        found[scope][is_recent].append(Outcome(*outcome))
    return found


async def mark(
    tx: Transaction, namespace: str, scope: int, changes: Mapping[Outcome, float | None]
) -> list[int]:
    """Sets the incident of each outcome, and returns the signatures of their actions."""
    return await tx.column(
        """UPDATE outcomes o SET outage = new.outage FROM unnest(
               CAST(:events AS text[]), CAST(:times AS float8[]), CAST(:outages AS float8[])
           ) new (event, at, outage)
           WHERE namespace = :namespace AND scope = :scope AND o.at = new.at AND o.event = new.event
           RETURNING signature""",
        namespace=namespace,
        scope=scope,
        events=[outcome.event for outcome in changes],
        times=[outcome.at for outcome in changes],
        outages=list(changes.values()),
    )


async def incidents(
    tx: Transaction, namespace: Namespace, scopes: Collection[int] | None = None, since: float = 0
) -> list[Incident]:
    """Latest first. One that shows in an action and in its whole operation is listed once."""
    rows = await tx.rows(
        f"""WITH found AS (
                SELECT scope, outage AS began, max(at) AS last_failed, count(*) AS failures,
                       count(DISTINCT run) AS runs, (array_agg(lesson ORDER BY at))[1] AS lesson,
                       (array_agg(signature ORDER BY at))[1] AS signature,
                       array_agg(DISTINCT source) AS struck
                FROM outcomes WHERE {SOURCES} AND outage >= :since
                AND at - outage <= {outages.LONGEST}
                {"" if scopes is None else "AND scope = ANY(:scopes)"} GROUP BY scope, outage)
            SELECT scope, began, last_failed, failures, runs, lesson, signature, {_ENDED} AS ended
            FROM found f WHERE :each_scope OR scope <> signature OR NOT EXISTS (
                SELECT FROM outcomes WHERE {SOURCES} AND signature = f.scope AND scope <> f.scope
                AND outage IS NOT NULL AND at = last_failed)
            ORDER BY began DESC, scope""",
        scopes=list(scopes or ()),
        each_scope=scopes is not None,
        since=since,
        **namespace.scope,
    )
    return [Incident(**row._mapping) for row in rows]
