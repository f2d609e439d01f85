"""Takes a tally out of the counts again.

Sums are subtracted. A latest time or an earliest wording cannot be, so where the tally gave one
it is blanked, and then filled in from a few of the events that are left.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.lessons.causes import MOST_OF
from forewarn_shared.lessons.memory import STREAK_LIMIT
from forewarn_shared.lessons.tally import Tally, counted_as, witness_of
from forewarn_shared.review import DAY
from forewarn_shared.wire.schema import Event, Recorded, Step
from forewarn_workers.store.counts import ACTIONS, CAUSES, COUNTS, FEATURES, LESSONS, WORDS, Counts
from forewarn_workers.store.database import Transaction, as_json, given
from forewarn_workers.store.rolling_up import join_shards

# Of a lesson or a cause in one day, this many of the first sightings are read, and of the last.
_SAMPLE = 8
_LATEST_FAILURES = 30
# It sorts after every mark.
_UNWORDED = "~~"

_WORDING = {
    "earliest": f"""CASE WHEN right(old.earliest, 16) = ANY(CAST(:events AS text[]))
                         THEN '{_UNWORDED}' ELSE old.earliest END""",
    "last_seen": "CASE WHEN old.last_seen > gone.last_seen THEN old.last_seen ELSE 0 END",
}
_WITHOUT = "ARRAY(SELECT one FROM unnest(old.{0}) one WHERE {1})"


def _if_all_are_read(column: str, total: str, blank: str) -> dict[str, str]:
    """A maximum that does not go by time is kept, unless the sample is sure to find it again."""
    few = f"old.{total} - gone.{total} <= {2 * _SAMPLE}"
    return {column: f"CASE WHEN {few} THEN {blank} ELSE old.{column} END"}


_BLANKED = {
    FEATURES.table: {
        "latest_failure": """CASE WHEN old.latest_failure = gone.latest_failure THEN ''
                                  ELSE old.latest_failure END"""
    },
    ACTIONS.table: {
        "worked_in": _WITHOUT.format("worked_in", "one <> ALL(gone.worked_in)"),
        "worked_at": "CASE WHEN gone.worked_at = '{}' THEN old.worked_at ELSE '{}' END",
    },
    LESSONS.table: _WORDING | _if_all_are_read("severity", "frequency", "0"),
    CAUSES.table: _WORDING
    | _if_all_are_read("of_subject", "calls", "false")
    | {name: _WITHOUT.format(name, f"one <> ALL(gone.{name})") for name in MOST_OF},
    WORDS.table: {"witnesses": _WITHOUT.format("witnesses", "one <> ALL(:witnesses)")},
}
_EMPTY = {
    WORDS.table: "old.witnesses = '{}'",
    LESSONS.table: f"old.frequency = 0 OR old.earliest = '{_UNWORDED}'",
    CAUSES.table: f"old.calls = 0 OR old.earliest = '{_UNWORDED}'",
}


def _matching(counts: Counts) -> str:
    return " AND ".join(
        ["old.namespace = :namespace", *(f"old.{n} = gone.{n}" for n in counts.key)]
    )


async def subtract(tx: Transaction, namespace: str, tally: Tally, events: Sequence[Event]) -> None:
    """Takes the tally of these events, which must be all that is counted of their runs."""
    counted = {counted_as(one) for one in events if isinstance(one, Step | Recorded)}
    hashes, witnesses = [to_hex(digest(one.id)) for one in events], {*map(witness_of, events)}
    await join_shards(tx, namespace, features=list({key for key, *_ in tally.features}))
    values = {"namespace": namespace, "events": hashes, "witnesses": list(witnesses)}
    for counts in COUNTS:
        if rows := counts.rows(tally):
            less = {name: f"greatest(0, old.{name} - gone.{name})" for name in counts.sums}
            changes = less | _BLANKED.get(counts.table, {})
            await tx.run(
                f"""UPDATE {counts.table} old SET {", ".join(map(" = ".join, changes.items()))}
                    FROM {given(counts.table)} gone WHERE {_matching(counts)}""",
                rows=as_json(rows),
                **values,
            )
    runs = [dict(zip(("run", "source", "period"), run, strict=True)) for run in counted]
    by_event = {"outcomes": "scope, at, event", "sightings": "lesson, at, event"}
    for table, key, doomed in (
        ("run_counts", "run, source, period", runs),
        *((table, key, vars(tally)[table]) for table, key in by_event.items()),
    ):
        await tx.run(
            f"""DELETE FROM {table} WHERE namespace = :namespace
                AND ({key}) IN (SELECT {key} FROM {given(table)})""",
            namespace=namespace,
            rows=as_json(doomed),
        )


async def sample(tx: Transaction, namespace: str, tally: Tally) -> list[str]:
    """The bodies of a few events that are left in the rows which the tally was taken from."""
    of_day = f"""namespace = :namespace AND source = asked.source
                 AND at >= asked.period * {DAY} AND at < (asked.period + 1) * {DAY}"""
    sightings = f"SELECT event FROM sightings WHERE {of_day} AND lesson = asked.key ORDER BY at"
    worked = [key for key, count in tally.actions.items() if count.successes]
    failed = [(0, *by) for (_, *by), count in tally.actions.items() if count.failures]
    wanted: Mapping[str, Sequence[Sequence[Any]]] = {
        f"({sightings} LIMIT {_SAMPLE}) UNION ({sightings} DESC LIMIT {_SAMPLE})": [
            (one["lesson"], one["source"], one["period"]) for one in tally.sightings
        ],
        f"""SELECT event FROM outcomes WHERE {of_day} AND scope = asked.key AND error IS NULL
            ORDER BY at DESC LIMIT {2 * STREAK_LIMIT}""": worked,
        f"""SELECT id FROM events WHERE {of_day} AND NOT ok
            ORDER BY at DESC LIMIT {_LATEST_FAILURES}""": failed,
    }
    ids: set[str] = set()
    for sql, rows in wanted.items():
        if rows:
            keys, sources, periods = zip(*set(map(tuple, rows)), strict=True)
            found = await tx.column(
                f"""SELECT found.* FROM unnest(
                        CAST(:keys AS bigint[]), CAST(:sources AS text[]), CAST(:days AS float8[])
                    ) asked (key, source, period), LATERAL ({sql}) found""",
                namespace=namespace,
                keys=keys,
                sources=sources,
                days=periods,
            )
            ids.update(found)
    return await tx.column(
        """SELECT body FROM events WHERE namespace = :namespace AND id = ANY(:ids) AND body <> '{}'
           AND NOT EXISTS (SELECT FROM unfolded WHERE namespace = :namespace AND event = id)""",
        namespace=namespace,
        ids=list(ids),
    )


def keep_only_blanks(sampled: Tally, gone: Tally) -> None:
    """What is left of the sample can be added to the counts without counting anything twice."""
    for counts in COUNTS:
        rows, wanted = vars(sampled)[counts.tallied], vars(gone)[counts.tallied]
        for key in rows.keys() - wanted.keys():
            del rows[key]
        for row in rows.values():
            vars(row).update(dict.fromkeys(counts.sums, 0))
    # Unlike marks, bare times are not told apart when they are merged.
    for key, action in sampled.actions.items():
        action.worked_at = action.worked_at if gone.actions[key].worked_at else []


async def delete_empty(tx: Transaction, namespace: str, tally: Tally) -> None:
    for counts in COUNTS:
        if keys := [dict(zip(counts.key, key, strict=True)) for key in vars(tally)[counts.tallied]]:
            empty = _EMPTY.get(counts.table) or " + ".join(f"old.{n}" for n in counts.sums) + " = 0"
            await tx.run(
                f"""DELETE FROM {counts.table} old USING {given(counts.table)} gone
                    WHERE {_matching(counts)} AND ({empty})""",
                namespace=namespace,
                rows=as_json(keys),
            )
