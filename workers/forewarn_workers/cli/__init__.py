"""The `forewarn` command. Each command imports what it needs only when it runs."""

import argparse
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from forewarn_shared.errors import ForewarnError, InvalidInput
from forewarn_shared.prompt import printable
from forewarn_shared.settings import load_settings
from forewarn_workers.cli import (
    audit,
    briefing,
    check,
    dead_letters,
    doctor,
    drift,
    explaining,
    facts,
    governing,
    impact,
    install,
    keys,
    lessons,
    memory,
    on_demand,
    playback,
    serving,
    steering,
    transferring,
    webhook,
)
from forewarn_workers.runtime.logs import configure_logs

# The status of every failure, as of a usage error; 1 is kept for a check that did not pass.
_ERROR = 2
# These go to the operating system, which takes any bytes.
_NOT_TEXT = ("command", "paths", "file")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ForewarnError(f"{message}; see {self.prog} --help")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="forewarn", description="Shared memory of failures for AI agents.")
    parser.add_argument("--version", action="version", version=version("forewarn"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in (
        install,
        serving,
        playback,
        check,
        briefing,
        lessons,
        explaining,
        facts,
        drift,
        audit,
        memory,
        dead_letters,
        doctor,
        steering,
        governing,
        impact,
        keys,
        transferring,
        webhook,
    ):
        group.register(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Remembered text may be in any script, whatever the terminal can show.
        sys.stdout.reconfigure(errors="backslashreplace")
    # As an exception, so that whatever was started is stopped on the way out.
    for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        return _run(_parser().parse_args(arguments))
    except ForewarnError as error:
        print(f"forewarn: {printable(str(error))}", file=sys.stderr)
        return _ERROR
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Or Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _check_text(options: argparse.Namespace) -> None:
    """Python passes on bytes that it cannot decode as surrogates, which no server takes."""
    for name, given in vars(options).items():
        for one in given if isinstance(given, list) else [given]:
            if name not in _NOT_TEXT and isinstance(one, str) and re.search("[\ud800-\udfff]", one):
                raise InvalidInput(f"{one!r:.200} is not valid text")


def _run(options: argparse.Namespace) -> int:
    _check_text(options)
    names = ("url", "database_url", "data_dir", "namespace")
    # `check` reads its file itself, as a loopguard.yml has a section just for it.
    config = None if "own_config" in options else options.config
    settings = load_settings(config, **{name: vars(options).get(name) for name in names})
    if options.quiet and "log_level" not in settings.model_fields_set:
        settings = settings.model_copy(update={"log_level": "warning"})
    configure_logs(settings)
    try:
        if options.wakes:
            on_demand.wake(settings)
        status: int = options.run(options, settings) or 0
    except ModuleNotFoundError as error:
        if options.extra is None:
            raise
        raise ForewarnError(
            f"this command needs the {options.extra} extra ({error.name} is missing): "
            f'pip install "forewarn[{options.extra}]"'
        ) from None
    return status
