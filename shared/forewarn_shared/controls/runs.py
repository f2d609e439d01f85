"""The condition `command runs git push --force`, or `query runs DROP TABLE`."""

from collections.abc import Iterator, Mapping
from typing import Any

from forewarn_shared.calls import Call, Command, read_call, read_shell
from forewarn_shared.calls.sql import KEYWORDS
from forewarn_shared.controls.values import Unclear, members, named, text_of, values_at
from forewarn_shared.errors import InvalidInput

_UNREAD = "cannot be read in full; spell out what it runs"


def check_pattern(written: str) -> None:
    if "\u2013" in written or "\u2014" in written:
        raise InvalidInput(f"{written!r} has a long dash; write a flag with - or --")
    if _is_sql(written):
        return
    script = read_shell(written)
    own = [one for one in script.commands if not one.within]
    if not script.whole or len(own) != 1 or own[0].redirects or own[0].open_ended:
        raise InvalidInput(f"runs takes one plain command, as in git push --force, not {written!r}")


def runs(written: str, tool: str, args: object, path: tuple[str, ...]) -> bool:
    """It raises `Unclear` if the call may run it, though nothing that can be read does."""
    is_sql, doubt = _is_sql(written), None
    for call in _calls(tool, args, path, is_sql):
        if is_sql:
            verb, *words = written.lower().rstrip("; ").split()
            if any(
                verb in one.verbs and {*one.tables, *(t.value for t in one.tokens)} >= set(words)
                for one in call.statements
            ):
                return True
        else:
            pattern = read_shell(written).commands[-1]
            # A script that begins like SQL is still a script to the shell that is given it.
            commands = call.commands or read_shell(call.script or "").commands
            if any(_matches(one, pattern) for one in commands):
                return True
            if any(_may_match(one, pattern) for one in commands):
                doubt = (
                    f"gives {pattern.name} words that are known only when it runs; spell them out"
                )
        if not call.whole:
            doubt = _UNREAD
    if doubt:
        raise Unclear(doubt)
    return False


def _is_sql(written: str) -> bool:
    """By its capitals, as `truncate` and `alter` may be programs."""
    verb = next(iter(written.split()), "")
    return verb.isupper() and verb.lower() in KEYWORDS


def _calls(tool: str, args: object, path: tuple[str, ...], is_sql: bool) -> Iterator[Call]:
    """`command` also stands for the call's script, whatever the tool calls that argument."""
    whole = read_call(tool, named(args))
    values = [one for one in values_at(args, path) if one is not None]
    if whole.script is not None and not any(map(_is_list_as_text, values)):
        if path == (whole.script_name,):
            yield whole
            return
        if path == ("command",) and (is_sql or whole.language == "shell"):
            yield whole
    for value in values:
        items = members(value)
        if any(isinstance(one, Mapping) for one in items):
            raise Unclear(_UNREAD)
        script = text_of(value) if items == [value] else list(map(text_of, items))
        yield read_call("", {"sql" if is_sql and path != ("command",) else "command": script})


def _is_list_as_text(value: Any) -> bool:
    return isinstance(value, str) and members(value) != [value]


def _matches(command: Command, pattern: Command) -> bool:
    if not pattern.words and pattern.name in command.wrappers:
        return True
    return command.runs(pattern) and set(pattern.wrappers) <= set(command.wrappers)


def _may_match(command: Command, pattern: Command) -> bool:
    unknown = not command.subcommand.replace("-", "").isalnum()
    same = unknown or pattern.subcommand in ("", command.subcommand)
    return command.open_ended and command.name == pattern.name and same
