"""The holder of a key. Routes reach the memory through this, so they cannot name anyone else."""

import functools
import hashlib
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException

from forewarn._core import Core
from forewarn._waiting import suspend
from forewarn_shared.keys import Keys
from forewarn_shared.privacy.outgoing import Outgoing
from forewarn_shared.requests import Kind
from forewarn_shared.settings import Settings
from forewarn_workers.services import Services
from forewarn_workers.store.api_keys import ApiKey

_RATE_WINDOW = 60
# Each has a thread and a connection, which close when it is let go of.
_MOST_CORES = 64
# For the console's reviews, which a person waits for. The API's have `http_timeout`.
_PATIENCE = 30.0


def cores_for(settings: Settings) -> Callable[[str], Core]:
    """A client for each namespace in use. It keeps no cache, so every answer is current."""

    @functools.lru_cache(_MOST_CORES)
    def core(namespace: str) -> Core:
        pinned = {"namespace": namespace, "source": None, "cache": False, "deadline": _PATIENCE}
        return Core(settings.model_copy(update=pinned), Outgoing(None, {}), time.time)

    return core


@dataclass(frozen=True)
class Caller:
    services: Services
    key: ApiKey
    core: Core

    @property
    def keys(self) -> Keys:
        return Keys(self.key.namespace)

    @property
    def actor(self) -> str:
        """Who the audit says it was, for what takes an operator key."""
        return f"operator:{self.key.source}"

    def run(self, run_id: str) -> str:
        """The id under which a run is stored: two sources never share one."""
        return f"{self.own_id('run')[:16]}.{run_id}"

    def own_id(self, *parts: str) -> str:
        """The same for the same parts, and wide enough that no other source can arrive at it."""
        data = json.dumps([self.key.source, *parts]).encode()
        return hashlib.blake2b(data, digest_size=16).hexdigest()

    def require_operator(self, what: str) -> None:
        if self.key.role != "operator":
            raise HTTPException(403, f"{what} takes an operator key whose source is not revoked")

    async def ask(self, kind: Kind, body: dict[str, Any], timeout: float) -> dict[str, Any]:
        return await self.core.ask(suspend, kind, body, timeout)

    async def admit(self) -> None:
        """Counts a request against the rate limit, which all web workers share."""
        limit = self.services.settings.http_rate_limit
        spent, left_ms = await self.charge(1)
        if spent > limit:
            raise HTTPException(
                429,
                f"a key may send {limit:,} requests and events a minute",
                {"Retry-After": str(max(1, math.ceil(left_ms / 1000)))},
            )

    async def charge(self, amount: int) -> tuple[int, int]:
        """What the key has spent in this window, and the milliseconds that are left of it."""
        counter, pipeline = self.keys.rate(self.key.id), self.services.redis.pipeline()
        pipeline.incr(counter, amount)
        pipeline.expire(counter, _RATE_WINDOW, nx=True)
        pipeline.pttl(counter)
        spent, _, left_ms = await pipeline.execute()
        return spent, left_ms
