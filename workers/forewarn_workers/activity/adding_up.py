"""Keeps the runs' summaries, and the counts by the minute, in step with the stored events.

A run that changes is summarised afresh, and the difference is added. So nothing counts twice,
and a late or erased event needs no rule of its own.
"""

import asyncio
import time
from collections import defaultdict

from forewarn_shared.activity.shapes import Counts
from forewarn_shared.activity.summary import (
    Seen,
    Summary,
    minute_of,
    summarise,
    summarise_loose,
    total,
)
from forewarn_shared.review import DAY
from forewarn_shared.wire.requests import SCRATCH_PREFIX
from forewarn_workers.monitoring.lag import lag_by_namespace
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import activity, arrivals, namespaces, runs
from forewarn_workers.store.arrivals import Unit
from forewarn_workers.store.database import Transaction

_ARRIVALS_AT_ONCE = 100
_RUNS_AT_ONCE = 100
_EVERY = 2.0
# A long run is read again at no more than this many events a second.
LONG_RUN = 5_000
_EVENTS_A_SECOND = 1_000


async def add_up_waiting(services: Services) -> None:
    """One round of a worker's."""
    async with services.database.statements() as tx:
        names = await arrivals.waiting_namespaces(tx, time.time())
    if all([await catch_up(services, name) for name in names]):
        await services.pause(_EVERY)


async def catch_up(services: Services, name: str, patience: float = 2.0) -> bool:
    """Adds up what is stored now. False if some is left after about `patience` seconds."""

    async def waiting() -> tuple[int, int] | None:
        async with services.database.statements() as tx:
            return await arrivals.due_range(tx, name, time.time())

    deadline, goal = time.monotonic() + patience, await waiting()
    left = goal
    while goal and left and left[0] <= goal[1]:
        if time.monotonic() > deadline:
            return False
        async with services.database.transaction() as tx:
            if held := await arrivals.hold(tx, name, wait=False):
                await _add_up_batch(tx, name, time.time())
        if not held:
            await asyncio.sleep(0.05)
        left = await waiting()
    return True


async def add_up_now(services: Services, name: str, units: set[Unit]) -> None:
    """Ahead of their turn, which then changes nothing."""
    async with services.database.transaction() as tx:
        await arrivals.hold(tx, name, wait=True)
        await _add_up_units(tx, name, sorted(units), time.time())


async def _add_up_batch(tx: Transaction, name: str, now: float) -> None:
    await _add_up_units(tx, name, await arrivals.take(tx, name, now, _ARRIVALS_AT_ONCE), now)


async def _add_up_units(tx: Transaction, name: str, units: list[Unit], now: float) -> None:
    # Nobody looks at these, and a summary could outlive the discarding of its namespace.
    if name.startswith(SCRATCH_PREFIX):
        return
    first_kept = minute_of(await _kept_since(tx, name))
    for start in range(0, len(units), _RUNS_AT_ONCE):
        await _add_up(tx, name, set(units[start : start + _RUNS_AT_ONCE]), first_kept, now)


async def _add_up(
    tx: Transaction, name: str, units: set[Unit], first_kept: int, now: float
) -> None:
    old = await runs.added(tx, name, units)
    for unit, before in list(old.items()):
        due = before.summarised_at + before.events / _EVENTS_A_SECOND
        if before.events > LONG_RUN and due > now:
            await arrivals.add(tx, name, unit, due)
            units.remove(unit)
            del old[unit]
    new = await asyncio.to_thread(_summaries, await runs.seen(tx, name, units))
    parts = defaultdict(list)
    for sign, summaries in (-1, old), (1, new):
        for summary in summaries.values():
            for minute, counts in summary.minutes.items():
                parts[minute].append(Counts(*(sign * count for count in counts)))
    changes = {minute: total(part) for minute, part in parts.items() if minute >= first_kept}
    await activity.add(tx, name, {minute: one for minute, one in changes.items() if any(one)})
    await runs.replace(tx, name, old, new, now)


def _summaries(seen: dict[Unit, list[Seen]]) -> dict[Unit, Summary]:
    return {
        unit: summarise(unit.run, events) if unit.run else summarise_loose(events)
        for unit, events in seen.items()
    }


async def expire_activity(services: Services, name: str) -> None:
    """Follows the events, once they have expired."""
    async with services.database.transaction() as tx:
        await arrivals.hold(tx, name, wait=True)
        since = await _kept_since(tx, name)
        await activity.delete_before(tx, name, minute_of(since))
        for unit in await runs.expire(tx, name, since):
            await arrivals.add(tx, name, unit)


async def _kept_since(tx: Transaction, name: str) -> float:
    namespace = await namespaces.load(tx, name)
    return namespace.evidence_from * DAY if namespace else 0


# Samples of how many events wait for a worker: in the stream, or stored and not yet folded.


_LAG_EVERY = 10.0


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
    await services.pause(_LAG_EVERY)
