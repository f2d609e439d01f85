"""A script as a chain of pipelines, each kept as it was typed so that it can be offered again."""

from collections.abc import Collection
from itertools import takewhile
from typing import NamedTuple

from forewarn_shared.calls import Call, Command
from forewarn_shared.results.statuses import counted

# Longer scripts are mostly a file's content, and no small change can be told in them.
_LONGEST = 4000
_ASIDES = {"cd", "echo", "printf", "pwd", "sleep", "true", ":"}
_TIDIES = {"head", "tail", "grep"}


class Pipeline(NamedTuple):
    commands: tuple[Command, ...]
    # Without what only tidies its output.
    trimmed: bool = False

    @property
    def words(self) -> tuple[str, ...]:
        each = (typed(one, trimmed=self.trimmed) for one in self.commands)
        return tuple(word for words in each for word in ("|", *words))[1:]

    @property
    def command(self) -> tuple[str, ...]:
        """Its first program and what that is given, without `sudo` and the like."""
        return self.commands[0].program, *self.commands[0].words

    def trim(self) -> "Pipeline":
        rest = takewhile(lambda one: one.program not in _TIDIES, self.commands[1:])
        return Pipeline((self.commands[0], *rest), trimmed=True)


def typed(command: Command, *, trimmed: bool = False, without: Collection[str] = ()) -> list[str]:
    source, spans = command.source, command.spans
    # Its assignments and wrappers.
    words = source[command.span[0] : spans[0][0]].split()
    for span, value in zip(spans, (command.program, *command.words), strict=True):
        if value not in without:
            # One variable may have stood for several words.
            words.append(source[slice(*span)] if spans.count(span) == 1 else value)
    for redirect in command.redirects:
        if redirect.writes or redirect.operator == "<" or not trimmed:
            words += [redirect.operator, redirect.target or command.fed or ""]
    return words


def pipelines_of(call: Call) -> list[Pipeline]:
    """Those that do something. Empty for anything but a shell script of a readable length."""
    chain: list[list[Command]] = []
    for command in _own(call) if len(call.script or "") <= _LONGEST else ():
        if chain and chain[-1][-1].then == "|":
            chain[-1].append(command)
        else:
            chain.append([command])
    return [Pipeline(tuple(one)) for one in chain if len(one) > 1 or not _is_aside(one[0])]


def sets_environment(call: Call) -> bool:
    """Such a step writes nothing, yet later steps may depend on it."""
    return any(one.program in ("export", "source", ".") for one in call.commands)


def hides_more(failed: Call, later: Call) -> bool:
    """Whether `later` has ways to swallow a failure that `failed` had not."""
    return _hidden(later) > _hidden(failed)


def proves_program(call: Call, program: str) -> bool:
    """Whether the script could only have succeeded if this program did."""
    if any(one.then == "||" or "+e" in one.words for one in call.commands):
        return False
    return any(one.program == program and not one.within for one in counted(call))


def _own(call: Call) -> list[Command]:
    """What a command launches or substitutes is among that command's words."""
    return [one for one in call.commands if not {"launched", "substitution"} & set(one.within)]


def _is_aside(command: Command) -> bool:
    return command.program in _ASIDES and not any(one.writes for one in command.redirects)


def _hidden(call: Call) -> int:
    deciding = counted(call)
    working = (one for one in _own(call) if not _is_aside(one) and one.program != "export")
    return sum(one not in deciding for one in working)
