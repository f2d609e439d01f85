"""What a request passes before its route: the key, the rate limit, then the size limit."""

import functools
import hashlib
import json
import math
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from forewarn import Guard
from forewarn_shared.controls.document import Controls
from forewarn_shared.drift.topology import load_topology
from forewarn_shared.settings import Settings
from forewarn_shared.wire.asking import Question
from forewarn_shared.wire.keys import Keys
from forewarn_shared.wire.requests import Kind
from forewarn_workers.runtime.requests import ask
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import access
from forewarn_workers.store.access import ApiKey
from forewarn_workers.web.refusals import as_refusal, media_type, read_body, refusals

# The holder of a key. Routes reach the memory through this, so they cannot name anyone else.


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


_bearer = HTTPBearer(
    scheme_name="key", description="A token from `forewarn keys create`.", auto_error=False
)
# What any route that takes a body may answer.
BODY_REFUSALS = refusals(400, 408, 413, 415)


class _Admitted(Request):
    def __init__(self, request: Request, data: bytes) -> None:
        super().__init__(request.scope, request.receive)
        self._data = data

    async def body(self) -> bytes:
        return self._data


class _KeyedRoute(APIRoute):
    """FastAPI reads a body before it runs dependencies, which is too late for these checks."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def admit_and_handle(request: Request) -> Response:
            try:
                caller = request.state.caller = await _identify(request)
                await caller.admit()
                if self.body_field is not None and media_type(request) != "application/json":
                    raise HTTPException(415, "Content-Type must be application/json")
                data = await read_body(request, caller.services.settings.http_max_body_bytes)
                return await handle(_Admitted(request, data))
            except Exception as error:
                raise as_refusal(error) from None

        return admit_and_handle


async def _identify(request: Request) -> Caller:
    services: Services = request.app.state.services
    if given := await _bearer(request):
        # Looked up each time, so that a revocation holds from the next request on.
        async with services.database.statements() as tx:
            if key := await access.find(tx, given.credentials):
                return Caller(services, key, request.app.state.commons)
    problem = "the key is unknown or revoked" if given else "send Authorization: Bearer <token>"
    raise HTTPException(401, f"{problem}; see forewarn keys", {"WWW-Authenticate": "Bearer"})


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


async def operator(request: Request) -> Caller:
    caller = await _caller(request)
    caller.require_operator("this route")
    return caller


async def _token(request: Request) -> bytes:
    """The one secret that every web worker has of a caller, and that no store holds."""
    return request.headers["authorization"].encode()


MarkKey = Annotated[bytes, Depends(_token)]
AnyCaller = Annotated[Caller, Depends(_caller)]
Operator = Annotated[Caller, Depends(operator)]


def keyed_router(noun: str) -> APIRouter:
    return APIRouter(
        prefix=f"/v1/{noun}",
        tags=[noun],
        route_class=_KeyedRoute,
        # Declares the scheme in the OpenAPI document.
        dependencies=[Depends(_bearer)],
        responses=refusals(401, 422, 429, 503),
    )
