"""The evidence, and the queue of events that are not yet in the counts."""

from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

from forewarn_shared.lessons.tally import SPELL
from forewarn_shared.review import DAY
from forewarn_shared.wire.events import PAST_PREFIX
from forewarn_shared.wire.schema import Event
from forewarn_workers.store import arrivals
from forewarn_workers.store.database import Transaction

# The kind of an event of which only the id is left.
ERASED = "erased"
NOW = "extract(epoch FROM now())::float8"
_CLAIM_LAPSES = 3
SHARDS = 16
# The kinds that add to the counts. The start of a run only says what its steps inherit.
COUNTED = "kind IN ('step', 'recorded', 'warned')"
_QUEUING = f"""INSERT INTO unfolded (namespace, event, urgent, shard)
    SELECT namespace, id, ok IS FALSE,
           hashtext(coalesce(run, source)) & {SHARDS - 1}"""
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
               ON CONFLICT DO NOTHING RETURNING namespace, id, at, run, source, kind, ok),
           noted AS ({arrivals.noting("stored")})
           {_QUEUING} FROM stored WHERE {COUNTED} OR kind = 'run_started'
           -- Any event makes its namespace known.
           OR NOT EXISTS (SELECT FROM namespaces WHERE namespace = :namespace) ORDER BY at""",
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


async def queue(tx: Transaction, namespace: str, ids: list[str]) -> None:
    await tx.run(
        f"""{_QUEUING} FROM events WHERE namespace = :namespace AND id = ANY(:ids)
            ORDER BY at ON CONFLICT DO NOTHING""",
        namespace=namespace,
        ids=ids,
    )


class Claim(NamedTuple):
    # By id.
    bodies: dict[str, str]
    urgent: bool
    # The shard of the counts that they go to. Failures have their own.
    shard: int = 0
    # More wait than one worker can take at once.
    is_behind: bool = False


async def claim_unfolded(tx: Transaction, namespace: str, most: int, *, urgent: bool) -> Claim:
    """The oldest; in a backlog, those of one shard. It steers other workers away, and lapses."""
    waiting = f"""FROM unfolded WHERE namespace = :namespace AND urgent = :urgent
                  AND (claimed_at IS NULL OR claimed_at < {NOW} - {_CLAIM_LAPSES})"""
    values = {"namespace": namespace, "urgent": urgent, "most": most}
    shard = await tx.value(
        f"""SELECT shard {waiting} AND (SELECT true {waiting} ORDER BY number
                                        OFFSET 2 * :most LIMIT 1) ORDER BY number LIMIT 1""",
        **values,
    )
    rows = await tx.rows(
        f"""UPDATE unfolded u SET claimed_at = {NOW} WHERE ctid = ANY(ARRAY(
                SELECT ctid {waiting} {"" if shard is None else "AND shard = :shard"}
                ORDER BY number LIMIT :most FOR UPDATE SKIP LOCKED))
            RETURNING event,
                      (SELECT body FROM events WHERE namespace = :namespace AND id = event),
                      set_config('synchronous_commit', 'off', true)""",
        shard=shard,
        **values,
    )
    bodies = {event: body or "{}" for event, body, _ in rows}
    is_behind = shard is not None or len(rows) == most
    return Claim(bodies, urgent, SHARDS * urgent + (shard or 0), is_behind)


async def release_claims(tx: Transaction, namespace: str, ids: list[str]) -> None:
    await tx.run(
        """UPDATE unfolded SET claimed_at = NULL WHERE ctid = ANY(ARRAY(
               SELECT ctid FROM unfolded WHERE namespace = :namespace AND event = ANY(:ids)
               FOR UPDATE SKIP LOCKED))""",
        namespace=namespace,
        ids=ids,
    )


async def oldest_unfolded(tx: Transaction, namespace: str, most: int, through: int) -> list[str]:
    """Claimed or not, up to a number."""
    part = """(SELECT event, number FROM unfolded WHERE namespace = :namespace AND urgent = {}
               AND number <= :through ORDER BY number LIMIT :most)"""
    return await tx.column(
        f"{part.format(True)} UNION ALL {part.format(False)} ORDER BY number LIMIT :most",
        namespace=namespace,
        most=most,
        through=through,
    )


async def take_unfolded(tx: Transaction, namespace: str, ids: list[str]) -> list[str]:
    """The bodies of those that still wait. A rollback puts them back."""
    bodies = await tx.column(
        """WITH taken AS (
               DELETE FROM unfolded WHERE namespace = :namespace AND event = ANY(ARRAY(
                   SELECT event FROM unfolded WHERE namespace = :namespace AND event = ANY(:ids)
                   ORDER BY event FOR UPDATE))
               RETURNING event)
           SELECT (SELECT body FROM events WHERE namespace = :namespace AND id = event)
           FROM taken""",
        namespace=namespace,
        ids=ids,
    )
    return [body for body in bodies if body not in (None, "{}")]


async def untouched(tx: Transaction, namespace: str, ids: list[str]) -> set[str]:
    """Those that wait, and that no worker has begun to count."""
    sql = """SELECT event FROM unfolded WHERE namespace = :namespace AND event = ANY(:ids)
             FOR UPDATE SKIP LOCKED"""
    return set(await tx.column(sql, namespace=namespace, ids=ids)) if ids else set()


async def last_unfolded(tx: Transaction, namespace: str) -> int:
    """Its number, or 0."""
    last = "(SELECT max(number) FROM unfolded WHERE namespace = :namespace AND urgent = {})"
    sql = f"SELECT greatest(0, {last.format(True)}, {last.format(False)})"
    return int(await tx.value(sql, namespace=namespace))


IS_COUNTED = f"""{COUNTED} AND at >= CAST(:first AS float8) * {DAY} AND NOT EXISTS (
    SELECT FROM unfolded WHERE namespace = :namespace AND event = id)"""


async def counted_in(
    tx: Transaction, namespace: str, first: int, runs: list[str], spells: list[tuple[str, int]]
) -> Sequence[Any]:
    """The id and body of what is counted of these runs, and of sources' spells outside any run."""
    return await tx.rows(
        f"""SELECT id, body FROM events WHERE namespace = :namespace AND run = ANY(:runs)
            AND {IS_COUNTED}
            UNION ALL
            SELECT id, body
            FROM unnest(CAST(:sources AS text[]), CAST(:starts AS float8[])) s (name, start),
            LATERAL (SELECT id, body FROM events WHERE namespace = :namespace AND run IS NULL
                     AND at >= start AND at < start + {SPELL} AND source = name
                     AND {IS_COUNTED} OFFSET 0) loose""",
        namespace=namespace,
        first=first,
        runs=runs,
        sources=[source for source, _ in spells],
        starts=[spell * SPELL for _, spell in spells],
    )


async def steps_of(tx: Transaction, namespace: str, first: int, runs: list[str]) -> list[str]:
    """Their ids, from a period on."""
    return await tx.column(
        """SELECT id FROM events WHERE namespace = :namespace AND run = ANY(:runs)
           AND kind = 'step' AND at >= :since""",
        namespace=namespace,
        runs=runs,
        since=first * DAY,
    )


async def pages(tx: Transaction, namespace: str) -> AsyncIterator[list[str]]:
    """The bodies of all that are of a run."""
    after = ""
    while page := await tx.rows(
        """SELECT id, body FROM events WHERE namespace = :namespace AND id > :after
           AND run IS NOT NULL ORDER BY id LIMIT 2000""",
        namespace=namespace,
        after=after,
    ):
        yield [body for _, body in page]
        after = page[-1].id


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


async def held(tx: Transaction, namespace: str) -> int:
    sql = f"SELECT count(*) FROM events WHERE namespace = :namespace AND kind <> '{ERASED}'"
    count: int = await tx.value(sql, namespace=namespace)
    return count
