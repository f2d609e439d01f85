"""Wins and losses that come from lessons. They are derived, unlike those in the ledger."""

from collections.abc import Collection, Mapping

from forewarn_workers.memory.crediting import MOST_LOSSES, Credit
from forewarn_workers.store.database import Transaction


async def replace(
    tx: Transaction, namespace: str, lessons: Collection[int], credits: Mapping[int, Credit]
) -> set[str]:
    """Sets the credits of these lessons, and returns the sources whose record has changed."""
    if not lessons:
        return set()
    rows = await tx.rows(
        """SELECT lesson, source, won, at, accuser FROM credits
           WHERE namespace = :namespace AND lesson = ANY(:lessons)""",
        namespace=namespace,
        lessons=list(lessons),
    )
    changes = {(lesson, Credit(*rest)) for lesson, *rest in rows} ^ set(credits.items())
    if changed := {lesson for lesson, _ in changes}:
        await tx.run(
            "DELETE FROM credits WHERE namespace = :namespace AND lesson = ANY(:lessons)",
            namespace=namespace,
            lessons=list(changed),
        )
        new = ({"lesson": one, **credits[one]._asdict()} for one in changed & credits.keys())
        await tx.insert("credits", namespace, new, "DO NOTHING")
    return {credit.source for _, credit in changes}


async def totals(
    tx: Transaction, namespace: str, sources: Collection[str] | None
) -> dict[str, tuple[int, int, float]]:
    """Lessons confirmed, lessons refuted, and the time of the latest, by source."""
    rows = await tx.rows(
        f"""SELECT source, sum(wins)::int, max(at),
                   sum(least(losses, CASE WHEN accuser IS NOT NULL THEN {MOST_LOSSES} END))::int
            FROM (SELECT source, accuser, count(*) FILTER (WHERE won) AS wins,
                         count(*) FILTER (WHERE NOT won) AS losses, max(at) AS at
                  FROM credits
                  WHERE namespace = :namespace AND (:everyone OR source = ANY(:sources))
                  GROUP BY source, accuser) by_accuser
            GROUP BY source""",
        namespace=namespace,
        everyone=sources is None,
        sources=list(sources or ()),
    )
    return {source: (won, lost, at) for source, won, at, lost in rows}


async def clear(tx: Transaction, namespace: str) -> None:
    await tx.run("DELETE FROM credits WHERE namespace = :namespace", namespace=namespace)
