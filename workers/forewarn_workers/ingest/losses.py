"""Events that take no effect are kept where they can be, and always counted."""

from collections.abc import Mapping
from typing import Literal, get_args

from redis.asyncio import Redis

from forewarn_shared.confidence import DAY
from forewarn_shared.events import EVENT_FIELD, MAX_EVENT_BYTES, SENDER_FIELD
from forewarn_shared.hashing import digest
from forewarn_shared.keys import Keys
from forewarn_workers.ingest.full_redis import APPEND_CAPPED, Command

Loss = Literal["events_dead_lettered", "events_refused", "events_lost"]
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
