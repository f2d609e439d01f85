"""One program that a script runs, and what it is given."""

import posixpath
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

Flag = tuple[str, str]
Span = tuple[int, int]
# `launched`: another command of the script starts it, as `ssh`, `uv run` and `find -exec` do.
Enclosure = Literal["substitution", "condition", "branch", "loop", "function", "launched"]

_NO_PATH = re.compile(r"://|\n")
_VERSION = re.compile(r"(?<=[a-z]{3})[\d.]+$|\.exe$|(?<=^apt)-get$")


def normal_path(path: str) -> str:
    """One spelling for `./a/b`, `a//b/` and `a/x/../b`. A URL is left as it is."""
    if "/" not in path or _NO_PATH.search(path):
        return path
    normal = posixpath.normpath(path)
    return normal[1:] if normal.startswith("//") else normal


def resolve(directory: str, path: str) -> str:
    """Where a path leads from a directory, which may be empty."""
    if not directory or path.startswith(("/", "~", "$")) or "://" in path:
        return normal_path(path)
    return normal_path(f"{directory}/{path}")


class Redirect(NamedTuple):
    # As typed, with its descriptor: `>`, `2>>`, `2>&`, `<`, `<<` or `<<<`.
    operator: str
    # A file or a descriptor; empty for `<<` and `<<<`, whose text is the command's `fed`.
    target: str
    span: Span
    # Where the text of a here-document is.
    body: Span | None = None

    @property
    def writes(self) -> bool:
        to_descriptor = self.operator.endswith(("&", "&-")) and len(self.target) < 2
        to_nowhere = self.target in ("/dev/null", "/dev/stdout", "/dev/stderr")
        return ">" in self.operator and not (to_descriptor or to_nowhere)


@dataclass(slots=True, eq=False, repr=False)
class Command:
    """Readings are cached and shared, so only the reader may change one."""

    # `rm` for `/bin/rm`; a script keeps its path, as in `./deploy.sh`.
    program: str
    # Empty unless the program is known to have subcommands.
    subcommand: str
    # Each in its long spelling where one is known, with its value or an empty one.
    flags: tuple[Flag, ...]
    operands: tuple[str, ...]
    # All that follows the program, in order and without quotes.
    words: tuple[str, ...]
    # The text that it is written in: the script, or the string that `bash -c` was given.
    source: str
    # From its first assignment or wrapper to its last word or redirect.
    span: Span
    # Of the program, and then of each word.
    spans: tuple[Span, ...]
    assignments: tuple[tuple[str, str], ...] = ()
    # Outermost first, such as ("sudo", "timeout", "bash").
    wrappers: tuple[str, ...] = ()
    # Where `cd` or `git -C` has led; empty for where the call starts.
    directory: str = ""
    redirects: tuple[Redirect, ...] = ()
    # Its input, if the script spells it out: a here-document, or what `echo` pipes into it.
    fed: str | None = None
    piped_from: "Command | None" = None
    # What joins it to the next: `&&`, `||`, `|`, `&`, `;` (a newline too), or nothing.
    then: str = ""
    within: tuple[Enclosure, ...] = ()
    # Some of its words are known only when it runs: `$FLAGS`, `$(...)`, what `xargs` adds.
    open_ended: bool = False

    def __repr__(self) -> str:
        return f"Command({self.text[:200]!r})"

    @property
    def text(self) -> str:
        return self.source[self.span[0] : self.span[1]]

    @property
    def name(self) -> str:
        """The program without its folder or version: `pip` for `.venv/pip3`."""
        return _VERSION.sub("", self.program.rpartition("/")[2])

    @property
    def paths(self) -> tuple[str, ...]:
        """Its operands and the files of its redirects, as seen from where the call starts."""
        files = [one.target for one in self.redirects if one.writes or one.operator == "<"]
        return tuple(resolve(self.directory, one) for one in (*self.operands, *files))

    def has(self, *flags: str) -> bool:
        """Whether it has any of these flags."""
        return any(name in flags for name, _ in self.flags)

    def runs(self, pattern: "Command") -> bool:
        """Whether this is the pattern's program, with at least its flags and operands."""
        if self.name != pattern.name or pattern.subcommand not in ("", self.subcommand):
            return False
        # A flag that we do not know may have taken an operand for its value.
        given = {*self.operands, *self.paths, *(normal_path(value) for _, value in self.flags)}
        return given.issuperset(pattern.operands) and all(
            self.has(name) and (not value or normal_path(value) in given)
            for name, value in pattern.flags
        )
