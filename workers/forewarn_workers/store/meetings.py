"""Which runs met a lesson or a cause, and which were told of it, while their events are kept."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from forewarn_shared.activity.figures import Share, Trend
from forewarn_shared.hashing import digest, to_hex
from forewarn_workers.store.arrivals import Unit
from forewarn_workers.store.database import Transaction, like_patterns
from forewarn_workers.store.namespaces import SOURCES, Namespace

# Enough for a share to within two points, and quick however many runs there are.
_MOST_COMPARED = 2_000
_MOST_SIGHTINGS = 5_000
_SIGHTED = f"""(SELECT event FROM sightings WHERE {SOURCES} AND lesson = ANY(:keys)
                ORDER BY at DESC LIMIT {_MOST_SIGHTINGS}) s,
    LATERAL (SELECT id, run, at FROM events
             WHERE namespace = :namespace AND id = event OFFSET 0) e"""


class Meeting(NamedTuple):
    # The stored event in which a run first met it.
    step: dict[str, Any]
    # How often that run met it, and whether its briefing had named it.
    calls: int
    briefed: bool


async def meetings(
    tx: Transaction, namespace: Namespace, keys: Collection[int], most: int, skip: int = 0
) -> list[Meeting]:
    """For the ids of a lesson's phrasings, or the key of a cause. The latest run comes first."""
    rows = await tx.rows(
        f"""SELECT (SELECT body FROM events WHERE namespace = :namespace AND id = first), calls,
                   EXISTS (SELECT FROM run_summaries WHERE namespace = :namespace AND run = met.run
                           AND briefed && CAST(:keys AS bigint[]))
            FROM (SELECT min(run) AS run, (array_agg(id ORDER BY at))[1] AS first,
                         count(*) AS calls, max(at) AS at
                  FROM {_SIGHTED} GROUP BY coalesce(run, id)
                  ORDER BY 4 DESC, 2 LIMIT :most OFFSET :skip) met
            ORDER BY at DESC, first""",
        keys=list(keys),
        most=most,
        skip=skip,
        **namespace.scope,
    )
    return [Meeting(json.loads(body), *rest) for body, *rest in rows]


async def sightings(tx: Transaction, namespace: Namespace, keys: Collection[int]) -> set[str]:
    """The ids of the latest events that taught them."""
    sql = f"SELECT event FROM {_SIGHTED}"
    return set(await tx.column(sql, keys=list(keys), **namespace.scope))


async def warned(tx: Transaction, namespace: str, lessons: Collection[int]) -> list[Unit]:
    """The latest runs in which one of the lessons was cited, and minutes outside any run."""
    ids = [to_hex(one) for one in lessons]
    rows = await tx.rows(
        f"""SELECT coalesce(run, ''), CASE WHEN run IS NULL THEN floor(at / 60)::int ELSE 0 END
            FROM events WHERE namespace = :namespace AND kind = 'warned'
            AND CASE WHEN kind = 'warned' AND body LIKE ANY(CAST(:patterns AS text[]))
                     THEN body::jsonb->'lessons' ?| CAST(:ids AS text[]) END
            GROUP BY 1, 2 ORDER BY max(at) DESC LIMIT {_MOST_COMPARED}""",
        namespace=namespace,
        ids=ids,
        # Spares the parsing of nearly every body.
        patterns=like_patterns(ids),
    )
    return [Unit(*row) for row in rows]


async def trend(
    tx: Transaction, namespace: Namespace, cause: int, places: Collection[str]
) -> Trend | None:
    """`None` if no run in these places was briefed on it."""
    there = """FROM run_summaries WHERE namespace = :namespace AND run <> ''
               AND places && CAST(:places AS bigint[])"""
    briefed = f"{there} AND briefed @> CAST(:keys AS bigint[])"
    values = {"keys": [cause], "places": list(map(digest, places)), **namespace.scope}
    if (first := await tx.value(f"SELECT min(began) {briefed}", **values)) is None:
        return None

    async def share(runs: str) -> Share:
        [row] = await tx.rows(
            f"""SELECT count(*) FILTER (WHERE EXISTS (
                    SELECT FROM events e JOIN sightings s USING (namespace, at)
                    WHERE e.namespace = :namespace AND run = latest.run AND NOT ok
                    AND lesson = ANY(:keys) AND event = id)), count(*)
                FROM (SELECT run {runs} ORDER BY began DESC LIMIT {_MOST_COMPARED}) latest""",
            first=first,
            **values,
        )
        return Share(*row)

    return Trend(first, await share(f"{there} AND began < :first"), await share(briefed))
