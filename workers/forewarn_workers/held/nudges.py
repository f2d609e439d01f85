"""What the drift stage has had to say to a held run since its last review."""

import contextlib
import json
from typing import NamedTuple

from redis.asyncio import Redis

from forewarn_workers.held.run import HeldRun


class News(NamedTuple):
    nudge: str | None = None
    # The id of the last message that was read from the run's channel.
    heard: str | None = None


async def news_for(redis: Redis, channel: str, run: HeldRun) -> News:
    if run.watched is None:
        return News()
    entries = await redis.xrange(channel, f"({run.heard}" if run.heard else "-")
    nudges: list[tuple[bool, int, str]] = []
    for _, fields in entries:
        with contextlib.suppress(ValueError, LookupError, TypeError):
            message = json.loads(fields[b"message"])
            if message["kind"] == "drift" and message["agent"] == run.watched and message["nudge"]:
                is_hijack = message["result"]["source_step"] is not None
                nudges.append((is_hijack, len(nudges), str(message["nudge"])))
    # The latest, but a hijack is not pushed aside by the ordinary drift that follows it.
    return News(max(nudges)[2] if nudges else None, entries[-1][0].decode() if entries else None)
