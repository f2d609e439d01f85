"""Stores one batch of stream entries, and only then acknowledges it."""

import contextlib
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, get_args

import structlog
from redis.asyncio import Redis

from forewarn_shared.errors import InvalidInput
from forewarn_shared.hashing import digest
from forewarn_shared.review import DAY
from forewarn_shared.wire.events import (
    EVENT_FIELD,
    JUST_NOW,
    MAX_EVENT_BYTES,
    SAME_TIME,
    SENDER_FIELD,
    SKEW_FIELD,
)
from forewarn_shared.wire.feed import Position
from forewarn_shared.wire.keys import Keys
from forewarn_shared.wire.schema import Event, NewerEvent, decode_event
from forewarn_workers.runtime.services import Bell, Services
from forewarn_workers.runtime.streams import APPEND_CAPPED, GROUP, Command, write_anyway
from forewarn_workers.store import drift, events
from forewarn_workers.store.database import describe, is_bad_data

# Events that take no effect are kept where they can be, and always counted.


Loss = Literal["events_dead_lettered", "events_refused", "events_lost", "spans_unread"]
# Where an event was turned away. One that got as far as the fold is in Postgres.
Stage = Literal["ingest", "fold"]

LETTER_VERSION = 1
_MOST_LETTERS = 10_000
_MOST_BYTES = 16_000_000
_LONGEST_REASON = 500
_REPORTED_LIFE = int(365 * DAY)


def count_loss(keys: Keys, loss: Loss, amount: int = 1) -> Command:
    return "HINCRBY", keys.losses, loss, amount


def dead_letter(
    keys: Keys,
    event: bytes,
    reason: str,
    loss: Loss = "events_dead_lettered",
    stage: Stage = "ingest",
    sender: bytes = b"",
) -> list[Command]:
    # Both ends, since the run and subject by which an erasure finds it may be at either.
    too_long = len(event) > 2 * MAX_EVENT_BYTES
    kept = event[:MAX_EVENT_BYTES] + event[-MAX_EVENT_BYTES:] if too_long else event
    why = reason[:_LONGEST_REASON].encode("utf-8", "replace")
    about: Command = "v", LETTER_VERSION, "stage", stage, "size", len(event), "reason", why
    about += (SENDER_FIELD, sender) if sender else ()
    add = APPEND_CAPPED, keys.dead_letters, _MOST_LETTERS, _MOST_BYTES, *about, EVENT_FIELD, kept
    return [add, count_loss(keys, loss)]


def uncounted(keys: Keys, body: str, error: Exception) -> list[Command]:
    """For `write_anyway`. Every rebuild meets the event again, and it is reported only once."""
    reason = f"stored but not counted: {type(error).__name__}"
    return [
        ("SADD", keys.uncounted, digest(body)),
        ("EXPIRE", keys.uncounted, _REPORTED_LIFE),
        *dead_letter(keys, body.encode(), reason, stage="fold"),
    ]


def said_in(fields: Mapping[bytes, bytes]) -> list[bytes]:
    """Those values of a dead letter that may hold something of the event."""
    return [fields.get(EVENT_FIELD, b""), fields.get(b"reason", b"")]


async def refusals(redis: Redis, keys: Keys, sender: str, since: str) -> tuple[list[str], str]:
    """Why each of a sender's events was turned away, from an entry id on; and where to go on."""
    letters = await redis.xrange(keys.dead_letters, since)
    own = [fields for _, fields in letters if fields.get(SENDER_FIELD) == sender.encode()]
    reasons = [fields[b"reason"].decode("utf-8", "replace") for fields in own]
    return reasons, f"({letters[-1][0].decode()}" if letters else since


async def losses(redis: Redis, keys: Keys) -> dict[str, int]:
    counted = await redis.hgetall(keys.losses)  # type: ignore[misc]
    return {loss: int(counted.get(loss.encode(), 0)) for loss in get_args(Loss)}


log = structlog.get_logger()

StreamEntry = tuple[bytes, Mapping[bytes, bytes] | None]


def why_refused(at: float, now: float, retention_days: int) -> str | None:
    """An event that outlived the stored ids could be counted twice."""
    if at < now - retention_days * DAY:
        return f"older than retention_days ({retention_days})"
    return "more than a day in the future" if at > now + DAY else None


def by_redis_clock(at: float, entry_id: bytes, skew: bytes) -> float:
    """An event's time by the one clock that the fleet shares, which an entry's id records."""
    entry = Position.parse(entry_id)
    # Entries of one millisecond keep their order.
    arrived = entry.epoch / 1000 + min(entry[1], 999) / 1e6
    if skew == JUST_NOW:
        return at if abs(at - arrived) <= SAME_TIME else arrived
    try:
        at += float(skew)
    except ValueError:
        raise InvalidInput("skew: not a number") from None
    # A time that was given may lie in the past, but nothing happens after it is reported.
    return at if at <= arrived + SAME_TIME else arrived


async def take_in(services: Services, name: str, entries: Sequence[StreamEntry]) -> None:
    keys, now = Keys(name), time.time()
    accepted: dict[bytes, Event] = {}
    raw: dict[bytes, Mapping[bytes, bytes]] = {}
    # What becomes of each entry that is not stored.
    aside: dict[bytes, list[Command]] = {}
    for entry_id, fields in entries:
        if not fields:
            aside[entry_id] = [count_loss(keys, "events_lost")]
            continue
        try:
            event = _event_in(entry_id, fields)
        except NewerEvent:
            aside[entry_id] = [("XADD", keys.waiting, "*", EVENT_FIELD, _data(fields))]
        except InvalidInput as error:
            aside[entry_id] = _reject(keys, fields, str(error))
        else:
            if reason := why_refused(event.at, now, services.settings.retention_days):
                aside[entry_id] = _reject(keys, fields, reason, "events_refused")
            else:
                accepted[entry_id], raw[entry_id] = event, fields
    for entry_id, why in (await store(services, name, accepted)).items():
        aside[entry_id] = _reject(keys, raw[entry_id], why)
    for entry_id, commands in aside.items():
        # After a takeover two workers hold the entry, and only the first to acknowledge acts.
        await write_anyway(services.redis, ("XACK", keys.events, GROUP, entry_id), *commands)
    # Only after the commit: a crash between the two redelivers, and the event id deduplicates.
    await services.redis.xack(keys.events, GROUP, *(entry_id for entry_id, _ in entries))
    await services.ring(*_bells(accepted.values()))


def _bells(stored: Iterable[Event]) -> list[Bell]:
    failed = any(vars(one).get("ok") is False for one in stored)
    return ["failures", "count"] if failed else ["count"]


async def store_early(services: Services, name: str, entries: Sequence[StreamEntry]) -> None:
    """For entries that are still to be delivered. Whatever is wrong with one is dealt with then."""
    early = {}
    for entry_id, fields in entries:
        with contextlib.suppress(NewerEvent, InvalidInput):
            event = _event_in(entry_id, fields or {})
            if not why_refused(event.at, time.time(), services.settings.retention_days):
                early[entry_id] = event
    await store(services, name, early, watch=False)
    await services.ring(*_bells(early.values()))


def _event_in(entry_id: bytes, fields: Mapping[bytes, bytes]) -> Event:
    event = decode_event(_data(fields))
    event.at = by_redis_clock(event.at, entry_id, fields.get(SKEW_FIELD, b"0"))
    return event


async def store(
    services: Services, name: str, batch: Mapping[bytes, Event], *, watch: bool = True
) -> dict[bytes, str]:
    """Takes events by their entries' ids. Gives the reason for each that Postgres refuses."""
    if not batch:
        return {}
    try:
        async with services.database.statements() as tx:
            decoded = list(batch.values())
            await events.insert(tx, name, decoded)
            if watch and await drift.queue(tx, name, decoded):
                await services.ring("drift")
    except Exception as error:
        if not (is_bad_data(error) or isinstance(error, ValueError)):
            raise
        if len(batch) == 1:
            return dict.fromkeys(batch, f"cannot be stored: {describe(error)}")
        pairs, half = list(batch.items()), len(batch) // 2
        refused = await store(services, name, dict(pairs[:half]), watch=watch)
        return refused | await store(services, name, dict(pairs[half:]), watch=watch)
    return {}


def _reject(
    keys: Keys, fields: Mapping[bytes, bytes], reason: str, loss: Loss = "events_dead_lettered"
) -> list[Command]:
    log.warning("dead_letter", namespace=keys.namespace, reason=reason)
    sender = fields.get(SENDER_FIELD, b"")[:64]
    return dead_letter(keys, _data(fields), reason, loss, sender=sender)


def _data(fields: Mapping[bytes, bytes]) -> bytes:
    return fields.get(EVENT_FIELD) or repr(dict(fields)).encode()
