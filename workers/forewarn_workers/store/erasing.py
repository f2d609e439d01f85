"""Takes text out of the store. An erased event leaves its id, so a redelivery adds nothing."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from forewarn_shared.hashing import digest
from forewarn_workers.store import arrivals
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.events import ERASED

_PROFILE_RUNS = 1_000


async def runs_of(tx: Transaction, namespace: str, subject: str) -> list[str]:
    return await tx.column(
        """SELECT DISTINCT run FROM events
           WHERE namespace = :namespace AND subject = :subject AND run IS NOT NULL""",
        namespace=namespace,
        subject=subject,
    )


async def candidates(
    tx: Transaction, namespace: str, subject: str | None, runs: Collection[str], pattern: str | None
) -> Sequence[Any]:
    return await tx.rows(
        """SELECT id, source, at, run, body FROM events WHERE namespace = :namespace
           AND (subject = CAST(:subject AS text) OR run = ANY(:runs)
                OR body ~ CAST(:pattern AS text))""",
        namespace=namespace,
        subject=subject,
        runs=list(runs),
        pattern=pattern,
    )


async def blank_events(tx: Transaction, namespace: str, times: Mapping[str, float]) -> None:
    """Takes each event's id and time. One that is not stored yet now never will be."""
    await arrivals.note_stored(tx, namespace, times)
    blank = {"version": 1, "kind": ERASED, "source": "", "position": 0, "body": "{}"}
    await tx.insert(
        "events",
        namespace,
        ({"id": event, "at": times[event], **blank} for event in sorted(times)),
        f"""(namespace, id) DO UPDATE SET kind = '{ERASED}', source = '', body = '{{}}',
            run = NULL, step = NULL, subject = NULL, ok = NULL""",
    )


async def delete_wordings(
    tx: Transaction, namespace: str, subject: str | None, runs: Collection[str], pattern: str | None
) -> int:
    """What has outlived its events, or was written by an operator. Returns the number of rows."""
    origins = [digest("run", run) for run in runs] + (
        [digest("subject", subject)] if subject else []
    )
    values = {"namespace": namespace, "pattern": pattern, "origins": origins, "runs": list(runs)}
    statements = (
        """DELETE FROM lesson_counts WHERE namespace = :namespace
           AND (origins && CAST(:origins AS bigint[])
                OR concat_ws(' ', trigger, feedback, outcome, search_text)
                   ~ CAST(:pattern AS text))""",
        """DELETE FROM fixes WHERE namespace = :namespace
           AND (run = ANY(:runs) OR text ~ CAST(:pattern AS text))""",
        """UPDATE lesson_rulings SET fix = NULL
           WHERE namespace = :namespace AND fix ~ CAST(:pattern AS text)""",
        """UPDATE controls SET body = NULL WHERE namespace = :namespace AND kind = 'rule'
           AND concat_ws(' ', body::json->>'when', body::json->>'advice')
               ~ CAST(:pattern AS text)""",
    )
    return sum([await tx.run(sql, **values) for sql in statements])


async def delete_drift(
    tx: Transaction, namespace: str, runs: Collection[str], events: Collection[str]
) -> int:
    """Scores hold no text, but they say something of the run."""
    tests = dict.fromkeys(
        ("drift_queue", "drift_steps"), "run = ANY(:runs) OR event = ANY(:events)"
    )
    values = {"namespace": namespace, "runs": list(runs), "events": list(events)}
    return sum(
        [
            await tx.run(f"DELETE FROM {table} WHERE namespace = :namespace AND ({test})", **values)
            for table, test in {**tests, "drift_runs": "run = ANY(:runs)"}.items()
        ]
    )


async def expire_drift(tx: Transaction, namespace: str, before: float) -> None:
    """An agent's latest runs are its profile, so they stay however old they are."""
    for sql in (
        "DELETE FROM drift_steps WHERE namespace = :namespace AND at < :before",
        f"""DELETE FROM drift_runs WHERE namespace = :namespace AND at < :before
            AND (run, agent) IN (
                SELECT run, agent FROM (
                    SELECT run, agent,
                           row_number() OVER (PARTITION BY agent ORDER BY at DESC) AS age
                    FROM drift_runs WHERE namespace = :namespace) ranked
                WHERE age > {_PROFILE_RUNS})""",
    ):
        await tx.run(sql, namespace=namespace, before=before)
