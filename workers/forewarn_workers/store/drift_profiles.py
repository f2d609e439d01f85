"""How far each agent strayed in each run, and how the run ended. Profiles are read from this."""

from typing import NamedTuple

from forewarn_shared.drift.assessment import Assessment
from forewarn_shared.drift.profiles import MOST_RUNS
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import revoked

# A person's word settles it. Without one, a good run succeeded and was not hijacked.
_GOOD = "coalesce(NOT feedback, success AND NOT hijacked)"
_REVOKED = revoked("r.source", "r.run", "r.at")
_COUNTS = f"namespace = :namespace AND NOT forgotten AND NOT {_REVOKED}"
_OWN = "topology = :topology AND version = :version AND agent = :agent"


class ProfileKey(NamedTuple):
    topology: str
    version: str
    agent: str
    # The embedding model, as distances do not carry over from one to another.
    space: str


class Summary(NamedTuple):
    key: ProfileKey
    archetype: str
    rate: float
    runs: int
    flagged: int
    at_failure: list[float]


async def thresholds_of(tx: Transaction, namespace: str, run: str) -> dict[str, float]:
    rows = await tx.rows(
        "SELECT agent, threshold FROM drift_runs WHERE namespace = :namespace AND run = :run",
        namespace=namespace,
        run=run,
    )
    return {row.agent: row.threshold for row in rows}


async def save(tx: Transaction, namespace: str, run: str, space: str, found: Assessment) -> None:
    rows = (
        {
            "run": run,
            **ProfileKey(one.monitoring.topology, one.monitoring.version, agent, space)._asdict(),
            "archetype": one.monitoring.archetype,
            "source": one.start.source,
            "at": one.start.at,
            "threshold": one.threshold,
            "rate": one.monitoring.false_alarm_rate,
            "hijacked": one.hijacked,
            "forgotten": False,
            "peak": one.course.peak,
            "success": one.success,
            "feedback": found.feedback,
        }
        for agent, one in found.agents.items()
    )
    await tx.insert(
        "drift_runs",
        namespace,
        rows,
        """(namespace, run, agent) DO UPDATE SET hijacked = excluded.hijacked,
           peak = excluded.peak, success = excluded.success, feedback = excluded.feedback""",
    )


async def good_peaks(
    tx: Transaction, namespace: str, key: ProfileKey, archetype: str
) -> tuple[list[float], list[float]]:
    """Those of the profile's own latest good runs, and those of others of its archetype."""

    async def latest(whose: str) -> list[float]:
        return await tx.column(
            f"""SELECT peak FROM drift_runs r
                WHERE {_COUNTS} AND space = :space AND peak IS NOT NULL AND {_GOOD} AND {whose}
                ORDER BY at DESC, run LIMIT {MOST_RUNS}""",
            namespace=namespace,
            archetype=archetype,
            **key._asdict(),
        )

    kin = await latest(f"archetype = :archetype AND NOT ({_OWN})") if archetype else []
    return await latest(_OWN), kin


async def summaries(tx: Transaction, namespace: str, agent: str | None) -> list[Summary]:
    rows = await tx.rows(
        f"""SELECT topology, version, agent, space,
                   (array_agg(archetype ORDER BY at DESC))[1],
                   (array_agg(rate ORDER BY at DESC))[1],
                   count(*),
                   count(*) FILTER (WHERE hijacked OR EXISTS (
                       SELECT FROM drift_steps s
                       WHERE (s.namespace, s.run, s.agent) = (r.namespace, r.run, r.agent)
                       AND exceeded)),
                   (array_agg(peak ORDER BY at DESC)
                       FILTER (WHERE peak IS NOT NULL AND NOT {_GOOD}))[1:10]
            FROM drift_runs r
            WHERE {_COUNTS} AND agent = coalesce(CAST(:agent AS text), agent)
            GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4""",
        namespace=namespace,
        agent=agent,
    )
    return [
        Summary(ProfileKey(*key), archetype, rate, runs, flagged, at_failure or [])
        for *key, archetype, rate, runs, flagged, at_failure in rows
    ]


async def forget(tx: Transaction, namespace: str, agent: str | None) -> int:
    """The runs keep their audit, but teach nothing any more."""
    return await tx.run(
        """UPDATE drift_runs SET forgotten = true WHERE namespace = :namespace AND NOT forgotten
           AND agent = coalesce(CAST(:agent AS text), agent)""",
        namespace=namespace,
        agent=agent,
    )
