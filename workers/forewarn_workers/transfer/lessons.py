"""Turns DriftGuard's chains into recorded events, one for each sighting that is not counted yet."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.lessons.serving import why_withheld
from forewarn_shared.lessons.sighting import action_of, chain_of
from forewarn_shared.privacy.redaction import redact_text
from forewarn_shared.review import DAY
from forewarn_shared.text import clean_text, cut
from forewarn_shared.wire.schema import Recorded
from forewarn_workers.feed.lease import Lease
from forewarn_workers.fold.rebuilding import fold_queued
from forewarn_workers.store import events, lessons, transfer
from forewarn_workers.transfer.driftguard import Chain
from forewarn_workers.transfer.files import Report

SOURCE = "driftguard"
MOST_SIGHTINGS = 10_000


@dataclass
class Draft:
    """One lesson. Its event is that of its last sighting."""

    event: Recorded
    signature: int
    error: int
    first_seen: float
    frequency: int = 0

    def sighting(self, number: int) -> Recorded:
        # From the content alone, so that every copy of a store gives the same ids.
        identity = f"import-{to_hex(digest(str(self.signature), str(self.error)))}-{number}"
        at = self.first_seen if number == 0 and self.frequency > 1 else self.event.at
        return self.event.model_copy(update={"id": identity, "at": at})


def draft_lessons(
    namespace: str, chains: list[Chain], report: Report, *, ok: bool
) -> dict[int, Draft]:
    """By lesson id. Chains that differ only in ids or secrets are one lesson here."""
    drafts: dict[int, Draft] = {}
    now = time.time()
    for chain in chains:
        written = {name: getattr(chain, name) for name in ("action", "feedback", "outcome")}
        safe = {name: redact_text(clean_text(text)) for name, text in written.items()}
        if not safe["action"].strip():
            report.not_carried["lessons with an empty action"] += 1
            continue
        report.notes["lessons from which a secret was redacted"] += safe != written
        dated = chain.last_seen is not None and 0 <= chain.last_seen <= now + DAY
        report.notes["lessons with no usable time, dated today"] += not dated
        last = min(now, chain.last_seen or now) if dated else now
        first = min(last, max(0.0, chain.first_seen or last))
        texts: dict[str, Any] = {name: cut(text) for name, text in safe.items()}
        event = Recorded(
            v=1, id="draft", kind="recorded", at=last, source=SOURCE, ok=ok, imported=True, **texts
        )
        signature = action_of(event).signature
        taught = chain_of(namespace, event, signature)
        assert taught is not None
        draft = drafts.setdefault(taught.id, Draft(event, signature, taught.error, first))
        draft.event.at, draft.first_seen = max(draft.event.at, last), min(draft.first_seen, first)
        draft.frequency += chain.frequency
    for draft in drafts.values():
        beyond = max(0, draft.frequency - MOST_SIGHTINGS)
        report.not_carried[f"sightings beyond {MOST_SIGHTINGS:,} of one lesson"] += beyond
        draft.frequency -= beyond
    return drafts


async def add_lessons(lease: Lease, drafts: dict[int, Draft], report: Report) -> None:
    """Goes by the counts, since the events of an earlier import may have expired."""
    tx, name = lease.tx, lease.name
    await fold_queued(lease)
    counted = await transfer.taught_by(tx, name, SOURCE)
    held = {row.lesson: row.frequency for row in counted}
    # A store that has grown may place an old sighting under another outcome. It is still old.
    room: Counter[tuple[int, bool, str]] = Counter()
    for draft in drafts.values():
        room[draft.signature, draft.event.ok, draft.event.feedback] += draft.frequency
    for row in counted:
        room[row.signature, row.ok, row.feedback] -= row.frequency
    missing: list[tuple[int, Recorded]] = []
    for lesson, draft in drafts.items():
        half, have = (draft.signature, draft.event.ok, draft.event.feedback), held.get(lesson, 0)
        more = max(0, min(draft.frequency - have, room[half]))
        room[half] -= more
        missing += [(lesson, draft.sighting(number)) for number in range(have, have + more)]
    stored = await transfer.stored_events(tx, name, [event.id for _, event in missing])
    new = [(lesson, event) for lesson, event in missing if event.id not in stored]
    await events.insert(tx, name, [event for _, event in new])
    await fold_queued(lease)

    erased = [one for one, e in missing if e.id in stored and stored[e.id].kind == events.ERASED]
    report.not_carried["lessons that were erased here"] += len(set(erased))
    grown = {lesson for lesson, _ in new}
    report.count("lessons", offered=len(drafts.keys() - erased), added=len(grown - held.keys()))
    offered = sum(draft.frequency for draft in drafts.values()) - len(erased)
    report.count("sightings", offered=offered, added=len(new))
    await _note_standing(lease, {lesson: drafts[lesson].signature for lesson in grown}, report)


async def _note_standing(lease: Lease, signatures: dict[int, int], report: Report) -> None:
    settings, notes = lease.services.settings, report.notes
    if SOURCE in lease.namespace.left_out:
        notes[f"lessons not served while the source {SOURCE} is revoked"] += len(signatures)
    notes["lessons worded in lemmas, which is all that DriftGuard keeps"] += len(signatures)
    stale = time.time() - settings.prune_stale_days * DAY
    for lesson in await lessons.unmerged(lease.tx, lease.namespace, set(signatures.values())):
        if lesson.id not in signatures:
            continue
        if why_withheld(lesson) == "quarantined":
            notes["lessons held for review; see forewarn quarantine list"] += 1
        elif lesson.frequency < settings.prune_min_frequency and lesson.last_seen < stale:
            notes["lessons so rare and old that the next prune removes them, unless pinned"] += 1
