"""A namespace opened for writing: one transaction, whose changes join the feed as it commits."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from redis.exceptions import ResponseError

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.errors import ForewarnError
from forewarn_shared.hashing import digest
from forewarn_shared.lessons.causes import entry_of, rare_in
from forewarn_shared.lessons.evidence import LessonEvidence
from forewarn_shared.lessons.serving import credit_for, is_quarantined, memory_of, subjects_words
from forewarn_shared.trust import trust, trust_key
from forewarn_shared.wire.feed import (
    HEADER_SIZE,
    Change,
    Entry,
    Position,
    encode_change,
    position_of,
)
from forewarn_shared.wire.keys import HEAD_LIFE_MS, Keys
from forewarn_workers.runtime.requests import refuse_if_revoked
from forewarn_workers.runtime.services import Services, is_outage
from forewarn_workers.store import (
    audit,
    causes,
    controls,
    lessons,
    links,
    memories,
    namespaces,
    queues,
    words,
)
from forewarn_workers.store import sources as sources_store
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import Lock, Namespace
from forewarn_workers.store.queues import Stale

# Moves committed changes from the outbox to Redis.


# A replica that falls further behind than this reloads from a snapshot.
_FEED_LENGTH = 512


async def stored_position(services: Services, name: str) -> Position | None:
    """That of the snapshot in Redis."""
    return position_of(await services.redis.getrange(Keys(name).snapshot, 0, HEADER_SIZE - 1))


async def publish(services: Services, name: str, at_least: Position | None = None) -> None:
    """`at_least` is a position known to be committed, for the head to name in any case."""
    async with services.database.statements() as tx:
        changes = await namespaces.outbox(tx, name)
        head = changes[-1][0] if changes else at_least
        if head is None:
            return
        keys, pipeline = Keys(name), services.redis.pipeline(transaction=False)
        for position, change in changes:
            pipeline.xadd(keys.feed, {"change": change}, id=str(position), maxlen=_FEED_LENGTH)
        if any(position.sequence == 1 for position, _ in changes):
            # Earlier epochs are void, and may hold text that has been erased since.
            start = Position(head.epoch, 0)
            pipeline.xtrim(keys.feed, minid=str(start), approximate=False)
            if (await stored_position(services, name) or start) < start:
                pipeline.delete(keys.snapshot)
        pipeline.set(keys.head, str(head), px=HEAD_LIFE_MS)
        for result in await pipeline.execute(raise_on_error=False):
            # An entry's id is its position, so Redis itself refuses one that is there already.
            if isinstance(result, ResponseError) and "equal or smaller" not in str(result):
                raise result
        if changes:
            await namespaces.clear_outbox(tx, name, head)


# The one place where a source's trust is put together.


async def trust_report(
    tx: Transaction, namespace: str, now: float, sources: Collection[str] | None = None
) -> list[dict[str, Any]]:
    """Each source's record with its `trust`, the most trusted first."""
    from_lessons = await sources_store.credit_totals(tx, namespace, sources)
    records = await sources_store.records(tx, namespace, sources)
    report = []
    for source in records.keys() | from_lessons.keys():
        record = records.get(source, sources_store.Record(source))
        confirmed, refuted, at = from_lessons.get(source, (0, 0, 0.0))
        wins, losses = record.wins + confirmed, record.losses + refuted
        # Idle since the last ruling, not the last write: volume must not keep a score fresh.
        decided = max(record.last_decided, at)
        whole = replace(record, wins=wins, losses=losses, last_decided=decided)
        report.append({**vars(whole), "trust": trust(wins, losses, now - decided)})
    return sorted(report, key=lambda row: (-row["trust"], row["source"]))


async def trust_counts(
    tx: Transaction, namespace: str, sources: Collection[str] | None = None
) -> list[tuple[int, int, int, int]]:
    """The records as the feed carries them; of all sources, only those that are not blank."""
    return [
        (trust_key(row["source"]), row["losses"], row["wins"], int(row["last_decided"]))
        for row in await trust_report(tx, namespace, 0.0, sources)
        if sources is not None or row["wins"] or row["losses"]
    ]


async def trust_of(
    tx: Transaction, namespace: str, now: float, sources: Collection[str]
) -> dict[str, float]:
    return {row["source"]: row["trust"] for row in await trust_report(tx, namespace, now, sources)}


async def credit_source(lease: "Lease", now: float, winners: set[str], losers: set[str]) -> None:
    """A source on both sides gains and loses nothing, or it could farm trust against itself."""
    for source in winners ^ losers:
        won = source in winners
        record = sources_store.Record(source, wins=int(won), losses=int(not won), last_decided=now)
        await sources_store.add_record(lease.tx, lease.name, record)
        lease.credited.add(source)


# Seconds for which a committed change waits for Redis.
_PATIENCE = 3.0
DELAYED = "It is saved, but has not reached agents yet. Workers send it once their servers answer."


class Busy(Exception):
    """Another worker holds the lock."""


class Lease:
    """Only one is held at a time, and so its holder does nothing long.

    Work that is long comes before `take`, under a lock that keeps out less; see `leased`.
    """

    def __init__(self, services: Services, tx: Transaction, name: str) -> None:
        self.services, self.tx, self.name = services, tx, name
        self.namespace = Namespace(
            name, Position(namespaces.next_epoch(), 0), FEATURES_VERSION, 0, []
        )
        self.counts: list[tuple[int, int, int, int]] = []
        self.entries: list[Entry] = []
        self.facts: list[Entry] = []
        self._causes: list[Entry] = []
        # Sources whose wins or losses have changed.
        self.credited: set[str] = set()
        # Sends every replica the modes, rules and experiment as they stand at the commit.
        self.controls_changed = False
        # It is queued at the commit, for a later turn.
        self.stale = Stale()
        # Run after the commit, unless it was a dry run.
        self.afterwards: Callable[[Services, str], Awaitable[object]] | None = None
        # Set after the commit, if a server was away before replicas could be told.
        self.is_delayed = False
        self._locks: set[Lock] = set()
        self.has_stopped_counting = self._new_epoch = False

    async def lock(self, which: Lock, *, wait: bool = True) -> None:
        if which not in self._locks:
            shared = which == "gate"
            # A worker's turn that a crash loses is back in its queue, and a new epoch begins.
            is_turn = shared and not self._locks
            if not await namespaces.lock(
                self.tx, self.name, which, wait=wait, shared=shared, durable=not is_turn
            ):
                raise Busy
            self._locks.add(which)

    async def take(self, *, wait: bool = True) -> None:
        """Waits for the lease itself, unless it is held already."""
        if "lease" not in self._locks:
            await self.lock("lease", wait=wait)
            await self._load()
            refuse_if_revoked(self.namespace)
            if self.namespace.maybe_restored:
                self.start_epoch()

    async def stop_counting(self) -> None:
        """Until the commit, no worker counts, mines or serves. Facts and modes go on."""
        if not self.has_stopped_counting:
            await self.lock("operator")
            self.has_stopped_counting = await namespaces.lock(self.tx, self.name, "gate", wait=True)

    async def _load(self) -> bool:
        if (stored := await namespaces.load(self.tx, self.name)) is None:
            return False
        if stored.features_version > FEATURES_VERSION:
            raise ForewarnError(
                f"namespace {self.name} is served by a newer release; upgrade this one"
            )
        # Only an operator's transaction changes the rest, and this one may have done so.
        is_own = self._locks >= {"operator", "lease"}
        names = ("position", "maybe_restored") if is_own else vars(stored)
        vars(self.namespace).update({name: vars(stored)[name] for name in names})
        return True

    async def serve(self, signatures: Collection[int]) -> None:
        """Works out afresh what is served for these actions."""
        if not signatures:
            return
        await self.take()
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
        self.credited |= await sources_store.replace_credits(tx, self.name, members, given)
        rare = {signature: subjects_words(found) for signature, found in taught.items()}
        common = await words.common(tx, self.namespace, set().union(*rare.values()))
        made = {
            one: memory_of(one, actions[one], taught[one], settings, common)
            for one in sorted(taught)
        }
        served = [memory for memory in made.values() if memory is not None]
        hidden = {signature: words.as_served(its, common) for signature, its in rare.items()}
        self.entries += await memories.write(tx, self.name, served, texts, hidden)
        emptied = [signature for signature in signatures if made.get(signature) is None]
        self.entries += await memories.delete(tx, self.name, emptied)

    async def serve_causes(self, keys: Collection[int]) -> None:
        """Works out afresh what is served for these causes."""
        if not keys:
            return
        await self.take()
        found = await causes.evidence(self.tx, self.namespace, keys)
        rare = {key: rare_in(cause) for key, cause in found.items()}
        common = await words.common(self.tx, self.namespace, set().union(*rare.values()))
        settings = self.services.settings
        entries = [
            entry_of(found[key], settings, common) if key in found else Entry(key, False, b"")
            for key in sorted(keys)
        ]
        hidden = {key: words.as_served(its, common) for key, its in rare.items()}
        self._causes += await causes.write(self.tx, self.name, entries, hidden)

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
        """Makes every replica reload. The feed and the snapshot go, with any text in them."""
        assert "lease" in self._locks
        epoch = namespaces.next_epoch(max(after, self.namespace.position.epoch))
        self.namespace.position = Position(epoch, 0)
        self._new_epoch = True

    async def _write_change(self) -> bool:
        await self.take()
        namespace = self.namespace
        if self._new_epoch:
            self.counts, self.entries, self.facts, self._causes = [], [], [], []
            await namespaces.clear_outbox(self.tx, self.name, namespace.position)
        elif self.credited:
            self.counts += await trust_counts(self.tx, self.name, self.credited)
        steering = b""
        if self.controls_changed:
            steering = (await controls.load(self.tx, self.name)).encoded.encode()
        news = self.counts, self.entries, self.facts, steering, self._causes
        changed = any(news) or self._new_epoch
        if changed:
            namespace.position = namespace.position.next()
            change = Change(namespace.position, *news)
            data = encode_change(change, FEATURES_VERSION)
            await namespaces.add_to_outbox(self.tx, self.name, namespace.position, data)
        await namespaces.save(self.tx, namespace)
        return changed


@asynccontextmanager
async def leased(
    services: Services,
    name: str,
    first: Lock = "lease",
    *,
    wait: bool = True,
    dry_run: bool = False,
) -> AsyncIterator[Lease]:
    """Creates the namespace on first use. Without `wait`, raises `Busy` if `first` is held.

    With "operator" first, only other operators' long work is kept out. With "gate", nobody is:
    it is shared by all who count, mine and serve, and only `stop_counting` waits for them.
    A dry run does all the work and then rolls it back, so that its report is exact.
    """
    async with services.database.transaction() as tx:
        lease = Lease(services, tx, name)
        if first == "lease":
            await lease.take(wait=wait)
        else:
            await lease.lock(first, wait=wait)
            if not await lease._load():
                await lease.take()
        yield lease
        if dry_run:
            await tx.connection.rollback()
            return
        await queues.add_stale(tx, name, lease.stale)
        is_written = lease._locks & {"operator", "lease"} or lease.counts
        changed = bool(is_written) and await lease._write_change()
    try:
        async with asyncio.timeout(_PATIENCE):
            if changed:
                await publish(services, name)
            if lease.entries or lease.facts or lease._new_epoch:
                await services.ring("embed")
        if lease.afterwards:
            await lease.afterwards(services, name)
    except Exception as error:
        # The change is made, so this must not pass for its failure. Workers send it in the end.
        if not is_outage(error):
            raise
        lease.is_delayed = True
