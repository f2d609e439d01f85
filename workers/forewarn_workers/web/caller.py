"""The holder of a key. Routes reach the memory through this, so they cannot name anyone else."""

import functools
import hashlib
import json
import math
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException

from forewarn import Guard
from forewarn_shared.controls.document import Controls
from forewarn_shared.drift.topology_file import load_topology
from forewarn_shared.keys import Keys
from forewarn_shared.requests import Kind
from forewarn_shared.settings import Settings
from forewarn_shared.wire.asking import Question
from forewarn_workers.asking import ask
from forewarn_workers.services import Services
from forewarn_workers.store.api_keys import ApiKey

_RATE_WINDOW = 60
# Each has a thread and a connection, which close when it is let go of.
_MOST_GUARDS = 256


class Commons:
    """What one web worker keeps for all its callers. None of it is needed to take over its work."""

    def __init__(self, settings: Settings) -> None:
        self.topology = load_topology(settings)
        # By namespace: the controls that reviews last brought.
        self.controls: dict[str, Controls] = {}
        self.guard = functools.lru_cache(_MOST_GUARDS)(self._guard)
        self._settings = settings

    def _guard(self, namespace: str, source: str) -> Guard:
        """For facts. It keeps no cache, so every answer is current."""
        own = {"namespace": namespace, "source": source, "cache": False}
        return Guard(**{**dict(self._settings), **own})


@dataclass(frozen=True)
class Caller:
    services: Services
    key: ApiKey
    commons: Commons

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
        return await ask(
            self.services.redis, Question(self.keys, kind, body, timeout, self.key.source)
        )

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
