"""Which workers are alive. Each says so in Redis, where `forewarn doctor` looks."""

import contextlib
import os
import socket
from collections.abc import Collection
from importlib.metadata import version

from pydantic import BaseModel, ValidationError
from redis.asyncio import Redis

from forewarn_shared.wire.events import new_id
from forewarn_workers.runtime.services import Services
from forewarn_workers.runtime.streams import write_anyway

WORKERS = "forewarn:@workers"
_EVERY = 3.0
# Times are Redis's own, so no two machines' clocks need agree.
GONE_AFTER = 15


class Report(BaseModel):
    v: int = 1
    name: str
    release: str
    roles: list[str]
    # The `embedding_model`, or a user's own backend, if this worker has a role that needs it.
    model: str | None
    # The names of its loops that are failing or stalled.
    failing: list[str] = []
    at: int = 0


class Presence:
    def __init__(self, services: Services, roles: Collection[str]) -> None:
        self._services, self._id, settings = services, new_id(), services.settings
        backend = settings.embedding_backend
        model = backend if ":" in backend else settings.embedding_model
        self._report = Report(
            name=f"{socket.gethostname()}-{os.getpid()}",
            release=version("forewarn"),
            roles=sorted(roles),
            model=model if {"embed", "search"} & set(roles) else None,
        )

    async def announce(self) -> None:
        services, report = self._services, self._report
        now, reports = await _read(services.redis)
        problems = services.readiness.problems()
        report.at = now
        report.failing = sorted(loop for loop, why in problems.items() if why != "starting")
        await write_anyway(services.redis, ("HSET", WORKERS, self._id, report.model_dump_json()))
        if gone := [key for key, one in reports.items() if now - one.at > GONE_AFTER]:
            await write_anyway(services.redis, ("HDEL", WORKERS, *gone))
        await services.pause(_EVERY)
        if services.stopping.is_set():
            await write_anyway(services.redis, ("HDEL", WORKERS, self._id))


async def living(redis: Redis) -> list[Report]:
    now, reports = await _read(redis)
    return [one for one in reports.values() if now - one.at <= GONE_AFTER]


async def _read(redis: Redis) -> tuple[int, dict[bytes, Report]]:
    pipeline = redis.pipeline(transaction=False)
    pipeline.time()
    pipeline.hgetall(WORKERS)
    (now, _), stored = await pipeline.execute()
    reports = {}
    for key, data in stored.items():
        with contextlib.suppress(ValidationError):
            reports[key] = Report.model_validate_json(data)
    return now, reports
