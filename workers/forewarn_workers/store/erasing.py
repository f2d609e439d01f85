"""Takes text out of the store. An erased event leaves its id, so a redelivery adds nothing."""

import json
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

from forewarn_shared.hashing import digest
from forewarn_workers.store import arrivals
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.events import ERASED
from forewarn_workers.store.lineage import PARENT
from forewarn_workers.store.queues import Stale

# A run, its parent or "", and the hash of its subject or 0.
Tie = tuple[str, str, int]

_PROFILE_RUNS = 1_000
_EVENTS_AT_ONCE = 2_000


class Worded(NamedTuple):
    """Where a table holds text of its own, beside events and facts."""

    # Expressions that pick out a row, and that give its texts.
    key: str
    texts: str
    # What a match does to the row. Without it, the row is deleted.
    change: str | None = None


WORDED = {
    "lesson_counts": Worded("lesson, source, period", "trigger, feedback, outcome, search_text"),
    "cause_counts": Worded(
        "cause, place, source, period", "place, operation, line, name, words, strikes, tools"
    ),
    "sequels": Worded("event, cause", "place"),
    "fixes": Worded("event, lesson", "text, instead, scope"),
    "lesson_rulings": Worded("lesson", "fix", "fix = NULL"),
    "controls": Worded("kind, name", "body::json->'when', body::json->'advice'", "body = NULL"),
    "announcements": Worded("id", "body::json->'text'"),
    # It refers to text by id, but has the names that people give to things. Imports read the rest.
    "audit": Worded(
        "id",
        """ARRAY(SELECT value FROM json_each(details::json) WHERE json_typeof(value) <> 'number'
                 AND action NOT IN ('erased', 'imported'))""",
        "details = '{}'",
    ),
}
# The columns that say what must be served afresh when a row goes: an action's, and a cause's.
_TAUGHT = {
    "lesson_counts": "signature, cause",
    "cause_counts": "NULL, cause",
    "sequels": "NULL, cause",
    "fixes": "signature, error",
    "lesson_rulings": """(SELECT min(signature) FROM lesson_counts c
                          WHERE (c.namespace, c.lesson) = (t.namespace, t.lesson)), lesson""",
}
_OF_RUNS = {
    "lesson_counts": "origins && CAST(:origins AS bigint[])",
    "cause_counts": "origins && CAST(:origins AS bigint[])",
    "sequels": "run = ANY(:runs)",
    "unmined": "run = ANY(:runs)",
    "fixes": "run = ANY(:runs) OR (subject = ANY(:origins) AND subject <> 0)",
    "announcements": "run = ANY(:runs)",
    # Scores hold no text, but they say something of the run.
    "drift_queue": "run = ANY(:runs) OR (run = ANY(:touched) AND event = ANY(:events))",
    "drift_steps": "run = ANY(:runs) OR (run = ANY(:touched) AND event = ANY(:events))",
    "drift_runs": "run = ANY(:runs)",
}


def _may_hold(text: str) -> str:
    """Postgres cannot normalise as we do, so it rules out only plain ASCII that lacks the clue."""
    return rf"""(CAST(:clue AS text) IS NOT NULL AND (
        strpos(lower({text} COLLATE "C"), :clue) > 0 OR {text} ~ '[^\x01-\x7f]|\\[ux]'))"""


def subject_hash(subject: object) -> int:
    return digest("subject", subject) if subject and isinstance(subject, str) else 0


async def keep_ties(tx: Transaction, namespace: str, before: float) -> None:
    """Facts and lessons outlive the events that say whose run they came from."""
    rows = await tx.rows(
        f"""SELECT DISTINCT * FROM (
                SELECT run, CASE WHEN kind = 'run_started' THEN {PARENT} END, subject
                FROM events WHERE namespace = :namespace AND run IS NOT NULL AND at < :before
            ) ties (run, parent, subject) WHERE coalesce(parent, subject) IS NOT NULL""",
        namespace=namespace,
        before=before,
    )
    ties = [(run, parent or "", subject_hash(subject)) for run, parent, subject in rows]
    await tie(tx, namespace, ties, 0.0)


async def ties_around(
    tx: Transaction, namespace: str, runs: Collection[str], subject: str | None = None
) -> list[Any]:
    """Those of the subject's runs, and of these runs and their children. Some runs are hashes."""
    mine, hashed = "WHERE namespace = :namespace", subject_hash(subject)
    values: dict[str, Any] = {"namespace": namespace, "runs": list(runs), "subject": subject}
    stated = await tx.rows(
        f"""SELECT run, '', subject FROM events {mine} AND subject = CAST(:subject AS text)
            AND run IS NOT NULL
            UNION SELECT run, '', subject FROM events {mine} AND run = ANY(:runs)
                  AND subject IS NOT NULL
            UNION SELECT run, {PARENT}, subject FROM events {mine} AND kind = 'run_started'
                  AND {PARENT} = ANY(:runs) AND run IS NOT NULL""",
        **values,
    )
    values |= {"hashed": hashed or None}
    kept = await tx.rows(
        f"""SELECT run, parent, subject FROM run_ties {mine}
            AND (run = ANY(:runs) OR parent = ANY(:runs) OR subject = :hashed)
            UNION SELECT run, '', coalesce(subject, 0) FROM fixes {mine}
                  AND (run = ANY(:runs) OR (subject = :hashed AND subject <> 0))""",
        **values,
    )
    counted = f"{mine} AND origins && CAST(:origins AS bigint[]) AND cardinality(origins) = 2"
    worded = await tx.rows(
        f"""SELECT origins[1], '', origins[2] FROM lesson_counts {counted}
            UNION SELECT origins[1], '', origins[2] FROM cause_counts {counted}""",
        namespace=namespace,
        origins=[hashed, *(digest("run", run) for run in runs)],
    )
    return [*((run, parent, subject_hash(whose)) for run, parent, whose in stated), *kept, *worded]


async def runs_that_outlive_events(tx: Transaction, namespace: str) -> list[str]:
    """In which to look for the run that a hash stands for. Only 0.1.0 left such hashes."""
    every = (
        f"SELECT run FROM {table} WHERE namespace = :namespace AND run IS NOT NULL"
        for table in ("run_ties", "fixes", "drift_runs", "facts")
    )
    return await tx.column(" UNION ".join(every), namespace=namespace)


async def expired_runs_that_wrote_for(
    tx: Transaction, namespace: str, subject: str | None
) -> list[str]:
    """Those that wrote facts for this subject and no other. 0.1.0 kept no more of them."""
    return await tx.column(
        """SELECT run FROM facts f WHERE namespace = :namespace AND subject <> ''
           AND run IS NOT NULL GROUP BY run HAVING bool_and(subject = CAST(:subject AS text))
           AND NOT EXISTS (SELECT FROM events WHERE namespace = :namespace AND run = f.run)""",
        namespace=namespace,
        subject=subject,
    )


async def tie(tx: Transaction, namespace: str, ties: Iterable[Tie], at: float) -> None:
    rows = (
        {"run": run, "run_hash": digest("run", run), "parent": parent, "subject": subject, "at": at}
        for run, parent, subject in ties
    )
    await tx.insert("run_ties", namespace, rows, "DO NOTHING")


async def untie(tx: Transaction, namespace: str, runs: Collection[str]) -> None:
    sql = "DELETE FROM run_ties WHERE namespace = :namespace AND run = ANY(:runs)"
    await tx.run(sql, namespace=namespace, runs=list(runs))


async def expire_ties(tx: Transaction, namespace: str, before: float) -> None:
    """Lets go of the runs of which nothing is left, and then of their ancestors."""
    mine = "WHERE namespace = :namespace"
    while await tx.run(
        f"""DELETE FROM run_ties t {mine} AND at < :before
            AND NOT EXISTS (SELECT FROM events {mine} AND run = t.run)
            AND NOT EXISTS (SELECT FROM events {mine} AND kind = 'run_started'
                            AND {PARENT} = t.run)
            AND NOT EXISTS (SELECT FROM run_ties {mine} AND parent = t.run AND run <> t.run)
            AND NOT EXISTS (SELECT FROM facts {mine} AND run = t.run)
            AND NOT EXISTS (SELECT FROM facts {mine} AND deleted_run = t.run)
            AND NOT EXISTS (SELECT FROM fixes {mine} AND run = t.run)
            AND NOT EXISTS (SELECT FROM sequels {mine} AND run = t.run)
            AND NOT EXISTS (SELECT FROM cause_counts {mine} AND origins[1] = t.run_hash)
            AND NOT EXISTS (SELECT FROM drift_runs {mine} AND run = t.run)
            AND NOT EXISTS (SELECT FROM lesson_counts {mine} AND origins[1] = t.run_hash)""",
        namespace=namespace,
        before=before,
    ):
        pass


async def candidates(
    tx: Transaction, namespace: str, subject: str | None, runs: Collection[str], clue: str | None
) -> AsyncIterator[Any]:
    """Only a text takes a pass over all events. One may come twice."""
    some = "SELECT id, source, at, run, body FROM events WHERE namespace = :namespace"
    for row in await tx.rows(
        f"{some} AND (subject = CAST(:subject AS text) OR run = ANY(:runs))",
        namespace=namespace,
        subject=subject,
        runs=list(runs),
    ):
        yield row
    after = ""
    while clue is not None and (
        page := await tx.rows(
            f"{some} AND id > :after AND {_may_hold('body')} ORDER BY id LIMIT {_EVENTS_AT_ONCE}",
            namespace=namespace,
            after=after,
            clue=clue,
        )
    ):
        for row in page:
            yield row
        after = page[-1].id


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


async def _change(tx: Transaction, table: str, sql: str, stale: Stale, **values: Any) -> int:
    """Takes a statement that calls the table `t`, and notes what it leaves stale."""
    rows = await tx.rows(f"{sql} RETURNING {_TAUGHT.get(table, 'NULL, NULL')}", **values)
    stale.actions.update(action for action, _ in rows if action is not None)
    stale.causes.update(cause for _, cause in rows if cause is not None)
    return len(rows)


async def delete_of_runs(
    tx: Transaction,
    namespace: str,
    runs: Collection[str],
    origins: Collection[int],
    events: Mapping[str, str | None],
    stale: Stale,
) -> int:
    """What a recount does not reach.

    `origins` are the hashes of runs and of the subject, and `events` gives each one's run.
    """
    values = {"namespace": namespace, "runs": list(runs), "origins": list(origins)}
    values |= {"events": list(events), "touched": list({*filter(None, events.values())})}
    deleted = 0
    for table, test in _OF_RUNS.items():
        sql = f"DELETE FROM {table} t WHERE namespace = :namespace AND ({test})"
        deleted += await _change(tx, table, sql, stale, **values)
    return deleted


async def find_wordings(
    tx: Transaction, namespace: str, clue: str | None, matches: Callable[[Any], bool]
) -> dict[str, list[str]]:
    """For each table, the rows that hold the text."""
    doomed = {}
    for table, (key, texts, _) in WORDED.items() if clue is not None else ():
        row, said = f"CAST(ROW({key}) AS text)", f"CAST(json_build_array({texts}) AS text)"
        found = await tx.rows(
            f"SELECT {row}, {said} FROM {table} WHERE namespace = :namespace AND {_may_hold(said)}",
            namespace=namespace,
            clue=clue,
        )
        doomed[table] = [one for one, text in found if matches(json.loads(text))]
    return doomed


async def erase_wordings(
    tx: Transaction, namespace: str, doomed: Mapping[str, list[str]], stale: Stale
) -> dict[str, int]:
    """Gives the number of rows for each table."""
    erased = dict.fromkeys(doomed, 0)
    for table in filter(doomed.get, doomed):
        key, _, change = WORDED[table]
        action = f"UPDATE {table} t SET {change}" if change else f"DELETE FROM {table} t"
        sql = f"{action} WHERE namespace = :namespace AND CAST(ROW({key}) AS text) = ANY(:doomed)"
        erased[table] = await _change(
            tx, table, sql, stale, namespace=namespace, doomed=doomed[table]
        )
    return erased


async def taught_lessons_with_a_fix(tx: Transaction, namespace: str) -> set[int]:
    """Those with an operator's fix, and with evidence."""
    mine = "WHERE namespace = :namespace"
    sql = f"""SELECT lesson FROM lesson_rulings r {mine} AND fix IS NOT NULL AND EXISTS (
                  SELECT FROM lesson_counts {mine} AND lesson = r.lesson
                  UNION ALL SELECT FROM cause_counts {mine} AND cause = r.lesson)"""
    return set(await tx.column(sql, namespace=namespace))


async def drop_fixes(tx: Transaction, namespace: str, lessons: Collection[int]) -> int:
    return await tx.run(
        """UPDATE lesson_rulings SET fix = NULL
           WHERE namespace = :namespace AND lesson = ANY(:lessons) AND fix IS NOT NULL""",
        namespace=namespace,
        lessons=list(lessons),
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
