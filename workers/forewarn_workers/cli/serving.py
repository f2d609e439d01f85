"""Commands that run the system: `up`, `down`, `console`, `worker` and `migrate`."""

import argparse
import asyncio
import contextlib
import importlib.util
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable

from forewarn_shared import addresses
from forewarn_shared.errors import ForewarnError, Unavailable
from forewarn_shared.settings import Settings
from forewarn_workers.cli import on_demand
from forewarn_workers.cli.terminal import Commands, add_command, positive, print_note
from forewarn_workers.runtime.roles import ROLES
from forewarn_workers.web.listening import address, listen, listen_anywhere

_WATCH_EVERY = 0.5
_LAST_LESSONS = 5.0


def register(commands: Commands) -> None:
    parser = add_command(commands, "up", up, ["--data-dir"], extra="local")
    parser.add_argument("--workers", type=positive, default=1, metavar="N", help="default: 1")
    parser.add_argument("command", nargs="*", metavar="CMD", help="run this (after --), then stop")

    add_command(commands, "down", down, ["--data-dir"])
    parser = add_command(commands, "console", console, ["--data-dir", "--namespace"], extra="local")
    parser.add_argument("--no-browser", action="store_true", help="only print the link")

    common = ["--url", "--database-url", "--data-dir"]
    parser = add_command(commands, "worker", worker, common, extra="server", quiet=False)
    parser.add_argument(
        "--role",
        action="append",
        choices=ROLES,
        help="may be repeated (default: all): "
        + "; ".join(f"{role} {job}" for role, job in ROLES.items()),
    )
    parser.add_argument(
        "--wait", action="store_true", help="wait for Redis and Postgres if they are away"
    )
    add_command(commands, "migrate", migrate, ["--database-url", "--data-dir"], extra="server")


def up(options: argparse.Namespace, settings: Settings) -> int:
    """Start Redis, Postgres, a worker and the HTTP API on this machine."""
    from forewarn_workers.local.stack import local_stack
    from forewarn_workers.runtime.requests import ask_and_wait

    # Reported before anything starts, but not imported: this process only watches the others.
    if importlib.util.find_spec("sqlalchemy") is None:
        raise ModuleNotFoundError(name="sqlalchemy")
    data = addresses.data_dir(settings.data_dir)
    if on_demand.stop(settings):
        print_note("taking over from the local stack that an agent started")
    # A command is about to use it, and several workers must agree on what has been embedded.
    if not options.command and options.workers == 1:
        chosen = "load_model" in settings.model_fields_set
        settings = settings if chosen else settings.model_copy(update={"load_model": "if_used"})
    # A taken port is an error only where it was asked for, and serving is all there is to do.
    insist = "http_port" in settings.model_fields_set and not options.command
    listener = listen(settings) if insist else listen_anywhere(settings)
    settings = settings.model_copy(update={"http_port": listener.getsockname()[1]})
    with listener, local_stack(settings, data, options.workers, listener) as stack:
        stack.servers.announce(address(listener))
        if options.command:
            status = _run_command(options.command, stack.settings, stack.revive)
            # Or the next command could begin before what this one taught has been learned.
            with contextlib.suppress(ForewarnError):
                ask_and_wait(stack.settings, "settle", timeout=_LAST_LESSONS)
            return status
        print(f"Forewarn is up, with its data in {data}")
        print(f"HTTP API: {address(listener)}/v1")
        print(f"Console: {_console(listener, stack.settings)}")
        print(f"FOREWARN_URL={stack.settings.url}\nPress Ctrl-C to stop.", flush=True)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                time.sleep(_WATCH_EVERY)
                stack.revive()
    return 0


def _console(listener: socket.socket, settings: Settings) -> str:
    """At a terminal, a link that signs in once. A log gets no credential."""
    if not sys.stdout.isatty():
        return f"{address(listener)}/console"
    # In a process of its own, or this one would hold the database's libraries for life.
    command = [sys.executable, "-P", "-m", "forewarn_workers.cli", "console", "--no-browser"]
    command += [f"--data-dir={addresses.data_dir(settings.data_dir)}"]
    command += [f"--namespace={settings.namespace}"]
    link = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.strip()
    return link or f"{address(listener)}/console"


def console(options: argparse.Namespace, settings: Settings) -> None:
    """Open the local stack's console in a browser, with a link that signs in once."""
    import webbrowser

    from forewarn_workers.cli.operating import operate, operator
    from forewarn_workers.web.console.link import sign_in_path

    settings = settings.model_copy(update={"url": None, "database_url": None})
    on_demand.wake(settings)
    files = addresses.OnDemand(addresses.data_dir(settings.data_dir))
    is_up = addresses.is_private(files.sockets) and files.awake.exists()
    if not (where := is_up and files.awake.read_text()):
        raise Unavailable(
            "no local stack serves a console; run `forewarn install` or `forewarn up`, "
            "or open /console on your team's server"
        )
    link = where + operate(settings, lambda one: sign_in_path(one, operator()))
    print(link, flush=True)
    if not options.no_browser:
        webbrowser.open(link)


def down(options: argparse.Namespace, settings: Settings) -> None:
    """Stop the local stack that an agent started, until one needs it again."""
    stopped = on_demand.stop(settings)
    print("The local stack has stopped." if stopped else "No stack that an agent started is up.")


def _run_command(command: list[str], settings: Settings, revive: Callable[[], None]) -> int:
    urls = {
        "FOREWARN_URL": settings.url or "",
        "FOREWARN_DATABASE_URL": settings.database_url or "",
        "FOREWARN_HTTP_PORT": str(settings.http_port),
    }
    try:
        child = subprocess.Popen(command, env=os.environ | urls)
    except OSError as error:
        print(f"forewarn: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
    # The stack outlives the command, so that the command can still flush as it ends.
    signal.signal(signal.SIGTERM, lambda number, _: child.send_signal(number))
    signal.signal(signal.SIGINT, lambda *_: None)  # The terminal sends it to the command as well.
    try:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = child.wait(_WATCH_EVERY)
                return status if status >= 0 else 128 - status
            revive()
    finally:
        child.terminate()


def worker(options: argparse.Namespace, settings: Settings) -> None:
    """Run a worker against your own Redis and Postgres."""
    from forewarn_workers.cli.operating import with_servers
    from forewarn_workers.worker import serve

    settings, roles, listener = with_servers(settings), options.role or list(ROLES), None
    if "web" in roles:
        try:
            listener = listen(settings)
        except Unavailable as error:
            # Starting one more worker on a machine must work, and the first one has the port.
            if options.role:
                raise
            print_note(f"going on without the web role: {error}")
            roles.remove("web")
    serve(settings, roles, listener=listener, wait=options.wait)


def migrate(options: argparse.Namespace, settings: Settings) -> None:
    """Bring the database's schema up to date, as a worker does when it starts."""
    from forewarn_workers.cli.operating import with_servers
    from forewarn_workers.runtime.services import migrate_schema

    asyncio.run(migrate_schema(with_servers(settings)))
    print("The schema is up to date.")
