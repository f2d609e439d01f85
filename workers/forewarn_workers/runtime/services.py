"""The servers that every role works against, and the signals that pass between roles."""

import asyncio
import contextlib
import json
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import structlog
from redis.asyncio import Redis
from redis.exceptions import OutOfMemoryError, RedisError, ResponseError

from forewarn_shared.addresses import redis_tls_options
from forewarn_shared.errors import ForewarnError, SettingsError, Unavailable
from forewarn_shared.settings import Settings
from forewarn_shared.wire.events import new_id
from forewarn_shared.wire.keys import RUN_CHANNEL_LENGTH, RUN_CHANNEL_LIFE, Keys
from forewarn_workers.runtime.pacing import Pacer
from forewarn_workers.store import database as store
from forewarn_workers.store.database import describe
from forewarn_workers.store.migrate import migrate

# Whether a worker is doing its work: how each of its loops last fared. A probe reads this.


# Above the longest wait of a healthy round. A rebuild can outlast it, and then shows here.
_STALLED_AFTER = 30.0
# Above the longest pause between two attempts, so that a loop that keeps failing always shows.
_SHAKEN_FOR = 5.0
_WEDGED_AFTER = 60.0


class Readiness:
    """Written on the event loop, and read from the probes' threads."""

    def __init__(self) -> None:
        self._faults: dict[str, str] = {"worker": "starting"}
        self._worked_at: dict[str, float] = {}
        self._stumbles: dict[str, tuple[str, float]] = {}
        self._ticked_at: float | None = None
        self.failures: Counter[str] = Counter()

    def expect(self, loops: Iterable[str]) -> None:
        self._faults = dict.fromkeys(loops, "starting")

    def worked(self, loop: str) -> None:
        self._faults.pop(loop, None)
        self._worked_at[loop] = time.monotonic()

    def failed(self, loop: str, reason: str) -> None:
        self._faults[loop] = reason

    def stumbled(self, loop: str, reason: str) -> None:
        """For a loop whose good rounds never end, and so cannot say that it has recovered."""
        self._stumbles[loop] = reason, time.monotonic()

    def tick(self) -> None:
        self._ticked_at = time.monotonic()

    def is_alive(self, wedged_after: float = _WEDGED_AFTER) -> bool:
        """Whether the event loop turns. A restart mends nothing else, least of all an outage."""
        return self._ticked_at is None or time.monotonic() - self._ticked_at < wedged_after

    def problems(self, stalled_after: float = _STALLED_AFTER) -> dict[str, str]:
        """What is wrong, by loop. The worker is ready when this is empty."""
        # Judged when asked, because a loop that hangs cannot report it.
        now = time.monotonic()
        ages = {loop: now - at for loop, at in self._worked_at.copy().items()}
        stalled = {
            loop: f"no round has ended for {age:.0f} s"
            for loop, age in ages.items()
            if age >= stalled_after
        }
        stumbles = self._stumbles.copy().items()
        shaken = {loop: reason for loop, (reason, at) in stumbles if now - at < _SHAKEN_FOR}
        return stalled | shaken | self._faults.copy()


Bell = Literal["failures", "count", "serve", "embed", "drift"]

# Longer than any blocking read, so it only ever ends a call to a frozen server.
_REDIS_TIMEOUT = 15


@dataclass
class Services:
    settings: Settings
    redis: Redis
    database: store.Database
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    readiness: Readiness = field(default_factory=Readiness)
    pacer: Pacer = field(default_factory=Pacer)
    http_requests: int = 0
    # Stretches the waits of loops with nothing to do. Whoever raises it ends them on a stop.
    slack: float = 1.0

    async def pause(self, seconds: float) -> None:
        """Sleeps, but not past a request to stop."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.stopping.wait()

    async def ring(self, *stages: Bell) -> None:
        """Wakes one worker of each stage. The work itself is in Postgres, so a ring may be lost."""
        pipeline = self.redis.pipeline(transaction=False)
        for stage in stages:
            pipeline.rpush(_bell(stage), b"")
            pipeline.ltrim(_bell(stage), 0, 0)
        with contextlib.suppress(OutOfMemoryError):
            await pipeline.execute()

    async def wait_for_ring(self, stage: Bell) -> None:
        await self.pop(_bell(stage))

    async def pop(self, key: str) -> bytes | None:
        """Waits briefly, so that the caller soon notices a request to stop."""
        popped = await self.redis.blpop([key], 0.5 * self.slack)  # type: ignore[misc,arg-type]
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


def _bell(stage: Bell) -> str:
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


# Keeps one of a worker's loops going, and notes how each round fared.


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
            if isinstance(error, ResponseError):
                # A failover can leave connections open to a server that takes no writes now.
                with contextlib.suppress(RedisError, OSError):
                    # The pool's own way yields meanwhile, and may close one that was just taken.
                    for idle in list(services.redis.connection_pool._available_connections):
                        await idle.disconnect(nowait=True)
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
