"""A bounded buffer of events, sent to Redis in batches."""

import asyncio
import contextlib
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

from redis.asyncio import Redis

from forewarn._link.waiting import OUTAGES, REDIS_TIMEOUT, keep_trying
from forewarn._metrics import Metrics
from forewarn_shared.wire.events import EVENT_FIELD, SAME_TIME, SENDER_FIELD, SKEW_FIELD, new_id
from forewarn_shared.wire.feed import Position
from forewarn_shared.wire.keys import NAMESPACES, Keys

_BATCH = 500
_BATCH_BYTES = 2_000_000
_BUFFER_BYTES = 64_000_000
# Waking the link's thread costs the caller more than all the rest of publishing. So for a while
# after each event the thread looks by itself, and only news that somebody waits for wakes it.
_LOOK_EVERY = 0.1
_LOOK_FOR = 60.0
_CHECK_CLOCK_EVERY = 60.0


def is_routine(kind: str, fields: Mapping[str, Any]) -> bool:
    """A warning that was given, or a success in a run that expects no word on its drift."""
    return kind == "warned" or (kind == "step" and fields["ok"] and "watched" not in fields)


class Publisher:
    """`put` may be called from any thread; the rest runs on the link's loop."""

    # The seconds by which Redis's clock is ahead of this machine's.
    skew = 0.0
    # The latest attempt to send has failed.
    failing = False

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        redis: Redis,
        keys: Keys,
        size: int,
        metrics: Metrics,
        clock: Callable[[], float] | None,
    ) -> None:
        """`clock` is the machine's, or None if the events carry times that were given."""
        self._clock, self._clock_checked = clock, float("-inf")
        self.id = new_id()[:12]
        # The id of its first entry in the stream, before which none of its events was refused.
        self.since: str | None = None
        self._loop, self._redis, self._keys = loop, redis, keys
        self._size, self._metrics = size, metrics
        self._lock = threading.Lock()
        self._buffer: deque[bytes] = deque()
        self._bytes = 0
        self._filled = asyncio.Event()
        self._progress = asyncio.Condition()
        self._woken = self._looking = False
        self.accepted = 0
        self.sent = 0

    def put(self, event: bytes, *, routine: bool = False) -> None:
        with self._lock:
            # A burst is sent as it comes, or it could fill the buffer between two looks.
            can_wait = routine and self._looking and len(self._buffer) < self._size // 100
            wake = not (can_wait or self._woken)
            self._woken |= wake
            has_room = len(self._buffer) < self._size and self._bytes < _BUFFER_BYTES
            if has_room:
                self._buffer.append(event)
                self._bytes += len(event)
                self.accepted += 1
        if not has_room:
            self._metrics.dropped("events_dropped_buffer_full_total", "the buffer is full")
        if wake:
            self._loop.call_soon_threadsafe(self._filled.set)

    @property
    def is_held_up(self) -> bool:
        """Whether a signal has stopped the calling thread in the middle of `put`."""
        if free := self._lock.acquire(timeout=0.05):
            self._lock.release()
        return not free

    async def run(self) -> None:
        # Reviews go by the fleet's clock too, so this does not wait for an event.
        with self._metrics.contained(), contextlib.suppress(*OUTAGES), self._noting_failure():
            await self._check_clock()
        await keep_trying("publishing", self._send_batch, self._redis, self._metrics)

    async def drained(self, accepted: int) -> None:
        self._filled.set()
        async with self._progress:
            await self._progress.wait_for(lambda: self.sent >= accepted)

    async def _wait_for_events(self) -> None:
        until = time.monotonic() + _LOOK_FOR
        while True:
            with self._lock:
                if self._buffer:
                    return
                self._woken, self._looking = False, time.monotonic() < until
            look = self._loop.call_later(_LOOK_EVERY, self._filled.set) if self._looking else None
            await self._filled.wait()
            self._filled.clear()
            if look is not None:
                look.cancel()

    async def _check_clock(self) -> None:
        # By the clock itself, so that a jump or a night's sleep brings the check forward.
        if self._clock is None or 0 <= self._clock() - self._clock_checked < _CHECK_CLOCK_EVERY:
            return
        # An entry's id holds the time, and access rules need not allow the command TIME.
        key, before = self._keys.run(f"@clock-{self.id}"), self._clock()
        pipeline = self._redis.pipeline(transaction=False)
        pipeline.xadd(key, {"": ""})
        pipeline.expire(key, 0)
        async with asyncio.timeout(REDIS_TIMEOUT):
            entry, _ = await pipeline.execute()
        theirs, self._clock_checked = Position.parse(entry).epoch / 1000, self._clock()
        least, most = theirs - self._clock_checked, theirs - before
        # It stays as it is while it fits, since a change could reorder events.
        if not least - SAME_TIME <= self.skew <= most + SAME_TIME:
            self.skew = least

    async def _send_batch(self) -> None:
        await self._wait_for_events()
        with self._noting_failure():
            await self._check_clock()
            await self._send_waiting()

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OUTAGES:
            self.failing = True
            raise
        self.failing = False

    async def _send_waiting(self) -> None:
        with self._lock:
            waiting = list(islice(self._buffer, _BATCH))
        pipeline = self._redis.pipeline(transaction=False)
        # With every batch, so that workers find the namespace again after Redis was wiped.
        pipeline.sadd(NAMESPACES, self._keys.namespace)
        count = size = 0
        about: dict[Any, Any] = {SENDER_FIELD: self.id} | (
            {SKEW_FIELD: self.skew} if self.skew else {}
        )
        while count < len(waiting) and size < _BATCH_BYTES:
            pipeline.xadd(self._keys.events, {EVENT_FIELD: waiting[count], **about})
            size += len(waiting[count])
            count += 1
        # A batch stays buffered until Redis has it. Sending it twice is safe: events have ids.
        async with asyncio.timeout(REDIS_TIMEOUT):
            named, *added = await pipeline.execute(raise_on_error=False)
        if isinstance(named, Exception):
            raise named
        # A nearly full Redis takes part of a batch. Sending that part again would fill it again.
        refused = [number for number, one in enumerate(added) if isinstance(one, Exception)]
        count = min(refused, default=count)
        if count and self.since is None:
            self.since = str(Position.parse(added[0]).epoch)
        with self._lock:
            for _ in range(count):
                self._bytes -= len(self._buffer.popleft())
            self.sent += count
        self._metrics.count("events_sent_total", count)
        async with self._progress:
            self._progress.notify_all()
        if refused:
            raise added[count]


# Lets buffered events out of a process that SIGTERM ends, which runs no `atexit` function.


_before_exit: list[Callable[[], bool]] = []


def is_pool_worker() -> bool:
    """Whether this is a daemon process, which its parent kills as soon as it has the results."""
    processes = sys.modules.get("multiprocessing.process")
    return processes is not None and bool(processes.current_process().daemon)


def drain_on_sigterm(drain: Callable[[], bool]) -> None:
    """Only where the host has no handler. One that it sets later replaces this one.

    `drain` returns False if it cannot run just now, and has arranged for the signal to come again.
    """
    # A handler waits for a long call into C to return, and the pool's parent would wait with it.
    if is_pool_worker() or "--multiprocessing-fork" in sys.orig_argv:
        return
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        _before_exit[:] = [drain]
        signal.signal(signal.SIGTERM, _on_sigterm)


def _on_sigterm(number: int, _: object) -> None:
    # A host may call the handler that it found, and then the end is for the host to decide.
    if signal.getsignal(number) is _on_sigterm and _before_exit[0]():
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)


def _after_fork() -> None:
    if signal.getsignal(signal.SIGTERM) is _on_sigterm:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


# Adds this guard's counts to its namespace's, since no scraper could find a short-lived agent.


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
