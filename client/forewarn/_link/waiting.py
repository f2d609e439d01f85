"""Ways to wait: for the link's thread, for the workers' answer, and for an outage to end."""

import asyncio
import contextlib
import random
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from redis.asyncio import Redis
from redis.exceptions import RedisError, ResponseError

from forewarn._metrics import Metrics, log
from forewarn_shared.errors import Unavailable, cause_of
from forewarn_shared.wire.asking import Question
from forewarn_shared.wire.keys import Keys
from forewarn_shared.wire.requests import Kind

# Two ways to wait for the link's thread, so that sync and async clients share all their logic.


T = TypeVar("T")

# Returns whether the future finished in time, and never cancels it.
Wait = Callable[[Future[Any], float], Awaitable[bool]]


async def suspend(future: Future[Any], timeout: float) -> bool:
    if future.done():
        return True
    loop, finished = asyncio.get_running_loop(), asyncio.Event()

    def notify(_: object) -> None:
        with contextlib.suppress(RuntimeError):  # The waiter's loop has closed since.
            loop.call_soon_threadsafe(finished.set)

    future.add_done_callback(notify)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await finished.wait()
    return future.done()


async def block(future: Future[Any], timeout: float) -> bool:
    if future.done():
        return True
    wait([future], max(timeout, 0))
    return future.done()


def finish(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that waits only with `block`, and so needs no event loop."""
    try:
        work.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    work.close()
    raise RuntimeError("a synchronous call tried to suspend")


# Asks the workers a question through Redis and waits for the answer.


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


# Keeps a background job going through outages.


REDIS_TIMEOUT = 5.0
OUTAGES = (RedisError, OSError, Unavailable)


def describe(error: BaseException) -> str:
    if isinstance(error, Unavailable):
        return str(error)
    return f"cannot reach Redis: {cause_of(error) or 'no answer in time'}"


async def reconnect(redis: Redis) -> None:
    """A failover can leave connections open to the old server; new ones find its successor."""
    with contextlib.suppress(*OUTAGES):
        # The pool's own way yields meanwhile, and may close one that a task has just taken.
        for idle in list(redis.connection_pool._available_connections):
            await idle.disconnect(nowait=True)


async def keep_trying(
    job: str, step: Callable[[], Awaitable[None]], redis: Redis, metrics: Metrics
) -> None:
    failures = 0
    task = asyncio.current_task()
    # redis-py can swallow a cancellation that arrives while it is connecting.
    while task is not None and not task.cancelling():
        try:
            await step()
            failures = 0
            continue
        except OUTAGES as error:
            if not failures:
                log.warning("out_of_contact", job=job, reason=describe(error))
            if isinstance(error, ResponseError):
                await reconnect(redis)
        except Exception:
            metrics.internal_error()
        failures += 1
        # Jitter keeps a fleet from returning all at once.
        await asyncio.sleep(min(1.0, 0.05 * 2 ** min(failures, 5)) * random.uniform(0.5, 1))
