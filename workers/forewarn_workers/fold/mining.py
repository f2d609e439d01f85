"""Mines fixes and sequels from stored runs, in step order, whatever their order of arrival."""

import asyncio
from collections.abc import Mapping
from typing import Any

import structlog

from forewarn_shared.causes import place_of
from forewarn_shared.fixes import WINDOW
from forewarn_shared.fixes.agreement import rows_of
from forewarn_shared.lessons.sequels import Sequel, sequels
from forewarn_shared.lessons.sighting import read
from forewarn_shared.lessons.tally import period_of
from forewarn_workers.feed.lease import Lease
from forewarn_workers.store import causes, fixes

log = structlog.get_logger()


async def review_fixes(
    lease: Lease, since: Mapping[tuple[str, str], float], probes: Mapping[str, set[int]]
) -> fixes.Touched:
    """Mines each run afresh from the given time. `probes` are what each has just found to work."""
    known = await causes.probed(lease.tx, lease.name, set().union(*probes.values()))
    also = [run for run, tried in probes.items() if not tried.isdisjoint(known)]
    runs = await fixes.steps_to_mine(lease.tx, lease.name, since, also)
    if not runs:
        return fixes.Touched(set(), set())
    events: list[str] = []
    rows: list[dict[str, Any]] = []
    shown: list[Sequel] = []

    def mine() -> None:
        for (run, source), bodies in runs.items():
            try:
                steps = [
                    one
                    for one in (read(lease.name, body) for body in bodies)
                    if not lease.namespace.withdraws_part(source, run, one.event.at)
                ]
                rows.extend(row for row in rows_of(steps) if row["at"] >= since[run, source])
                found = sequels(steps, WINDOW)
                shown.extend(one for one in found if one.step.at >= since[run, source])
                events.extend(one.event.id for one in steps if one.event.at >= since[run, source])
            except Exception:
                # One run that the rules cannot read must not hold up the namespace.
                log.exception("run_not_mined", namespace=lease.name, run=run)

    await asyncio.to_thread(mine)
    touched = await fixes.replace(lease.tx, lease.namespace, events, rows)
    # Steps of earlier batches are mined again if one that came before them arrives late.
    more = {one.about for one in shown if one.how == "passed"}.difference(*probes.values())
    known |= await causes.probed(lease.tx, lease.name, more)
    found = [
        {"event": step.id, "cause": key, "how": how, "probe": about, "run": step.run, "at": step.at}
        | {"place": place_of(step.context), "source": step.source, "period": period_of(step.at)}
        for how, step, about in shown
        for key in (known.get(about, ()) if how == "passed" else [about])
    ]
    touched.causes.update(await causes.replace_sequels(lease.tx, lease.name, events, found))
    return touched
