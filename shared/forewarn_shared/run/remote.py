"""A run whose state is on the server, for agents that keep none between two steps.

The state is a function of the run's log, so every worker arrives at the same one.
"""

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter, model_validator

from forewarn_shared.causes import Briefed
from forewarn_shared.controls.document import Controls, Stance
from forewarn_shared.controls.rules import Hit
from forewarn_shared.errors import InvalidInput
from forewarn_shared.hashing import digest
from forewarn_shared.privacy.outgoing import SafeCall
from forewarn_shared.prompt import USUAL_BUDGET
from forewarn_shared.review import Decision, Findings
from forewarn_shared.run.advice import Chosen, Hint
from forewarn_shared.run.lineage import Ancestry
from forewarn_shared.run.log import LOG_LENGTH, MARK_FIELD, NOTE_FIELD
from forewarn_shared.run.policy import Objection
from forewarn_shared.run.proposal import NO_NEWS, Due, Origin, Proposal, unchecked
from forewarn_shared.run.review import Review
from forewarn_shared.run.state import RunState
from forewarn_shared.settings import Policy, Settings
from forewarn_shared.settings.loops import LoopSettings
from forewarn_shared.wire.events import EVENT_FIELD
from forewarn_shared.wire.requests import ReviewReply
from forewarn_shared.wire.schema import (
    Event,
    Name,
    NewerEvent,
    Resumed,
    RunStarted,
    Said,
    Step,
    decode_event,
)

LogEntry = tuple[bytes, Mapping[bytes, bytes]]


class _Call(BaseModel):
    step: Name
    tool: Name | None = None
    args: dict[str, Any] = {}
    action: str | None = None
    context: dict[str, str] = {}
    mark: int = 0
    # Why the arguments were left out.
    unreadable: str | None = None
    subject: Name | None = None

    def proposal(self) -> Proposal:
        call = None if self.unreadable else SafeCall(self.tool, self.args, self.action)
        return Proposal(self.step, call, self.context, self.mark, subject=self.subject)


class RunRequest(BaseModel):
    """What every question about a run says. Its log fills in the context and the subject."""

    run: Name
    source: Name
    now: Annotated[float, Field(allow_inf_nan=False)]
    context: dict[str, str] = {}
    subject: Name | None = None
    # Those for which `is_run_setting` holds. The rest have their defaults.
    settings: dict[str, Any] = {}


class RunBriefingRequest(RunRequest):
    # Without it, the goal that the run started with.
    goal: str = ""
    tools: list[str] = []
    max_chars: int = USUAL_BUDGET
    # For a run that has not said who it is yet.
    agent: str | None = None


class RunBriefingReply(BaseModel):
    items: list[Briefed] = []
    prompt: str = ""


class RunHintRequest(RunRequest, _Call):
    ok: bool | None = False
    output: str


class RunHintReply(BaseModel):
    hint: Hint | None = None
    prompt: str = ""


class RunReviewRequest(RunRequest, _Call):
    acknowledged: bool = False
    # The whole of a script that `args` hold only the ends of. The log does not take it.
    script: str | None = None
    max_chars: int | None = None
    # The model will read the note together with the call's result, so it need not foretell that.
    beside: bool = False
    # Only the caller has the whole call, so it judges the rules: these are the tag of the controls
    # that it used, and the names of the rules that were hit, each with its doubt.
    controls: int | None = None
    hits: dict[str, str | None] = {}

    @model_validator(mode="after")
    def _names_one_action(self) -> Self:
        if (self.tool is None) == (self.action is None):
            raise ValueError("needs either a tool or an action")
        return self

    def hits_under(self, controls: Controls) -> list[Hit] | None:
        """None if the caller judged by other rules than these, and must do so again."""
        if self.tool is None or not (rules := controls.rules_for(self.tool)):
            return []
        if self.controls is None:
            return controls.hit_by(self.tool, self.args, redacted=True)
        if self.controls != controls.tag:
            return None
        return [Hit(rule, self.hits[rule.name]) for rule in rules if rule.name in self.hits]


class RunReviewReply(ReviewReply):
    # Nothing was reviewed: judge the rules in `controls`, and ask again.
    again: bool = False
    decision: Decision = Decision()
    # Why the run's policy stops the step.
    objection: Objection | None = None
    # The one that was applied. An operator's mode or hold-out wins over the run's own.
    policy: Policy = "warn"
    trial: bool = False
    # Notes for the model, without what the run was told before.
    prompt: str = ""
    # Give the model `held_prompt` instead of running the call. The same call again goes through.
    hold: bool = False
    held_prompt: str = ""

    @classmethod
    def of(cls, review: Review, max_chars: int | None = None, *, beside: bool = False) -> Self:
        return cls(
            findings=Findings(review.risk, review.warnings, review.reinforcements, review.related),
            status=review.status,
            reason=review.reason,
            decision=review.decision,
            objection=review._telling.objection,
            policy=review.policy,
            trial=review.trial,
            prompt=review._beside_result(max_chars) if beside else review.as_prompt(max_chars),
            hold=review.hold,
            held_prompt=review.as_held(max_chars) if review.hold else "",
        )


def review_by_rules(
    hits: list[Hit], stance: Stance, own: Settings, reason: str, *, acknowledged: bool, now: float
) -> RunReviewReply:
    """All that can be said of a step with neither the run's log nor the memory."""
    review = RunState(own).review(
        Proposal("", None),
        unchecked(reason),
        hits,
        stance,
        own,
        run=None,
        family=None,
        acknowledged=acknowledged,
        news=NO_NEWS,
        now=now,
    )
    return RunReviewReply.of(review)


class Asked(_Call):
    """A call is about to run."""

    kind: Literal["asked"] = "asked"
    at: float
    # A loop that interrupts the run refuses this call.
    enforced: bool
    held: bool = False
    # The caller's own, which holds for the hint on its result too.
    policy: Policy | None = None
    # Said again with every call, since the log forgets how the run began.
    agent: str | None = None
    family: str | None = None
    link: Ancestry = Ancestry()


class Told(BaseModel):
    """Advice was given. It holds no remembered text, which may be erased at any time."""

    kind: Literal["told"] = "told"
    step: str
    # Hashes of the keys of the lines that the model was given.
    lines: list[int]
    # The call's signature, and the lessons that offered a fix to apply before it.
    signature: int | None
    offered: list[str]
    # The events that the review published, for the loop decisions up to then among others.
    published: list[int]
    # The experiment that the run has been enrolled in.
    experiment: str | None = None
    # How far the run's channel has been read.
    heard: str | None = None
    # What the step was held for.
    held: list[int] = []
    # The items of a briefing that was asked for.
    briefed: Chosen | None = None


_NOTE: TypeAdapter[Asked | Told] = TypeAdapter(Annotated[Asked | Told, Field(discriminator="kind")])


def due_id(due: Due) -> int:
    """It follows from the cause, so two workers that both publish it add one event."""
    return digest(due.kind, due.cause, str(due.fields.get("action")))


def _items(entries: Iterable[LogEntry]) -> Iterator[tuple[Asked | Told | Event, int]]:
    for _, fields in entries:
        # Ingest reports a bad event. Here it must only not end the run's reviews.
        with contextlib.suppress(InvalidInput, NewerEvent, ValueError):
            if NOTE_FIELD in fields:
                yield _NOTE.validate_json(fields[NOTE_FIELD]), 0
            else:
                yield decode_event(fields.get(EVENT_FIELD, b"")), int(fields.get(MARK_FIELD, 0))


@dataclass
class Identity:
    """Who a run is, as far as its log tells."""

    agent: str | None = None
    # Set once its ancestors have been looked up.
    family: str | None = None
    link: Ancestry = field(default_factory=Ancestry)
    started: bool = False
    goal: str = ""
    # The agent as which its drift is watched.
    watched: str | None = None

    @classmethod
    def of(cls, entries: Iterable[LogEntry]) -> Self:
        identity = cls()
        for item, _ in _items(entries):
            identity.take(item)
        return identity

    def take(self, item: Asked | Told | Event) -> None:
        if isinstance(item, Asked):
            self.agent, self.family = item.agent or self.agent, item.family or self.family
            self.link = self.link.over(item.link)
        elif isinstance(item, RunStarted):
            self.agent, self.started = item.agent or self.agent, True
            self.goal = self.goal or item.goal
            self.link = Ancestry(item.parent, item.subject, item.context).over(self.link)
        if not isinstance(item, Asked | Told):
            self.watched = item.watched or self.watched
            self.link = self.link.over(Ancestry(subject=item.subject))


class RemoteRun:
    def __init__(self, settings: LoopSettings) -> None:
        self.settings = settings
        # Nothing latches: there is no `resume` to call, so a user's turn lifts a pause or a stop.
        self.state = RunState(settings)
        self.identity = Identity()
        # The ids of the last entries that were taken from the log, and from the run's channel.
        self.position: bytes | None = None
        self.heard: str | None = None
        # The one that its latest review was asked under.
        self.policy: Policy | None = None
        self._began: float | None = None
        self._events: deque[str] = deque(maxlen=LOG_LENGTH)

    def apply(self, entries: list[LogEntry]) -> None:
        for item, mark in _items(entries):
            self.identity.take(item)
            if isinstance(item, Asked):
                self.policy = item.policy
                self.state.enforce(item.enforced)
                self.state.begin(item.proposal(), None if item.held else self._origin(item.at))
            elif isinstance(item, Told):
                self._told(item)
            elif item.id not in self._events:
                self._events.append(item.id)
                self._event(item, mark)
        self.position = entries[-1][0] if entries else self.position

    def note_on(self, step: Proposal, published: list[Due], heard: str | None) -> Told:
        """What advice changed in the state, for the workers that did not give it."""
        signature = step.action.signature if step.action else None
        return Told(
            step=step.id,
            lines=[line for line, at in self.state.told.items() if at == step.id],
            signature=signature,
            offered=[] if signature is None else self.state.offered(signature),
            published=list(map(due_id, published)),
            experiment=self.state.experiment,
            heard=heard or self.heard,
            held=[key for key in step.held_for if key in self.state.held],
            briefed=None if step.id else self.state.briefed,
        )

    def _told(self, note: Told) -> None:
        state, self.heard = self.state, note.heard or self.heard
        state.experiment = note.experiment or state.experiment
        state.told.update(dict.fromkeys(note.lines, note.step))
        state.held.update(note.held)
        state.briefed = note.briefed if state.briefed is None else state.briefed
        state.due = [due for due in state.due if due_id(due) not in note.published]
        if note.signature is not None and note.offered:
            state.offer(note.signature, note.offered)

    def _event(self, event: Event, mark: int) -> None:
        state = self.state
        if isinstance(event, Said):
            state.said(event.kind)
        elif isinstance(event, Resumed):
            state.resume()
        elif isinstance(event, Step):
            call = SafeCall(event.tool, event.args, event.action)
            made = Proposal(
                event.step, call, event.context or self.identity.link.context or {}, mark
            )
            state.learn(made, event.ok, event.output, event.at)
            if (step := state.open.get(event.step)) is None or step.watched is None:
                state.begin(step := made, self._origin(event.at), made=True)
            state.end(step, event.ok, event.output, event.tokens, event.cost)

    def _origin(self, at: float) -> Origin:
        self._began = at if self._began is None else self._began
        return Origin(max(0.0, at - self._began), self.identity.agent)
