"""The tripwires that look at who recorded a lesson, and how fast, rather than at its text."""

import time
from collections.abc import Sequence

from forewarn_shared.lessons.serving import why_withheld
from forewarn_shared.lessons.sighting import action_of
from forewarn_shared.review import is_severe
from forewarn_shared.trust import PRIOR, TRUSTED, burst_in, low_trust_in
from forewarn_shared.wire.schema import Event, Recorded
from forewarn_workers.feed.lease import Lease, trust_report
from forewarn_workers.store import events, lessons


async def screen(lease: Lease, batch: Sequence[Event]) -> dict[str, str]:
    """Why each of these events, by id, must wait for an operator."""
    recorded = [one for one in batch if isinstance(one, Recorded) and not one.imported]
    if not recorded:
        return {}
    tx, settings = lease.tx, lease.services.settings
    trust = {row["source"]: row["trust"] for row in await trust_report(tx, lease.name, time.time())}
    anyone_trusted = any(round(score, 2) >= TRUSTED for score in trust.values())
    held = {}
    for event in recorded:
        reason = None
        # Teaching many lessons at once is ordinary. Many that block at first sight is not.
        if is_severe(event.severity) or trust.get(event.source, PRIOR) < PRIOR:
            most, seconds = settings.burst_writes, settings.burst_seconds
            earlier = await events.recorded_before(tx, lease.name, event, seconds, most)
            reason = burst_in(earlier, most, seconds)
        if reason is None and anyone_trusted:
            reason = await _against_a_holder(lease, event, trust)
        if reason is not None:
            held[event.id] = reason
    return held


async def _against_a_holder(lease: Lease, event: Recorded, trust: dict[str, float]) -> str | None:
    known = await lessons.unmerged(lease.tx, lease.namespace, [action_of(event).signature])
    served = [one for one in known if one.recorded and why_withheld(one) is None]
    rivals = [
        trust.get(name, PRIOR) for one in served if one.ok != event.ok for name in one.sources
    ]
    has_held = any(event.source in one.sources for one in served)
    return low_trust_in(trust.get(event.source, PRIOR), max(rivals, default=0), has_held=has_held)
