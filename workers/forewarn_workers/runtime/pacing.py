"""Lets a worker's long computations share its event loop with work that somebody waits for.

A thread would not do: it keeps the interpreter for 5 ms whenever the loop lets go of it, and a
failure's way to the feed has some hundred such moments.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator

# Seconds of computing between two breaks.
_SLICE = 0.002
# An answer from a server takes several turns of the loop to reach the task that waits for it.
_TURNS = 4
_LONGEST_WAIT = 0.05


class Pacer:
    def __init__(self) -> None:
        self._turnstile = asyncio.Lock()
        self._hurrying: set[asyncio.Task[object] | None] = set()
        self._calm = asyncio.Event()

    def pace(self) -> Callable[[], Awaitable[None]]:
        """What it returns is awaited after each item of a long loop."""
        since = time.perf_counter()

        async def give_way() -> None:
            nonlocal since
            if time.perf_counter() - since > _SLICE:
                await self._give_way()
                since = time.perf_counter()

        return give_way

    async def _give_way(self) -> None:
        if asyncio.current_task() in self._hurrying:
            await asyncio.sleep(0)
            return
        async with self._turnstile:
            if self._hurrying:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_LONGEST_WAIT):
                        await self._calm.wait()
            for _ in range(_TURNS):
                await asyncio.sleep(0)

    @contextlib.contextmanager
    def hurry(self) -> Iterator[None]:
        """Meanwhile, other tasks' long computations all but stand still."""
        self._hurrying.add(task := asyncio.current_task())
        self._calm.clear()
        try:
            yield
        finally:
            self._hurrying.discard(task)
            if not self._hurrying:
                self._calm.set()
