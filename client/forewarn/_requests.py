"""Asks the workers a question through Redis and waits for the answer."""

import asyncio
from typing import Any

from redis.asyncio import Redis

from forewarn_shared.keys import Keys
from forewarn_shared.requests import Kind
from forewarn_shared.wire.asking import Question


async def ask(
    redis: Redis,
    keys: Keys,
    kind: Kind,
    body: dict[str, Any],
    timeout: float,
    source: str | None = None,
) -> dict[str, Any]:
    question = Question(keys, kind, body, timeout, source)
    pipeline = redis.pipeline(transaction=False)
    for command in question.commands():
        pipeline.execute_command(*command)
    async with asyncio.timeout(timeout + 1):
        return question.answer((await pipeline.execute())[-1])
