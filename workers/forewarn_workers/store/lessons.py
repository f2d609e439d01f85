"""Reads the evidence on lessons and their actions, and keeps the rulings on them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from typing import Any

from forewarn_shared.errors import InvalidInput
from forewarn_shared.hashing import to_hex
from forewarn_shared.lessons.evidence import (
    ActionEvidence,
    LessonEvidence,
    Ruling,
    Success,
    WarningRecord,
    is_operator,
    marked_hash,
    marked_time,
)
from forewarn_shared.lessons.memory import ANY_ERROR, lesson_id
from forewarn_shared.lessons.outages import LONGEST
from forewarn_shared.lessons.serving import by_first_sighting, merged
from forewarn_workers.store import fixes, links
from forewarn_workers.store.database import Transaction, like_patterns
from forewarn_workers.store.namespaces import SOURCES, Namespace

_MOST_WORDS = 12
_RULING = [field.name for field in fields(Ruling)]
_WORDING = ", ".join(
    f"(array_agg({column} ORDER BY earliest))[1] AS {column}"
    for column in ("trigger", "feedback", "outcome", "search_text", "tripwire")
)
# Rows from 0.1.0 do not say, but have the hash of a subject after that of their run.
_OF_SUBJECT = "coalesce(of_subject, cardinality(origins) > 1)"


async def unmerged(
    tx: Transaction, namespace: Namespace, signatures: Collection[int]
) -> list[LessonEvidence]:
    rows = await tx.rows(
        f"""SELECT totals.*, coalesce(root, id) AS root, r.lesson IS NOT NULL AS ruled,
                   {", ".join(_RULING)},
                   (SELECT count(DISTINCT event) FROM outcomes
                    WHERE {SOURCES} AND signature = totals.signature AND lesson = id
                    AND outage IS NOT NULL AND at - outage <= {LONGEST}) AS in_outages
            FROM (SELECT lesson AS id, signature, ok, recorded, sum(frequency) AS frequency,
                         sum(runs) AS runs, max(severity) AS severity, max(last_seen) AS last_seen,
                         min(earliest) AS earliest, array_agg(source) AS sources,
                         array_agg(earliest) AS marks,
                         (array_agg({_OF_SUBJECT} ORDER BY earliest))[1] AS of_subject,
                         bool_or(harmful) IS TRUE AS harmful,
                         (array_agg(about ORDER BY about IS NULL, earliest))[1] AS about,
                         (array_agg(cause ORDER BY kind IS NULL, earliest DESC))[1] AS cause,
                         (array_agg(kind ORDER BY kind IS NULL, earliest DESC))[1] AS kind,
                         {_WORDING}
                  FROM lesson_counts WHERE {SOURCES} AND signature = ANY(:signatures)
                  GROUP BY lesson, signature, ok, recorded) totals
            LEFT JOIN lesson_rulings r ON r.namespace = :namespace AND r.lesson = id
            LEFT JOIN links l ON l.namespace = :namespace AND l.lesson = id""",
        signatures=list(signatures),
        **namespace.scope,
    )
    mined = await fixes.evidence(tx, namespace, {row.signature for row in rows}) if rows else {}
    marks = {
        row.signature: {name: row._mapping[name] for name in _RULING if "removed" in name}
        for row in rows
        if row.removed_as and to_hex(row.id) == lesson_id(namespace.name, row.signature, ANY_ERROR)
    }
    found = []
    for row in rows:
        values = dict(row._mapping)
        if not values.pop("ruled") and not row.recorded:
            values |= marks.get(row.signature, {})
        ruling = Ruling(*(values.pop(name) for name in _RULING))
        by, at = ruling.removed_by, ruling.removed_at
        if (
            by
            and at
            and not is_operator(by)
            and any(one.covers(by, None, at) for one in namespace.revocations)
        ):
            ruling.removed_as = ruling.removed_at = None
        values["sources"] = by_first_sighting(zip(row.sources, values.pop("marks"), strict=True))
        values["frequency"] -= values["in_outages"]
        found.append(
            LessonEvidence(**values, origins=[], ruling=ruling, fixes=mined.get(row.id, []))
        )
    return found


async def evidence(
    tx: Transaction, namespace: Namespace, signatures: Collection[int]
) -> list[LessonEvidence]:
    """The lessons of these actions, each with the counts of those that are merged with it."""
    wanted = set(signatures)
    found = await unmerged(tx, namespace, await links.with_linked(tx, namespace.name, wanted))
    return [lesson for lesson in merged(found) if lesson.signature in wanted]


async def actions(
    tx: Transaction, namespace: Namespace, signatures: Collection[int]
) -> dict[int, ActionEvidence]:
    totals = {signature: ActionEvidence() for signature in signatures}
    if not totals:
        return totals
    # Rows from 0.1.0 counted only steps, so each of those stands for a run.
    for row in await tx.rows(
        f"""SELECT signature, source, failures, successes, worked_in, worked_at,
                   coalesce(failed_runs, failures) AS failed_runs,
                   coalesce(worked_runs, successes) AS worked_runs
            FROM action_counts WHERE {SOURCES} AND signature = ANY(:signatures)""",
        signatures=list(signatures),
        **namespace.scope,
    ):
        total, runs = totals[row.signature], row.worked_in
        total.failures += row.failures
        total.successes += row.successes
        total.failed_runs += row.failed_runs
        total.worked_runs += row.worked_runs
        total.worked += [
            Success(marked_time(one), row.source, marked_hash(one)) for one in runs or ()
        ]
        total.worked += [
            Success(at, row.source, hash(at) if runs is None else None) for at in row.worked_at
        ]
    return totals


async def signatures(tx: Transaction, namespace: str, seen_before: float) -> list[int]:
    """The actions that have a lesson which was last seen before then."""
    return await tx.column(
        """SELECT DISTINCT signature FROM lesson_counts WHERE namespace = :namespace
           GROUP BY signature, lesson HAVING max(last_seen) < :before ORDER BY signature""",
        namespace=namespace,
        before=seen_before,
    )


async def suspect_actions(tx: Transaction, namespace: Namespace) -> list[int]:
    """Those with a wording that tripped a wire, or with a hazardous fix."""
    return await tx.column(
        f"""SELECT signature FROM lesson_counts WHERE {SOURCES} AND tripwire <> ''
            UNION SELECT signature FROM fixes WHERE {SOURCES} AND hazard IS NOT NULL""",
        **namespace.scope,
    )


async def current_id(tx: Transaction, namespace: str, lesson: int) -> int:
    """An id that an upgrade has replaced has no counts, and a link to the id that it has become."""
    if await signature_of(tx, namespace, lesson) is not None:
        return lesson
    return await links.root_of(tx, namespace, lesson) or lesson


async def signature_of(tx: Transaction, namespace: str, lesson: int) -> int | None:
    signature: int | None = await tx.value(
        "SELECT signature FROM lesson_counts WHERE namespace = :namespace AND lesson = :lesson",
        namespace=namespace,
        lesson=lesson,
    )
    return signature


async def ranked(
    tx: Transaction, namespace: Namespace, words: Sequence[str], most: int, skip: int = 0
) -> list[tuple[int, int]]:
    """Id and signature of the lessons that hold all the words, the most frequent first."""
    holding = "".join(
        f" AND lesson IN ({holders(f':word{n}', 'lesson')})" for n in range(len(words))
    )
    rows = await tx.rows(
        f"""SELECT lesson, signature FROM lesson_counts WHERE {SOURCES}{holding}
            GROUP BY lesson, signature ORDER BY sum(frequency) DESC, max(last_seen) DESC, lesson
            LIMIT :most OFFSET :skip""",
        most=most,
        skip=skip,
        **word_values(words),
        **namespace.scope,
    )
    return [(lesson, signature) for lesson, signature in rows]


def word_values(words: Sequence[str]) -> dict[str, Any]:
    if len(words) > _MOST_WORDS:
        raise InvalidInput(f"search for up to {_MOST_WORDS} words at a time")
    return {f"word{number}": pattern for number, pattern in enumerate(like_patterns(words))}


def holders(word: str, column: str) -> str:
    """SQL for this column of the lessons that hold the word, in their chain or in a fix."""
    return f"""SELECT {column} FROM lesson_counts WHERE {SOURCES} AND (
        concat_ws(' ', trigger, feedback, outcome) ILIKE {word} OR lesson IN (
            SELECT lesson FROM fixes WHERE {SOURCES} AND text ILIKE {word} UNION
            SELECT lesson FROM lesson_rulings WHERE namespace = :namespace AND fix ILIKE {word}))"""


async def of_cause(tx: Transaction, namespace: Namespace, cause: int, most: int) -> list[int]:
    """The actions that have met it, those of most runs first."""
    return await tx.column(
        f"""SELECT signature FROM lesson_counts WHERE {SOURCES} AND cause = :cause
            GROUP BY signature ORDER BY sum(runs) DESC, sum(frequency) DESC, signature
            LIMIT :most""",
        cause=cause,
        most=most,
        **namespace.scope,
    )


async def worded_as(tx: Transaction, namespace: Namespace, trigger: str) -> list[int]:
    """The lessons of steps whose call is shown as this template."""
    sql = f"""SELECT DISTINCT lesson FROM lesson_counts WHERE {SOURCES} AND trigger = :trigger
              AND (harmful OR NOT recorded)"""
    return await tx.column(sql, trigger=trigger, **namespace.scope)


async def warning_record(
    tx: Transaction, namespace: Namespace, lessons: Sequence[LessonEvidence]
) -> dict[int, WarningRecord]:
    """By lesson, over all the lessons that are merged with it."""
    pairs = {(lesson.id, member) for lesson in lessons for member in lesson.members}
    rows = await tx.rows(
        f"""SELECT id, sum(given), sum(blocked), sum(came_true), sum(proved_false), sum(fixed),
                   max(last_given)
            FROM unnest(CAST(:ids AS bigint[]), CAST(:members AS bigint[])) g (id, lesson)
            JOIN warning_counts USING (lesson) WHERE {SOURCES} GROUP BY id""",
        ids=[one for one, _ in pairs],
        members=[member for _, member in pairs],
        **namespace.scope,
    )
    found = {lesson: WarningRecord(*counts) for lesson, *counts in rows}
    return {lesson.id: found.get(lesson.id, WarningRecord()) for lesson in lessons}


async def rule(tx: Transaction, namespace: str, changes: Mapping[int, Mapping[str, Any]]) -> None:
    """Sets fields of each lesson's `Ruling`; all must set the same fields."""
    if changes:
        columns = [name for name in _RULING if name in next(iter(changes.values()))]
        updates = ", ".join(f"{name} = excluded.{name}" for name in columns)
        rows = ({"lesson": lesson, **values} for lesson, values in changes.items())
        await tx.insert(
            "lesson_rulings", namespace, rows, f"(namespace, lesson) DO UPDATE SET {updates}"
        )
