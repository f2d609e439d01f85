"""Mines fixes and sequels from stored runs, in step order, whatever their order of arrival."""

from collections.abc import Sequence
from typing import Any

import structlog

from forewarn_shared.causes import place_of
from forewarn_shared.fixes import WINDOW
from forewarn_shared.fixes.agreement import rows_of
from forewarn_shared.lessons.sequels import Sequel, sequels
from forewarn_shared.lessons.tally import period_of
from forewarn_workers.feed.lease import Lease
from forewarn_workers.fold.counting import Reader, standing
from forewarn_workers.store import causes, fixes
from forewarn_workers.store.queues import ToMine

log = structlog.get_logger()


async def mine(lease: Lease, runs: ToMine, read: Reader) -> None:
    """Notes on the lease what is stale now."""
    since = {run: one.at for run, one in runs.items()}
    probing = [run for (run, _), one in runs.items() if one.probing]
    events: list[str] = []
    rows: list[dict[str, Any]] = []
    shown: list[Sequel] = []
    pace = lease.services.pacer.pace()
    for run, bodies in (await fixes.steps_to_mine(lease.tx, lease.name, since, probing)).items():
        steps = standing(lease, await read(bodies))
        try:
            rows += [row for row in rows_of(steps) if row["at"] >= since[run]]
            shown += [one for one in sequels(steps, WINDOW) if one.step.at >= since[run]]
            events += [one.event.id for one in steps if one.event.at >= since[run]]
        except Exception:
            # One run that the rules cannot read must not hold up the namespace.
            log.exception("run_not_mined", namespace=lease.name, run=run[0])
        await pace()
    known = await causes.probed(
        lease.tx, lease.name, {one.about for one in shown if one.how == "passed"}
    )
    found = [
        {"event": step.id, "cause": key, "how": how, "probe": about, "run": step.run, "at": step.at}
        | {"place": place_of(step.context), "source": step.source, "period": period_of(step.at)}
        for how, step, about in shown
        for key in (known.get(about, ()) if how == "passed" else [about])
    ]
    await replace_mined(lease, events, rows, found)


async def replace_mined(
    lease: Lease,
    events: Sequence[str],
    mined: Sequence[dict[str, Any]] = (),
    shown: Sequence[dict[str, Any]] = (),
) -> None:
    if not events:
        return
    changed = await fixes.replace(lease.tx, lease.name, events, mined)
    touched = await causes.replace_sequels(lease.tx, lease.name, events, shown)
    if not (stale := lease.stale).everything:
        stale.actions.update(signature for signature, _, _ in changed)
        stale.remedies.update((cause, key) for _, cause, key in changed)
        stale.causes.update(touched, (cause for _, cause, _ in changed))
