"""Adds stored events to the counts. Counts commute, so any number of workers do this at once."""

from collections.abc import Iterable, Sequence

import structlog

from forewarn_shared.lessons.sequels import probes_in
from forewarn_shared.lessons.sighting import Reading, read
from forewarn_shared.lessons.tally import Tally, counted_as
from forewarn_shared.wire.keys import Keys
from forewarn_shared.wire.schema import Recorded, Step
from forewarn_workers.feed.lease import Lease
from forewarn_workers.fold.screening import screen
from forewarn_workers.ingest.intake import uncounted
from forewarn_workers.runtime.services import Services
from forewarn_workers.runtime.streams import write_anyway
from forewarn_workers.store import causes, counts, links
from forewarn_workers.store.queues import Stale, ToMine, Unmined

log = structlog.get_logger()


class Reader:
    """Reading is most of the work, so it is done once before any lock is taken, and remembered."""

    def __init__(self, services: Services, name: str) -> None:
        self._services, self._name = services, name
        self._known: dict[str, Reading | None] = {"{}": None}

    async def __call__(self, bodies: Iterable[str]) -> list[Reading]:
        """In order of time. One that the rules fail on is reported, and holds up no other."""
        found, pace = [], self._services.pacer.pace()
        for body in bodies:
            if body not in self._known:
                try:
                    self._known[body] = read(self._name, body)
                except Exception as error:
                    self._known[body] = None
                    log.error("event_not_counted", namespace=self._name, exc_info=error)
                    letter = uncounted(Keys(self._name), body, error)
                    await write_anyway(self._services.redis, *letter)
                await pace()
            found.append(self._known[body])
        return sorted(filter(None, found), key=lambda one: one.event.at)


def standing(lease: Lease, readings: Iterable[Reading]) -> list[Reading]:
    """Those that are counted: not of a part of a source that is revoked."""
    withdrawn = lease.namespace.withdraws_part
    return [one for one in readings if not withdrawn(one.event.source, one.event.run, one.event.at)]


async def tally_of(lease: Lease, readings: Iterable[Reading], tally: Tally) -> Tally:
    pace = lease.services.pacer.pace()
    for reading in readings:
        tally.add(reading)
        await pace()
    return tally


async def count(lease: Lease, readings: Sequence[Reading], shard: int = 0) -> ToMine:
    """Notes on the lease what is stale now, and returns the runs that must be mined."""
    tx, name, readings = lease.tx, lease.name, standing(lease, readings)
    held = await screen(lease, [one.event for one in readings])
    to_mine = await _to_mine(lease, readings)
    runs = {counted_as(one.event) for one in readings if isinstance(one.event, Step | Recorded)}
    tally = await tally_of(lease, readings, Tally(await counts.hold_runs(tx, name, runs), held))
    note_stale(lease.stale, tally)
    recorded = {key[0]: seen.signature for key, seen in tally.lessons.items() if seen.recorded}
    await counts.add(tx, name, tally, shard)
    await links.queue(tx, name, recorded)
    return to_mine


def note_stale(stale: Stale, tally: Tally) -> None:
    if stale.everything:
        return
    for kind in "features", "actions", "causes", "words":
        vars(stale)[kind].update(key for key, *_ in vars(tally)[kind])
    for outcome in tally.outcomes:
        stale.note_scope(outcome["scope"], outcome["at"])


async def _to_mine(lease: Lease, readings: Sequence[Reading]) -> ToMine:
    steps = [(one.event.run, one) for one in readings if isinstance(one.event, Step)]
    tried = [(run, probe) for run, one in steps if run for probe in probes_in(one)]
    known = await causes.probed(lease.tx, lease.name, {probe for _, probe in tried})
    probing = {run for run, probe in tried if probe in known}
    return {
        (run, one.event.source): Unmined(one.event.at, one.event.id, run in probing)
        for run, one in reversed(steps)
        if run is not None
    }
