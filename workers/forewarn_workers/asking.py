"""Puts a question to the other workers, for the web layer, the commands and replay."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any

import redis
import redis.asyncio

from forewarn_shared import locations
from forewarn_shared.errors import SettingsError, Unavailable, cause_of
from forewarn_shared.keys import Keys
from forewarn_shared.requests import Kind
from forewarn_shared.settings import Settings
from forewarn_shared.urls import redis_tls_options
from forewarn_shared.wire.asking import Question

# A worker's connections give up on a silent Redis, so a long wait is made of short ones.
_LONGEST_WAIT = 5.0
_FIRST_ANSWER = 5.0


async def ask(connection: redis.asyncio.Redis, question: Question) -> dict[str, Any]:
    *sending, (_, reply, _) = question.commands()
    pipeline, left, popped = connection.pipeline(transaction=False), question.timeout, None
    for command in sending:
        pipeline.execute_command(*command)
    with _reaching_redis():
        async with asyncio.timeout(question.timeout + 1):
            while popped is None and left > 0:
                pipeline.execute_command("BLPOP", reply, max(0.01, min(left, _LONGEST_WAIT)))
                *_, popped = await pipeline.execute()
                left -= _LONGEST_WAIT
    return question.answer(popped)


def ask_and_wait(
    settings: Settings, kind: Kind, body: dict[str, Any] | None = None, timeout: float = 60.0
) -> dict[str, Any]:
    """For a program with no event loop, and no access but an agent's."""
    if timeout > _FIRST_ANSWER:
        # So that a missing worker is reported soon, however long the real work may take.
        ask_and_wait(settings, "ping", timeout=_FIRST_ANSWER)
    source = settings.source or "operator"
    question = Question(Keys(settings.namespace), kind, body or {}, timeout, source)
    url = settings.url or locations.running_redis_url(settings.data_dir)
    try:
        options = {"protocol": 2, "socket_timeout": timeout + 1, **redis_tls_options(url)}
        connection = redis.Redis.from_url(url, **options)
    except ValueError as error:
        raise SettingsError(f"setting url: {error}") from None
    with _reaching_redis(), connection, connection.pipeline(transaction=False) as pipeline:
        for command in question.commands():
            pipeline.execute_command(*command)  # type: ignore[no-untyped-call]
        return question.answer(pipeline.execute()[-1])


@contextlib.contextmanager
def _reaching_redis() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OSError) as error:
        raise Unavailable(f"cannot reach Redis: {cause_of(error) or 'no answer in time'}") from None
