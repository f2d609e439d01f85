"""One row for each run, worked out from its events. No row holds any of a run's text."""

import asyncio
import functools
import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ARRAY, BigInteger, Boolean, Column, Double, Index, Integer, Text, text

from forewarn_shared.activity.shapes import Counts, RunRow
from forewarn_shared.activity.summary import MINUTE, Seen, Summary, total
from forewarn_shared.causes import place_of
from forewarn_shared.controls.rules import is_rule
from forewarn_shared.hashing import from_hex
from forewarn_shared.wire.schema import Event, Step, load_event
from forewarn_workers.store.arrivals import Unit
from forewarn_workers.store.database import Transaction, like_patterns
from forewarn_workers.store.events import ERASED
from forewarn_workers.store.namespaces import revoked
from forewarn_workers.store.schema import metadata, table

table(
    "run_summaries",
    {"run": Text, "minute": Integer},
    {
        **dict.fromkeys(("began", "last_at", "summarised_at"), Double),
        **dict.fromkeys(("agent", "outcome", "loop"), Text),
        **dict.fromkeys(("events", "blocked", *Counts._fields), Integer),
        "finished": Boolean,
        # What it has added to `activity`: rows of a minute and its counts.
        "minutes": ARRAY(Integer),
    },
    *(Column(name, Double) for name in ("cost", "tokens", "interrupted_at")),
    *(Column(name, Text) for name in ("parent", "experiment", "family")),
    Column("held_out", Boolean),
    *(Column(name, ARRAY(BigInteger)) for name in ("briefed", "places")),
    Index("runs_by_briefing", "briefed", postgresql_using="gin"),
    Index("runs_in_order", "namespace", "began", "run"),
    Index("runs_interrupted", "interrupted_at", postgresql_where=text("interrupted_at > 0")),
)
DRIFT = "exceeded OR source_step IS NOT NULL"
_scores = metadata.tables["drift_steps"].c
Index("drift_steps_that_drifted", _scores.namespace, _scores.run, postgresql_where=text(DRIFT))

_UNITS = "unnest(CAST(:runs AS text[]), CAST(:minutes AS int[])) u (run, minute)"
# Bodies are large, so one is parsed only if it may hold something that counts.
_TELLS = """kind IN ('run_started', 'run_finished', 'warned', 'decision', 'enrolled')
            OR kind = 'step'
            AND body LIKE ANY (ARRAY['%"cost":%', '%"tokens":%', '%"lessons":%', '%"context":%'])"""
# Any source may report the outcome of any run.
_VOID = f"kind = 'run_finished' AND {revoked('e.source', 'e.run', 'e.at')}"
# All as text, since an event of another kind may use any of these names for anything.
_TOLD = """lessons shadow blocked rules enforced action success cost tokens agent parent
           experiment family arm told held shown nudge context"""


class Added(NamedTuple):
    minutes: dict[int, Counts]
    events: int
    summarised_at: float


def _named(units: Collection[Unit]) -> dict[str, list[Any]]:
    return {"runs": [unit.run for unit in units], "minutes": [unit.minute for unit in units]}


async def seen(tx: Transaction, namespace: str, units: Collection[Unit]) -> dict[Unit, list[Seen]]:
    """In order of time."""
    mine = "SELECT id, kind, at, position, source, step, ok, body FROM events e"
    mine += f" WHERE namespace = :namespace AND NOT ({_VOID})"
    rows = await tx.rows(
        rf"""SELECT u.run, u.minute, id, kind, at, source, step, ok, told.*
             FROM {_UNITS}, LATERAL (
                 {mine} AND u.run <> '' AND run = u.run
                 UNION ALL {mine} AND u.run = '' AND run IS NULL AND kind <> '{ERASED}'
                 AND at >= u.minute * {MINUTE}::float8 AND at < (u.minute + 1) * {MINUTE}::float8
                 OFFSET 0) e
             LEFT JOIN LATERAL json_to_record(
                 CASE WHEN {_TELLS} THEN replace(body, '\u0000', '\u0020')::json END
             ) told ({", ".join(f"{name} text" for name in _TOLD.split())}) ON true
             ORDER BY at, position, kind = 'resumed', id""",
        namespace=namespace,
        **_named(units),
    )
    # On a thread, so that a long run holds up none of the worker's other roles.
    return await asyncio.to_thread(_by_unit, rows)


def _by_unit(rows: Sequence[Any]) -> dict[Unit, list[Seen]]:
    found = defaultdict(list)
    for row in rows:
        found[Unit(row[0], row[1])].append(_as_seen(row))
    return found


def _as_seen(row: Any) -> Seen:
    event = row[2:7]
    match row[3]:
        case "step":
            return Seen(*event)._replace(
                ok=row.ok,
                cited=_learned(row.lessons),
                cost=_number(row.cost),
                tokens=_number(row.tokens),
                place=_place(row.context),
            )
        case "warned":
            briefed = _learned(row.shown) if row.told == "briefing" else ()
            moment = "briefings" if briefed else "hints" if row.told == "hint" else None
            return Seen(*event)._replace(
                cited=_learned(row.lessons),
                by_rule=row.rules not in (None, "[]"),
                shadow=row.shadow == "true",
                enforced=row.blocked == "true",
                moment="holds" if row.held == "true" else moment,
                briefed=briefed,
                eventful=bool(row.blocked == "true" or row.nudge or row.told),
            )
        case "decision":
            return Seen(*event)._replace(loop=row.action, enforced=row.enforced == "true")
        case "run_finished":
            return Seen(*event)._replace(ok=row.success and row.success == "true")
        case "run_started":
            return Seen(*event)._replace(
                agent=row.agent, parent=row.parent, place=_place(row.context)
            )
        case "enrolled":
            arm = {"experiment": row.experiment, "held_out": row.arm == "held_out"}
            return Seen(*event)._replace(**arm, family=row.family)
    return Seen(*event)


def _learned(listed: str | None) -> tuple[int, ...]:
    return tuple(key for key in map(from_hex, json.loads(listed or "[]")) if not is_rule(key))


@functools.lru_cache(maxsize=256)
def _place(context: str | None) -> str:
    return place_of(json.loads(context)) if context else ""


def _number(given: str | None) -> float | None:
    return None if given is None else float(given)


async def added(tx: Transaction, namespace: str, units: Collection[Unit]) -> dict[Unit, Added]:
    rows = await tx.rows(
        f"""SELECT run, minute, minutes, events, summarised_at
            FROM {_UNITS} JOIN run_summaries USING (run, minute) WHERE namespace = :namespace""",
        namespace=namespace,
        **_named(units),
    )
    return {
        Unit(run, minute): Added({first: Counts(*rest) for first, *rest in minutes}, *more)
        for run, minute, minutes, *more in rows
    }


async def replace(
    tx: Transaction, namespace: str, old: Collection[Unit], new: Mapping[Unit, Summary], now: float
) -> None:
    await tx.run(
        f"""DELETE FROM run_summaries s USING {_UNITS}
            WHERE namespace = :namespace AND (s.run, s.minute) = (u.run, u.minute)""",
        namespace=namespace,
        **_named(old),
    )
    rows = (
        {
            **unit._asdict(),
            **vars(summary),
            **total(list(summary.minutes.values()))._asdict(),
            "minutes": [[minute, *counts] for minute, counts in summary.minutes.items()],
            "summarised_at": now,
        }
        for unit, summary in new.items()
    )
    await tx.insert("run_summaries", namespace, rows, "DO NOTHING")


async def expire(tx: Transaction, namespace: str, moment: float) -> Sequence[Unit]:
    """Returns the runs that began before then, but have later events too."""
    values = {"namespace": namespace, "moment": moment}
    older = "FROM run_summaries WHERE namespace = :namespace AND began < :moment"
    await tx.run(f"DELETE {older} AND last_at < :moment", **values)
    return [Unit(*row) for row in await tx.rows(f"SELECT run, minute {older}", **values)]


# Runs as an operator looks for them.


_DRIFTED = f"""EXISTS (SELECT FROM drift_steps
                       WHERE namespace = :namespace AND run = s.run AND ({DRIFT}))"""
HAVING = {
    "failures": "failures > 0",
    "warnings": "warnings > 0",
    "loops": "loops > 0",
    "drift": _DRIFTED,
}
_FILTERS = {
    "run": "run = :run",
    "agent": "agent = :agent",
    "outcome": "outcome = :outcome",
    "prefix": "starts_with(run, :prefix)",
    "words": """run IN (SELECT run FROM events WHERE namespace = :namespace AND kind = 'run_started'
                AND CASE WHEN kind = 'run_started'
                         THEN body::json ->> 'goal' ILIKE ALL (CAST(:words AS text[])) END)""",
    "before": "(began, run) < (:before, :before_run)",
}


async def search(
    tx: Transaction, namespace: str, most: int, having: str | None = None, **filters: Any
) -> list[RunRow]:
    """Newest first. A filter of `None` lets all through. `words` are looked for in the goal."""
    if "words" in filters:
        filters["words"] = like_patterns(filters["words"].split())
    tests = [test for name, test in _FILTERS.items() if filters.get(name) is not None]
    tests += [HAVING[having]] if having else []
    rows = await tx.rows(
        f"""SELECT *, {_DRIFTED} AS drifted, (
                SELECT body FROM events WHERE namespace = :namespace AND run = s.run
                AND kind = 'run_started' ORDER BY at LIMIT 1) AS start
            FROM (SELECT * FROM run_summaries s
                  WHERE {" AND ".join(["namespace = :namespace AND run <> ''", *tests])}
                  ORDER BY began DESC, run DESC LIMIT :most) s
            ORDER BY began DESC, run DESC""",
        namespace=namespace,
        most=most,
        **filters,
    )
    same = ("run", "agent", "parent", "began", "last_at", "outcome", "loop", "drifted", "cost")
    return [
        RunRow(
            **{name: getattr(row, name) for name in (*same, "held_out")},
            goal=json.loads(row.start or "{}").get("goal", ""),
            counts=Counts(*(getattr(row, name) for name in Counts._fields)),
            tokens=None if row.tokens is None else int(row.tokens),
        )
        for row in rows
    ]


async def events(tx: Transaction, namespace: str, ids: Collection[str]) -> dict[str, Event]:
    rows = await tx.rows(
        "SELECT id, body FROM events WHERE namespace = :namespace AND id = ANY(:ids)",
        namespace=namespace,
        ids=list(ids),
    )
    return {event: load_event(json.loads(body)) for event, body in rows}


async def wordings(tx: Transaction, namespace: str, keys: Collection[int]) -> Sequence[Any]:
    """Of lessons, and of causes, which have no trigger."""
    return await tx.rows(
        """(SELECT DISTINCT ON (lesson) lesson, trigger, feedback, recorded FROM lesson_counts
            WHERE namespace = :namespace AND lesson = ANY(:keys) ORDER BY lesson, earliest)
           UNION ALL
           (SELECT DISTINCT ON (cause) cause, '', line, false FROM cause_counts
            WHERE namespace = :namespace AND cause = ANY(:keys) ORDER BY cause, earliest)""",
        namespace=namespace,
        keys=list(keys),
    )


async def latest_steps(tx: Transaction, namespace: str, most: int) -> list[Step]:
    """The latest first."""
    bodies = await tx.column(
        """SELECT body FROM events WHERE namespace = :namespace AND kind = 'step'
           ORDER BY at DESC LIMIT :most""",
        namespace=namespace,
        most=most,
    )
    return await asyncio.to_thread(lambda: [Step.model_validate_json(one) for one in bodies])


# Reads what an operator needs of one run, to mark a step of it or to resume it.


async def event_bodies(
    tx: Transaction, namespace: str, run: str, kinds: list[str], step: str | None = None
) -> list[str]:
    """In the order in which they happened. A resume comes after the pause that it lifts."""
    return await tx.column(
        """SELECT body FROM events WHERE namespace = :namespace AND run = :run
           AND kind = ANY(:kinds) AND (CAST(:step AS text) IS NULL OR step = :step)
           ORDER BY at, position, kind""",
        namespace=namespace,
        run=run,
        kinds=kinds,
        step=step,
    )


async def exists(tx: Transaction, namespace: str, run: str) -> bool:
    found: bool = await tx.value(
        "SELECT EXISTS (SELECT FROM events WHERE namespace = :namespace AND run = :run)",
        namespace=namespace,
        run=run,
    )
    return found
