"""How many events wait for a worker: in the stream, or stored and not yet folded."""

import time
from collections.abc import Collection

from forewarn_shared.keys import Keys
from forewarn_shared.requests import SCRATCH_PREFIX
from forewarn_workers.activity.rules import minute_of
from forewarn_workers.ingest.streams import announced, backlog
from forewarn_workers.services import Services
from forewarn_workers.store import activity

_EVERY = 10.0


async def waiting_events(services: Services, names: Collection[str]) -> dict[str, int]:
    async with services.database.statements() as tx:
        unfolded = await activity.unfolded(tx)
    return {
        name: unfolded.get(name, 0) + await backlog(services.redis, Keys(name).events)
        for name in names
    }


async def sample_lag(services: Services) -> None:
    """One round of a worker's. A minute keeps its highest sample, so any number may take them."""
    names = [one for one in await announced(services.redis) if not one.startswith(SCRATCH_PREFIX)]
    waiting = await waiting_events(services, names)
    async with services.database.statements() as tx:
        await activity.add_lag(tx, minute_of(time.time()), waiting)
    await services.pause(_EVERY)
