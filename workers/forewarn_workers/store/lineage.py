"""Which run descends from which, and whose it is. All of it is read from the events."""

import json
from collections.abc import Collection, Mapping, Sequence

from forewarn_shared.run.lineage import Ancestry
from forewarn_shared.wire.events import UNKNOWN_SUBJECT
from forewarn_shared.wire.schema import Event
from forewarn_workers.store.database import Transaction

# As the index `events_by_parent` has it.
PARENT = "(body::json ->> 'parent')"


async def links(
    tx: Transaction,
    namespace: str,
    runs: Collection[str],
    fresh: Mapping[str, Ancestry] | None = None,
) -> dict[str, Ancestry]:
    """Those of these runs and all their ancestors, with `fresh` ones that may not be stored yet.

    A run is left out until it has started, or has named a subject.
    """
    found, asked, wanted = dict(fresh or {}), set[str](), set(runs)
    while wanted:
        rows = await tx.rows(
            f"""SELECT run, at, {PARENT}, subject, body::json ->> 'context' FROM events
                WHERE namespace = :namespace AND kind = 'run_started' AND run = ANY(:runs)
                UNION ALL
                SELECT named.* FROM unnest(CAST(:runs AS text[])) wanted, LATERAL (
                    SELECT run, at, NULL, subject, NULL FROM events
                    WHERE namespace = :namespace AND run = wanted AND subject <> :unknown
                    ORDER BY at LIMIT 1) named
                ORDER BY at""",
            namespace=namespace,
            runs=list(wanted),
            unknown=UNKNOWN_SUBJECT,
        )
        for run, _, parent, subject, context in rows:
            named = None if subject == UNKNOWN_SUBJECT else subject
            link = Ancestry(parent, named, context and json.loads(context))
            found[run] = found.get(run, Ancestry()).over(link)
        asked |= wanted
        wanted = {link.parent for link in found.values() if link.parent} - asked
    return found


async def descendants(
    tx: Transaction, namespace: str, runs: Collection[str]
) -> list[tuple[str, str]]:
    """Each of these runs paired with itself, and with every run that descends from it."""
    rows = await tx.rows(
        f"""WITH RECURSIVE family (root, run) AS (
                SELECT root, root FROM unnest(CAST(:runs AS text[])) root
                UNION
                SELECT root, child.run FROM family, LATERAL (
                    SELECT run FROM events WHERE namespace = :namespace AND kind = 'run_started'
                    AND {PARENT} = family.run AND run IS NOT NULL OFFSET 0) child)
            SELECT root, run FROM family""",
        namespace=namespace,
        runs=list(runs),
    )
    return [(root, run) for root, run in rows]


async def without_subject(tx: Transaction, namespace: str, since: Mapping[str, float]) -> list[str]:
    """The bodies of these runs' events that lack a subject.

    Those from before a run's time in `since` are left out, unless their subject was unknown.
    """
    return await tx.column(
        """SELECT body
           FROM unnest(CAST(:runs AS text[]), CAST(:times AS float8[])) wanted (name, since),
           LATERAL (SELECT body FROM events WHERE namespace = :namespace AND run = name
                    AND at >= since AND subject IS NULL
                    UNION ALL
                    SELECT body FROM events WHERE namespace = :namespace AND run = name
                    AND subject = :unknown AND subject IS NOT NULL) stray""",
        namespace=namespace,
        runs=list(since),
        times=list(since.values()),
        unknown=UNKNOWN_SUBJECT,
    )


async def amend(tx: Transaction, namespace: str, events: Sequence[Event]) -> list[str]:
    """Stores what these events have inherited. Gives their new bodies."""
    if not events:
        return []
    bodies = [event.model_dump_json(exclude_defaults=True) for event in events]
    await tx.run(
        """UPDATE events SET subject = new.subject, body = new.body
           FROM unnest(CAST(:ids AS text[]), CAST(:subjects AS text[]), CAST(:bodies AS text[]))
                new (id, subject, body)
           WHERE namespace = :namespace AND events.id = new.id""",
        namespace=namespace,
        ids=[event.id for event in events],
        subjects=[event.subject for event in events],
        bodies=bodies,
    )
    return bodies
