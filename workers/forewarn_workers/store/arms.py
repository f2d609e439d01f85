"""The runs of each experiment, added up by arm."""

from collections.abc import Sequence

from forewarn_shared.controls.hold_out import Experiment
from forewarn_workers.activity.comparison import Group
from forewarn_workers.activity.shapes import Measure
from forewarn_workers.store.database import Transaction

_AMOUNTS: dict[Measure, str] = {"failed_calls": "failures", "cost": "cost", "tokens": "tokens"}


async def groups(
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
                SELECT min(began) AS began, sum(blocked) AS blocked,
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
                   {", ".join(amounts)}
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
