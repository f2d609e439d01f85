"""Starts and ends the experiments that hold a share of runs out in shadow."""

import time
from dataclasses import replace

from forewarn_shared.controls.hold_out import Experiment
from forewarn_shared.errors import InvalidInput
from forewarn_shared.events import new_id
from forewarn_workers.memory.lease import Lease
from forewarn_workers.steering.recording import record
from forewarn_workers.store import controls
from forewarn_workers.store.database import Transaction


async def list_experiments(tx: Transaction, namespace: str) -> list[Experiment]:
    """The latest first. It is running if its `ended_at` is `None`."""
    found = [Experiment(**one.body) for one in await controls.standing(tx, namespace, "experiment")]
    return sorted(found, key=lambda one: -one.started_at)


async def set_hold_out(lease: Lease, share: float, actor: str) -> Experiment | None:
    """Returns the experiment that now runs. A share of 0 ends it, and another starts anew."""
    if not 0 <= share < 1:
        raise InvalidInput("the share to hold out must be at least 0 and below 1, as in 0.1")
    now, experiments = time.time(), await list_experiments(lease.tx, lease.name)
    if experiments and experiments[0].ended_at is None and experiments[0].share == share:
        return experiments[0]
    for one in experiments:
        if one.ended_at is None:
            await _save(lease, replace(one, ended_at=now), "hold_out_ended", actor)
    if not share:
        return None
    started = Experiment(new_id()[:12], share, now)
    await _save(lease, started, "hold_out_started", actor)
    return started


async def _save(lease: Lease, experiment: Experiment, action: str, actor: str) -> None:
    body, details = vars(experiment), {"experiment": experiment.id, "share": experiment.share}
    await record(
        lease, "experiment", experiment.id, body, action=action, actor=actor, details=details
    )
