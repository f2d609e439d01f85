"""The command line of `forewarn-hook`."""

import argparse
import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any, NoReturn

from forewarn.integrations.hook import _claude_code, _codex, _gemini_cli, _opencode
from forewarn.integrations.hook._events import Fields, not_guarding
from forewarn.integrations.hook._known import Known
from forewarn.integrations.hook._options import Options, as_installed, check, read_options
from forewarn_shared.coding_agents import AGENTS, MODULE, hook_entries
from forewarn_shared.errors import ForewarnError, InvalidInput, SettingsError

_ADAPTERS = {
    "claude-code": (_claude_code.read, _claude_code.answer),
    "codex": (_codex.read, _codex.answer),
    "gemini-cli": (_gemini_cli.read, _gemini_cli.answer),
    "opencode": (_opencode.read, _opencode.answer),
}
_FLAGS = {
    "namespace": "the memory to use",
    "source": "who is teaching (default: the agent's name)",
    "policy": "shadow, warn, block, acknowledge or record_only",
    "on_loop": "warn, or raise to end a turn that loops",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # The usual status, 2, is how a hook blocks a call.
        self.exit(1, f"{self.prog}: {message}\n")


def main() -> int:
    arguments = _parser().parse_args()
    agent, config, installed = arguments.agent, arguments.config, arguments.installed
    given = {name: value for name in _FLAGS if (value := getattr(arguments, name)) is not None}
    try:
        if arguments.print_config:
            print(json.dumps(_hook_settings(agent, config, given), indent=2))
            return 0
        if sys.stdin.isatty():
            raise InvalidInput("a coding agent runs this command; see `forewarn install`")
        fields = _parse(sys.stdin.buffer.read())
    except ForewarnError as error:
        print(f"forewarn-hook: {error}", file=sys.stderr)
        return 1
    if installed and agent == "claude-code" and _claude_code.project_has_own_hook():
        return 0
    try:
        if installed:
            given = as_installed(installed) | given
            config = given.pop("config", None) or config
        if fields["hook_event_name"] in ("SessionStart", "start"):
            check(config, given)
        options = read_options(config, given, agent, installed and installed.parent)
        answer, problem = respond(agent, options, fields)
    except SettingsError as error:
        answer, problem = {"systemMessage": not_guarding(str(error))}, str(error)
    if problem:
        print(f"forewarn-hook: {problem}", file=sys.stderr)
    # Given nothing, Gemini CLI shows the user our standard error.
    if answer or agent == "gemini-cli":
        print(json.dumps(answer))
    return 0


def respond(agent: str, options: Options, fields: Fields) -> tuple[Fields, str | None]:
    """The answer to one event, and what went wrong if anything did."""
    known = Known(options)
    known.heard(agent)
    # Codex also takes the settings that are printed for Claude Code.
    is_codex = agent == "claude-code" and "turn_id" in fields and "prompt_id" not in fields
    read, answer = _ADAPTERS["codex" if is_codex else agent]
    try:
        event = read(fields, known)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        return {}, f"cannot read this event: {type(error).__name__}"
    if event.is_empty:
        return {}, None
    # Most of a call's time goes to importing redis.
    from forewarn.integrations.hook._handling import Handling

    handling = Handling(options, event, known)
    return answer(fields, event, handling.handle(fields.get("cwd")), known), handling.problem


def _parse(data: bytes) -> Fields:
    try:
        fields = json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or not isinstance(fields.get("hook_event_name"), str):
        raise InvalidInput("standard input is not a hook event; see --help")
    return fields


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="forewarn-hook",
        description="Guards a coding agent's tool calls. It reads one event from standard input.",
        epilog="Every other setting comes from --config or a FOREWARN_* variable.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--agent", choices=list(AGENTS), default="claude-code", help="who sends the events")
    add("--print-config", action="store_true", help="print what to put in the agent's settings")
    add("--config", metavar="FILE", help="a settings file")
    add("--installed", metavar="FILE", type=Path, help="what `forewarn install` chose")
    for name, meaning in _FLAGS.items():
        add(_flag(name), help=meaning)
    return parser


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _hook_settings(agent: str, config: str | None, given: dict[str, str]) -> dict[str, Any]:
    if not AGENTS[agent].events:
        raise InvalidInput(f"{AGENTS[agent].title} takes a plugin; run `forewarn install {agent}`")
    check(config, given)
    # In full, as the agent runs it from any folder and outside our environment.
    words = [sys.executable, "-P", "-m", MODULE, f"--agent={agent}"]
    if config:
        words += ["--config", os.fspath(Path(config).absolute())]
    words += [f"{_flag(name)}={value}" for name, value in given.items()]
    deadline = read_options(config, given, agent).deadline
    entries = hook_entries(AGENTS[agent], shlex.join(words), deadline)
    return {"hooks": {event: [entry] for event, entry in entries.items()}}
