"""The whole fleet's metrics. They are read from the servers, so every worker gives the same."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Iterable, Mapping

import structlog
from redis.exceptions import ResponseError

from forewarn_shared.lessons.admission import CAPACITY, Tier
from forewarn_shared.wire.keys import HEAD_LIFE_MS, Keys
from forewarn_shared.wire.requests import SCRATCH_PREFIX
from forewarn_workers.ingest.intake import losses
from forewarn_workers.monitoring.lag import backlogs, known_to_redis, oldest_event_age
from forewarn_workers.monitoring.metrics import COUNTED, FLEET, SIZES, Metric, Readings
from forewarn_workers.runtime.presence import living
from forewarn_workers.runtime.roles import ROLES
from forewarn_workers.runtime.services import Services, is_outage
from forewarn_workers.store import health, namespaces
from forewarn_workers.store.counts import repeated_sightings
from forewarn_workers.store.health import totals

# How much each namespace holds. One worker counts it for all, and only while someone scrapes.


_FRESH_FOR = 60
# A large namespace is counted more seldom: for at most this share of the time.
_DUTY = 0.01
_LIFE = 86_400
_PATIENCE = 2.0


class Sizes:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._counting: asyncio.Task[None] | None = None

    async def refresh(self, names: Iterable[str]) -> None:
        """A count that takes long goes on in the background, for a later scrape."""
        if self._counting is None or self._counting.done():
            self._counting = asyncio.create_task(self._count_all(names))
            await asyncio.wait([self._counting], timeout=_PATIENCE)

    async def _count_all(self, names: Iterable[str]) -> None:
        try:
            for name in names:
                if await self._services.redis.set(Keys(name).sizes_fresh, 1, _FRESH_FOR, nx=True):
                    await self._count(name)
        except Exception as error:
            if not is_outage(error):
                log.exception("sizes_not_counted")

    async def _count(self, name: str) -> None:
        keys, began = Keys(name), time.monotonic()
        async with self._services.database.frozen_view() as tx:
            if (namespace := await namespaces.load(tx, name)) is None:
                return
            held = await totals(tx, name)
            held["repeated_sightings"] = await repeated_sightings(tx, namespace)
        rest = max(_FRESH_FOR, int((time.monotonic() - began) / _DUTY))
        pipeline = self._services.redis.pipeline()
        pipeline.hset(keys.sizes, mapping={one.name: int(held[one.name]) for one in SIZES})
        pipeline.expire(keys.sizes, _LIFE)
        pipeline.set(keys.sizes_fresh, 1, rest)
        await pipeline.execute()


log = structlog.get_logger()

# For each server. With the wait for sizes, that stays within Prometheus's default of 10 seconds.
_TIMEOUT = 3.5


class Fleet:
    def __init__(self, services: Services) -> None:
        self._services, self._sizes = services, Sizes(services)

    async def read(self) -> Readings:
        """What a server that is away would have said is left out. A zero would be a reset."""
        readings, redis = Readings(FLEET), self._services.redis
        stored: dict[str, tuple[int, int]] = {}
        async with _asking(readings, "postgres"), self._services.database.statements() as tx:
            stored, gauges = await health.waiting(tx), await health.gauges(tx)
            for name in _lasting(gauges):
                readings.add(gauges[name] | {"common_counts_limit": CAPACITY[Tier.COMMON]}, name)
        for name in _lasting(stored):
            events, texts = stored[name]
            readings.add({"events_to_fold": events, "texts_to_embed": texts}, name)
        await self._sizes.refresh(_lasting(stored))
        async with _asking(readings, "redis") as limit:
            memory = await redis.info("memory")
            readings.add({"redis_used_bytes": memory["used_memory"]})
            readings.add({"redis_limit_bytes": memory.get("maxmemory", 0)})
            workers = await living(redis)
            for role in ROLES:
                readings.add({"workers": sum(role in one.roles for one in workers)}, role)
            names = _lasting(await known_to_redis(redis) | stored.keys())
            for name, behind in (await backlogs(redis, names)).items():
                # Having many namespaces is not an outage.
                limit.reschedule(asyncio.get_running_loop().time() + _TIMEOUT)
                try:
                    readings.add(await self._of(Keys(name), behind, served=name in stored), name)
                except (ResponseError, ValueError) as error:
                    # A client can spoil its own namespace's keys, but must not blind the rest.
                    log.warning("metrics_unreadable", namespace=name, reason=str(error))
        return readings

    async def _of(self, keys: Keys, behind: int, *, served: bool) -> dict[str, float]:
        redis = self._services.redis
        pipeline = redis.pipeline(transaction=False)
        pipeline.hgetall(keys.counters)
        pipeline.hgetall(keys.sizes)
        pipeline.xlen(keys.waiting)
        pipeline.xlen(keys.dead_letters)
        pipeline.pttl(keys.head)
        counters, sizes, waiting, dead, head_life = await pipeline.execute()
        values = _numbers(counters, COUNTED) | (_numbers(sizes, SIZES) if sizes else {})
        average = values["review_confidence_total"] / max(1, values["reviews_total"])
        if served:
            values["heartbeat_age_seconds"] = (HEAD_LIFE_MS - max(0, head_life)) / 1000
        return {
            **values,
            **{f"{loss}_total": total for loss, total in (await losses(redis, keys)).items()},
            "review_confidence_average": average,
            "events_to_ingest": behind,
            "ingest_lag_seconds": await oldest_event_age(redis, keys.events) if behind else 0,
            "events_awaiting_upgrade": waiting,
            "dead_letters": dead,
        }


def _numbers(stored: Mapping[bytes, bytes], metrics: Iterable[Metric]) -> dict[str, float]:
    return {metric.name: _number(stored.get(metric.name.encode(), b"0")) for metric in metrics}


def _number(stored: bytes) -> float:
    """Any client of the namespace can write here."""
    try:
        number = float(stored)
    except ValueError:
        return 0.0
    return number if 0 <= number < math.inf else 0.0


def _lasting(names: Iterable[str]) -> list[str]:
    """Each replay has a namespace of its own, which would leave dead series behind."""
    return sorted(name for name in names if not name.startswith(SCRATCH_PREFIX))


@contextlib.asynccontextmanager
async def _asking(readings: Readings, server: str) -> AsyncIterator[asyncio.Timeout]:
    try:
        async with asyncio.timeout(_TIMEOUT) as limit:
            yield limit
    except Exception as error:
        if not is_outage(error):
            log.exception("metrics_unreadable", server=server)
        readings.add({"server_up": 0}, server)
    else:
        readings.add({"server_up": 1}, server)
