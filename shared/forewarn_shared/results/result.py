"""What came of a call."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from forewarn_shared.calls import Call, Command
from forewarn_shared.calls.effects import command_effects
from forewarn_shared.results import wording
from forewarn_shared.results.envelopes import Unwrapped, unwrap
from forewarn_shared.results.noise import gets_receipt, without_noise
from forewarn_shared.results.telling import shows_error, telling_line
from forewarn_shared.results.wording import opens_with_error

# What a script's exit status stands for, given the commands that it ran.


_QUESTIONS = re.compile(r"[efz]?grep|rg|ag|diff|cmp|test|\[|which|type|hash|pgrep|pidof")
_GIT_QUESTIONS = ("grep", "check-ignore")
_GIT_ASKING = ("--exit-code", "--quiet", "--no-index", "--is-ancestor", "--get")
_STATUS = re.compile(
    r"^.{0,300}?\b(?:exit(?:ed with)?(?: status| code)?|rc|returncode)"
    r"\W{1,3}(\d{1,3})\W*(?:\w+>)?$",
    re.IGNORECASE | re.MULTILINE,
)
# How some of them word their "no".
_SAYS_NO = re.compile(r"which: no |(?:type|hash): \S+ not found|cmp: EOF|binary file matches")
_SIGNED = re.compile(r"^(?:/\S*/)?([\w.+\[-]+): .*", re.MULTILINE)
_SHELLS = ("bash", "sh", "zsh", "dash", "timeout", "sudo", "xargs", "fatal", "usage", "Usage")
_CUT_SHORT = re.compile(r"timed out|^killed", re.IGNORECASE)
_READ = 4000


def hides_failure(call: Call, text: str) -> bool:
    """Whether a script that exited 0 may have failed, as `make | tail` or `make || true` can."""
    if len(call.commands) < 2:
        return False
    deciding = counted(call)
    hidden = [one for one in _run(call) if one not in deciding]
    if not (working := [one for one in hidden if not _only_reads(one)]):
        return bool(hidden) and _complains(hidden, text)
    silenced = [one for one in working if one.then != "&" and _is_silenced(one)]
    if any(one.then == "||" or not text.strip() for one in silenced):
        return True
    echoed = _STATUS.findall(text[-_READ:]) if "$?" in (call.script or "") else []
    return any(map(int, echoed)) or shows_error(text)


def merely_answers(call: Call, text: str) -> bool:
    """Whether a script that exited with an error only said "no" to what it was asked."""
    deciding = counted(call)
    asking = [place for place, one in enumerate(deciding) if _is_question(one)]
    text = text if len(text) <= 2 * _READ else f"{text[:_READ]}\n{text[-_READ:]}"
    if not asking or _STATUS.findall(text.lstrip().partition("\n")[0]) not in ([], ["1"]):
        return False
    said = _STATUS.sub("", text).strip()
    is_error = opens_with_error(said) and not _SAYS_NO.search(said)
    if is_error or _CUT_SHORT.search(said[:100]) or _complains(_run(call), said):
        return False
    # In `test -f x && make`, any words are make's, and then so is the status.
    if not all(map(_only_reads, deciding[asking[0] :])):
        return len(said.split()) <= 1
    return all(map(_only_reads, _run(call))) or not shows_error(said)


def _run(call: Call) -> list[Command]:
    """What another program launches is part of that program, and a condition is meant to fail."""
    return [one for one in call.commands if not {"launched", "condition"} & set(one.within)]


def counted(call: Call) -> list[Command]:
    """The commands whose failure would be the script's."""
    options = " ".join(word for one in call.commands if one.program == "set" for word in one.words)
    stops = bool(re.search(r"(?<!\S)-[a-z]*e|errexit", options))
    found: list[Command] = []
    reaches_end = True
    commands = [one for one in _run(call) if "substitution" not in one.within]
    for command in reversed(commands):
        is_last = command is commands[-1]
        if command.then in ("&", "||") or (command.then == ";" and not is_last):
            reaches_end = stops and command.then == ";"
        if reaches_end and (command.then != "|" or "pipefail" in options):
            found.append(command)
    return found[::-1]


def _is_question(command: Command) -> bool:
    if command.program == "git":
        asks = command.subcommand in ("diff", "merge-base", "config") and command.has(*_GIT_ASKING)
        return asks or command.subcommand in _GIT_QUESTIONS
    if command.program == "command":
        return command.has("-v", "-V")
    return bool(_QUESTIONS.fullmatch(command.program))


def _only_reads(command: Command) -> bool:
    return _is_question(command) or command_effects(command) == {"read"}


def _is_silenced(command: Command) -> bool:
    """Whether its errors go to a file or to nowhere."""
    to_file = {one.operator for one in command.redirects if not one.operator.endswith("&")}
    merged = any(one.operator == "2>&" for one in command.redirects)
    return bool(to_file & {"2>", "2>>", "&>", "&>>"}) or (merged and bool(to_file & {">", ">>"}))


def _complains(commands: Iterable[Command], text: str) -> bool:
    """Only a line that one of them signed counts: the others may be what they read."""
    signers = {*_SHELLS, *(one.program for one in commands)}
    lines = _SIGNED.finditer(text if len(text) <= 2 * _READ else text[:_READ] + text[-_READ:])
    return any(line[1] in signers and not _SAYS_NO.search(line[0]) for line in lines)


Kind = Literal[
    "success",
    "failure",
    "answer",  # it exits 1 to say "no", as `grep`, `diff` and `which` do
    "waiting",  # its process is still running
    "unknown",  # it was refused or interrupted, or it shows an error and hides its exit status
]


@dataclass(frozen=True)
class Result:
    kind: Kind
    # What to record: the caller's word, else the output's own. None if the call came to no end.
    ok: bool | None
    # The output, out of its wrapping.
    text: str
    _structure: Any = field(default=None, repr=False, compare=False)
    _call: Call | None = field(default=None, repr=False, compare=False)

    @cached_property
    def telling(self) -> str:
        """The line that says what went wrong."""
        return telling_line(self.text, self._structure)

    @cached_property
    def payload(self) -> str:
        """The text without what would differ if the same thing happened again."""
        failed = self.kind in ("failure", "unknown")
        receipt = not failed and self._call is not None and gets_receipt(self._call)
        # An id that comes with "nothing found" stands for nothing new either.
        in_vain = failed or wording.is_nothing(self.text)
        return without_noise(self.text, failed=in_vain, receipt=receipt)


def read_result(output: object, *, ok: bool | None = None, call: Call | None = None) -> Result:
    """Reads what a tool gave or raised, and never raises.

    `ok` is the word of someone who knows, such as the caller or an exit status. Leave it out when
    all that is known is that nothing was raised: many tools return their errors.
    """
    found = unwrap(output)
    kind, ok = _judged(found, ok, call)
    return Result(kind, ok, found.text, found.structure, call)


def _judged(found: Unwrapped, ok: bool | None, call: Call | None) -> tuple[Kind, bool | None]:
    text = found.text
    if found.unfinished == "waiting" or wording.still_running(text):
        return "waiting", None
    if found.unfinished == "interrupted" or (not ok and wording.never_finished(text)):
        return "unknown", None
    if ok is None:
        ok = _claims_success(found)
    if ok:
        return "unknown" if call and hides_failure(call, text) else "success", True
    # A process that has an exit status was let through.
    of_command = call is not None and bool(call.commands)
    if found.exit_code is None and wording.not_permitted(text, of_command=of_command):
        return "unknown", None
    if call and found.exit_code in (None, 1) and merely_answers(call, text):
        return "answer", False
    return "failure", False


def _claims_success(found: Unwrapped) -> bool:
    if found.exit_code is not None:
        return found.exit_code == 0
    if found.failed is not None:
        return not found.failed
    return not wording.opens_with_error(found.text)
