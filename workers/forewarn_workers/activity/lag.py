"""Samples of how many events wait for a worker: in the stream, or stored and not yet folded."""

import time

from forewarn_shared.requests import SCRATCH_PREFIX
from forewarn_workers.activity.rules import minute_of
from forewarn_workers.monitoring.lag import lag_by_namespace
from forewarn_workers.services import Services
from forewarn_workers.store import activity

_EVERY = 10.0


async def waiting_events(services: Services) -> dict[str, int]:
    return {
        name: lag.events_to_ingest + lag.events_to_fold
        for name, lag in (await lag_by_namespace(services)).items()
        if not name.startswith(SCRATCH_PREFIX)
    }


async def sample_lag(services: Services) -> None:
    """One round of a worker's. A minute keeps its highest sample, so any number may take them."""
    waiting = await waiting_events(services)
    async with services.database.statements() as tx:
        await activity.add_lag(tx, minute_of(time.time()), waiting)
    await services.pause(_EVERY)
