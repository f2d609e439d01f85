"""The events of watched runs that the drift stage has yet to see."""

from collections.abc import Collection, Sequence

from forewarn_shared.event_schema import Event
from forewarn_shared.hashing import digest
from forewarn_workers.store import arrivals
from forewarn_workers.store.database import Transaction

# A worker that freezes while it holds a run is disconnected after this long.
_HOLD = "300s"


async def add(tx: Transaction, namespace: str, events: Sequence[Event]) -> bool:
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


async def add_verdicts(tx: Transaction, namespace: str, sources: Collection[str]) -> None:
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
