"""A step from its review to its result, and what a run's state takes in and gives out for it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from forewarn_shared.actions import Action, parse_call
from forewarn_shared.calls import read_call
from forewarn_shared.loops.report import Entry
from forewarn_shared.loops.step import ObservedStep
from forewarn_shared.privacy.outgoing import SafeCall
from forewarn_shared.results import Result, read_result
from forewarn_shared.review import DriftResult, Findings, Status, StepWarning

_DRIFT_FIELDS = tuple(DriftResult.__annotations__)


class Origin(NamedTuple):
    """When a step was made, in seconds since its run began, and by whom."""

    at: float | None = None
    agent: str | None = None
    caller: str | None = None


@dataclass(eq=False)
class Proposal:
    """A step, from its review until its result."""

    id: str
    # None for one that is too large to publish. Rules still judge it.
    call: SafeCall | None
    context: Mapping[str, str] = field(default_factory=dict)
    # Tells apart calls that differ only in a secret; see `log.mark_of`.
    mark: int = 0
    # The whole of a script that `call` holds only the ends of.
    script: str | None = None
    subject: str | None = None
    # When its review ended, if its result is reported as soon as it is known.
    began: float | None = None
    # The lessons that its review warned of.
    lessons: list[str] = field(default_factory=list)
    watched: tuple[ObservedStep, Entry] | None = None
    # The warnings that it is held for, each under a hash of the call and the lesson.
    held_for: dict[int, StepWarning] = field(default_factory=dict)
    _action: Action | None = None

    @property
    def action(self) -> Action | None:
        """That of a tool call, parsed only once and only when it is needed."""
        if self._action is None and self.call and self.call.tool is not None:
            self._action = parse_call(self.call.tool, self.call.args or {}, self.context)
        return self._action

    def result(self, ok: bool | None, output: str) -> Result:
        action = self.action
        call = (
            None if action is None or action.tool is None else read_call(action.tool, action.args)
        )
        return read_result(output, ok=ok, call=call)


class Answer(NamedTuple):
    """What memory says about a step."""

    findings: Findings
    status: Status = "checked"
    reason: str | None = None


def unchecked(reason: str | None) -> Answer:
    return Answer(Findings(), "unchecked", reason)


class News(NamedTuple):
    """What the drift stage has found since the last review."""

    drift: DriftResult | None = None
    nudge: str | None = None


NO_NEWS = News()


class Due(NamedTuple):
    """An event that the edge is to publish."""

    kind: str
    # The step, or the experiment, that it is on account of.
    cause: str
    fields: dict[str, Any]


def observed(call: SafeCall, origin: Origin, mark: int) -> ObservedStep:
    tool, args = call.tool, call.args or {}
    if tool is None:
        tool, args = "action", {"text": call.action}
    return ObservedStep(tool, args, **origin._asdict(), withheld=mark)


def drift_in(message: Mapping[str, Any]) -> DriftResult:
    """Newer workers may send more than this release knows."""
    return DriftResult(**{name: message["result"][name] for name in _DRIFT_FIELDS})


def news_in(messages: Iterable[Mapping[str, Any]]) -> News:
    """The latest of the drift stage's messages, unless it would push a hijack aside."""
    news = NO_NEWS
    for message in messages:
        result = drift_in(message)
        if news.drift is None or news.drift.source_step is None or result.source_step is not None:
            news = News(result, message["nudge"])
    return news
