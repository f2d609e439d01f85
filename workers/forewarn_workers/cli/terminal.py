"""The arguments that commands have in common, and how they print."""

import argparse
import json
import re
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from forewarn_shared.prompt import printable
from forewarn_shared.settings import Settings

# The arguments that commands have in common.


if TYPE_CHECKING:
    Commands: TypeAlias = argparse._SubParsersAction[Any]
else:
    Commands = argparse._SubParsersAction

_UNITS = {"m": 60, "h": 3600, "d": 86_400}
_COMMON: dict[str, dict[str, Any]] = {
    "--url": {"help": "Redis URL (default: FOREWARN_URL, else the local stack)"},
    "--database-url": {"metavar": "URL", "help": "Postgres URL (default: FOREWARN_DATABASE_URL)"},
    "--data-dir": {"metavar": "DIR", "type": Path, "help": "where the local stack keeps its data"},
    "--namespace": {"metavar": "NAME", "help": "the namespace to work on"},
    "--json": {"action": "store_true", "help": "print JSON"},
}
# What a command needs in order to reach a namespace through Redis.
CLIENT = ("--url", "--data-dir", "--namespace", "--json")
# And one that goes to Postgres.
OPERATOR = (*CLIENT, "--database-url")


def add_group(commands: Commands, name: str, summary: str) -> Commands:
    parser = commands.add_parser(name, help=summary, description=summary)
    group: Commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    return group


def add_command(
    commands: Commands,
    name: str,
    run: Callable[[argparse.Namespace, Settings], int | None],
    common: Collection[str] = (),
    *,
    extra: str | None = None,
    quiet: bool = True,
) -> argparse.ArgumentParser:
    """`extra` is what to install if an import fails; `run`'s docstring is the help."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=run.__doc__, description=run.__doc__, allow_abbrev=False
    )
    # A command that works on the memory wakes a local stack that sleeps.
    wakes = "--database-url" in common or set(CLIENT) <= set(common)
    parser.set_defaults(run=run, extra=extra, quiet=quiet, wakes=wakes)
    parser.add_argument(
        "--config", metavar="FILE", type=Path, help="a TOML file of settings, or a loopguard.yml"
    )
    for flag in common:
        parser.add_argument(flag, **_COMMON[flag])
    return parser


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def point_in_time(text: str) -> float:
    if ago := re.fullmatch(r"(\d+)([mhd])", text):
        return time.time() - int(ago[1]) * _UNITS[ago[2]]
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 2026-03-01T09:00 or 2h") from None
    return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()


# Plain text for a terminal. Remembered text is made printable on the way.


def print_note(note: str) -> None:
    print(f"forewarn: {printable(note)}", file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str))


def print_table(rows: Iterable[Sequence[object]], align: str, indent: int = 0) -> None:
    """`align` has a `<` or `>` for each column."""
    cells = [
        [f"{one:,}" if type(one) is int else printable(str(one)) for one in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        columns = zip(row, align, widths, strict=True)
        print(
            " " * indent
            + "  ".join(f"{cell:{side}{width}}" for cell, side, width in columns).rstrip()
        )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
