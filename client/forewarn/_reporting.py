"""Adds this guard's counts to its namespace's, since no scraper could find a short-lived agent."""

import asyncio
import contextlib

from redis.asyncio import Redis

from forewarn._metrics import Metrics
from forewarn._retry import OUTAGES, REDIS_TIMEOUT
from forewarn_shared.keys import NAMESPACES, Keys

_EVERY = 10.0
# How long Redis remembers what it has had from a guard that is open, and one that has closed.
_OPEN_LIFE, _CLOSED_LIFE = 3600, 60


class Reporter:
    def __init__(self, redis: Redis, keys: Keys, metrics: Metrics) -> None:
        self._redis, self._keys, self._metrics = redis, keys, metrics

    async def run(self) -> None:
        task = asyncio.current_task()
        while task is not None and not task.cancelling():
            await asyncio.sleep(_EVERY)
            await self.report(REDIS_TIMEOUT)

    async def report(self, timeout: float, *, closing: bool = False) -> None:
        """Says nothing if it fails: the next report makes up for it."""
        with self._metrics.contained(), contextlib.suppress(*OUTAGES):
            async with asyncio.timeout(timeout):
                await self._send(_CLOSED_LIFE if closing else _OPEN_LIFE)

    async def _send(self, life: int) -> None:
        metrics, keys = self._metrics, self._keys
        totals, last_confidence = metrics.totals()
        if totals == metrics.reported:
            return
        receipt = keys.reported(metrics.id)
        async with self._redis.pipeline() as pipeline:
            # A report may have arrived although its answer did not. Its receipt shows that.
            await pipeline.watch(receipt)
            received = await pipeline.hgetall(receipt)  # type: ignore[misc]
            pipeline.multi()  # type: ignore[no-untyped-call]
            pipeline.sadd(NAMESPACES, keys.namespace)
            for name, total in totals.items():
                known = max(metrics.reported.get(name, 0), float(received.get(name.encode(), 0)))
                if total > known:
                    pipeline.hincrbyfloat(keys.counters, name, total - known)
                    pipeline.hset(receipt, name, repr(total))
                    if name == "reviews_total":
                        pipeline.hset(keys.counters, "last_review_confidence", str(last_confidence))
            pipeline.expire(receipt, life)
            await pipeline.execute()
        metrics.reported = totals
