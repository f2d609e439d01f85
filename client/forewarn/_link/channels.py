"""Messages for one run, from the workers or from another process that has joined it."""

import asyncio
import contextlib
import json
import weakref
from collections import defaultdict, deque
from typing import Any

from redis.asyncio import Redis

from forewarn._link.waiting import OUTAGES, REDIS_TIMEOUT, keep_trying
from forewarn._metrics import Metrics
from forewarn_shared.wire.feed import Position
from forewarn_shared.wire.keys import RUN_CHANNEL_LENGTH, RUN_CHANNEL_LIFE, Keys

# Also how long a new listener may wait for its first messages.
_BLOCK_MS = 200


class Inbox:
    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.seen = Position(0, 0)
        self._messages: dict[str, deque[dict[str, Any]]] = defaultdict(
            lambda: deque(maxlen=RUN_CHANNEL_LENGTH)
        )

    def put(self, position: Position, data: bytes) -> None:
        if position > self.seen:
            self.seen = position
            with contextlib.suppress(ValueError, LookupError, TypeError):
                message = json.loads(data)
                self._messages[message["kind"]].append(message)

    def take(self, kind: str) -> list[dict[str, Any]]:
        taken: list[dict[str, Any]] = []
        with contextlib.suppress(IndexError):
            while self._messages.get(kind):
                taken.append(self._messages[kind].popleft())
        return taken


class Channels:
    """Runs on the link's loop. A run is listened to for as long as its inbox is in use."""

    def __init__(self, redis: Redis, keys: Keys, metrics: Metrics) -> None:
        self._redis, self._keys, self._metrics = redis, keys, metrics
        self._inboxes: weakref.WeakSet[Inbox] = weakref.WeakSet()
        self._wanted = asyncio.Event()
        self._telling = asyncio.Lock()

    async def listen(self, inbox: Inbox) -> None:
        self._inboxes.add(inbox)
        self._wanted.set()

    async def tell(self, run_id: str, message: dict[str, Any]) -> None:
        """Best effort: a message is only of use while its run is going on."""
        key, pipeline = self._keys.run(run_id), self._redis.pipeline(transaction=False)
        pipeline.xadd(key, {"message": json.dumps(message)}, maxlen=RUN_CHANNEL_LENGTH)
        pipeline.expire(key, RUN_CHANNEL_LIFE)
        with contextlib.suppress(*OUTAGES):
            async with asyncio.timeout(REDIS_TIMEOUT), self._telling:
                await pipeline.execute()

    async def run(self) -> None:
        await keep_trying("listening to runs", self._follow, self._redis, self._metrics)

    async def catch_up(self) -> None:
        """Everything told so far has been sent, and everything sent has been heard."""
        async with self._telling:
            await self._read(None)

    async def _follow(self) -> None:
        while not self._inboxes:
            self._wanted.clear()
            await self._wanted.wait()
        await self._read(_BLOCK_MS)

    async def _read(self, block: int | None) -> None:
        listeners: dict[str, list[Inbox]] = defaultdict(list)
        for inbox in self._inboxes:
            listeners[self._keys.run(inbox.run_id)].append(inbox)
        after: Any = {key: str(min(one.seen for one in all_)) for key, all_ in listeners.items()}
        if not after:
            return
        async with asyncio.timeout(REDIS_TIMEOUT):
            streams = await self._redis.xread(after, block=block)
        for key, entries in streams or []:
            for inbox in listeners[key.decode()]:
                for entry_id, fields in entries:
                    inbox.put(Position.parse(entry_id), fields.get(b"message", b""))
