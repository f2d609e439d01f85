"""A watched run's events, and the audit of what was made of each."""

import json
from collections.abc import Sequence
from dataclasses import asdict, fields

from forewarn_shared.drift.assessment import Entry
from forewarn_shared.drift.result import DriftResult
from forewarn_shared.event_schema import Event, load_event
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import revoked

_RESULT = [one.name for one in fields(DriftResult)]
_ENTRY = [one.name for one in fields(Entry) if one.name != "result"]
_COLUMNS = [*_ENTRY, *_RESULT]
# Also ends the search when runs name each other as parents.
_MOST_ANCESTORS = 8


async def events_of(tx: Transaction, namespace: str, run: str) -> list[Event]:
    """What a revoked source says is left out, unless the run is its own and so still watched."""
    rows = await tx.rows(
        f"""SELECT body, kind, {revoked("e.source", "e.run", "e.at")} AS revoked
            FROM events e WHERE namespace = :namespace AND run = :run AND kind IN
            ('run_started', 'anchor', 'user', 'reasoning', 'step', 'run_finished', 'drift_feedback')
        """,
        namespace=namespace,
        run=run,
    )
    is_own = all(row.revoked for row in rows if row.kind == "run_started")
    return [load_event(json.loads(row.body)) for row in rows if is_own or not row.revoked]


async def root_goal(tx: Transaction, namespace: str, run: str) -> str:
    """The goal of the farthest ancestor that has one, starting with this run."""
    goal = ""
    for _ in range(_MOST_ANCESTORS):
        body = await tx.value(
            """SELECT body FROM events
               WHERE namespace = :namespace AND run = :run AND kind = 'run_started'
               ORDER BY at, id LIMIT 1""",
            namespace=namespace,
            run=run,
        )
        start = json.loads(body or "{}")
        goal, run = start.get("goal") or goal, start.get("parent")
        if not run:
            break
    return goal


async def load(tx: Transaction, namespace: str, run: str) -> list[Entry]:
    rows = await tx.rows(
        f"""SELECT {", ".join(_COLUMNS)} FROM drift_steps
            WHERE namespace = :namespace AND run = :run ORDER BY step""",
        namespace=namespace,
        run=run,
    )
    return [
        Entry(
            **{name: getattr(row, name) for name in _ENTRY},
            result=DriftResult(**{name: getattr(row, name) for name in _RESULT}),
        )
        for row in rows
    ]


async def save(tx: Transaction, namespace: str, run: str, entries: Sequence[Entry]) -> None:
    rows = (
        {"run": run, **{name: getattr(one, name) for name in _ENTRY}, **asdict(one.result)}
        for one in entries
    )
    changes = ", ".join(f"{name} = excluded.{name}" for name in _COLUMNS)
    await tx.insert(
        "drift_steps", namespace, rows, f"(namespace, run, event) DO UPDATE SET {changes}"
    )
