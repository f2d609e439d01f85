"""A switch that lets a program's own tests run with no server."""

import os
from collections.abc import Coroutine, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, TypeVar

from forewarn._link.channels import Channels, Inbox
from forewarn._link.link import Link
from forewarn._link.publisher import Publisher
from forewarn._link.waiting import finish
from forewarn_shared.errors import Unavailable
from forewarn_shared.review import Findings, StepWarning
from forewarn_shared.wire.requests import Kind, ReviewReply

T = TypeVar("T")

_switched: list[Link] = []


@contextmanager
def testing(*, failures: Mapping[str, str] | None = None) -> Iterator[None]:
    """Inside the block no guard, in any thread, connects or publishes, and memory is empty.

    `failures` maps a tool's name, or an action in prose, to an error that it is warned of.
    """
    link = _NoLink(dict(failures or {}))
    _switched.append(link)
    try:
        yield
    finally:
        _switched.remove(link)


# pytest would collect a function of this name from any test module that imports it.
vars(testing)["__test__"] = False


def stand_in() -> Link | None:
    """What takes the place of every guard's link while the switch is on."""
    return next(reversed(_switched), None)


class _NoPublisher(Publisher):
    def __init__(self) -> None:
        self.accepted = self.sent = 0

    def put(self, event: bytes, *, routine: bool = False) -> None:
        pass


class _NoChannels(Channels):
    def __init__(self) -> None:
        pass

    async def listen(self, inbox: Inbox) -> None:
        pass

    async def tell(self, run_id: str, message: dict[str, Any]) -> None:
        pass

    async def catch_up(self) -> None:
        pass


class _NoLink(Link):
    """It has no cache, so every review is a question, which it answers at once."""

    def __init__(self, failures: dict[str, str]) -> None:
        self._failures = failures
        self.pid, self.closed = os.getpid(), Future()
        self.publisher, self.channels, self.cache = _NoPublisher(), _NoChannels(), None

    def submit(self, job: Coroutine[Any, Any, T]) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(finish(job))
        except Exception as error:
            future.set_exception(error)
        return future

    async def ask(self, kind: Kind, body: dict[str, Any], timeout: float) -> dict[str, Any]:
        if kind == "briefing":
            return {}
        if kind != "review":
            raise Unavailable(f"{kind} needs a server, and forewarn.testing() is on")
        step = body["tool"] or body["action"]
        warnings = [_warning(step, self._failures[step])] if step in self._failures else []
        findings = Findings(risk=1.0 if warnings else 0.0, warnings=warnings)
        return ReviewReply(findings=findings, status="checked").model_dump()

    async def settle(self, accepted: int, timeout: float) -> None:
        pass


def _warning(step: str, error: str) -> StepWarning:
    return StepWarning(
        lesson_id=f"testing:{step}",
        trigger=step,
        feedback=error,
        outcome="",
        frequency=1,
        runs=1,
        successes=0,
        last_seen=datetime.now(UTC),
        confidence=1.0,
        kind="environment",
        recorded=True,
    )
