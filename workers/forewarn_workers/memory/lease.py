"""A namespace held for writing: one transaction, whose changes join the feed as it commits."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.errors import ForewarnError
from forewarn_shared.feed import Change, Entry, Position, encode_change
from forewarn_shared.hashing import digest
from forewarn_workers.answering import refuse_if_revoked
from forewarn_workers.facts.trust import trust_counts
from forewarn_workers.feed.publishing import publish
from forewarn_workers.memory.crediting import credit_for
from forewarn_workers.memory.evidence import LessonEvidence
from forewarn_workers.memory.serving import is_quarantined, memory_of, subjects_words
from forewarn_workers.services import Services
from forewarn_workers.store import (
    audit,
    controls,
    counts,
    credits,
    lessons,
    links,
    memories,
    namespaces,
    words,
)
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import Namespace


class Busy(Exception):
    """Another worker holds the lease."""


class Lease:
    def __init__(self, services: Services, tx: Transaction, namespace: Namespace) -> None:
        self.services, self.tx, self.namespace = services, tx, namespace
        self.name = namespace.name
        # Lifts the cap on the rate of counts, for a client that waits to see its own.
        self.send_all_counts = False
        self.entries: list[Entry] = []
        self.facts: list[Entry] = []
        # Sources whose wins or losses have changed.
        self.credited: set[str] = set()
        # Sends every replica the modes, rules and experiment as they stand at the commit.
        self.controls_changed = False
        self._new_epoch = False

    def touch(self, features: Iterable[int]) -> None:
        self.namespace.unsent = list(dict.fromkeys([*self.namespace.unsent, *features]))

    async def serve(self, signatures: Collection[int]) -> None:
        """Works out afresh what is served for these actions."""
        if not signatures:
            return
        tx, settings = self.tx, self.services.settings
        signatures = await links.with_linked(tx, self.name, signatures)
        taught, texts = defaultdict(list), {}
        for lesson in await lessons.evidence(tx, self.namespace, signatures):
            taught[lesson.signature].append(lesson)
            texts[digest(lesson.search_text)] = lesson.search_text
            if is_quarantined(lesson) and not lesson.ruling.flagged:
                await self._flag(lesson)
        actions = await lessons.actions(tx, self.namespace, taught)
        judged = {one.id: one for found in taught.values() for one in found}
        earned = {one: credit_for(seen, actions[seen.signature]) for one, seen in judged.items()}
        members = {member for lesson in judged.values() for member in lesson.members}
        given = {one: credit for one, credit in earned.items() if credit}
        self.credited |= await credits.replace(tx, self.name, members, given)
        rare = {signature: subjects_words(found) for signature, found in taught.items()}
        common = await words.common(tx, self.namespace, set().union(*rare.values()))
        made = {
            one: memory_of(one, actions[one], taught[one], settings, common)
            for one in sorted(taught)
        }
        served = [memory for memory in made.values() if memory is not None]
        hidden = {signature: found - common for signature, found in rare.items()}
        self.entries += await memories.write(tx, self.name, served, texts, hidden)
        emptied = [signature for signature, memory in made.items() if memory is None]
        self.entries += await memories.delete(tx, self.name, emptied)

    async def _flag(self, lesson: LessonEvidence) -> None:
        await lessons.rule(self.tx, self.name, {lesson.id: {"flagged": True}})
        await audit.append(
            self.tx,
            self.name,
            at=time.time(),
            action="lesson_quarantined",
            actor="tripwire",
            source=next(iter(lesson.sources)),
            lesson=lesson.id,
            details={"reason": lesson.tripwire},
        )

    def start_epoch(self, after: int = 0) -> None:
        """Makes every replica reload, for a change that is too large to describe."""
        epoch = namespaces.next_epoch(max(after, self.namespace.position.epoch))
        self.namespace.position = Position(epoch, 0)
        self._new_epoch = True

    def scrub(self) -> None:
        """Rids the feed and the snapshot of text that was erased; a new epoch replaces both."""
        self.start_epoch()

    async def _write_change(self) -> bool:
        namespace = self.namespace
        if self._new_epoch:
            namespace.unsent, self.entries, self.facts = [], [], []
            await namespaces.clear_outbox(self.tx, self.name, namespace.position)
        totals = await counts.feature_totals(self.tx, namespace, self._features_to_send())
        if self.credited and not self._new_epoch:
            totals += await trust_counts(self.tx, self.name, self.credited)
        steering = b""
        if self.controls_changed:
            steering = (await controls.load(self.tx, self.name)).encoded.encode()
        changed = bool(totals or self.entries or self.facts or steering or self._new_epoch)
        if changed:
            namespace.position = namespace.position.next()
            change = Change(namespace.position, totals, self.entries, self.facts, steering)
            data = encode_change(change, FEATURES_VERSION)
            await namespaces.add_to_outbox(self.tx, self.name, namespace.position, data)
        await namespaces.save(self.tx, namespace)
        return changed

    def _features_to_send(self) -> list[int]:
        """A token bucket that holds one second's worth, so a client's work has a ceiling."""
        namespace, now = self.namespace, time.time()
        rate = self.services.settings.feed_counts_per_second
        since = min(now, max(namespace.counts_sent_at, now - 1))
        room = len(namespace.unsent) if self.send_all_counts else int((now - since) * rate)
        features, namespace.unsent = namespace.unsent[:room], namespace.unsent[room:]
        namespace.counts_sent_at = since + len(features) / rate
        return features


@asynccontextmanager
async def leased(
    services: Services, name: str, *, wait: bool = True, dry_run: bool = False
) -> AsyncIterator[Lease]:
    """Creates the namespace on first use. Without `wait`, raises `Busy` if it is held.

    A dry run does all the work and then rolls it back, so that its report is exact.
    """
    async with services.database.transaction() as tx:
        if not await namespaces.take_lease(tx, name, wait=wait):
            raise Busy
        namespace = await namespaces.load(tx, name) or Namespace(
            name, Position(namespaces.next_epoch(), 0), FEATURES_VERSION, 0, [], 0.0, []
        )
        if namespace.features_version > FEATURES_VERSION:
            raise ForewarnError(f"namespace {name} is served by a newer release; upgrade this one")
        refuse_if_revoked(namespace)
        lease = Lease(services, tx, namespace)
        if namespace.maybe_restored:
            lease.start_epoch()
        yield lease
        if dry_run:
            await tx.connection.rollback()
            return
        changed = await lease._write_change()
    if changed:
        await publish(services, name)
    if lease.entries or lease.facts or lease._new_epoch:
        await services.ring("embed")
