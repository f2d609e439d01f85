"""A tool call with its result, as the detectors see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from forewarn_shared.calls import Call, read_call
from forewarn_shared.hashing import digest
from forewarn_shared.loops.identity import steady_arguments
from forewarn_shared.prompt import quote, shorten
from forewarn_shared.results import Result, read_result

Setback = Literal[
    "new error",
    "varied in vain",
    "known error",
    "absent or busy",
    "failed again",
    "failed despite work",
    "repeated",
    "second look",
]


@dataclass(eq=False, slots=True)
class ObservedStep:
    """A detector of your own may rely on the fields down to `progress`."""

    tool: str
    args: Mapping[str, Any]
    # None when it is not known.
    ok: bool | None = None
    output: str = ""
    # Seconds since the run began; None when the pace is not known.
    at: float | None = None
    agent: str | None = None
    caller: str | None = None
    tokens: int | None = None
    cost: float | None = None
    # Whether it did or showed something new.
    progress: bool = True
    # A hash of whatever was taken out of the arguments.
    withheld: int = 0

    # The rest is filled in by the trail. This is the step's place there, from 1.
    number: int = 0
    # Another agent has made progress since this agent's last step.
    helped: bool = False
    setback: Setback | None = None
    # Times that the call has had this result since the last progress, and in a row.
    repeats: int = 1
    unchanged: int = 1
    # For a failure or an empty result: equal when the dead end is the same.
    dead_end: int | None = None
    # A poll, or the retry of a passing fault: it is judged by its pace.
    waiting: bool = False
    # Repeats, discounted for the pauses between them, and the seconds that they have taken.
    haste: float = 1.0
    waited: float = 0.0
    # The trail's clock, and the longest pause since the call was last made.
    clock: float = 0.0
    pause: float = 0.0
    # The latest `echoed` steps each repeated the one `period` steps before.
    period: int = 0
    echoed: int = 0

    reading: Call = field(init=False, repr=False)
    arguments: str = field(init=False, repr=False)
    call: int = field(init=False, repr=False)
    _outcome: Result | None = field(default=None, init=False, repr=False)
    _result: int | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self.reading = read_call(self.tool, self.args)
        self.arguments = steady_arguments(self.reading, self.args)
        self.call = digest(self.tool, self.arguments) ^ self.withheld

    @property
    def outcome(self) -> Result:
        if self._outcome is None:
            self._outcome = read_result(self.output, ok=self.ok, call=self.reading)
        return self._outcome

    @property
    def text(self) -> str:
        return self.outcome.text

    @property
    def failed(self) -> bool:
        """A refusal is a dead end too. An answer that merely exits 1 is not."""
        return self.ok is False and self.outcome.kind in ("failure", "unknown")

    @property
    def result(self) -> int:
        # On demand, as masking is the dearest part and most calls are never repeated.
        if self._result is None:
            self._result = digest(str(self.failed), self.outcome.payload.lower())
        return self._result

    @property
    def label(self) -> str:
        return label_of(self.tool, ends(self.arguments))

    @property
    def quoted_call(self) -> str:
        return quoted(self.label)

    @property
    def quoted_output(self) -> str:
        return quoted(ends(self.outcome.telling if self.failed else self.text))


# A run that loops asks for the same few lines at every step.
@lru_cache(maxsize=512)
def quoted(text: str) -> str:
    return quote(shorten(text, 90))


@lru_cache(maxsize=512)
def label_of(tool: str, arguments: str) -> str:
    """A call on one short line. Single quotes spare it escapes when it is quoted in turn."""
    return shorten(f"{tool} {arguments}".removesuffix(" {}").replace('"', "'"), 90)


def ends(text: str) -> str:
    return text if len(text) <= 200 else text[:100] + text[-100:]
