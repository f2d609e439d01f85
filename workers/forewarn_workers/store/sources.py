"""What each source has taught, who was shown it, and its revocations."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Double, Integer, Text

from forewarn_shared.lessons.serving import MOST_LOSSES, Credit
from forewarn_shared.wire.events import new_id
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import SOURCES, Namespace, Revocation
from forewarn_workers.store.schema import table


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


async def causes_met(tx: Transaction, namespace: str, source: str) -> list[int]:
    return await tx.column(
        """SELECT cause FROM cause_counts WHERE namespace = :namespace AND source = :source
           UNION SELECT error FROM fixes WHERE namespace = :namespace AND source = :source""",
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


async def runs_shown(
    tx: Transaction, namespace: str, ids: Collection[str]
) -> defaultdict[str, list[str]]:
    """By the id of the lesson or fact."""
    rows = await tx.rows(
        """SELECT told, array_agg(DISTINCT run) FROM (
               SELECT run, body::jsonb AS said FROM events WHERE namespace = :namespace
               AND kind = 'warned' AND run IS NOT NULL OFFSET 0) warned,
           jsonb_array_elements_text((said->'lessons') || coalesce(said->'shown', '[]')) told
           WHERE told = ANY(:ids) GROUP BY told""",
        namespace=namespace,
        ids=list(ids),
    )
    return defaultdict(list, map(tuple, rows))


async def is_known(tx: Transaction, namespace: Namespace, source: str) -> bool:
    tables = ("revocations", "ledger", "credits", "action_counts", "lesson_counts", "events")
    of_source = "EXISTS (SELECT FROM {} WHERE namespace = :namespace AND source = :source)"
    sql = f"SELECT {' OR '.join(map(of_source.format, tables))}"
    return bool(source and await tx.value(sql, namespace=namespace.name, source=source))


async def set_revocations(tx: Transaction, namespace: str, scopes: Collection[Revocation]) -> None:
    await tx.run("DELETE FROM revocations WHERE namespace = :namespace", namespace=namespace)
    rows = ({"id": new_id(), **scope._asdict()} for scope in scopes)
    await tx.insert("revocations", namespace, rows, "DO NOTHING")


# Each source's record: what it wrote, and how the rulings on it went.


_COUNTS = ("writes", "wins", "losses", "tombstones", "quarantines")
_TIMES = ("last_active", "last_decided")

table("ledger", {"source": Text}, dict.fromkeys(_COUNTS, Integer) | dict.fromkeys(_TIMES, Double))


@dataclass(frozen=True)
class Record:
    source: str
    writes: int = 0
    wins: int = 0
    losses: int = 0
    # Its facts that were deleted, and its writes that a tripwire held.
    tombstones: int = 0
    quarantines: int = 0
    # Its latest write, and its latest win or loss; 0 for never.
    last_active: float = 0.0
    last_decided: float = 0.0


def _update(added: Iterable[str], raised: Iterable[str]) -> str:
    changes = [f"{name} = old.{name} + excluded.{name}" for name in added]
    changes += [f"{name} = greatest(old.{name}, excluded.{name})" for name in raised]
    return f"(namespace, source) DO UPDATE SET {', '.join(changes)}"


async def add_record(tx: Transaction, namespace: str, record: Record) -> None:
    """Adds the counts to the source's, and keeps the later of each time."""
    await tx.insert("ledger", namespace, [vars(record)], _update(_COUNTS, _TIMES))


async def raise_records(tx: Transaction, namespace: str, record: Record) -> None:
    """Keeps the greater of each figure, so that importing twice changes nothing."""
    await tx.insert("ledger", namespace, [vars(record)], _update((), _COUNTS + _TIMES))


async def records(
    tx: Transaction, namespace: str, sources: Collection[str] | None = None
) -> dict[str, Record]:
    """Of all sources, or of those given; one of those that is unknown gets a blank record."""
    rows = await tx.rows(
        f"""SELECT source, {", ".join(_COUNTS + _TIMES)} FROM ledger
            WHERE namespace = :namespace AND (:everyone OR source = ANY(:sources))""",
        namespace=namespace,
        everyone=sources is None,
        sources=list(sources or ()),
    )
    return {name: Record(name) for name in sources or ()} | {row[0]: Record(*row) for row in rows}


# Wins and losses that come from lessons. They are derived, unlike those in the ledger.


async def replace_credits(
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


async def credit_totals(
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


async def drop_unearned_credits(tx: Transaction, namespace: Namespace) -> None:
    """Those of lessons that have lost all their evidence, and so are not served again."""
    await tx.run(
        f"""DELETE FROM credits c WHERE namespace = :namespace
            AND NOT EXISTS (SELECT FROM lesson_counts WHERE {SOURCES} AND lesson = c.lesson)""",
        **namespace.scope,
    )
