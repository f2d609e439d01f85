"""The command line of `forewarn-mcp`."""

import argparse
import asyncio
import functools
import importlib.util
import json
import os
import shlex
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from forewarn._guard import Guard
from forewarn_shared.errors import ForewarnError
from forewarn_shared.settings import load_settings

_SOURCE = "agent"
# Not FOREWARN_*, which would be taken for a setting.
_KEY = "MCP_FOREWARN_KEY"
_SETTINGS = {
    "namespace": "the memory to use; with --http, the only one whose keys are taken",
    "source": f"the name on all that is written (default: {_SOURCE}); with --http, the key decides",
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
        source = settings.source or _SOURCE
        guard_with = functools.partial(
            Guard, config=arguments.config, **{"source": source, **given}
        )
        words = [
            "forewarn",
            "keys",
            "create",
            "--namespace",
            settings.namespace,
            "--source",
            source,
        ]
        advice = shlex.join(words)
        if arguments.print_config:
            print(json.dumps({"mcpServers": {"forewarn": _entry(arguments, given)}}, indent=2))
            if arguments.http:
                print(f"The client needs a key: export {_KEY}=$({advice})", file=sys.stderr)
        elif arguments.http:
            # uvicorn raises the signal again once it has stopped; the guards must still flush.
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
            asyncio.run(_serve_http(guard_with, arguments, advice))
        else:
            asyncio.run(_serve_stdio(guard_with(), arguments))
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
    add("--http", action="store_true", help="serve streamable HTTP, to holders of a key")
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


async def _serve_stdio(guard: Guard, arguments: argparse.Namespace) -> None:
    # Imported here, as the SDK is an extra.
    from forewarn.integrations.mcp._server import build_server

    server = build_server(guard, one_client=True, release=arguments.expose_release)
    async with guard:
        await server.run_stdio_async()


async def _serve_http(
    guard_with: Callable[..., Guard], arguments: argparse.Namespace, advice: str
) -> None:
    from forewarn.integrations.mcp._http import KeyedServer, listen, url_of

    host, names = arguments.host, arguments.allow_host
    server = KeyedServer(
        guard_with, [host, *names], release=arguments.expose_release, advice=advice
    )
    with listen(host, arguments.port, names) as listener:
        url = url_of(host, listener.getsockname()[1])
        print(f"forewarn-mcp: serving {url} to keys from: {advice}", file=sys.stderr)
        await server.serve(listener)


def _entry(arguments: argparse.Namespace, given: dict[str, str]) -> dict[str, Any]:
    if arguments.http:
        from forewarn.integrations.mcp._http import url_of

        host = next(iter(arguments.allow_host), arguments.host)
        headers = {"Authorization": f"Bearer ${{{_KEY}}}"}
        return {"type": "http", "url": url_of(host, arguments.port), "headers": headers}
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
