"""The drift stage's queue, its audit of each step, and the profiles."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, fields
from typing import NamedTuple

from forewarn_shared.drift.assessment import Assessment, Entry
from forewarn_shared.drift.course import MOST_RUNS
from forewarn_shared.hashing import digest
from forewarn_shared.review import DriftResult
from forewarn_shared.wire.schema import Event, load_event
from forewarn_workers.store import arrivals
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import revoked

# A watched run's events, and the audit of what was made of each.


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


async def load_steps(tx: Transaction, namespace: str, run: str) -> list[Entry]:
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


async def save_steps(tx: Transaction, namespace: str, run: str, entries: Sequence[Entry]) -> None:
    rows = (
        {"run": run, **{name: getattr(one, name) for name in _ENTRY}, **asdict(one.result)}
        for one in entries
    )
    changes = ", ".join(f"{name} = excluded.{name}" for name in _COLUMNS)
    await tx.insert(
        "drift_steps", namespace, rows, f"(namespace, run, event) DO UPDATE SET {changes}"
    )


# The events of watched runs that the drift stage has yet to see.


# A worker that freezes while it holds a run is disconnected after this long.
_HOLD = "300s"


async def queue(tx: Transaction, namespace: str, events: Sequence[Event]) -> bool:
    """Returns whether any was of a watched run. If none is, the database is not asked."""
    watched = sorted((one.id, one.run) for one in events if one.watched is not None and one.run)
    if watched:
        await tx.run(
            """INSERT INTO drift_queue (namespace, event, run)
               SELECT :namespace, * FROM unnest(CAST(:ids AS text[]), CAST(:runs AS text[]))
               ON CONFLICT DO NOTHING""",
            namespace=namespace,
            ids=[event for event, _ in watched],
            runs=[run for _, run in watched],
        )
    return bool(watched)


async def queue_verdicts(tx: Transaction, namespace: str, sources: Collection[str]) -> None:
    """Has every run looked at again whose outcome or drift these sources reported."""
    verdicts = """events WHERE namespace = :namespace AND source = ANY(:sources)
                  AND kind IN ('run_finished', 'drift_feedback')"""
    watched = f"""INSERT INTO drift_queue (namespace, event, run)
                  SELECT namespace, id, run FROM {verdicts}
                  AND run IN (SELECT run FROM drift_runs WHERE namespace = :namespace)
                  ON CONFLICT DO NOTHING"""
    for sql in watched, arrivals.noting(verdicts):
        await tx.run(sql, namespace=namespace, sources=list(sources))


async def waiting_runs(tx: Transaction, most: int) -> list[tuple[str, str]]:
    """Each namespace's longest waiting run comes before any one's second."""
    rows = await tx.rows(
        """SELECT namespace, run FROM drift_queue GROUP BY namespace, run
           ORDER BY rank() OVER (PARTITION BY namespace ORDER BY min(number)), min(number)
           LIMIT :most""",
        most=most,
    )
    return [(namespace, run) for namespace, run in rows]


async def take(tx: Transaction, namespace: str, run: str) -> bool:
    """Holds the run until the transaction ends. False if it is held, or has nothing waiting."""
    held = await tx.value(
        f"""SELECT pg_try_advisory_xact_lock(:key),
                   set_config('idle_in_transaction_session_timeout', '{_HOLD}', true)""",
        key=digest("@drift", namespace, run),
    )
    return bool(
        held
        and await tx.run(
            "DELETE FROM drift_queue WHERE namespace = :namespace AND run = :run",
            namespace=namespace,
            run=run,
        )
    )


async def waiting_range(tx: Transaction, namespace: str) -> tuple[int, int] | None:
    [(first, last)] = await tx.rows(
        "SELECT min(number), max(number) FROM drift_queue WHERE namespace = :namespace",
        namespace=namespace,
    )
    return None if first is None else (first, last)


# How far each agent strayed in each run, and how the run ended. Profiles are read from this.


# A person's word settles it. Without one, a good run succeeded and was not hijacked.
_GOOD = "coalesce(NOT feedback, success AND NOT hijacked)"
_REVOKED = revoked("r.source", "r.run", "r.at")
_COUNTS = f"namespace = :namespace AND NOT forgotten AND NOT {_REVOKED}"
_OWN = "topology = :topology AND version = :version AND agent = :agent"


class ProfileKey(NamedTuple):
    topology: str
    version: str
    agent: str
    # The embedding model, as distances do not carry over from one to another.
    space: str


class Summary(NamedTuple):
    key: ProfileKey
    archetype: str
    rate: float
    runs: int
    flagged: int
    at_failure: list[float]


async def thresholds_of(tx: Transaction, namespace: str, run: str) -> dict[str, float]:
    rows = await tx.rows(
        "SELECT agent, threshold FROM drift_runs WHERE namespace = :namespace AND run = :run",
        namespace=namespace,
        run=run,
    )
    return {row.agent: row.threshold for row in rows}


async def save_profile(
    tx: Transaction, namespace: str, run: str, space: str, found: Assessment
) -> None:
    rows = (
        {
            "run": run,
            **ProfileKey(one.monitoring.topology, one.monitoring.version, agent, space)._asdict(),
            "archetype": one.monitoring.archetype,
            "source": one.start.source,
            "at": one.start.at,
            "threshold": one.threshold,
            "rate": one.monitoring.false_alarm_rate,
            "hijacked": one.hijacked,
            "forgotten": False,
            "peak": one.course.peak,
            "success": one.success,
            "feedback": found.feedback,
        }
        for agent, one in found.agents.items()
    )
    await tx.insert(
        "drift_runs",
        namespace,
        rows,
        """(namespace, run, agent) DO UPDATE SET hijacked = excluded.hijacked,
           peak = excluded.peak, success = excluded.success, feedback = excluded.feedback""",
    )


async def good_peaks(
    tx: Transaction, namespace: str, key: ProfileKey, archetype: str
) -> tuple[list[float], list[float]]:
    """Those of the profile's own latest good runs, and those of others of its archetype."""

    async def latest(whose: str) -> list[float]:
        return await tx.column(
            f"""SELECT peak FROM drift_runs r
                WHERE {_COUNTS} AND space = :space AND peak IS NOT NULL AND {_GOOD} AND {whose}
                ORDER BY at DESC, run LIMIT {MOST_RUNS}""",
            namespace=namespace,
            archetype=archetype,
            **key._asdict(),
        )

    kin = await latest(f"archetype = :archetype AND NOT ({_OWN})") if archetype else []
    return await latest(_OWN), kin


async def profile_summaries(tx: Transaction, namespace: str, agent: str | None) -> list[Summary]:
    rows = await tx.rows(
        f"""SELECT topology, version, agent, space,
                   (array_agg(archetype ORDER BY at DESC))[1],
                   (array_agg(rate ORDER BY at DESC))[1],
                   count(*),
                   count(*) FILTER (WHERE hijacked OR EXISTS (
                       SELECT FROM drift_steps s
                       WHERE (s.namespace, s.run, s.agent) = (r.namespace, r.run, r.agent)
                       AND exceeded)),
                   (array_agg(peak ORDER BY at DESC)
                       FILTER (WHERE peak IS NOT NULL AND NOT {_GOOD}))[1:10]
            FROM drift_runs r
            WHERE {_COUNTS} AND agent = coalesce(CAST(:agent AS text), agent)
            GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4""",
        namespace=namespace,
        agent=agent,
    )
    return [
        Summary(ProfileKey(*key), archetype, rate, runs, flagged, at_failure or [])
        for *key, archetype, rate, runs, flagged, at_failure in rows
    ]


async def forget_profile(tx: Transaction, namespace: str, agent: str | None) -> int:
    """The runs keep their audit, but teach nothing any more."""
    return await tx.run(
        """UPDATE drift_runs SET forgotten = true WHERE namespace = :namespace AND NOT forgotten
           AND agent = coalesce(CAST(:agent AS text), agent)""",
        namespace=namespace,
        agent=agent,
    )
