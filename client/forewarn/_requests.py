"""Asks the workers a question through Redis and waits for the answer."""

import asyncio
from typing import Any

from redis.asyncio import Redis

from forewarn_shared.errors import InvalidInput, Unavailable
from forewarn_shared.events import new_id
from forewarn_shared.keys import Keys, doorbell
from forewarn_shared.requests import Kind, Reply, Request, role_for

_MOST_WAITING = 10_000


async def ask(
    redis: Redis,
    keys: Keys,
    kind: Kind,
    body: dict[str, Any],
    timeout: float,
    source: str | None = None,
) -> dict[str, Any]:
    request_id, role = new_id(), role_for(kind)
    request = Request(kind=kind, timeout=timeout, body=body, source=source or "default")
    pipeline = redis.pipeline(transaction=False)
    # The request expires with our patience, so a worker never does work that nobody waits for.
    pipeline.set(keys.request(request_id), request.model_dump_json(), px=int(timeout * 1000) + 1)
    pipeline.rpush(doorbell(role), f"{keys.namespace} {request_id}")
    pipeline.ltrim(doorbell(role), -_MOST_WAITING, -1)
    pipeline.blpop([keys.reply(request_id)], max(timeout, 0.01))  # type: ignore[arg-type]
    async with asyncio.timeout(timeout + 1):
        *_, popped = await pipeline.execute()
    if popped is None:
        raise Unavailable(f"no {role} worker answered in {timeout:.3g} s; is one running?")
    reply = Reply.model_validate_json(popped[1])
    if reply.error is not None:
        raise (InvalidInput if reply.refused else Unavailable)(reply.error)
    return reply.body
