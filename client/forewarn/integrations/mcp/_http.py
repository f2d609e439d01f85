"""Streamable HTTP, for holders of a key, under the names that the operator gave."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from typing import NamedTuple

import uvicorn
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from forewarn._guard import Guard
from forewarn._link.waiting import suspend
from forewarn._metrics import log
from forewarn.integrations.mcp._server import build_server
from forewarn_shared.errors import ForewarnError
from forewarn_shared.hashing import token_hash

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LARGEST_REQUEST = 1024 * 1024
_GRACE = 3


class Holder(NamedTuple):
    namespace: str
    source: str
    role: str


class KeyedServer:
    """Each holder has a guard and tools of its own, so no call can name another or its runs."""

    def __init__(
        self, guard_with: Callable[..., Guard], names: Sequence[str], *, release: bool, advice: str
    ) -> None:
        """`guard_with` takes settings over the server's own. `advice` says how to get a key."""
        self._guard_with, self._release, self._advice = guard_with, release, advice
        self._security = _security([*_LOOPBACK, *names])
        self._asking = guard_with(cache=False)._core
        self._apps: dict[Holder, asyncio.Future[ASGIApp]] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._closing = asyncio.Event()

    async def serve(self, listener: socket.socket) -> None:
        config = uvicorn.Config(
            self, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=_GRACE
        )
        try:
            await uvicorn.Server(config).serve([listener])
        finally:
            self._closing.set()
            await asyncio.gather(*self._tasks, self._asking.close(suspend, None))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (await self._app_for(Headers(scope=scope)))(scope, receive, send)

    async def _app_for(self, headers: Headers) -> ASGIApp:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            return self._refusal("send Authorization: Bearer <token>")
        settings, body = self._asking.settings, {"hash": token_hash(token.strip()).hex()}
        try:
            # Asked each time, so that a revocation holds from the next request on.
            found = await self._asking.ask(suspend, "key", body, settings.fact_timeout)
        except ForewarnError as error:
            log.warning("key_not_checked", reason=str(error))
            away = {"message": "a server or worker is away, so no key can be checked; try again"}
            return JSONResponse(away, 503, {"Retry-After": "1"})
        if not found:
            return self._refusal("the key is unknown or revoked")
        holder = Holder(found["namespace"], found["source"], found["role"])
        if "namespace" in settings.model_fields_set and holder.namespace != settings.namespace:
            return self._refusal("the key is for another namespace than this server's")
        if holder not in self._apps:
            self._apps[holder] = asyncio.Future()
            self._tasks.append(asyncio.create_task(self._keep(holder)))
        return await asyncio.shield(self._apps[holder])

    def _refusal(self, problem: str) -> ASGIApp:
        message = f"{problem}; an operator makes one with: {self._advice}"
        return JSONResponse({"message": message}, 401, {"WWW-Authenticate": "Bearer"})

    async def _keep(self, holder: Holder) -> None:
        """A task of its own, as the SDK must be left by the task that entered it."""
        async with self._guard_with(namespace=holder.namespace, source=holder.source) as guard:
            trusted = holder.role == "operator"
            server = build_server(guard, one_client=False, release=self._release, trusted=trusted)
            app = server.streamable_http_app(
                # Runs have ids of their own, so there is no session to keep.
                stateless_http=True,
                json_response=True,
                max_request_body_size=_LARGEST_REQUEST,
                # Given always: by default the SDK checks nothing once the host is not loopback.
                transport_security=self._security,
            )
            async with server.session_manager.run():
                self._apps[holder].set_result(app)
                await self._closing.wait()


def url_of(host: str, port: int) -> str:
    return f"http://{_bracketed(host)}:{port}/mcp"


def check_exposure(host: str, names: Sequence[str]) -> None:
    """An empty host, as from a variable that is not set, would mean every interface."""
    if not host:
        raise ForewarnError("--host is empty; leave it out to listen on this machine only")
    if host not in _LOOPBACK and not names:
        raise ForewarnError(
            f"there is no TLS, so keys sent to {host} could be read on the way; "
            "put a proxy in front, and give its name with --allow-host"
        )


def listen(host: str, port: int, names: Sequence[str]) -> socket.socket:
    check_exposure(host, names)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise ForewarnError(f"cannot listen on {host} port {port}: {error}") from None


def _security(names: Sequence[str]) -> TransportSecuritySettings:
    # A page can reach a local port through these two.
    named = [_bracketed(name) for name in names if name not in ("0.0.0.0", "::")]
    hosts = [name + port for name in named for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


def _bracketed(host: str) -> str:
    return f"[{host}]" if host.count(":") > 1 and not host.startswith("[") else host
