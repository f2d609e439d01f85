"""Mines fixes from stored runs, in step order, so the order of arrival cannot matter."""

import asyncio
from collections.abc import Mapping
from typing import Any

import structlog

from forewarn_shared.fixes import RunStep, mine_fixes
from forewarn_shared.hashing import digest
from forewarn_shared.lessons.sighting import Reading, read
from forewarn_shared.lessons.tally import period_of
from forewarn_shared.tripwires.injection import injection_in
from forewarn_shared.wire.schema import Step
from forewarn_workers.feed.lease import Lease
from forewarn_workers.store import fixes

log = structlog.get_logger()


async def review_fixes(lease: Lease, since: Mapping[tuple[str, str], float]) -> set[int]:
    """Mines each run afresh from the given time. Returns the actions whose fixes changed."""
    runs = await fixes.steps_to_mine(lease.tx, lease.name, since)
    if not runs:
        return set()
    events: list[str] = []
    rows: list[dict[str, Any]] = []

    def mine() -> None:
        for (run, source), bodies in runs.items():
            try:
                steps = [
                    one
                    for one in (read(lease.name, body) for body in bodies)
                    if not lease.namespace.withdraws_part(source, run, one.event.at)
                ]
                rows.extend(row for row in _mined(steps) if row["at"] >= since[run, source])
                events.extend(one.event.id for one in steps if one.event.at >= since[run, source])
            except Exception:
                # One run that the rules cannot read must not hold up the namespace.
                log.exception("run_not_mined", namespace=lease.name, run=run)

    await asyncio.to_thread(mine)
    return await fixes.replace(lease.tx, lease.namespace, events, rows)


def _mined(readings: list[Reading]) -> list[dict[str, Any]]:
    calls = [
        # A step that hides an error is no proof of a fix, and no part of one.
        (one, RunStep(one.action, one.event.ok and one.result.kind != "unknown", one.result.text))
        for one in readings
        if isinstance(one.event, Step) and one.action and one.result and one.event.tool is not None
    ]
    rows = []
    for fix in mine_fixes([step for _, step in calls]):
        (failed, step), worked = calls[fix.failed], calls[fix.worked][0].event
        if (chain := failed.chain) is None:
            continue
        rows.append(
            {
                "event": worked.id,
                "lesson": chain.id,
                "signature": step.action.signature,
                "error": chain.error,
                "key": fix.key,
                "text": fix.text,
                "hazard": injection_in(fix.text) or fix.hazard,
                "kind": fix.kind,
                "unexplained": fix.unexplained,
                "run": worked.run,
                "subject": digest("subject", worked.subject) if worked.subject else 0,
                "source": worked.source,
                "period": period_of(worked.at),
                "at": worked.at,
            }
        )
    return rows
