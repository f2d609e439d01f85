"""Streamable HTTP, closed to web pages and to names that the operator did not give."""

import socket
import sys
from collections.abc import Sequence

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecuritySettings

from forewarn_shared.errors import ForewarnError

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LARGEST_REQUEST = 1024 * 1024
_GRACE = 3


def url_of(host: str, port: int) -> str:
    return f"http://{_bracketed(host)}:{port}/mcp"


def check_exposure(host: str, names: Sequence[str]) -> None:
    """An empty host, as from a variable that is not set, would mean every interface."""
    if not host:
        raise ForewarnError("--host is empty; leave it out to listen on this machine only")
    if host not in _LOOPBACK and not names:
        raise ForewarnError(
            f"there is no authentication, so anyone who can reach {host} could use the memory; "
            "put a proxy in front, and give its name with --allow-host"
        )


def listen(host: str, port: int, names: Sequence[str]) -> socket.socket:
    check_exposure(host, names)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise ForewarnError(f"cannot listen on {host} port {port}: {error}") from None


async def serve_http(
    server: MCPServer, listener: socket.socket, host: str, names: Sequence[str]
) -> None:
    app = server.streamable_http_app(
        # Runs have ids of their own, so there is no session to keep.
        stateless_http=True,
        json_response=True,
        max_request_body_size=_LARGEST_REQUEST,
        # Given always: by default the SDK checks nothing once the host is not loopback.
        transport_security=_security([*_LOOPBACK, host, *names]),
    )
    print(f"forewarn-mcp: serving {url_of(host, listener.getsockname()[1])}", file=sys.stderr)
    if host not in _LOOPBACK:
        print("forewarn-mcp: whoever can reach this port can use the memory", file=sys.stderr)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=_GRACE)
    await uvicorn.Server(config).serve([listener])


def _security(names: Sequence[str]) -> TransportSecuritySettings:
    # A page can reach a local port through these two.
    named = [_bracketed(name) for name in names if name not in ("0.0.0.0", "::")]
    hosts = [name + port for name in named for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


def _bracketed(host: str) -> str:
    return f"[{host}]" if host.count(":") > 1 and not host.startswith("[") else host
