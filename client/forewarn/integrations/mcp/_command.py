"""The command line of `forewarn-mcp`."""

import argparse
import asyncio
import importlib.util
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any

from forewarn._guard import Guard
from forewarn_shared.errors import ForewarnError
from forewarn_shared.settings import load_settings

_SOURCE = "agent"
_SETTINGS = {
    "namespace": "the memory to use",
    "source": f"the name on all that is written (default: {_SOURCE})",
    "policy": "shadow, warn, block, acknowledge or record_only",
    "on_loop": "warn, or raise to refuse the steps of a run that loops",
}


def main() -> int:
    arguments = _parser().parse_args()
    given = {name: value for name in _SETTINGS if (value := getattr(arguments, name)) is not None}
    try:
        if importlib.util.find_spec("mcp") is None:
            raise ForewarnError("the MCP SDK is not installed: pip install 'forewarn[mcp]'")
        settings = load_settings(arguments.config, **given)
        if arguments.print_config:
            print(json.dumps({"mcpServers": {"forewarn": _entry(arguments, given)}}, indent=2))
            return 0
        guard = Guard(config=arguments.config, **{"source": settings.source or _SOURCE, **given})
        if arguments.http:
            # uvicorn raises the signal again once it has stopped; the guard must still flush.
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        asyncio.run(_serve(guard, arguments))
    except ForewarnError as error:
        print(f"forewarn-mcp: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="forewarn-mcp",
        description="Serves Forewarn's memory as MCP tools, over stdio unless given --http.",
        epilog="Every other setting comes from --config or a FOREWARN_* variable.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--print-config", action="store_true", help="print what to put in a client's settings")
    add("--config", metavar="FILE", help="a settings file")
    for name, meaning in _SETTINGS.items():
        add(_flag(name), help=meaning)
    add("--expose-release", action="store_true", help="let the agent review quarantined facts")
    add("--http", action="store_true", help="serve streamable HTTP")
    add("--host", default="127.0.0.1", help="where --http listens (default: %(default)s)")
    add("--port", type=int, default=8765, help="0 takes a free one (default: %(default)s)")
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="another name by which clients reach this server; may be repeated",
    )
    return parser


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


async def _serve(guard: Guard, arguments: argparse.Namespace) -> None:
    # Imported here, as the SDK is an extra.
    from forewarn.integrations.mcp._http import listen, serve_http
    from forewarn.integrations.mcp._server import build_server

    server = build_server(
        guard,
        one_client=not arguments.http,
        release=arguments.expose_release,
    )
    async with guard:
        if arguments.http:
            with listen(arguments.host, arguments.port, arguments.allow_host) as listener:
                await serve_http(server, listener, arguments.host, arguments.allow_host)
        else:
            await server.run_stdio_async()


def _entry(arguments: argparse.Namespace, given: dict[str, str]) -> dict[str, Any]:
    if arguments.http:
        from forewarn.integrations.mcp._http import url_of

        host = next(iter(arguments.allow_host), arguments.host)
        return {"type": "http", "url": url_of(host, arguments.port)}
    words = ["-P", "-m", "forewarn.integrations.mcp"]
    if config := arguments.config or os.environ.get("FOREWARN_CONFIG"):
        words += ["--config", os.fspath(Path(config).absolute())]
    words += [f"{_flag(name)}={value}" for name, value in given.items()]
    if arguments.expose_release:
        words.append("--expose-release")
    return {"command": sys.executable, "args": words, "env": _environment()}


def _environment() -> dict[str, str]:
    """Clients pass a server few of their variables. A password is left for them to fill in."""
    return {
        name: f"${{{name}}}" if "@" in value or "password=" in value else value
        for name, value in os.environ.items()
        if (name.startswith("FOREWARN_") or name == "XDG_DATA_HOME")
        and name not in ("FOREWARN_CONFIG", "FOREWARN_DATABASE_URL")
    }
