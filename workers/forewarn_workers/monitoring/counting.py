"""What workers add to a namespace's counters. Clients add theirs to the same hash."""

import contextlib
from collections.abc import Mapping
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import RedisError

from forewarn_shared.wire.keys import Keys
from forewarn_shared.wire.requests import SCRATCH_PREFIX
from forewarn_workers.runtime.requests import Handler

_BY_STATUS = {
    "degraded": "reviews_degraded_total",
    "stale": "reviews_stale_total",
    "unchecked": "reviews_unchecked_total",
}
_BY_OBJECTION = {
    "block": "reviews_blocked_total",
    "acknowledge": "reviews_ack_required_total",
    "loop": "reviews_interrupted_total",
}


async def count(redis: Redis, name: str, amounts: Mapping[str, float], **gauges: float) -> None:
    """The work is done by now, so it must not fail for want of being counted."""
    if name.startswith(SCRATCH_PREFIX):
        return
    key, pipeline = Keys(name).counters, redis.pipeline(transaction=False)
    for counter, amount in amounts.items():
        if amount:
            pipeline.hincrbyfloat(key, counter, amount)
    if gauges:
        pipeline.hset(key, mapping=gauges)
    with contextlib.suppress(RedisError, OSError):
        await pipeline.execute()


def counting_reviews(redis: Redis, review: Handler) -> Handler:
    """For the callers that have no client to count for them: HTTP and the hook."""

    async def counted(name: str, body: dict[str, Any]) -> dict[str, Any]:
        reply = await review(name, body)
        if reply["again"]:
            return reply
        if reply["policy"] == "record_only":
            await count(redis, name, {"reviews_skipped_total": 1})
            return reply
        warnings = reply["findings"]["warnings"]
        confidence = max((one["confidence"] for one in warnings), default=0.0)
        kinds = _BY_STATUS.get(reply["status"]), _BY_OBJECTION.get(reply["objection"])
        amounts = {
            "reviews_total": 1,
            "reviews_held_total": int(reply["hold"]),
            "review_warnings_total": len(warnings),
            "review_confidence_total": confidence,
            **{kind: 1 for kind in kinds if kind},
        }
        await count(redis, name, amounts, last_review_confidence=confidence)
        return reply

    return counted
