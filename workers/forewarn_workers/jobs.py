"""Scheduled jobs, run by arq. Each may run twice, or beside itself, without harm."""

import asyncio
import contextlib
import functools
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any

import structlog
from arq import ArqRedis, Worker, cron
from arq.cron import CronJob
from arq.typing import WorkerCoroutine

from forewarn_shared.errors import ForewarnError
from forewarn_shared.review import DAY
from forewarn_shared.wire.keys import Keys
from forewarn_workers.activity.adding_up import add_up_waiting, expire_activity, sample_lag
from forewarn_workers.feed.lease import stored_position
from forewarn_workers.feed.snapshots import Snapshots
from forewarn_workers.fold.prune import expire_events, prune
from forewarn_workers.runtime.services import Services, is_outage
from forewarn_workers.store import announcements, namespaces
from forewarn_workers.store.database import describe

log = structlog.get_logger()

QUEUE = "forewarn:@jobs"
_NIGHTLY_TIMEOUT = 3600
_RETRY_AFTER = 5.0
_ANNOUNCEMENTS_KEPT = 7 * DAY


def _through_outages(job: WorkerCoroutine) -> WorkerCoroutine:
    """arq retries nothing, so a moment's outage would put a nightly job off for a day."""

    @functools.wraps(job)
    async def persist(ctx: dict[Any, Any], *_: Any, **__: Any) -> None:
        while True:  # Until the job's own timeout.
            try:
                await job(ctx)
                return
            except Exception as error:
                # Our own errors, such as a namespace of a newer release, do not pass by waiting.
                if isinstance(error, ForewarnError) or not is_outage(error):
                    raise
                log.warning("out_of_contact", job=persist.__name__, reason=describe(error))
            await asyncio.sleep(_RETRY_AFTER)

    return persist


async def _names(services: Services) -> list[str]:
    async with services.database.statements() as tx:
        return list(await namespaces.positions(tx))


@_through_outages
async def deep_prune(ctx: dict[Any, Any], *_: Any, **__: Any) -> None:
    for name in await _names(ctx["services"]):
        summary = await prune(ctx["services"], name, now=time.time(), dry_run=False)
        log.info("pruned", namespace=name, lessons=summary["lessons_removed"])


@_through_outages
async def retention(ctx: dict[Any, Any], *_: Any, **__: Any) -> None:
    for name in await _names(ctx["services"]):
        await expire_events(ctx["services"], name, now=time.time())
        await expire_activity(ctx["services"], name)
    async with ctx["services"].database.statements() as tx:
        await announcements.delete_before(tx, time.time() - _ANNOUNCEMENTS_KEPT)


@_through_outages
async def snapshots(ctx: dict[Any, Any], *_: Any, **__: Any) -> None:
    """Keeps snapshots recent, so that a new client starts without waiting for a worker."""
    services: Services = ctx["services"]
    async with services.database.statements() as tx:
        positions = await namespaces.positions(tx)
    for name, position in positions.items():
        if (stored := await stored_position(services, name)) != position:
            if stored and stored.epoch == position.epoch and stored < position:
                # A replica that is behind even the old snapshot can load the new one.
                await services.redis.xtrim(Keys(name).feed, minid=str(stored), approximate=False)
            await Snapshots(services).write(name)


def schedule() -> list[CronJob]:
    return [
        cron(deep_prune, name="forewarn:prune", hour=3, minute=0, timeout=_NIGHTLY_TIMEOUT),
        cron(retention, name="forewarn:retention", hour=4, minute=0, timeout=_NIGHTLY_TIMEOUT),
        cron(snapshots, name="forewarn:snapshots", second=0, timeout=120),
    ]


def _encode(job: dict[str, Any]) -> bytes:
    # arq would pickle, which lets whoever can write to Redis run code in the worker.
    return json.dumps(job, default=str).encode()


def job_queue(services: Services) -> ArqRedis:
    return ArqRedis(
        services.redis.connection_pool,
        job_serializer=_encode,
        job_deserializer=json.loads,
        default_queue_name=QUEUE,
    )


async def run_scheduler(services: Services) -> None:
    """Until told to stop, or until Redis restarts, which arq's worker does not survive."""
    worker = Worker(
        cron_jobs=schedule(),
        redis_pool=job_queue(services),
        queue_name=QUEUE,
        ctx={"services": services},
        job_serializer=_encode,
        job_deserializer=json.loads,
        handle_signals=False,
        keep_result=0,
        poll_delay=0.5 * services.slack,
    )
    working = asyncio.create_task(worker.async_run())
    stopping = asyncio.create_task(services.stopping.wait())
    try:
        await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in (stopping, working, *worker.tasks.values()):
            task.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await working


def job_rounds(services: Services) -> dict[str, Callable[[], Awaitable[None]]]:
    """The loops of the `jobs` role. None of them bears on whether a worker is ready."""
    rounds = {"jobs": run_scheduler, "activity": add_up_waiting, "lag": sample_lag}
    if services.settings.webhook_url is not None:
        from forewarn_workers.webhook import announce

        rounds["webhook"] = announce
    return {name: functools.partial(one, services) for name, one in rounds.items()}
