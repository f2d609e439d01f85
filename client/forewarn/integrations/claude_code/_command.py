"""The command line of `forewarn-hook`."""

import argparse
import json
import math
import os
import shlex
import sys
from pathlib import Path
from typing import Any, NoReturn

from forewarn.integrations.claude_code._answers import for_user
from forewarn.integrations.claude_code._handling import SESSION_EVENTS, TOOL_EVENTS, handle
from forewarn.integrations.claude_code._input import HookInput
from forewarn.integrations.claude_code._options import check, read_options
from forewarn_shared.errors import ForewarnError, InvalidInput, SettingsError

_FLAGS = {
    "namespace": "the memory to use",
    "source": "who is teaching (default: claude-code)",
    "policy": "shadow, warn, block, acknowledge or record_only",
    "on_loop": "warn, or raise to end a turn that loops",
}
# Seconds that Claude Code allows beyond the deadline, for Python to start.
_START_UP = 10


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # The usual status, 2, is how a hook blocks a call.
        self.exit(1, f"{self.prog}: {message}\n")


def main() -> int:
    arguments = _parser().parse_args()
    config: str | None = arguments.config
    given = {name: value for name in _FLAGS if (value := getattr(arguments, name)) is not None}
    try:
        if arguments.print_config:
            print(json.dumps(_hook_settings(config, given), indent=2))
            return 0
        if sys.stdin.isatty():
            raise InvalidInput("Claude Code runs this command; see --print-config")
        hook = HookInput.parse(sys.stdin.buffer.read())
    except ForewarnError as error:
        print(f"forewarn-hook: {error}", file=sys.stderr)
        return 1
    try:
        if hook.event == "SessionStart":
            check(config, given)
        answer, problem = handle(read_options(config, given), hook)
    except SettingsError as error:
        answer, problem = for_user(str(error)), str(error)
    if problem:
        print(f"forewarn-hook: {problem}", file=sys.stderr)
    if answer:
        print(json.dumps(answer))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="forewarn-hook",
        description="Guards Claude Code's tool calls. It reads one hook event from standard input.",
        epilog="Every other setting comes from --config or a FOREWARN_* variable.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--print-config", action="store_true", help="print what to put in settings.json")
    add("--config", metavar="FILE", help="a settings file")
    for name, meaning in _FLAGS.items():
        add(_flag(name), help=meaning)
    return parser


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _hook_settings(config: str | None, given: dict[str, str]) -> dict[str, Any]:
    check(config, given)
    # In full, as Claude Code runs it from any folder and outside our environment.
    words = [sys.executable, "-P", "-m", __package__]
    if config:
        words += ["--config", os.fspath(Path(config).absolute())]
    words += [f"{_flag(name)}={value}" for name, value in given.items()]
    timeout = math.ceil(read_options(config, given).deadline) + _START_UP
    hooks = [{"type": "command", "command": shlex.join(words), "timeout": timeout}]
    return {
        "hooks": {event: [{"hooks": hooks}] for event in SESSION_EVENTS}
        | {event: [{"matcher": "*", "hooks": hooks}] for event in TOOL_EVENTS}
    }
