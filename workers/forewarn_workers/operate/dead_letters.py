"""Reads dead letters, and gives their events another try."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass

from forewarn_shared.errors import InvalidInput
from forewarn_shared.lessons.sighting import read_all
from forewarn_shared.lessons.tally import period_of
from forewarn_shared.wire.events import EVENT_FIELD
from forewarn_shared.wire.feed import Position
from forewarn_shared.wire.keys import Keys
from forewarn_shared.wire.schema import Event, NewerEvent, decode_event
from forewarn_workers.feed.lease import leased
from forewarn_workers.fold.rebuilding import upgrade
from forewarn_workers.fold.recounting import recount
from forewarn_workers.fold.settle import serve_afterwards
from forewarn_workers.ingest.intake import LETTER_VERSION, store, why_refused
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import namespaces

_AT_ONCE = 500


@dataclass(frozen=True)
class Letter:
    id: bytes
    version: int
    stage: str
    reason: str
    # Of the event as it arrived; `event` is shorter if it was cut.
    size: int
    event: bytes

    @property
    def at(self) -> float:
        return Position.parse(self.id).epoch / 1000


def _letter(entry_id: bytes, fields: Mapping[bytes, bytes]) -> Letter:
    def number(name: bytes, default: int) -> int:
        return int(fields[name]) if fields.get(name, b"").isdigit() else default

    stage, reason = (fields.get(n, b"").decode("utf-8", "replace") for n in (b"stage", b"reason"))
    event = fields.get(EVENT_FIELD, b"")
    return Letter(entry_id, number(b"v", 1), stage, reason, number(b"size", len(event)), event)


async def letters(services: Services, name: str) -> list[Letter]:
    """Oldest first. The stream is capped, so all of it fits in memory."""
    return [_letter(*entry) for entry in await services.redis.xrange(Keys(name).dead_letters)]


async def replay(services: Services, name: str, chosen: list[Letter]) -> dict[bytes, str]:
    """Gives the reason for each letter that stays. Safe to interrupt, and to run twice at once."""
    async with services.database.statements() as tx:
        namespace = await namespaces.load(tx, name)
    evidence_from = namespace.evidence_from if namespace else 0
    retention_days = services.settings.retention_days
    judged = await asyncio.to_thread(
        lambda: {one.id: _judge(name, one, retention_days, evidence_from) for one in chosen}
    )
    staying = {key: why for key, why in judged.items() if isinstance(why, str)}
    mended = [(key, event) for key, event in judged.items() if not isinstance(event, str)]
    for start in range(0, len(mended), _AT_ONCE):
        staying |= await store(services, name, dict(mended[start : start + _AT_ONCE]))
    uncounted = {one.id for one in chosen if one.stage == "fold"}
    await _recount(services, name, [event for key, event in mended if key in uncounted])
    # Only now: after a crash the letter is still there, and its event's id deduplicates.
    if done := [key for key, _ in mended if key not in staying]:
        await services.redis.xdel(Keys(name).dead_letters, *done)
        await services.ring("failures", "count")
    return staying


def _judge(name: str, letter: Letter, retention_days: int, evidence_from: int) -> Event | str:
    """The event, or why it still cannot take effect."""
    if letter.version > LETTER_VERSION:
        return "written by a newer release"
    try:
        event = decode_event(letter.event)
    except NewerEvent:
        return "written by a newer release"
    except InvalidInput as error:
        return str(error)
    if reason := why_refused(event.at, time.time(), retention_days):
        return reason
    if period_of(event.at) < evidence_from:
        return "the events of its day have expired, so it could be counted twice"
    if letter.stage == "fold":
        _, unreadable = read_all(name, [letter.event.decode("utf-8", "replace")])
        if unreadable:
            return letter.reason
    return event


async def _recount(services: Services, name: str, stored: list[Event]) -> None:
    """Not folded again, since a rebuild may have counted them in the meantime."""
    if stored:
        async with leased(services, name, "operator") as lease:
            await upgrade(lease)
            # The day after too, since a fix may be found across midnight.
            periods = {period_of(event.at) + day for event in stored for day in (0, 1)}
            await recount(lease, {event.source for event in stored}, periods)
            serve_afterwards(lease)
