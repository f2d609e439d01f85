"""The servers that every role works against, and the signals that pass between roles."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any, Literal

from redis.asyncio import Redis
from redis.exceptions import OutOfMemoryError, RedisError, ResponseError

from forewarn_shared.errors import ForewarnError, SettingsError, Unavailable
from forewarn_shared.events import new_id
from forewarn_shared.keys import RUN_CHANNEL_LENGTH, RUN_CHANNEL_LIFE, Keys
from forewarn_shared.settings import Settings
from forewarn_shared.urls import redis_tls_options
from forewarn_workers.readiness import Readiness
from forewarn_workers.store import database as store
from forewarn_workers.store.migrate import migrate

Stage = Literal["fold", "embed", "drift"]

# Longer than any blocking read, so it only ever ends a call to a frozen server.
_REDIS_TIMEOUT = 15


@dataclass
class Services:
    settings: Settings
    redis: Redis
    database: store.Database
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    readiness: Readiness = field(default_factory=Readiness)

    async def pause(self, seconds: float) -> None:
        """Sleeps, but not past a request to stop."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.stopping.wait()

    async def ring(self, stage: Stage) -> None:
        """Wakes one worker of the stage. The work itself is in Postgres, so a ring may be lost."""
        pipeline = self.redis.pipeline(transaction=False)
        pipeline.rpush(_bell(stage), b"")
        pipeline.ltrim(_bell(stage), 0, 0)
        with contextlib.suppress(OutOfMemoryError):
            await pipeline.execute()

    async def wait_for_ring(self, stage: Stage) -> None:
        await self.pop(_bell(stage))

    async def pop(self, key: str) -> bytes | None:
        """Waits briefly, so that the caller soon notices a request to stop."""
        popped = await self.redis.blpop([key], 0.5)  # type: ignore[misc,arg-type]
        return None if popped is None else bytes(popped[1])

    async def announce_vectors(self, namespace: str) -> None:
        """Search replicas look for the vectors that they lack whenever this value changes."""
        await self.redis.set(Keys(namespace).embedded, new_id(), ex=86_400)

    async def tell_run(self, namespace: str, run_id: str, message: dict[str, Any]) -> None:
        """Sends a message, which names its `kind`, to the clients that listen to the run."""
        key, pipeline = Keys(namespace).run(run_id), self.redis.pipeline(transaction=False)
        pipeline.xadd(key, {"message": json.dumps(message)}, maxlen=RUN_CHANNEL_LENGTH)
        pipeline.expire(key, RUN_CHANNEL_LIFE)
        try:
            await pipeline.execute()
        except ResponseError as error:
            # A client can spoil its own run's channel, which must hold up no other run.
            if not any(word in str(error) for word in ("exhausted", "WRONGTYPE")):
                raise


def _bell(stage: Stage) -> str:
    return f"forewarn:@bell:{stage}"


def is_outage(error: BaseException) -> bool:
    return isinstance(error, RedisError | ForewarnError) or store.is_outage(error)


def without_password(url: str) -> str:
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r"(?<=://)([^:/@]*):.*@", r"\1:***@", url))


@contextlib.asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Services]:
    """Checks both servers and migrates the schema; a fault is an error of one line."""
    async with opened(settings) as services:
        await prepare(services)
        yield services


@contextlib.asynccontextmanager
async def opened(settings: Settings) -> AsyncIterator[Services]:
    """Neither server is contacted until it is used."""
    url, database_url = _required(settings, "url"), _required(settings, "database_url")
    try:
        redis = Redis.from_url(
            url,
            socket_timeout=_REDIS_TIMEOUT,
            socket_connect_timeout=5,
            # Each request that the web role waits for takes one.
            max_connections=10_000,
            **redis_tls_options(url),
        )
    except ValueError as error:
        raise SettingsError(f"setting url: {error}") from None
    database = store.Database(database_url, settings.database_timeout)
    try:
        yield Services(settings, redis, database)
    finally:
        await database.close()
        await redis.aclose()


async def prepare(services: Services) -> None:
    await _check_redis(services.redis, without_password(_required(services.settings, "url")))
    await migrate_schema(services.settings)


async def migrate_schema(settings: Settings) -> None:
    url = _required(settings, "database_url")
    # With no time limit, since a migration may rewrite a large table.
    unhurried = store.Database(url)
    try:
        await migrate(unhurried)
    except ForewarnError:
        raise
    except Exception as error:
        # Only an outage is worth waiting out.
        fault = Unavailable if store.is_outage(error) else ForewarnError
        where = without_password(url)
        raise fault(f"cannot use Postgres at {where}: {store.describe(error)}") from None
    finally:
        await unhurried.close()


def _required(settings: Settings, name: Literal["url", "database_url"]) -> str:
    url: str | None = getattr(settings, name)
    if url is None:
        raise SettingsError(
            f"FOREWARN_{name.upper()} is not set; set it, or start a local stack: forewarn up"
        )
    return url


async def _check_redis(redis: Redis, where: str) -> None:
    try:
        info = await redis.info()
    except (RedisError, OSError) as error:
        raise Unavailable(f"cannot reach Redis at {where}: {error}") from None
    if int(str(info["redis_version"]).split(".")[0]) < 7:
        raise ForewarnError(f"Redis at {where} is {info['redis_version']}; 7.0 or later is needed")
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        raise ForewarnError(
            f"Redis at {where} has maxmemory-policy {policy}, which can evict unread events; "
            "set it to noeviction"
        )
