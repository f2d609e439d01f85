"""Keeps a background job going through outages."""

import asyncio
import random
from collections.abc import Awaitable, Callable

from redis.exceptions import RedisError

from forewarn._metrics import Metrics, log
from forewarn_shared.errors import Unavailable, cause_of

REDIS_TIMEOUT = 5.0
OUTAGES = (RedisError, OSError, Unavailable)


def describe(error: BaseException) -> str:
    if isinstance(error, Unavailable):
        return str(error)
    return f"cannot reach Redis: {cause_of(error) or 'no answer in time'}"


async def keep_trying(job: str, step: Callable[[], Awaitable[None]], metrics: Metrics) -> None:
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
        except Exception:
            metrics.internal_error()
        failures += 1
        # Jitter keeps a fleet from returning all at once.
        await asyncio.sleep(min(1.0, 0.05 * 2 ** min(failures, 5)) * random.uniform(0.5, 1))
