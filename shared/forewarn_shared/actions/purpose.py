"""What a call is for: which of its commands matters, and whether failing is one of its answers."""

import re
from collections.abc import Sequence
from typing import Literal

from forewarn_shared.calls import Call, Command
from forewarn_shared.calls.effects import command_effects

# `question`: failing is one of its two answers. `check`: the same, provided that it got to run.
Probe = Literal["question", "check"]

# They prepare, or report on, the command that matters.
SETUP = {"cd", "echo", "printf", "export", "source", ".", "set", "sleep", "true", ":", "pwd"}
FILTERS = {"head", "tail", "cat", "tee", "sort", "uniq", "wc", "tr", "cut", "awk", "less"}
_QUESTIONS = {"which", "whereis", "type", "hash", "test", "[", "pgrep", "pidof"}
_COMPARISONS = {"grep", "egrep", "fgrep", "rg", "diff", "cmp"}
_TEST_RUN = re.compile(
    r"(?:(?:uv|poetry) run |npx |python[\d.]* -m )?(?:py\.?test|unittest|tox|jest|vitest|mocha"
    r"|rspec|phpunit|ctest)\b"
    r"|(?:go|cargo|npm|pnpm|yarn|make|mvn|dotnet|\S*gradlew?|python[\d.]* \S+)(?: run)? test\b"
    r"|(?:(?:python[\d.]*|node|bash|sh) \S*?|\S*/)(?<![a-z])(?:run_?)?(?:test|repro)[^\s/]*(?: |$)"
)
_RUNNER = re.compile(
    r"python[\d.]*|node|ruby|perl|php|java|(?:ba)?sh|make|g?cc|g\+\+|cargo|go|\.?/.+"
)
_CHECKING_TOOL = re.compile(r"(?:^|_|(?<=[a-z])(?=[A-Z]))(?i:run_?(?:\w+?_?)?tests?|pytest|grep)$")


def own_commands(call: Call) -> list[Command]:
    """Without those that run on another host, or in another program's environment."""
    return [command for command in call.commands if "launched" not in command.within]


def main_command(commands: Sequence[Command]) -> Command | None:
    """The last command that is more than preparation or a filter on another's output."""
    working = [command for command in commands if command.program not in SETUP]
    chosen = [command for command in working if command.program not in FILTERS]
    return next(reversed(chosen or working[:1] or commands[:1]), None)


def probe_of(call: Call) -> Probe | None:
    """A script is a probe only if it does nothing else."""
    if call.script is None:
        return "check" if _CHECKING_TOOL.search(call.tool[-60:]) else None
    found: Probe | None = None
    for command in own_commands(call):
        program, words = command.program, command.words
        if program in SETUP or program in FILTERS:
            continue
        if program in _QUESTIONS or words == ("--version",) or program == "command":
            found = found or "question"
        elif program in _COMPARISONS or _TEST_RUN.match(" ".join([program, *words[:4]])[:200]):
            found = "check"
        elif command_effects(command) != {"read"} or program in ("curl", "git", "find", "sed"):
            return None
    return found


def runs_code(call: Call) -> bool:
    """Whether the outcome rests on a program that the command itself does not show."""
    return any(_RUNNER.fullmatch(command.program) for command in call.commands)


def ends_in_filter(call: Call) -> bool:
    """Its exit status is that of a command that hardly ever fails, as in `make || true`."""
    last = call.commands[-1].program if call.commands else ""
    return (last in FILTERS or last in SETUP) and last not in ("cat", "cd", "source")
