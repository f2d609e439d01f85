"""Two ways to wait for the link's thread, so that sync and async clients share all their logic."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, wait
from typing import Any, TypeVar

T = TypeVar("T")

# Returns whether the future finished in time, and never cancels it.
Wait = Callable[[Future[Any], float], Awaitable[bool]]


async def suspend(future: Future[Any], timeout: float) -> bool:
    if future.done():
        return True
    loop, finished = asyncio.get_running_loop(), asyncio.Event()

    def notify(_: object) -> None:
        with contextlib.suppress(RuntimeError):  # The waiter's loop has closed since.
            loop.call_soon_threadsafe(finished.set)

    future.add_done_callback(notify)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await finished.wait()
    return future.done()


async def block(future: Future[Any], timeout: float) -> bool:
    if future.done():
        return True
    wait([future], max(timeout, 0))
    return future.done()


def finish(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that waits only with `block`, and so needs no event loop."""
    try:
        work.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    work.close()
    raise RuntimeError("a synchronous call tried to suspend")
