"""What `Guard` and `SyncGuard` share: the link's life, publishing and asking."""

import asyncio
import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from forewarn._link.link import Link, close_for_signal, redis_for
from forewarn._link.publisher import drain_on_sigterm, is_pool_worker, is_routine
from forewarn._link.waiting import OUTAGES, Wait, block, describe, finish
from forewarn._metrics import Metrics, log
from forewarn._testing import stand_in
from forewarn_shared.controls.document import NO_CONTROLS
from forewarn_shared.errors import ForewarnError, InvalidInput, Unavailable
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.loops.signals import Detector
from forewarn_shared.privacy.outgoing import Outgoing
from forewarn_shared.run.lineage import Ancestry
from forewarn_shared.settings import Settings
from forewarn_shared.wire.events import UNKNOWN_SUBJECT, encode_event
from forewarn_shared.wire.feed import Position
from forewarn_shared.wire.requests import Kind

T = TypeVar("T")

_MACHINE_CLOCK = time.time
_cores: "weakref.WeakSet[Core]" = weakref.WeakSet()


class Kept(NamedTuple):
    tag: int
    replica: Replica
    confirmed_at: float


class Core:
    def __init__(self, settings: Settings, outgoing: Outgoing, clock: Callable[[], float]) -> None:
        redis_for(settings)  # A malformed URL is an error now, not at the first step.
        self.settings, self.outgoing, self._clock = settings, outgoing, clock
        # Any other clock gives the times that its owner means, and is not corrected.
        self._machine_clock = clock if clock is _MACHINE_CLOCK else None
        self.detectors: tuple[Detector, ...] = ()
        self.topology = None
        if settings.topology is not None or settings.on_drift != "off":
            # Most guards have drift off, and start sooner without it.
            from forewarn_shared.drift.topology import load_topology

            self.topology = load_topology(settings)
        self._held: list[bytes] | None = None
        # The latest place in the feed that a change to facts was answered from.
        self.seen = Position(0, 0)
        # The controls that replies have brought, and the link on which more are being asked for.
        self.controls = NO_CONTROLS
        self.asking: Link | None = None
        # With no cache, the remedies that replies have brought for the latest few scopes.
        self.remedies: dict[tuple[str, ...], Kept] = {}
        # The runs that are in use here, so that a child that has only an id need not ask.
        self.runs: weakref.WeakValueDictionary[str, Lineage] = weakref.WeakValueDictionary()
        self._start_afresh()
        _cores.add(self)
        # Here too, as the link may be opened by a thread that cannot set a handler.
        drain_on_sigterm(close_for_signal)

    def _start_afresh(self) -> None:
        self.metrics = Metrics()
        self.entered_runs = 0
        self._lock = threading.Lock()
        self._link: Link | None = None
        self.renewing: Future[None] | None = None

    @property
    def link(self) -> Link:
        """Opened on first use, and again after a close, a fork or the death of its thread."""
        if (offline := stand_in()) is not None:
            return offline
        with self._lock:
            if self._link is None or not self._link.alive:
                self._link = Link(self.settings, self.metrics, self._machine_clock)
                weakref.finalize(self, self._link.close).atexit = False
            return self._link

    def clock(self) -> float:
        """The fleet's time. Events carry the uncorrected one, and are corrected on arrival."""
        link = self._link
        return self._clock() + (link.publisher.skew if link else 0.0)

    def saw(self, position: Position) -> None:
        with self._lock:
            self.seen = max(self.seen, position)

    def source(self, agent: str | None = None) -> str:
        return self.settings.source or agent or "default"

    def publish(self, kind: str, fields: Callable[[], dict[str, Any]]) -> None:
        """Never raises, whatever `fields` does; an event that cannot be sent is counted."""
        with self.metrics.contained():
            try:
                values = fields()
                event = encode_event(kind, at=float(self._clock()), **values)
            except InvalidInput as error:
                self.metrics.dropped("events_dropped_invalid_total", str(error))
                return
            if self._held is None:
                self.link.publisher.put(event, routine=is_routine(kind, values))
                if is_pool_worker() and self.entered_runs <= 0 and not _in_event_loop():
                    finish(self.deliver(block))
            else:
                self._held.append(event)

    @contextmanager
    def holding(self) -> Iterator[list[bytes]]:
        """Keeps events back until the block has ended well."""
        held = self._held = []
        try:
            yield held
        finally:
            self._held = None
        for event in held:
            self.link.publisher.put(event)

    async def open(self, wait: Wait) -> None:
        with self.metrics.contained():
            if (cache := self.link.cache) is not None:
                await wait(cache.tried, self.settings.connect_timeout)

    async def within(self, wait: Wait, job: Coroutine[Any, Any, T], timeout: float) -> T:
        """Runs `job` on the link's thread, raising `Unavailable` if it fails or is late."""
        future = self.link.submit(job)
        try:
            if not await wait(future, timeout) or future.cancelled():
                raise Unavailable(f"no answer in {timeout:.3g} s; is a worker running?")
            return future.result()
        except OUTAGES as error:
            raise Unavailable(describe(error)) from None
        finally:
            future.cancel()

    async def ask(
        self, wait: Wait, kind: Kind, body: dict[str, Any], timeout: float
    ) -> dict[str, Any]:
        return await self.within(wait, self.link.ask(kind, body, timeout), timeout)

    async def flush(self, wait: Wait, timeout: float) -> int:
        if self._link is None:
            return 0
        publisher = self._link.publisher
        accepted = publisher.accepted
        if self._link.alive and publisher.sent < accepted:
            try:
                await self.within(wait, publisher.drained(accepted), timeout)
            except Unavailable:
                log.warning("flush_incomplete", unsent=accepted - publisher.sent)
        return max(0, accepted - publisher.sent)

    async def deliver(self, wait: Wait) -> None:
        """Flushes if this process may be killed as soon as its task is done, and Redis is there."""
        if is_pool_worker() and self._link is not None and not self._link.publisher.failing:
            await self.flush(wait, self.settings.close_timeout)

    async def settle(self, wait: Wait, timeout: float) -> bool:
        link = self.link
        try:
            await self.within(wait, link.settle(link.publisher.accepted, timeout), timeout)
        except Unavailable as error:
            log.warning("not_settled", reason=str(error))
            return False
        return True

    async def close(self, wait: Wait, timeout: float | None) -> int:
        with self._lock:
            link, self._link = self._link, None
        if link is None:
            return 0
        timeout = self.settings.close_timeout if timeout is None else timeout
        await wait(link.close(timeout), timeout + 0.5)
        return link.publisher.accepted - link.publisher.sent

    def gauges(self) -> dict[str, float]:
        link = self._link
        cache = link.cache if link else None
        replica = cache.replica if cache else None
        return {
            "events_buffered": link.publisher.accepted - link.publisher.sent if link else 0,
            "cache_actions": 0 if replica is None else len(replica),
            "cache_actions_evicted": 0 if replica is None else replica.evicted,
            "cache_age_seconds": (cache.age if cache else None) or 0.0,
        }


def _in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _after_fork() -> None:
    # The parent's thread did not come along, its locks may be held, and it sends its own buffer.
    for core in _cores:
        core._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class Lineage:
    """Events never wait for it: the workers fill in the subject of those that lack one."""

    def __init__(self, core: Core, run_id: str | None, own: Ancestry, *, joined: bool) -> None:
        self._core, self.run_id, self.link = core, run_id, own
        # Another process may know more.
        self.open = joined
        self._asking: Future[None] | None = None
        if joined and run_id is not None and (same := core.runs.get(run_id)) is not None:
            self.link = self.link.over(same.link)
        if (parent_id := self.link.parent) is not None:
            parent = core.runs.get(parent_id)
            self.link = self.link.over(parent.link) if parent else self.link
            self.open |= parent is None or parent.open

    @property
    def in_doubt(self) -> bool:
        """It has no subject, and may yet turn out to have one."""
        return self.open and self.link.subject is None

    async def learn(self, wait: Wait, timeout: float, *, again: bool = False) -> None:
        """Waits only if it asks, which is the first time, or `again` while it has no answer."""
        if not self.open or (self.link.subject and self.link.context):
            return
        if self._asking is None or (again and self._asking.done()):
            self._asking = self._core.link.submit(self._ask())
        elif not again:
            return
        if timeout > 0:
            await wait(self._asking, timeout)

    async def _ask(self) -> None:
        body = {"run": self.run_id, "parent": self.link.parent}
        with contextlib.suppress(ForewarnError, *OUTAGES):
            found = await self._core.link.ask("lineage", body, self._core.settings.fact_timeout)
            unknown = found["subject"] == UNKNOWN_SUBJECT
            subject = None if unknown else found["subject"]
            self.link, self.open = (
                self.link.over(Ancestry(None, subject, found["context"])),
                unknown,
            )
