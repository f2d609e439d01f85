"""Runs as an operator looks for them."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from forewarn_shared.event_schema import Event, load_event
from forewarn_workers.activity.shapes import Counts, RunRow
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.run_summaries import DRIFT

_DRIFTED = f"""EXISTS (SELECT FROM drift_steps
                       WHERE namespace = :namespace AND run = s.run AND ({DRIFT}))"""
HAVING = {
    "failures": "failures > 0",
    "warnings": "warnings > 0",
    "loops": "loops > 0",
    "drift": _DRIFTED,
}
_FILTERS = {
    "run": "run = :run",
    "agent": "agent = :agent",
    "outcome": "outcome = :outcome",
    "prefix": "starts_with(run, :prefix)",
    "before": "(began, run) < (:before, :before_run)",
}


async def search(
    tx: Transaction, namespace: str, most: int, having: str | None = None, **filters: Any
) -> list[RunRow]:
    """Newest first. A filter of `None` lets all through."""
    tests = [test for name, test in _FILTERS.items() if filters.get(name) is not None]
    tests += [HAVING[having]] if having else []
    rows = await tx.rows(
        f"""SELECT *, {_DRIFTED} AS drifted, (
                SELECT body FROM events WHERE namespace = :namespace AND run = s.run
                AND kind = 'run_started' ORDER BY at LIMIT 1) AS start
            FROM (SELECT * FROM run_summaries s
                  WHERE {" AND ".join(["namespace = :namespace AND run <> ''", *tests])}
                  ORDER BY began DESC, run DESC LIMIT :most) s
            ORDER BY began DESC, run DESC""",
        namespace=namespace,
        most=most,
        **filters,
    )
    same = ("run", "agent", "parent", "began", "last_at", "outcome", "loop", "drifted", "cost")
    return [
        RunRow(
            **{name: getattr(row, name) for name in (*same, "held_out")},
            goal=json.loads(row.start or "{}").get("goal", ""),
            counts=Counts(*(getattr(row, name) for name in Counts._fields)),
            tokens=None if row.tokens is None else int(row.tokens),
        )
        for row in rows
    ]


async def events(tx: Transaction, namespace: str, ids: Collection[str]) -> dict[str, Event]:
    rows = await tx.rows(
        "SELECT id, body FROM events WHERE namespace = :namespace AND id = ANY(:ids)",
        namespace=namespace,
        ids=list(ids),
    )
    return {event: load_event(json.loads(body)) for event, body in rows}


async def wordings(tx: Transaction, namespace: str, lessons: Collection[int]) -> Sequence[Any]:
    return await tx.rows(
        """SELECT DISTINCT ON (lesson) lesson, trigger, feedback, recorded FROM lesson_counts
           WHERE namespace = :namespace AND lesson = ANY(:lessons) ORDER BY lesson, earliest""",
        namespace=namespace,
        lessons=list(lessons),
    )
