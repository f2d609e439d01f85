"""A tool call with its result, as the detectors see it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from forewarn_shared.calls import Call, read_call
from forewarn_shared.hashing import digest
from forewarn_shared.prompt import quote, shorten
from forewarn_shared.results import Result, read_result
from forewarn_shared.results.noise import LABELLED, OF_A_REQUEST, without_noise

# When two calls, or two dead ends, are the same, and what kind of call one is.
#
# Unlike an action's signature, this keeps the ids of targets: closing ticket 2 is not a repeat of
# closing ticket 1. Only what changes by itself is masked.


_VOLATILE_KEY = re.compile(
    rf"(?:x[-_])?(?:client[-_]?)?(?:(?:{OF_A_REQUEST})[-_]?(?:id|uuid|key|token)|traceparent|nonce"
    r"|ts|now|since|time_?stamp|(?:sent|requested)_?at|cache_?bust(?:er)?|_"
    r"|(?:attempt|retry|retries|try)(?:[-_]?(?:n|no|num|number|count))?)",
    re.IGNORECASE,
)
_IN_ARGUMENT = re.compile(rf"\b(?:{LABELLED})", re.IGNORECASE)
_WORD = re.compile(r"\w+")
_DIGITS = re.compile(r"\d+")
_READ = 4000
_ERROR_READ = 300

# For such a tool, the model's words are the call.
_THINKING_TOOL = re.compile(r"think|thought|reason|reflect", re.IGNORECASE)
# A call that changes something may store these. One that only reads has no other use for them.
_WHY = frozenset(["reason", "purpose", "intent", "why"])
_POLL_TOOL = re.compile(r"status|poll|wait|progress|health|(?<![a-z])tail", re.IGNORECASE)
_SEARCH_TOOL = re.compile(r"search|query|look_?up|retriev|(?<![a-z])ask", re.IGNORECASE)
_SEARCH_KEYS = frozenset(["q", "query", "question", "search", "keywords", "terms"])
_PAGING_KEYS = frozenset(["page", "offset", "cursor", "page_token", "skip"])
_SLEEP_TOOL = re.compile(r"(?:^|[_.])(?:sleep|wait|delay)$", re.IGNORECASE)
_DURATION = re.compile(r"(\d{1,6}(?:\.\d+)?)([smh]?)")
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}

_encode = json.JSONEncoder(ensure_ascii=False, sort_keys=True, default=str).encode


def steady_arguments(call: Call, args: Mapping[str, Any]) -> str:
    """The arguments as text, without commentary or those that differ on every attempt."""
    if call.commentary and not _THINKING_TOOL.search(call.tool):
        args = {name: value for name, value in args.items() if name not in call.commentary}
    if not _WHY.isdisjoint(args) and not _WHY.issuperset(args) and call.read_only:
        args = {name: value for name, value in args.items() if name not in _WHY}
    return _encode(_steady(args))


def _steady(value: Any) -> Any:
    if isinstance(value, str):
        return _IN_ARGUMENT.sub("", value) if len(value) < 400 and _DIGITS.search(value) else value
    if isinstance(value, Mapping):
        return {
            name: _steady(inner)
            for name, inner in value.items()
            if not _VOLATILE_KEY.fullmatch(name)
        }
    return [_steady(inner) for inner in value] if isinstance(value, list) else value


def error_key(error: str, arguments: str) -> int:
    """The same for errors that differ only in how they echo their calls."""
    words = _WORD.findall(without_noise(_split(error)[0], failed=True).lower())
    echoed = set(_WORD.findall(arguments[:_READ].lower()))
    return digest(*(word for word in words if word not in echoed))


def shape_key(text: str) -> int:
    """The same for texts that differ only in numbers and ids."""
    ends, middle = _split(text)
    return digest(_DIGITS.sub("", without_noise(ends, failed=True).lower()), middle)


def _split(text: str) -> tuple[str, str]:
    """Both ends, and what lies between them."""
    if len(text) <= 2 * _ERROR_READ:
        return text, ""
    return f"{text[:_ERROR_READ]} {text[-_ERROR_READ:]}", text[_ERROR_READ:-_ERROR_READ]


def is_variant(one: Call, other: Call) -> bool:
    """Whether half the words of the shorter call are in the longer."""
    first, second = (set(_WORD.findall(_values(call)[:400].lower())) for call in (one, other))
    return 2 * len(first & second) >= min(len(first), len(second)) > 0


def _values(call: Call) -> str:
    return " ".join(map(str, (call.script or "", *call.arguments.values())))


def is_poll(call: Call) -> bool:
    return bool(_POLL_TOOL.search(call.tool))


def is_search(call: Call) -> bool:
    named = not _SEARCH_KEYS.isdisjoint([*call.arguments, call.script_name])
    return named or bool(_SEARCH_TOOL.search(call.tool))


def is_paging(call: Call) -> bool:
    return not _PAGING_KEYS.isdisjoint(call.arguments)


def declared_sleep(call: Call) -> float:
    """The seconds that a call says it will wait."""
    if call.script is not None:
        commands = call.commands if "sleep" in call.script else ()
        given = (word for one in commands if one.program == "sleep" for word in one.operands)
        return sum(float(one[1]) * _UNITS[one[2]] for one in map(_DURATION.fullmatch, given) if one)
    if not _SLEEP_TOOL.search(call.tool):
        return 0.0
    for name, value in call.arguments.items():
        if type(value) in (int, float) and 0 < value < 1e7 and not name.endswith("id"):
            return float(value * (0.001 if name.endswith("ms") else 60 if "min" in name else 1))
    return 0.0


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
