"""The commands, with their arguments and flags."""

import argparse
from collections.abc import Collection, Iterator

from forewarn.integrations.hook._command import _parser as hook_parser
from forewarn.integrations.mcp._command import _parser as mcp_parser
from forewarn_workers.cli import _parser as forewarn_parser


def lines() -> Iterator[str]:
    for parser in forewarn_parser(), hook_parser(), mcp_parser():
        yield from _command(f"command {parser.prog}", parser)


def _command(path: str, parser: argparse.ArgumentParser) -> Iterator[str]:
    needed, position = [], 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _command(f"{path} {name}", inner)
        elif not isinstance(action, argparse._HelpAction):
            position += not action.option_strings
            names = action.option_strings or [f"argument {position}"]
            if action.required and action.nargs != "*":
                needed.append(names[0])
            yield from (line for name in names for line in _argument(f"{path}: {name}", action))
    yield needing(path, needed)


def needing(path: str, needed: Collection[str]) -> str:
    """On the thing's own line, so that to require more is to remove that line."""
    return f"{path} needs {', '.join(sorted(needed))}" if needed else path


def _argument(path: str, action: argparse.Action) -> Iterator[str]:
    yield f"{path} VALUE" if action.option_strings and action.nargs != 0 else path
    if action.nargs in ("*", "+") or isinstance(action, argparse._AppendAction):
        yield f"{path} may be repeated"
    yield from (f"{path} may be {choice}" for choice in action.choices or ())
