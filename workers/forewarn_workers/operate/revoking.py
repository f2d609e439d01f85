"""Withdraws what a source taught, and gives it back. Its events stay, so nothing is lost."""

import contextlib
import math
import time
from collections import defaultdict
from typing import Any

from forewarn_shared.errors import InvalidInput
from forewarn_shared.hashing import to_hex
from forewarn_shared.lessons.serving import served_fix, why_withheld
from forewarn_shared.lessons.tally import period_of
from forewarn_shared.review import DAY, moment
from forewarn_workers.facts.slot import serve_facts
from forewarn_workers.feed.lease import Lease, trust_report
from forewarn_workers.fold.rebuilding import upgrade
from forewarn_workers.fold.recounting import recount, uncounted
from forewarn_workers.fold.settle import serve_afterwards
from forewarn_workers.store import audit, drift, facts, lessons, sources
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import Namespace, Revocation

Row = dict[str, Any]


async def list_sources(tx: Transaction, namespace: Namespace) -> list[Row]:
    """The least trusted first."""
    active = await sources.activity(tx, namespace.name)
    known = {row["source"] for row in await trust_report(tx, namespace.name, time.time())}
    revoked = {one.source: "in part" for one in namespace.revocations}
    revoked |= dict.fromkeys(namespace.left_out, "wholly")
    report = await trust_report(tx, namespace.name, time.time(), {*active, *known, *revoked})
    nothing = {"steps": 0, "lessons": 0}
    rows = [
        {**row, **active.get(row["source"], nothing), "revoked": revoked.get(row["source"])}
        for row in report
    ]
    return sorted(rows, key=lambda row: (row["trust"], row["source"]))


async def revoke(lease: Lease, scope: Revocation, actor: str) -> Row:
    """The lease is best opened with "operator" first, here and in `reinstate`."""
    tx, namespace = lease.tx, lease.namespace
    if not await sources.is_known(tx, namespace, scope.source):
        raise InvalidInput(f"namespace {lease.name} has no source {scope.source}")
    taught = await sources.actions_taught(tx, lease.name, scope.source)
    before, alive = await _texts(lease, taught), await _live_facts(lease)
    is_new = scope not in namespace.revocations
    events = await sources.event_count(tx, lease.name, scope)
    await _withdraw(lease, list(dict.fromkeys([*namespace.revocations, scope])))
    withdrawn = {one for one, _ in before - await _texts(lease, taught)}
    # Of all its facts, since which of them go is known only under the lease.
    shown = await sources.runs_shown(tx, lease.name, withdrawn | alive[scope.source])
    await serve_facts(lease)
    gone = set().union(*alive.values()).difference(*(await _live_facts(lease)).values())
    if is_new:
        await _audit(lease, "source_revoked", actor, scope)
    horizon = namespace.evidence_from * DAY
    reaches_back = not scope.is_whole and horizon > 0 and (scope.since or 0) < horizon
    return {
        "source": scope.source,
        "events": events,
        "lessons": sorted(withdrawn),
        "facts": len(gone),
        "runs_shown": sorted(set().union(*(shown[one] for one in withdrawn | gone))),
        # Older events live on only in counts, from which a run or a period cannot be taken out.
        "not_before": moment(horizon).date().isoformat() if reaches_back else None,
    }


async def reinstate(lease: Lease, source: str, actor: str) -> None:
    kept = [one for one in lease.namespace.revocations if one.source != source]
    if len(kept) == len(lease.namespace.revocations):
        raise InvalidInput(f"source {source} is not revoked")
    await apply_revocations(lease, kept)
    await _audit(lease, "source_restored", actor, Revocation(source))


async def apply_revocations(lease: Lease, revocations: list[Revocation]) -> None:
    await _withdraw(lease, revocations)
    await serve_facts(lease)


async def _withdraw(lease: Lease, revocations: list[Revocation]) -> None:
    """A whole source is just left out of the sums. A run or a time of one is counted again."""
    tx, name, namespace = lease.tx, lease.name, lease.namespace
    await upgrade(lease)
    changed = set(revocations) ^ set(namespace.revocations)
    runs = [(one.run, one.source, 0.0) for one in changed if one.run is not None]
    times = [one for one in changed if one.run is None and not one.is_whole]
    async with uncounted(lease, runs) if runs else contextlib.nullcontext():
        await sources.set_revocations(tx, name, revocations)
        namespace.revocations = revocations
    if times:
        periods = {day for one in times for day in _periods(one, namespace.evidence_from)}
        await recount(lease, {one.source for one in times}, periods)
    # What the sources taught goes first, and then all else that they may have swayed.
    for source in {one.source for one in changed}:
        lease.stale.actions.update(await sources.actions_taught(tx, name, source))
        lease.stale.causes.update(await sources.causes_met(tx, name, source))
    lease.stale.everything = True
    await drift.queue_verdicts(tx, name, {one.source for one in changed})
    serve_afterwards(lease)


def _periods(scope: Revocation, first: int) -> range:
    """The day after too, since a fix may have been found across midnight."""
    last = period_of(min(scope.until or math.inf, time.time())) + 1
    return range(max(first, period_of(scope.since or 0)), last + 1)


async def _texts(lease: Lease, signatures: list[int]) -> set[tuple[str, str]]:
    """Each text that is served for these actions, with the id of its lesson."""
    found = set()
    for lesson in await lessons.evidence(lease.tx, lease.namespace, signatures):
        if why_withheld(lesson) is None:
            fix = served_fix(lesson, lease.services.settings.fix_min_runs)
            texts = (lesson.trigger, lesson.feedback, lesson.outcome, fix.text if fix else "")
            found |= {(to_hex(lesson.id), text) for text in texts if text}
    return found


async def _live_facts(lease: Lease) -> dict[str, set[str]]:
    """Their ids, by source."""
    found = defaultdict(set)
    for one in await facts.everything(lease.tx, lease.name):
        if one.status == "alive":
            found[one.source].add(one.id)
    return found


async def _audit(lease: Lease, action: str, actor: str, scope: Revocation) -> None:
    await audit.append(
        lease.tx,
        lease.name,
        at=time.time(),
        action=action,
        actor=actor,
        source=scope.source,
        run=scope.run,
        details={name: at for name in ("since", "until") if (at := getattr(scope, name))},
    )
