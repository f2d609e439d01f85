"""Keeps one of a worker's loops going, and notes how each round fared."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog

from forewarn_workers.services import Services, is_outage
from forewarn_workers.store.database import describe

log = structlog.get_logger()

# One round of a loop. It returns within about a second when there is nothing to do.
Round = Callable[[], Awaitable[None]]

_LONGEST_BACKOFF = 2.0
# One round of these lasts for as long as all is well, so it says nothing about readiness.
ENDLESS = {"jobs", "web"}
# A worker is doing its work without these: somebody's webhook may be away for days.
UNWATCHED = {"activity", "lag", "webhook"}


async def keep_going(services: Services, name: str, one_round: Round) -> None:
    failures, task = 0, asyncio.current_task()
    assert task is not None
    while not services.stopping.is_set():
        try:
            await one_round()
        except (Exception, asyncio.CancelledError) as error:
            # A cancellation that was not meant for this task must not end it unnoticed.
            if task.cancelling():
                raise
            if not is_outage(error):
                log.exception("loop_failed", loop=name)
            elif not failures:
                log.warning("out_of_contact", loop=name, reason=describe(error))
            if name in ENDLESS:
                services.readiness.stumbled(name, describe(error))
            elif name not in UNWATCHED:
                services.readiness.failed(name, describe(error))
            services.readiness.failures[name] += 1
            failures += 1
            await services.pause(min(_LONGEST_BACKOFF, 0.05 * 2 ** min(failures, 10)))
        else:
            if name not in ENDLESS and name not in UNWATCHED:
                services.readiness.worked(name)
            if failures:
                log.info("recovered", loop=name)
            failures = 0
