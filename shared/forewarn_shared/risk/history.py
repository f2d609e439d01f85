"""What one run has seen for itself."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from forewarn_shared.actions import Action
from forewarn_shared.actions.action import words_in
from forewarn_shared.calls import Command
from forewarn_shared.calls.effects import command_effects
from forewarn_shared.causes import Failure, read_failure
from forewarn_shared.lessons.replica import row
from forewarn_shared.results import Result
from forewarn_shared.templates import error_signature, error_template

_RECENT_STEPS = 24
_RECENT_FAILURES = 16
_GENERATION = 4000
_READ_CHARACTERS = 4000
_SHOWN_CALL = 300
_SHOWN_ERROR = 800
# A wrong guess costs little: a call that is known to fail is warned of, and not blocked.
_SETS_UP = frozenset(
    ("install", "i", "ci", "add", "sync", "restore", "download", "activate", "enable", "use",
     "setup", "bootstrap", "deps", "init", "login", "config", "configure")
)  # fmt: skip

Key = TypeVar("Key")
Value = TypeVar("Value")


class Fading(Generic[Key, Value]):
    """A mapping that forgets what has not been written for two generations."""

    def __init__(self) -> None:
        self.new: dict[Key, Value] = {}
        self.old: dict[Key, Value] = {}

    def get(self, key: Key) -> Value | None:
        return self.new.get(key) or self.old.get(key)

    def update(self, values: dict[Key, Value]) -> None:
        if len(self.new) >= _GENERATION:
            self.old, self.new = self.new, {}
        self.new.update(values)


class Tally(NamedTuple):
    """Counts of steps, and the number of the latest of each kind. Steps count from 1."""

    failed: int = 0
    worked: int = 0
    last_failed: int = 0
    last_worked: int = 0

    @property
    def failing(self) -> bool:
        return self.last_failed > self.last_worked


_NEVER = Tally()


class OwnStep(NamedTuple):
    number: int
    ok: bool
    tool: str | None
    features: frozenset[int]


@dataclass(frozen=True)
class OwnFailure:
    step: OwnStep
    at: float
    action: Action
    output: str
    words: frozenset[str]
    # The call's names that its error repeats, which are the likely cause.
    blamed: frozenset[str]

    # Most failures are never cited, so these wait until one is.
    @cached_property
    def cause(self) -> Failure | None:
        return read_failure(self.action.call, self.output)

    @property
    def key(self) -> int:
        return self.cause.key if self.cause else 0

    @cached_property
    def error_signature(self) -> int:
        return error_signature(error_template(self.action.tool, self.action.args, self.output))

    @cached_property
    def call(self) -> str:
        action = self.action
        text = action.text or action.script
        if text is None:
            try:
                shown = json.dumps(dict(action.args), ensure_ascii=False, default=str)
            except (TypeError, ValueError, RecursionError):
                shown = "..."
            text = f"{action.tool} {shown}"
        return _shorten(text, _SHOWN_CALL)

    @property
    def error(self) -> str:
        return _shorten(self.output.strip(), _SHOWN_ERROR)


class RunHistory:
    """The evidence of one run, in bounded memory. One thread may add while others review."""

    def __init__(self) -> None:
        self.steps = 0
        # The latest step that worked and may have changed something.
        self.last_change = 0
        # The latest such step that installed, set up or signed in.
        self.last_setup = 0
        # Replaced rather than changed, as a review may be reading them in another thread.
        self.recent: tuple[OwnStep, ...] = ()
        self.failures: tuple[OwnFailure, ...] = ()
        # Each maps a word to the latest step that had it in a result, in a call that worked,
        # in an error but not in its call, or in a call that changed something.
        self.shown: Fading[str, int] = Fading()
        self.used: Fading[str, int] = Fading()
        self.suggested: Fading[str, int] = Fading()
        self.changed: Fading[str, int] = Fading()
        self.last_output = ""
        self._tallies: Fading[int, Tally] = Fading()

    def tally(self, feature: int) -> Tally:
        # A review asks this for every term, so it does not go through `get`.
        return self._tallies.new.get(feature) or self._tallies.old.get(feature, _NEVER)

    def add(self, action: Action, result: Result, at: float) -> None:
        number = self.steps = self.steps + 1
        ok, output = result.kind == "success", result.text
        # With its exit status hidden or to come it may still be a repair, unless it is a retry.
        unsure = result.kind == "waiting" or (result.kind == "unknown" and result.ok)
        repair = unsure and not any(self.tally(one.signature).failing for one in action.working)
        if (ok or repair) and any(map(_sets_up, action.call.commands)):
            self.last_setup = number
        if (ok or repair) and (not action.read_only or "export" in action.programs):
            self.last_change = number
            self.changed.update(dict.fromkeys(action.names, number))
        if result.kind in ("unknown", "waiting"):
            return
        tallies = {}
        for feature in action.counted(ok=ok, output=output):
            failed, worked, last_failed, last_worked = self.tally(feature)
            if ok:
                tallies[feature] = row(Tally, (failed, worked + 1, last_failed, number))
            else:
                tallies[feature] = row(Tally, (failed + 1, worked, number, last_worked))
        self._tallies.update(tallies)
        features = frozenset([term.feature for term in action.terms])
        step = OwnStep(number, ok, action.tool, features)
        self.recent = (*self.recent, step)[-_RECENT_STEPS:]
        output = _shorten(output, _READ_CHARACTERS)
        self.last_output = output
        words = frozenset(words_in(output))
        if ok:
            self.shown.update(dict.fromkeys(words, number))
            self.used.update(dict.fromkeys(action.names, number))
        elif result.kind == "failure":
            self.suggested.update(dict.fromkeys(words - action.names, number))
            blamed = words & action.names
            failure = OwnFailure(step, at, action, output, words, blamed)
            for one in self.failures:
                if one.output == output and one.step.features == features:
                    # A retry keeps what was worked out for the same failure before.
                    vars(failure).update(vars(one) | vars(failure))
            self.failures = (*self.failures, failure)[-_RECENT_FAILURES:]


def _sets_up(command: Command) -> bool:
    words = (command.name, *command.words[:3])
    if command.program in ("source", ".", "export", "chmod", "chown") or words == ("yarn",):
        return True
    return not _SETS_UP.isdisjoint(words) and command_effects(command) != {"read"}


def _shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2 - 3
    return f"{text[:half]} ... {text[-half:]}"
