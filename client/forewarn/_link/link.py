"""A guard's connection to Redis, on a thread of its own.

All I/O happens here, so the agent's event loop is never held up, one guard serves any number
of threads and loops, and the buffer can still be drained after the agent's loop has closed.
"""

import asyncio
import atexit
import contextlib
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from redis.asyncio import Redis, UnixDomainSocketConnection
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import ReadOnlyError

from forewarn._link.cache import Cache
from forewarn._link.channels import Channels
from forewarn._link.publisher import Publisher, Reporter, drain_on_sigterm
from forewarn._link.waiting import OUTAGES, ask
from forewarn._metrics import Metrics
from forewarn._waking import wake
from forewarn_shared import addresses
from forewarn_shared.addresses import redis_tls_options
from forewarn_shared.errors import SettingsError, Unavailable
from forewarn_shared.settings import Settings
from forewarn_shared.wire.feed import Position
from forewarn_shared.wire.keys import Keys
from forewarn_shared.wire.requests import SCRATCH_PREFIX, Kind

T = TypeVar("T")

# The longest that metrics may keep an agent from ending.
_LAST_REPORT = 1.0

# Also keeps a parent's links alive in a forked child, where closing their sockets would
# unregister them from the selector that both processes share.
_open_links: set["Link"] = set()


class _Loop(asyncio.SelectorEventLoop):
    async def getaddrinfo(self, host: Any, port: Any, **options: Any) -> Any:
        # The default uses a thread pool, which is gone by the time that we drain at exit.
        return socket.getaddrinfo(host, port, **options)


class _LocalConnection(UnixDomainSocketConnection):
    def __init__(self, *, data: Path, **options: Any) -> None:
        super().__init__(**options)
        self._data = data

    async def _connect(self) -> None:
        try:
            wake(self._data)
        except Unavailable as error:
            raise RedisConnectionError(str(error)) from None
        # While no local stack is up, another user could take its name and be sent our events.
        if not addresses.is_private(Path(self.path).parent):
            raise RedisConnectionError(
                "no local stack is up; run `forewarn up`, or set FOREWARN_URL"
            )
        await super()._connect()  # type: ignore[no-untyped-call]


def redis_for(settings: Settings) -> Redis:
    """Connects on first use."""
    url = settings.url or addresses.redis_url(addresses.data_dir(settings.data_dir))
    # One retry replaces a pooled connection that died with a restart of Redis, or that a failover
    # left on a server which takes no writes.
    lost = (RedisConnectionError, ReadOnlyError)
    try:
        redis: Redis = Redis.from_url(
            url,
            protocol=2,
            socket_timeout=None,
            max_connections=10_000,
            retry=Retry(NoBackoff(), 1, lost),
            retry_on_error=list(lost),
            **redis_tls_options(url),
        )
    except ValueError as error:
        raise SettingsError(f"setting url: {error}") from None
    if settings.url is None:
        redis.connection_pool.connection_class = _LocalConnection
        redis.connection_pool.connection_kwargs["data"] = addresses.data_dir(settings.data_dir)
    return redis


class Link:
    def __init__(
        self, settings: Settings, metrics: Metrics, clock: Callable[[], float] | None = None
    ) -> None:
        self.pid = os.getpid()
        self._settings, self._metrics = settings, metrics
        self._redis, self._keys = redis_for(settings), Keys(settings.namespace)
        self._loop = _Loop()
        self._closing = asyncio.Event()
        self._close_timeout = settings.close_timeout
        self.closed: Future[int] = Future()
        self.publisher = Publisher(
            self._loop, self._redis, self._keys, settings.buffer_size, metrics, clock
        )
        self.cache = Cache(self._redis, self._keys, settings, metrics) if settings.cache else None
        self.channels = Channels(self._redis, self._keys, metrics)
        # A report would bring a discarded namespace back.
        scratch = settings.namespace.startswith(SCRATCH_PREFIX)
        self._reporter = None if scratch else Reporter(self._redis, self._keys, metrics)
        self._dropped = 0
        threading.Thread(target=self._work, name="forewarn", daemon=True).start()
        _open_links.add(self)
        drain_on_sigterm(close_for_signal)
        if "multiprocessing.util" in sys.modules:
            # Its children leave through os._exit, which skips atexit.
            sys.modules["multiprocessing.util"].Finalize(None, _close_all, exitpriority=0)

    @property
    def alive(self) -> bool:
        return self.pid == os.getpid() and not self.closed.done()

    def submit(self, job: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(job, self._loop)

    async def ask(self, kind: Kind, body: dict[str, Any], timeout: float) -> dict[str, Any]:
        return await ask(self._redis, self._keys, kind, body, timeout, self._settings.source)

    async def settle(self, accepted: int, timeout: float) -> None:
        await self.publisher.drained(accepted)
        publisher = self.publisher
        own = {"sender": publisher.id, "since": publisher.since} if publisher.since else {}
        reply = await self.ask("settle", own, timeout)
        position, publisher.since = (
            Position.parse(reply["position"]),
            reply.get("since", publisher.since),
        )
        if self.cache is not None:
            await self.cache.reached(position)
        await self.channels.catch_up()
        if refused := reply.get("refused"):
            raise Unavailable(
                f"the workers refused {len(refused):,} of this guard's events ({refused[-1]}); "
                "see forewarn dead-letters list"
            )

    def close(self, timeout: float | None = None) -> Future[int]:
        """Starts to drain and stop. The result is the number of events left unsent."""
        if timeout is not None:
            self._close_timeout = timeout
        if self.alive:
            with contextlib.suppress(RuntimeError):  # The loop has just closed.
                self._loop.call_soon_threadsafe(self._closing.set)
        return self.closed

    def _work(self) -> None:
        if hasattr(signal, "pthread_sigmask"):
            # Delivered here, it would not wake a main thread that waits.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        try:
            with (
                self._metrics.contained(),
                asyncio.Runner(loop_factory=lambda: self._loop) as runner,
            ):
                runner.run(self._serve())
        finally:
            unsent = self._drop_unsent()
            _open_links.discard(self)
            self.closed.set_result(unsent)

    def _drop_unsent(self) -> int:
        unsent = self.publisher.accepted - self.publisher.sent
        if unsent > self._dropped:
            more, self._dropped = unsent - self._dropped, unsent
            self._metrics.dropped("events_dropped_at_close_total", "unsent at close", more)
        return unsent

    async def _serve(self) -> None:
        parts = (self.publisher, self.cache, self.channels, self._reporter)
        jobs = [asyncio.create_task(part.run()) for part in parts if part]
        await self._closing.wait()
        until = self._loop.time() + self._close_timeout
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(until):
                await self.publisher.drained(self.publisher.accepted)
        for job in jobs:
            job.cancel()
        await asyncio.wait(jobs, timeout=0.2)
        self._drop_unsent()
        if self._reporter is not None:
            left = min(_LAST_REPORT, max(0.05, until - self._loop.time()))
            await self._reporter.report(left, closing=True)
        with contextlib.suppress(*OUTAGES):
            async with asyncio.timeout(0.2):
                await self._redis.aclose()


def close_for_signal() -> bool:
    for link in list(_open_links):
        if link.alive and link.publisher.is_held_up:
            link._loop.call_soon_threadsafe(
                link._loop.call_later, 0.001, os.kill, link.pid, signal.SIGTERM
            )
            return False
    _close_all()
    return True


@atexit.register
def _close_all() -> None:
    closing = [(link, link.close()) for link in list(_open_links) if link.alive]
    for link, closed in closing:
        with contextlib.suppress(TimeoutError):
            closed.result(link._close_timeout + 1)
