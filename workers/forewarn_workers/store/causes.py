"""The counts of causes, what runs went on to show about them, and what is served for each."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from typing import Any

from forewarn_shared.hashing import from_hex, to_hex
from forewarn_shared.lessons.causes import (
    MOST_OF,
    MOST_SEQUELS,
    SUMS,
    CauseCount,
    CauseEvidence,
    Pass,
    evidence_of,
)
from forewarn_shared.lessons.evidence import Ruling
from forewarn_shared.lessons.memory import OPERATOR
from forewarn_shared.wire.feed import Entry
from forewarn_workers.store import fixes
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import SOURCES, Namespace

_LATEST = ("last_seen", "of_subject")
_WORDING = [one.name for one in fields(CauseCount) if one.name not in (*SUMS, *_LATEST, *MOST_OF)]
_OVER_DAYS = ", ".join(
    [
        *(f"sum({name})::bigint AS {name}" for name in SUMS),
        "max(last_seen) AS last_seen, bool_or(of_subject) AS of_subject",
        *(f"jsonb_agg(DISTINCT to_jsonb({name})) AS {name}" for name in MOST_OF),
        *(f"(array_agg({n} ORDER BY earliest))[1] AS {n}" for n in _WORDING if n != "origins"),
    ]
)
_BY_OPERATOR = f"split_part(r.removed_by, ':', 1) = '{OPERATOR}'"
# A lesson of the cause that no operator has retired, or that has come back since.
_STANDS = f"""SELECT FROM lesson_counts c WHERE {SOURCES} AND cause = asked.key AND NOT EXISTS (
    SELECT FROM lesson_rulings r WHERE r.namespace = :namespace AND r.lesson = c.lesson
    AND {_BY_OPERATOR} AND r.removed_as IS NOT NULL
    AND (r.removed_as IN ('false_alarm', 'rejected') OR r.removed_at >= c.last_seen))"""


async def evidence(
    tx: Transaction, namespace: Namespace, keys: Collection[int]
) -> dict[int, CauseEvidence]:
    """Of those that some source which is not revoked has met."""
    values = {"keys": list(keys), **namespace.scope}
    counts: dict[int, dict[tuple[str, str], CauseCount]] = defaultdict(dict)
    for row in await tx.rows(
        # A wording that tripped a wire is let through with the lesson that it came with.
        f"""SELECT totals.*, accepted IS NOT NULL AS accepted FROM (
                SELECT cause, place, source, {_OVER_DAYS} FROM cause_counts
                WHERE {SOURCES} AND cause = ANY(:keys) GROUP BY cause, place, source) totals
            LEFT JOIN lesson_rulings r ON r.namespace = :namespace AND r.lesson = totals.lesson""",
        **values,
    ):
        cause, place, source = row[:3]
        known = {one.name: row._mapping.get(one.name, []) for one in fields(CauseCount)}
        known |= {name: sorted(set().union(*known[name]))[:most] for name, most in MOST_OF.items()}
        known["tripwire"] = "" if row.accepted else row.tripwire
        counts[cause][place, source] = CauseCount(**known)
    found = {key: evidence_of(key, its) for key, its in counts.items()}
    if not found:
        return found
    values["keys"] = list(found)
    for row in await tx.rows(
        f"""SELECT key, NOT EXISTS ({_STANDS}) AS disowned, r.*
            FROM unnest(CAST(:keys AS bigint[])) asked (key)
            LEFT JOIN lesson_rulings r ON r.namespace = :namespace AND r.lesson = key""",
        **values,
    ):
        found[row.key].disowned = row.disowned
        found[row.key].ruling = Ruling(*(row._mapping[one.name] for one in fields(Ruling)))
    for row in await tx.rows(
        f"""SELECT DISTINCT ON (cause, how, run) * FROM sequels
            WHERE {SOURCES} AND cause = ANY(:keys) ORDER BY cause, how, run, at DESC, event""",
        **values,
    ):
        if row.how == "passed":
            found[row.cause].passes.append(Pass(row.place, row.source, row.at, row.probe))
        else:
            found[row.cause].sequels[row.how] += 1
    for key, remedies in (await fixes.by_cause(tx, namespace, found)).items():
        found[key].fixes = remedies
    return found


async def keys(tx: Transaction, namespace: str) -> list[int]:
    """The cause that most runs met comes first."""
    return await tx.column(
        """SELECT cause FROM cause_counts WHERE namespace = :namespace
           GROUP BY cause ORDER BY sum(runs) DESC, cause""",
        namespace=namespace,
    )


async def costs(tx: Transaction, namespace: Namespace, key: int) -> Sequence[Any]:
    """Its `runs`, `calls` and `seconds` for each `period` and `place`, the latest first."""
    return await tx.rows(
        f"""SELECT period, place, sum(runs) AS runs, sum(calls) AS calls, sum(seconds) AS seconds
            FROM cause_counts WHERE {SOURCES} AND cause = :key
            GROUP BY period, place ORDER BY period DESC, place""",
        key=key,
        **namespace.scope,
    )


async def probed(tx: Transaction, namespace: str, probes: Collection[int]) -> dict[int, list[int]]:
    """For each of these probes that is some cause's, those causes."""
    if not probes:
        return {}
    rows = await tx.rows(
        """SELECT probe, array_agg(DISTINCT cause) FROM cause_counts, unnest(probes) probe
           WHERE namespace = :namespace AND probes && CAST(:probes AS text[])
           AND probe = ANY(:probes) GROUP BY probe""",
        namespace=namespace,
        probes=[to_hex(one) for one in probes],
    )
    return {from_hex(probe): causes for probe, causes in rows}


async def replace_sequels(
    tx: Transaction, namespace: str, events: Sequence[str], rows: Sequence[dict[str, Any]]
) -> set[int]:
    """Replaces what these events showed, and keeps only the latest. Returns the causes touched."""
    gone = await tx.column(
        """DELETE FROM sequels WHERE namespace = :namespace AND event = ANY(:events)
           RETURNING cause""",
        namespace=namespace,
        events=list(events),
    )
    if touched := {row["cause"] for row in rows}:
        await tx.insert("sequels", namespace, rows, "DO NOTHING")
        await tx.run(
            # What another worker has in hand is left, since each would wait for the other.
            f"""DELETE FROM sequels WHERE ctid = ANY(ARRAY(
                SELECT ctid FROM sequels WHERE namespace = :namespace AND (event, cause) IN (
                    SELECT event, cause FROM (
                        SELECT event, cause, row_number() OVER (
                            PARTITION BY cause, how, place, source ORDER BY at DESC, event) AS age
                        FROM sequels WHERE namespace = :namespace AND cause = ANY(:keys)) ranked
                    WHERE age > {MOST_SEQUELS}) FOR UPDATE SKIP LOCKED))""",
            namespace=namespace,
            keys=list(touched),
        )
    return touched.union(gone)


async def lessons_without_a_cause(tx: Transaction, namespace: Namespace) -> Sequence[Any]:
    """The rows that 0.1.0 counted from events which have since expired."""
    return await tx.rows(
        """SELECT * FROM lesson_counts WHERE namespace = :namespace AND period < :first
           AND kind IS NULL AND NOT ok AND NOT recorded ORDER BY earliest""",
        namespace=namespace.name,
        first=namespace.evidence_from,
    )


async def name_causes(
    tx: Transaction, namespace: str, named: Mapping[int, tuple[int, str]]
) -> None:
    """Takes the key and the kind of each such lesson's cause."""
    await tx.run(
        """UPDATE lesson_counts c SET cause = n.cause, kind = n.kind
           FROM unnest(CAST(:lessons AS bigint[]), CAST(:keys AS bigint[]), CAST(:kinds AS text[]))
                n (lesson, cause, kind)
           WHERE namespace = :namespace AND c.lesson = n.lesson AND c.kind IS NULL""",
        namespace=namespace,
        lessons=list(named),
        keys=[key for key, _ in named.values()],
        kinds=[kind for _, kind in named.values()],
    )


async def write(
    tx: Transaction, namespace: str, entries: Sequence[Entry], hidden: Mapping[int, Collection[int]]
) -> list[Entry]:
    """An entry without data is taken out. Returns those that the feed must carry."""
    rows = (
        {"cause": key, "indexed": indexed, "data": data, "hidden": sorted(hidden[key]) or None}
        for key, indexed, data, _ in entries
        if data
    )
    written = await tx.insert(
        "causes",
        namespace,
        rows,
        """(namespace, cause) DO UPDATE
           SET indexed = excluded.indexed, data = excluded.data, hidden = excluded.hidden
           WHERE old IS DISTINCT FROM excluded RETURNING cause""",
    )
    gone = [one.signature for one in entries if not one.data]
    sql = "DELETE FROM causes WHERE namespace = :namespace AND cause = ANY(:keys) RETURNING cause"
    gone = await tx.column(sql, namespace=namespace, keys=gone) if gone else []
    news = {*gone, *(key for (key,) in written)}
    return [one for one in entries if one.signature in news]


async def hiding(tx: Transaction, namespace: str, words: Collection[int]) -> list[int]:
    """The served causes that have any of these marks; see `words.as_served`."""
    sql = """SELECT cause FROM causes
             WHERE namespace = :namespace AND hidden && CAST(:words AS bigint[])"""
    return await tx.column(sql, namespace=namespace, words=list(words)) if words else []


async def entries(tx: Transaction, namespace: str) -> list[Entry]:
    sql = "SELECT cause, indexed, data FROM causes WHERE namespace = :namespace ORDER BY cause"
    return [Entry(*row) for row in await tx.rows(sql, namespace=namespace)]
