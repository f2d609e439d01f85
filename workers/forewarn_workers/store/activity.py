"""The fleet's counts by the minute, and samples of how far the workers were behind."""

from collections.abc import Mapping, Sequence

from sqlalchemy import BigInteger, Integer

from forewarn_shared.activity.comparison import Group
from forewarn_shared.activity.shapes import Counts, Measure
from forewarn_shared.controls.document import Experiment
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.schema import table

table("activity", {"minute": Integer}, dict.fromkeys(Counts._fields, BigInteger))
# A namespace has a row only for a minute in which something waited.
table("lag_samples", {"minute": Integer}, {"waiting": BigInteger})

# No namespace has this name. Its samples say that a worker was there to look.
_LOOKED = "@"
_WITHIN = "minute >= :first AND minute <= :last"


async def add(tx: Transaction, namespace: str, changes: Mapping[int, Counts]) -> None:
    """A change may be negative."""
    sums = ", ".join(f"{name} = old.{name} + excluded.{name}" for name in Counts._fields)
    rows = ({"minute": minute, **change._asdict()} for minute, change in changes.items())
    await tx.insert("activity", namespace, rows, f"(namespace, minute) DO UPDATE SET {sums}")
    if lowered := [minute for minute, change in changes.items() if min(change) < 0]:
        await tx.run(
            f"""DELETE FROM activity WHERE namespace = :namespace AND minute = ANY(:minutes)
                AND {" + ".join(Counts._fields)} = 0""",
            namespace=namespace,
            minutes=lowered,
        )


async def span(tx: Transaction, namespace: str) -> tuple[int, int] | None:
    [(first, last)] = await tx.rows(
        "SELECT min(minute), max(minute) FROM activity WHERE namespace = :namespace",
        namespace=namespace,
    )
    return None if first is None else (first, last)


async def totals(tx: Transaction, namespace: str) -> Counts:
    sums = ", ".join(f"coalesce(sum({name}), 0)::bigint" for name in Counts._fields)
    sql = f"SELECT {sums} FROM activity WHERE namespace = :namespace"
    return Counts(*(await tx.rows(sql, namespace=namespace))[0])


async def counts(tx: Transaction, namespace: str, starts: range) -> dict[int, Counts]:
    """By the first minute of each bucket."""
    rows = await tx.rows(
        f"""SELECT minute - minute % :width,
                   {", ".join(f"sum({name})::bigint" for name in Counts._fields)}
            FROM activity WHERE namespace = :namespace AND {_WITHIN} GROUP BY 1""",
        namespace=namespace,
        **_bounds(starts),
    )
    return {start: Counts(*sums) for start, *sums in rows}


async def lag(tx: Transaction, namespace: str, starts: range) -> dict[int, int]:
    rows = await tx.rows(
        f"""SELECT minute - minute % :width, max(waiting) FROM lag_samples
            WHERE namespace IN (:namespace, '{_LOOKED}') AND {_WITHIN} GROUP BY 1""",
        namespace=namespace,
        **_bounds(starts),
    )
    return dict(map(tuple, rows))


def _bounds(starts: range) -> dict[str, int]:
    return {"first": starts[0], "last": starts[-1] + starts.step - 1, "width": starts.step}


async def add_lag(tx: Transaction, minute: int, waiting: Mapping[str, int]) -> None:
    samples = {_LOOKED: 0} | {name: waiting[name] for name in sorted(waiting) if waiting[name]}
    await tx.run(
        """INSERT INTO lag_samples AS old
           SELECT name, :minute, waiting
           FROM unnest(CAST(:names AS text[]), CAST(:waiting AS bigint[])) s (name, waiting)
           ON CONFLICT (namespace, minute) DO UPDATE SET waiting = excluded.waiting
           WHERE excluded.waiting > old.waiting""",
        minute=minute,
        names=list(samples),
        waiting=list(samples.values()),
    )


async def delete_before(tx: Transaction, namespace: str, minute: int) -> None:
    for name in "activity", "lag_samples":
        await tx.run(
            f"DELETE FROM {name} WHERE namespace IN (:namespace, '{_LOOKED}') AND minute < :minute",
            namespace=namespace,
            minute=minute,
        )


# The runs of each experiment, added up by arm.


_AMOUNTS: dict[Measure, str] = {"failed_calls": "failures", "cost": "cost", "tokens": "tokens"}
_MOMENTS = ", ".join(f"sum({one})::bigint AS {one}" for one in ("briefings", "hints", "holds"))


async def arms(
    tx: Transaction, namespace: str, experiments: Sequence[Experiment], since: float, until: float
) -> list[Group]:
    """A family is drawn as a whole, so it counts as one run, with the outcome of its first.

    It belongs to the first experiment that enrolled it, unless it was under way by then.
    """
    amounts = (
        f"ARRAY[sum({one}), sum({one} ^ 2), count(*) FILTER (WHERE {one} > 0)] AS {one}"
        for one in _AMOUNTS.values()
    )
    first_enrolled = "ORDER BY parent IS NOT NULL, began, run) FILTER (WHERE held_out IS NOT NULL)"
    rows = await tx.rows(
        f"""WITH families AS (
                SELECT min(began) AS began, sum(blocked) AS blocked, {_MOMENTS},
                       (array_agg(outcome ORDER BY parent IS NOT NULL, began, run))[1] AS outcome,
                       (array_agg(experiment {first_enrolled})[1] AS experiment,
                       (array_agg(held_out {first_enrolled})[1] AS held_out,
                       {", ".join(f"coalesce(sum({one}), 0) AS {one}" for one in _AMOUNTS.values())}
                FROM run_summaries WHERE namespace = :namespace AND run <> ''
                GROUP BY family HAVING count(experiment) > 0)
            SELECT experiment, held_out, count(*) AS runs, sum(blocked)::bigint AS blocked_calls,
                   count(*) FILTER (WHERE outcome = 'succeeded') AS succeeded,
                   count(*) FILTER (WHERE outcome = 'unknown') AS unknown,
                   count(*) FILTER (WHERE outcome IN ('stopped', 'paused')) AS stopped,
                   {_MOMENTS}, {", ".join(amounts)}
            FROM families JOIN unnest(CAST(:ids AS text[]), CAST(:starts AS float8[]))
                 e (experiment, started_at) USING (experiment)
            WHERE began >= greatest(started_at, :since) AND began < :until
            GROUP BY experiment, held_out""",
        namespace=namespace,
        ids=[one.id for one in experiments],
        starts=[one.started_at for one in experiments],
        since=since,
        until=until,
    )
    shares, found = {one.id: one.share for one in experiments}, []
    for row in rows:
        values = dict(row._mapping)
        sums = {name: tuple(map(float, values.pop(one))) for name, one in _AMOUNTS.items()}
        found.append(Group(**values, share=shares[row.experiment], amounts=sums))
    return found


async def most_briefed(tx: Transaction, namespace: str, since: float, most: int) -> dict[str, int]:
    """The items that most runs of an experiment were briefed on, with how many runs that was."""
    rows = await tx.rows(
        """SELECT item, count(DISTINCT run) FROM events JOIN run_summaries USING (namespace, run),
           jsonb_array_elements_text(
               CASE WHEN kind = 'warned' AND step = 'briefing' THEN body::jsonb->'shown' END) item
           WHERE namespace = :namespace AND kind = 'warned' AND NOT held_out AND began >= :since
           GROUP BY item ORDER BY 2 DESC, item LIMIT :most""",
        namespace=namespace,
        since=since,
        most=most,
    )
    return dict(map(tuple, rows))


async def oldest_going(tx: Transaction, namespace: str, heard_since: float) -> float | None:
    """When the oldest enrolled run began that has not ended, and has been heard of since then."""
    began: float | None = await tx.value(
        """SELECT min(began) FROM run_summaries WHERE namespace = :namespace
           AND experiment IS NOT NULL AND parent IS NULL
           AND NOT finished AND outcome <> 'stopped' AND last_at > :heard_since""",
        namespace=namespace,
        heard_since=heard_since,
    )
    return began
