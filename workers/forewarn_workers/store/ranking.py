"""What has cost most: one row for each cause, and one for each lesson that has no cause."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from forewarn_workers.store.database import Transaction
from forewarn_workers.store.lessons import holders, word_values
from forewarn_workers.store.namespaces import SOURCES, Namespace

Order = Literal["runs", "calls", "seconds", "last_seen"]
Only = Literal["causes", "mistakes", "successes", "pinned", "retired"]

_MINE = "namespace = :namespace"
_ROOT = f"""coalesce((SELECT root FROM links l WHERE {_MINE} AND l.lesson = lesson_counts.lesson),
                     lesson)"""
# A lesson can outlive the counts of a cause that only one run met.
_HAS_A_CAUSE = (
    f"EXISTS (SELECT FROM cause_counts c WHERE {SOURCES} AND c.cause = lesson_counts.cause)"
)
_ROW_OF_LESSON = f"CASE WHEN {_HAS_A_CAUSE} THEN cause ELSE {_ROOT} END"


def _ruled(test: str) -> str:
    ruled = f"SELECT lesson FROM lesson_rulings WHERE {_MINE} AND {test}"
    return f"""id IN ({ruled} UNION
                      SELECT {_ROW_OF_LESSON} FROM lesson_counts
                      WHERE {_MINE} AND lesson IN ({ruled}))"""


_ONLY = {
    None: "true",
    "causes": "signature IS NULL",
    "mistakes": "NOT ok",
    "successes": "ok",
    "pinned": _ruled("pinned AND removed_as IS NULL"),
    "retired": _ruled("removed_as IS NOT NULL"),
}


class Cost(NamedTuple):
    # A cause's key, or a lesson's id with the signature of its action.
    id: int
    signature: int | None
    runs: int
    calls: int
    seconds: int
    last_seen: float


async def ranked(
    tx: Transaction,
    namespace: Namespace,
    *,
    most: int,
    skip: int = 0,
    order: Order = "runs",
    only: Only | None = None,
    words: Sequence[str] = (),
    place: str | None = None,
    first_period: int = 0,
) -> list[Cost]:
    """Grouped before they are paged. Only causes are counted by `place`."""
    tests = [_ONLY[only]]
    for word in (f":word{number}" for number in range(len(words))):
        tests.append(
            f"""id IN ({holders(word, _ROW_OF_LESSON)}
                UNION SELECT cause FROM cause_counts WHERE {SOURCES}
                      AND concat_ws(' ', line, words, operation, place) ILIKE {word}
                UNION SELECT lesson FROM lesson_rulings WHERE {_MINE} AND fix ILIKE {word})"""
        )
    rows = await tx.rows(
        f"""SELECT id, signature, runs, calls, seconds, last_seen FROM (
                SELECT cause AS id, NULL::bigint AS signature, false AS ok, sum(runs) AS runs,
                       sum(calls) AS calls, sum(seconds)::bigint AS seconds,
                       max(last_seen) AS last_seen
                FROM cause_counts WHERE {SOURCES} AND period >= :first
                AND place = coalesce(:place, place) GROUP BY cause
                UNION ALL
                SELECT coalesce(root, lesson), min(signature), bool_or(ok), sum(runs),
                       sum(frequency), 0, max(last_seen)
                FROM lesson_counts LEFT JOIN links USING (namespace, lesson, signature)
                WHERE {SOURCES} AND period >= :first AND :with_lessons AND NOT {_HAS_A_CAUSE}
                GROUP BY 1) totals
            WHERE {" AND ".join(tests)}
            ORDER BY {order} DESC, runs DESC, calls DESC, last_seen DESC, id
            LIMIT :most OFFSET :skip""",
        most=most,
        skip=skip,
        place=place,
        first=first_period,
        with_lessons=place is None and only != "causes",
        **word_values(words),
        **namespace.scope,
    )
    return [Cost(*row) for row in rows]


async def places(tx: Transaction, namespace: Namespace, most: int = 200) -> list[str]:
    """Those where most runs have met a cause come first."""
    return await tx.column(
        f"""SELECT place FROM cause_counts WHERE {SOURCES} AND place <> '' GROUP BY place
            ORDER BY sum(runs) DESC, place LIMIT :most""",
        most=most,
        **namespace.scope,
    )
