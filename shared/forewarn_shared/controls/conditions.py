"""A test on one argument of a call, written as `amount > 500` or `command ~ *--force*`."""

import operator
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from forewarn_shared.calls import Call, Command, normal_path, read_call, read_shell
from forewarn_shared.calls.effects import command_effects
from forewarn_shared.calls.sql import KEYWORDS, looks_like_sql
from forewarn_shared.calls.wrappers import program_of
from forewarn_shared.controls.values import (
    Unclear,
    as_typed,
    members,
    named,
    numbers_in,
    text_of,
    truth_of,
    unquoted,
    values_at,
)
from forewarn_shared.errors import InvalidInput

# The condition `command runs git push --force`, or `query runs DROP TABLE`.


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
            if runner := next((one for one in commands if _may_launch(one, pattern)), None):
                doubt = f"hands {written} to {runner.name}, which may run it"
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


def _may_launch(command: Command, pattern: Command) -> bool:
    """No list has every wrapper, so an unknown program that is given the command may be one."""
    words = [program_of(word) for word in command.words]
    if not pattern.words or pattern.name not in words or command.name in ("man", "help", "tldr"):
        return False
    if command.subcommand or "run" not in command_effects(command):
        return False
    given = read_shell(shlex.join(command.words[words.index(pattern.name) :]))
    return any(_matches(one, pattern) for one in given.commands)


T = TypeVar("T")

LONGEST_CONDITION = 300

_WRITTEN = re.compile(
    r"(?P<path>[^\s=!~<>]+)"
    r"(?:\s+(?P<word>exists|missing)|\s*(?P<sign>[=!~<>]+|(?<=\s)runs(?=\s))\s*(?P<value>\S.*))",
    re.DOTALL,
)
_JOINED = re.compile(r"\s(?:and|or)\s+[^\s=!~<>]+(?:\s*[=!~<>]|\s+(?:exists|missing|runs)\b)", re.I)
_ORDERS: dict[str, Callable[[Decimal, Decimal], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SIGNS = ("=", "!=", "~", "!~", *_ORDERS, "runs")
_FORMS = f"ARGUMENT and then one of {' '.join(_SIGNS)} with a value, or exists, or missing"
_CONSTANTS = {"true": True, "false": False, "yes": True, "no": False}
_NULLS = ("null", "none")


@dataclass(frozen=True)
class Condition:
    path: tuple[str, ...]
    test: str
    value: str = ""
    # Then it is text, even if it looks like a number or `true`.
    quoted: bool = False
    number: Decimal | None = None

    def holds(self, args: object, tool: str = "") -> bool:
        """Where the path leads to several values, one is enough. It may raise `Unclear`."""
        if self.test == "runs":
            return runs(self.value, tool, args, self.path)
        found = values_at(args, self.path)
        if self.test in ("exists", "missing"):
            return any(map(_is_given, found)) == (self.test == "exists")
        return _any(self._passes, found)

    def _passes(self, found: Any) -> bool:
        items = members(found)
        if self.test in _ORDERS:
            return _any(self._in_order, items)
        negated = self.test.startswith("!")
        if items == [found]:
            return self._meets(found, negated)
        # A list is judged by its items, unless the condition spells out the list itself.
        if self._fits(text_of(found)):
            return not negated
        if negated:
            return not items or _any(lambda one: self._meets(one, True), items)
        argv = " ".join(map(text_of, items))
        return self._fits(argv) or _any(lambda one: self._meets(one, False), items)

    def _in_order(self, found: Any) -> bool:
        if found is None or self.number is None:
            return False
        answers = [_ORDERS[self.test](one, self.number) for one in numbers_in(found)]
        if not answers:
            raise Unclear("is not a number")
        if any(answers) != answers[0]:
            raise Unclear("can be read as two numbers; write it without separators")
        return answers[0]

    def _meets(self, found: Any, negated: bool) -> bool:
        """Where the value can be read in several ways, the one that meets the condition counts."""
        word = "" if self.quoted or self.test.endswith("~") else self.value.lower()
        if word in _CONSTANTS:
            truth = truth_of(found)
            if truth is None and word in ("true", "false") and _is_given(found) and not negated:
                raise Unclear("is neither true nor false")
            same = [truth is _CONSTANTS[word]]
        elif word in _NULLS:
            same = [text_of(found).lower() in _NULLS]
        elif word and self.number is not None and not self._fits(text_of(found)):
            same = [one == self.number for one in numbers_in(found)[:1]] or [False]
        else:
            text = text_of(found)
            same = self._fits_as_path(text.strip())
            if not negated and re.search(r"\s", text):
                same.append(self._fits_as_script(text))
        return not all(same) if negated else any(same)

    def _fits_as_path(self, text: str) -> list[bool]:
        """Whether it fits, for each way in which it can be read."""
        path, pattern = _path(text), self.value if ".." in self.value else _path(self.value)
        if self.value.startswith("./") and not pattern.startswith("./"):
            # Or `./*` would become `*`, and take in the whole disk.
            pattern = f"./{pattern}"
            path = path if path.startswith(("/", "../", "~")) else f"./{path}"
        if (path, pattern) == (text, self.value) and not text.startswith("../"):
            return [self._fits(text)]
        fits = [self._fits(path, pattern)]
        # Nothing tells where the call starts, so it may climb as far as the root.
        if path.startswith("../") and pattern.startswith("/"):
            fits.append(self._fits(_path(f"/{path}"), pattern))
        # Unless both are plainly paths, the condition may be about how it is written.
        if re.search(r"\s", text) or ".." in self.value or self.value.startswith("*"):
            fits.append(self._fits(text))
        return fits

    def _fits_as_script(self, text: str) -> bool:
        """Spacing means nothing in a command or in SQL, and case nothing in SQL."""
        spaced = " ".join(text.split())
        if self._fits(text) or self._fits(spaced):
            return True
        return self._fits(spaced.lower(), self.value.lower()) and looks_like_sql(text)

    def _fits(self, text: str, pattern: str | None = None) -> bool:
        pattern = self.value if pattern is None else pattern
        # `fnmatch` writes its patterns so that they cannot backtrack without bound.
        return fnmatchcase(text, pattern) if self.test.endswith("~") else text == pattern


def _path(text: str) -> str:
    """A folder keeps its last slash, so that `/etc/` is still within `/etc/*`."""
    normal = normal_path(text.removeprefix("file://"))
    return f"{normal}/" if text.endswith(("/", "/.")) and not normal.endswith("/") else normal


def _is_given(value: Any) -> bool:
    """Models fill in an argument that they have nothing for with an empty text."""
    return bool(as_typed(value).strip()) if isinstance(value, str) else value is not None


def _any(test: Callable[[T], bool], values: Iterable[T]) -> bool:
    """One value that passes settles it, whatever is unclear about the others."""
    doubt = None
    for one in values:
        try:
            if test(one):
                return True
        except Unclear as unclear:
            doubt = unclear
    if doubt:
        raise doubt
    return False


def parse_condition(written: str) -> Condition:
    if len(written) > LONGEST_CONDITION:
        raise InvalidInput(f"a condition may have {LONGEST_CONDITION} characters")
    parts = _WRITTEN.fullmatch(unquoted(written))
    test = parts and (parts["word"] or parts["sign"].replace("==", "="))
    if not parts or not test or not (parts["word"] or test in _SIGNS):
        raise InvalidInput(f"cannot read the condition {written!r}: write {_FORMS}")
    path = tuple(parts["path"].split("."))
    if not all(path) or any("[" in name for name in path):
        raise InvalidInput(f"in {written!r}, write the path as in items.0.price or items.*.price")
    value = parts["value"] or ""
    if quoted := len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        value = value[1:-1]
    elif _JOINED.search(value):
        raise InvalidInput(
            f"{written!r} reads like two conditions; give each by itself, or quote the value"
        )
    if test == "runs":
        check_pattern(value)
    number = None if quoted else next(iter(numbers_in(value)), None)
    if test in _ORDERS and number is None:
        raise InvalidInput(f"in {written!r}, {test} needs a number")
    return Condition(path, test, value, quoted, number)
