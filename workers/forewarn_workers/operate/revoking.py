"""Withdraws what a source taught, and gives it back. Its events stay, so nothing is lost."""

import time
from typing import Any

from forewarn_shared.errors import InvalidInput
from forewarn_shared.hashing import to_hex
from forewarn_shared.lessons.serving import served_fix, why_withheld
from forewarn_shared.review import DAY, moment
from forewarn_workers.feed.lease import Lease, trust_report
from forewarn_workers.fold import fold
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
    tx, namespace = lease.tx, lease.namespace
    await fold.fold_queued(lease)
    if scope.source not in {row["source"] for row in await list_sources(tx, namespace)}:
        raise InvalidInput(f"namespace {lease.name} has no source {scope.source}")
    taught = await sources.actions_taught(tx, lease.name, scope.source)
    before, alive = await _texts(lease, taught), await _live_facts(lease)
    await apply_revocations(lease, list(dict.fromkeys([*namespace.revocations, scope])))
    after = await _texts(lease, taught)
    withdrawn = {one for one, _ in before - after}
    gone = alive - await _live_facts(lease)
    await _audit(lease, "source_revoked", actor, scope)
    horizon = namespace.evidence_from * DAY
    reaches_back = not scope.is_whole and horizon > 0 and (scope.since or 0) < horizon
    return {
        "source": scope.source,
        "events": await sources.event_count(tx, lease.name, scope),
        "lessons": sorted(withdrawn),
        "facts": len(gone),
        "runs_shown": await sources.runs_shown(tx, lease.name, withdrawn | gone),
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
    """A whole source is just left out of the sums; a part of one takes a recount of that source."""
    changed = set(revocations) ^ set(lease.namespace.revocations)
    await sources.set_revocations(lease.tx, lease.name, revocations)
    lease.namespace.revocations = revocations
    await drift.queue_verdicts(lease.tx, lease.name, {one.source for one in changed})
    if in_part := {one.source for one in changed if not one.is_whole}:
        await fold.recount(lease, sorted(in_part))
    await fold.serve_everything(lease)


async def _texts(lease: Lease, signatures: list[int]) -> set[tuple[str, str]]:
    """Each text that is served for these actions, with the id of its lesson."""
    found = set()
    for lesson in await lessons.evidence(lease.tx, lease.namespace, signatures):
        if why_withheld(lesson) is None:
            fix = served_fix(lesson, lease.services.settings.fix_min_runs)
            texts = (lesson.trigger, lesson.feedback, lesson.outcome, fix.text if fix else "")
            found |= {(to_hex(lesson.id), text) for text in texts if text}
    return found


async def _live_facts(lease: Lease) -> set[str]:
    stored = await facts.everything(lease.tx, lease.name)
    return {one.id for one in stored if one.status == "alive"}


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
