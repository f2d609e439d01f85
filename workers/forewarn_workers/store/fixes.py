"""Fixes that were mined from runs: one row for each time that one was seen to work."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from forewarn_shared.fixes import WINDOW
from forewarn_shared.fixes.agreement import UNEXPLAINED, remedies_by_cause
from forewarn_shared.hashing import digest
from forewarn_shared.lessons.evidence import FixEvidence
from forewarn_shared.lessons.memory import MOST_FIX_RUNS
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import SOURCES, Namespace

_STEPS = """SELECT at, position, id, ok, body FROM events WHERE namespace = :namespace
            AND run = r.run AND source = r.source AND ok IS NOT NULL AND step IS NOT NULL"""
_EARLIEST = ", ".join(
    f"(array_agg({column} ORDER BY at, event))[1] AS {column}"
    for column in ("text", "source", "subject")
)
# Rows from 0.1.0 name no subject, so they go by whether a subject's run taught their lesson.
_MAY_BE_A_SUBJECTS = """EXISTS (SELECT FROM lesson_counts WHERE namespace = :namespace
                                AND lesson = f.lesson AND cardinality(origins) > 1)"""
_OF_LESSER_SOURCES = f"""(SELECT sum(found) - max(found) FROM (
    SELECT count(*) AS found FROM fixes WHERE {SOURCES} AND error = k.error AND key = k.key
    GROUP BY source) by_source)"""


async def steps_to_mine(
    tx: Transaction, namespace: str, since: Mapping[tuple[str, str], float], also: Collection[str]
) -> dict[tuple[str, str], list[str]]:
    """By run and source: the steps from that time on and a window before, if any of them failed.

    The runs in `also` need no failure.
    """
    if not since:
        return {}
    rows = await tx.rows(
        f"""SELECT r.run, r.source, array_agg(body ORDER BY at, position, id)
            FROM unnest(CAST(:runs AS text[]), CAST(:sources AS text[]), CAST(:times AS float8[]))
                 r (run, source, since),
            LATERAL (({_STEPS} AND at >= since) UNION ALL
                     ({_STEPS} AND at < since
                      ORDER BY at DESC, position DESC, id DESC LIMIT {WINDOW})) steps
            GROUP BY r.run, r.source
            HAVING (bool_or(NOT ok) OR r.run = ANY(:also)) AND bool_or(ok AND at >= since)""",
        namespace=namespace,
        runs=[run for run, _ in since],
        sources=[source for _, source in since],
        times=list(since.values()),
        also=list(also),
    )
    return {(run, source): bodies for run, source, bodies in rows}


async def replace(
    tx: Transaction, namespace: str, events: Sequence[str], rows: Sequence[dict[str, Any]]
) -> list[tuple[int, int, int]]:
    """Replaces the fixes that these events showed working.

    Returns the action, cause and key of each that went or came.
    """
    gone = await tx.rows(
        """DELETE FROM fixes WHERE namespace = :namespace AND event = ANY(:events)
           RETURNING signature, error, key""",
        namespace=namespace,
        events=list(events),
    )
    await tx.insert("fixes", namespace, rows, "DO NOTHING")
    return [*map(tuple, gone), *((row["signature"], row["error"], row["key"]) for row in rows)]


async def sharing(
    tx: Transaction, namespace: Namespace, changes: Mapping[tuple[int, int], int]
) -> list[int]:
    """The actions that must hear of these changes to remedies that they share.

    They hear of each new run until the count is well past its cap, and of a second source
    whenever it comes. The margin is for what other workers have mined meanwhile.
    """
    if not changes:
        return []
    most = f"{2 * MOST_FIX_RUNS} + changes"
    return await tx.column(
        f"""WITH news AS MATERIALIZED (
                SELECT error, key FROM unnest(
                    CAST(:errors AS bigint[]), CAST(:keys AS bigint[]), CAST(:changes AS int[])
                ) k (error, key, changes)
                WHERE {_count("run", "k", most)} < {most}
                OR {_OF_LESSER_SOURCES} BETWEEN 1 AND changes + {MOST_FIX_RUNS})
            SELECT DISTINCT signature FROM news JOIN fixes USING (error, key) WHERE {SOURCES}""",
        errors=[error for error, _ in changes],
        keys=[key for _, key in changes],
        changes=list(changes.values()),
        **namespace.scope,
    )


async def evidence(
    tx: Transaction, namespace: Namespace, signatures: Collection[int]
) -> dict[int, list[FixEvidence]]:
    """By lesson."""
    rows = await tx.rows(
        f"""SELECT lesson, unexplained, key, text, hazard, source, kind, scope, own_words, instead,
                   {_count("run", "f", str(MOST_FIX_RUNS))} AS runs,
                   {_count("source", "f", "2")} > 1 AS seconded,
                   coalesce(subject <> 0, {_MAY_BE_A_SUBJECTS}) AS of_subject
            FROM (
                SELECT lesson, error, key, {_EARLIEST}, max(hazard) AS hazard,
                       min(kind) AS kind, min(instead) AS instead,
                       bool_or(unexplained) AS unexplained,
                       CASE WHEN count(DISTINCT coalesce(scope, '')) = 1
                            THEN coalesce(min(scope), '') ELSE '' END AS scope,
                       bool_or(reach = 'scope') IS TRUE AS own_words
                FROM fixes WHERE {SOURCES} AND signature = ANY(:signatures)
                AND reach IS DISTINCT FROM 'fallback'
                GROUP BY lesson, error, key) f
            ORDER BY key""",
        signatures=list(signatures),
        **namespace.scope,
    )
    found = defaultdict(list)
    for row in rows:
        values = dict(row._mapping)
        if values.pop("unexplained") and not row.seconded:
            values["hazard"] = row.hazard or UNEXPLAINED
        found[values.pop("lesson")].append(FixEvidence(**values))
    return found


async def by_cause(
    tx: Transaction, namespace: Namespace, keys: Collection[int]
) -> dict[int, list[FixEvidence]]:
    """From the latest runs of each source and scope. Rulings on a lesson's fix hold here too."""
    rows = await tx.rows(
        f"""SELECT f.*, approved_fix, rejected_fixes, r.fix = '' AS removed FROM (
                SELECT *, row_number() OVER (
                    PARTITION BY error, key, scope, source ORDER BY at DESC, event) AS recency
                FROM (SELECT DISTINCT ON (error, key, run, lesson) * FROM fixes
                      WHERE {SOURCES} AND error = ANY(:keys)
                      ORDER BY error, key, run, lesson, at, event) once) f
            LEFT JOIN lesson_rulings r USING (namespace, lesson)
            WHERE recency <= {3 * MOST_FIX_RUNS} OR r.lesson IS NOT NULL""",
        keys=list(keys),
        **namespace.scope,
    )
    return remedies_by_cause(
        {
            **row._mapping,
            "approved": digest(row.text) == row.approved_fix,
            "refused": row.removed or digest(row.text) in (row.rejected_fixes or ()),
        }
        for row in rows
    )


def _count(column: str, row: str, most: str) -> str:
    return f"""(SELECT count(*) FROM (SELECT DISTINCT {column} FROM fixes WHERE {SOURCES}
                AND error = {row}.error AND key = {row}.key LIMIT {most}) agreeing)"""
