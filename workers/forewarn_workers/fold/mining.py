"""Mines fixes from stored runs, in step order, so the order of arrival cannot matter."""

import asyncio
from collections.abc import Mapping
from typing import Any

import structlog

from forewarn_shared.fixes.agreement import rows_of
from forewarn_shared.lessons.sighting import read
from forewarn_workers.feed.lease import Lease
from forewarn_workers.store import fixes

log = structlog.get_logger()


async def review_fixes(lease: Lease, since: Mapping[tuple[str, str], float]) -> fixes.Touched:
    """Mines each run afresh from the given time."""
    runs = await fixes.steps_to_mine(lease.tx, lease.name, since)
    if not runs:
        return fixes.Touched(set(), set())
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
                rows.extend(row for row in rows_of(steps) if row["at"] >= since[run, source])
                events.extend(one.event.id for one in steps if one.event.at >= since[run, source])
            except Exception:
                # One run that the rules cannot read must not hold up the namespace.
                log.exception("run_not_mined", namespace=lease.name, run=run)

    await asyncio.to_thread(mine)
    return await fixes.replace(lease.tx, lease.namespace, events, rows)
