"""The evidence, and the queue of events that are not yet in the counts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from forewarn_shared.review import DAY
from forewarn_shared.wire.events import PAST_PREFIX
from forewarn_shared.wire.schema import Event
from forewarn_workers.store import arrivals
from forewarn_workers.store.database import Transaction

# The kind of an event of which only the id is left.
ERASED = "erased"
_NOW = "extract(epoch FROM now())::float8"
_CLAIM_LAPSES = 3
IN_PART = """period >= :first AND coalesce(source = ANY(CAST(:sources AS text[])), true)
             AND coalesce(period = ANY(CAST(:periods AS int[])), true)"""


class Part(NamedTuple):
    """The values that `IN_PART` takes. `None` stands for all."""

    first: int
    sources: list[str] | None
    periods: list[int] | None


async def insert(tx: Transaction, namespace: str, events: Sequence[Event]) -> None:
    """An id that is stored already changes nothing, so a redelivery adds no evidence."""
    # In one order for all workers, so that two overlapping batches cannot deadlock.
    ordered = sorted(events, key=lambda event: event.id)
    await tx.run(
        f"""WITH stored AS (
               INSERT INTO events
                   (namespace, id, version, kind, source, at, run, step, subject, body,
                    position, ok)
               SELECT :namespace, * FROM unnest(
                   CAST(:ids AS text[]), CAST(:versions AS int[]), CAST(:kinds AS text[]),
                   CAST(:sources AS text[]), CAST(:times AS float8[]), CAST(:runs AS text[]),
                   CAST(:steps AS text[]), CAST(:subjects AS text[]), CAST(:bodies AS text[]),
                   CAST(:positions AS bigint[]), CAST(:oks AS boolean[]))
               ON CONFLICT DO NOTHING RETURNING namespace, id, at, run),
           noted AS ({arrivals.noting("stored")})
           INSERT INTO unfolded (namespace, event) SELECT namespace, id FROM stored ORDER BY at""",
        namespace=namespace,
        ids=[event.id for event in ordered],
        versions=[event.v for event in ordered],
        kinds=[event.kind for event in ordered],
        sources=[event.source for event in ordered],
        times=[event.at for event in ordered],
        runs=[event.run for event in ordered],
        steps=[vars(event).get("step") for event in ordered],
        subjects=[event.subject for event in ordered],
        positions=[event.index for event in ordered],
        oks=[vars(event).get("ok") for event in ordered],
        bodies=[event.model_dump_json(exclude_defaults=True) for event in ordered],
    )


async def known(tx: Transaction, namespace: str, ids: list[str]) -> list[str]:
    """Those of the ids that are stored, or were until their events were erased."""
    return await tx.column(
        "SELECT id FROM events WHERE namespace = :namespace AND id = ANY(:ids)",
        namespace=namespace,
        ids=ids,
    )


async def heard(tx: Transaction, namespace: str, runs: list[str]) -> dict[str, dict[str, Any]]:
    """For each run, the ids of its steps, and the first and last time that it was reported live."""
    rows = await tx.rows(
        """SELECT run, array_agg(step) FILTER (WHERE kind = 'step'),
                  min(at) FILTER (WHERE NOT starts_with(id, :past)),
                  max(at) FILTER (WHERE NOT starts_with(id, :past))
           FROM events WHERE namespace = :namespace AND run = ANY(:runs) GROUP BY run""",
        namespace=namespace,
        runs=runs,
        past=PAST_PREFIX,
    )
    return {
        run: {"steps": steps or [], "live": first and [first, last]}
        for run, steps, first, last in rows
    }


async def claim_unfolded(tx: Transaction, namespace: str, most: int) -> dict[str, str]:
    """Bodies by id. A claim only steers other workers to other events, and soon lapses."""
    rows = await tx.rows(
        f"""UPDATE unfolded u SET claimed_at = {_NOW} WHERE ctid = ANY(ARRAY(
                SELECT ctid FROM unfolded WHERE namespace = :namespace
                AND (claimed_at IS NULL OR claimed_at < {_NOW} - {_CLAIM_LAPSES})
                ORDER BY number LIMIT :most FOR UPDATE SKIP LOCKED))
            RETURNING event,
                      (SELECT body FROM events WHERE namespace = :namespace AND id = event)""",
        namespace=namespace,
        most=most,
    )
    return dict(map(tuple, rows))


async def release_claims(tx: Transaction, namespace: str, ids: list[str]) -> None:
    await tx.run(
        """UPDATE unfolded SET claimed_at = NULL WHERE ctid = ANY(ARRAY(
               SELECT ctid FROM unfolded WHERE namespace = :namespace AND event = ANY(:ids)
               FOR UPDATE SKIP LOCKED))""",
        namespace=namespace,
        ids=ids,
    )


async def take_unfolded(
    tx: Transaction, namespace: str, most: int, ids: list[str] | None
) -> list[str]:
    """The bodies of those of `ids` that still wait, or of the oldest. A rollback puts them back."""
    which = "ORDER BY number LIMIT :most" if ids is None else "AND event = ANY(:ids)"
    bodies = await tx.column(
        f"""WITH taken AS (
                DELETE FROM unfolded WHERE ctid = ANY(ARRAY(
                    SELECT ctid FROM unfolded WHERE namespace = :namespace {which}))
                RETURNING event)
            SELECT (SELECT body FROM events WHERE namespace = :namespace AND id = event)
            FROM taken""",
        namespace=namespace,
        most=most,
        ids=ids,
    )
    return [body for body in bodies if body != "{}"]


async def unfolded_range(tx: Transaction, namespace: str) -> tuple[int, int] | None:
    [(first, last)] = await tx.rows(
        "SELECT min(number), max(number) FROM unfolded WHERE namespace = :namespace",
        namespace=namespace,
    )
    return None if first is None else (first, last)


async def queue_again(tx: Transaction, namespace: str, part: Part) -> None:
    await tx.run(
        f"""INSERT INTO unfolded (namespace, event)
            SELECT namespace, id FROM (SELECT *, floor(at / {DAY})::int AS period FROM events) e
            WHERE namespace = :namespace AND {IN_PART} ORDER BY at ON CONFLICT DO NOTHING""",
        namespace=namespace,
        **part._asdict(),
    )


async def recorded_before(
    tx: Transaction, namespace: str, event: Event, seconds: float, most: int
) -> int:
    """How many lessons its source recorded in the seconds before it, counting up to `most`."""
    count: int = await tx.value(
        """SELECT count(*) FROM (
               SELECT FROM events WHERE namespace = :namespace AND source = :source
               AND kind = 'recorded' AND at > :since AND at <= :at AND (at, id) < (:at, :id)
               LIMIT :most) recent""",
        namespace=namespace,
        source=event.source,
        since=event.at - seconds,
        at=event.at,
        id=event.id,
        most=most,
    )
    return count


async def delete_before(tx: Transaction, namespace: str, moment: float, most: int) -> int:
    return await tx.run(
        """DELETE FROM events WHERE ctid = ANY(ARRAY(
               SELECT ctid FROM events e WHERE namespace = :namespace AND at < :moment
               AND NOT EXISTS (SELECT FROM unfolded WHERE namespace = :namespace AND event = e.id)
               LIMIT :most))""",
        namespace=namespace,
        moment=moment,
        most=most,
    )
