"""What the miner is given, and what it finds."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.causes import Failure, read_failure
from forewarn_shared.results import Result, read_result
from forewarn_shared.review import FixKind
from forewarn_shared.templates import call_template


@dataclass(frozen=True)
class RunStep:
    """A tool call and its result."""

    action: Action
    ok: bool
    output: str
    # The repository whose own words a fix may keep. None may if a subject is involved.
    scope: str = ""

    @cached_property
    def result(self) -> Result:
        return read_result(self.output, ok=self.ok, call=self.action.call)

    @cached_property
    def failure(self) -> Failure | None:
        return read_failure(self.action.call, self.result.text)


@dataclass(frozen=True)
class MinedFix:
    # Indices of the failing step, and of the later step that showed it working.
    failed: int
    worked: int
    # A template, fit for another run once it has been through `fill_template`.
    text: str
    # Equal for fixes that are in essence the same.
    key: int
    # Why an operator must approve it first.
    hazard: str | None
    kind: FixKind
    # It installs something that the error does not account for, so one source's word is too little.
    unexplained: bool
    # Set if only its cause serves it: it holds a scope's own words, or stands in for an exact one.
    reach: Literal["scope", "fallback"] | None
    cause: int
    instead: str | None


class Stumble(NamedTuple):
    """A failing step, as the rules read it."""

    action: Action
    # Both ends of its output.
    error: str
    failure: Failure


def shown_call(action: Action) -> str:
    """With no trace of its values, as the reader's will be others."""
    mode, given = action.call.mode, action.call.arguments
    args = {name: value if mode and value == mode else "a b" for name, value in given.items()}
    return call_template(action.tool or "", args)


# What an error says, as far as fixes need to know.


_HEAD, _TAIL = 1000, 2000
_NO_PROGRAM = re.compile(
    r"command not found: ([\w.+-]+)"
    r"|(?<![\w.+-])([\w.+-]++)'?(?:: (?:command )?not found| is not recognized as)"
    r"|(?:env|xargs|exec|find): ['‘]?([\w.+-]+)['’]?: No such file"
)
_NO_PACKAGE = re.compile(
    r"(?:no module named|cannot import name \S+ from|missing optional dependency) \W?([\w-]+)"
    r"|(?:cannot find (?:module|package)|can't resolve|such file --) \W?((?:@[\w.-]+/)?\w[\w.-]*)"
    r"|\b(?:pip3?|npm|gem|brew|apt(?:-get)?) install (?>(?:-\S+ )*)\W?([\w@][\w./-]*\w)"
    r"|(?<![\w-])([\w-]++)(?:\.so\b|\.h(?:pp)?: no such file|\W? is not installed)"
    r"|cannot find -l([\w-]+)|(?:no such file or directory:|command) '([\w+-]+)'",
    re.IGNORECASE,
)
LACKS_SOFTWARE = re.compile(
    r"command not found|: not found|is not recognized as|no module named|importerror|loaderror"
    r"|cannot find (?:module|package|-l)|not (?:installed|available)|shared (?:object|librar)"
    r"|\.h(?:pp)?: no such file|(?:please|try|to|must|run) \W?(?:\w+ )?install"
    r"|missing optional dependency|executable\b.{0,40}not found|could not find"
    r"|no required module|no such file or directory: '\w+'$",
    re.IGNORECASE | re.MULTILINE,
)
DENIAL = re.compile(
    r"permission|denied|not permitted|not allowed|forbidden|unauthori[sz]ed|not authori[sz]ed"
    r"|authenticat|\b40[13]\b|eacces|eperm|credential|polic(?:y|ies)|privilege|protected"
    r"|(?:must be|are you|requires?|only|as) (?:root|superuser|an? admin)|access rights|prohibited"
    r"|read-only|(?:invalid|expired|missing) (?:api.)?(?:token|key)"
    r"|(?:token|session) (?:has )?expired"
    r"|not (?:logged|signed) in|log ?in (?:required|first)|blocked|approval|dubious ownership"
    r"|externally.managed|declined|restricted|disallowed"
    r"|(?:exceeds?|over) (?:the |your )?(?:\w+ )?limit",
    re.IGNORECASE,
)

NEEDS_A_STEP = re.compile(r"(?i)\b(?:first|beforehand|before \w+ing|before (?:you|it)|yet|again)\b")


def telling_part(output: str) -> str:
    return output if len(output) <= _HEAD + _TAIL else f"{output[:_HEAD]}\n{output[-_TAIL:]}"


def missing_programs(error: str) -> set[str]:
    return {name for found in _NO_PROGRAM.findall(error) for name in found if name}


def missing_software(error: str) -> set[str]:
    """The programs, modules and libraries that the error says are missing, in lower case."""
    named = {name for found in _NO_PACKAGE.findall(error) for name in found if name}
    return {name.lower() for name in named | missing_programs(error)}


def mentions(error: str, name: str) -> bool:
    """Whether the name stands in the error as a whole, in any case."""
    if not name or name.lower() not in error.lower():
        return False
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", error, re.IGNORECASE))


def complaint(error: str) -> str:
    """The error without the usage text or the traceback's frames, which mention everything."""
    lines = re.split(r"(?im)^usage:.*", error)
    kept = [line for line in "\n".join(lines).splitlines() if not line.startswith("  ")]
    return "\n".join(kept)


def recurs(failure: Result, later: Result) -> bool:
    """Whether the line that told of the failure is in the later output too."""
    line = failure.telling
    return len(line) > 8 and line in " ".join(later.text.split())
