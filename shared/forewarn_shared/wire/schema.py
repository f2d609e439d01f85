"""What each kind of event holds, checked where events enter the store."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from forewarn_shared.errors import InvalidInput
from forewarn_shared.review import LoopAction, Severity
from forewarn_shared.settings.drift import Label, Monitoring
from forewarn_shared.text import MAX_NAME, plain
from forewarn_shared.wire.events import EVENT_VERSION, MAX_EVENT_BYTES, Arm

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
LessonId = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]


_MAY_NEED_CLEANING = (b"\\u0000", b"\\ud", b"\\uD", b"NaN", b"Infinity")


class NewerEvent(Exception):
    """The event is of a later schema version, and must wait for a worker that knows it."""


class _Event(BaseModel):
    # Extra fields are kept, so that adding an optional one needs no new version.
    model_config = ConfigDict(extra="allow", strict=True, allow_inf_nan=False)

    v: Literal[1]
    id: Name
    at: float
    source: Name
    run: Name | None = None
    subject: Name | None = None
    # Orders the events that one process publishes for a run within one tick of its clock.
    index: Annotated[int, Field(ge=0, lt=2**63)] = 0
    # Sends the event to the drift stage, for this agent of the run or ("") for all of them.
    watched: Label | None = None


class RunStarted(_Event):
    kind: Literal["run_started"]
    goal: str = ""
    agent: str | None = None
    parent: str | None = None
    drift: Monitoring | None = None
    context: dict[str, str] = {}


class RunFinished(_Event):
    kind: Literal["run_finished"]
    success: bool | None = None


class Said(_Event):
    kind: Literal["user", "reasoning"]
    text: str
    # Set when the publisher waits for the drift score, which is sent back under this token.
    reply: Name | None = None


class Anchored(_Event):
    kind: Literal["anchor"]
    text: str


class DriftFeedback(_Event):
    kind: Literal["drift_feedback"]
    drifted: bool


class Warned(_Event):
    kind: Literal["warned"]
    step: Name
    lessons: list[LessonId]
    # Reinforcements and related lessons, whose text the run was given too.
    shown: list[LessonId] = []
    blocked: bool = False
    # The model was told nothing, as the policy was `shadow` or the run is held out.
    shadow: bool = False
    # It would have been blocked, and was let through to see whether it works again.
    trial: bool = False
    # The model was to read its note before the call ran.
    held: bool = False
    # It was no review: `shown` holds the causes and lessons of a briefing, or that of a hint.
    told: Literal["briefing", "hint"] | None = None
    # The names of the rules that it hit. Their ids are among `lessons`.
    rules: list[Name] = []
    # Why it was blocked, if for no lesson or rule: "loop" or "unchecked".
    refused: Name | None = None
    # The call, if it was blocked or held, since no step will then tell of it.
    tool: Name | None = None
    args: dict[str, Any] = {}
    action: str | None = None
    # The reminder of the goal that came with this review.
    nudge: str | None = None


class Enrolled(_Event):
    """The run has had a review during an experiment. Each of its processes says so once."""

    kind: Literal["enrolled"]
    experiment: Name
    arm: Arm
    # Shared by a run and its descendants, which are drawn together.
    family: Name


class Resumed(_Event):
    """The run's pause was lifted, by its own program or by an operator."""

    kind: Literal["resumed"]


class Decided(_Event):
    """A run's loop decision has changed to something other than `continue`."""

    kind: Literal["decision"]
    step: Name
    action: LoopAction
    score: float
    reasons: list[str] = []
    detectors: list[str] = []
    # The run was interrupted, not merely advised.
    enforced: bool = False


class _ActionEvent(_Event):
    """Either a tool call or an action in prose."""

    tool: Name | None = None
    args: dict[str, Any] = {}
    action: str | None = None
    context: dict[str, str] = {}
    ok: bool

    @model_validator(mode="after")
    def _names_one_action(self) -> Self:
        if (self.tool is None) == (self.action is None):
            raise ValueError("needs either a tool or an action")
        return self


class Step(_ActionEvent):
    kind: Literal["step"]
    step: Name
    output: str = ""
    tokens: int | None = None
    cost: float | None = None
    # How long the call took, where that is known.
    seconds: float | None = None
    # The lessons that its review warned of.
    lessons: list[LessonId] = []
    # The lessons whose fix the run applied before this step.
    fixed: list[LessonId] = []


class Recorded(_ActionEvent):
    kind: Literal["recorded"]
    feedback: str
    outcome: str = ""
    severity: Severity = "normal"
    # Brought in by an operator, so it is no burst.
    imported: bool = False
    # The action came from a run and not from an author, so only its template may be served.
    masked: bool = False
    # The step of this run that worked, and that an operator marked as harmful.
    step: Name | None = None


Event = (
    RunStarted
    | RunFinished
    | Said
    | Anchored
    | DriftFeedback
    | Warned
    | Enrolled
    | Decided
    | Resumed
    | Step
    | Recorded
)
_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])


def decode_event(data: bytes) -> Event:
    """Reads an event from a producer that may be any program, cleaning its text."""
    if len(data) > MAX_EVENT_BYTES:
        raise InvalidInput(f"larger than {MAX_EVENT_BYTES:,} bytes")
    try:
        fields = json.loads(data.decode("utf-8", "replace"))
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InvalidInput("not a JSON object")
    if isinstance(fields.get("v"), int) and fields["v"] > EVENT_VERSION:
        raise NewerEvent
    if any(sign in data for sign in _MAY_NEED_CLEANING):
        fields = {plain(name): plain(value) for name, value in fields.items()}
    elif isinstance(fields.get("args"), dict):
        fields["args"] = plain(fields["args"])  # For its limits on depth.
    return load_event(fields)


def load_event(fields: dict[str, Any]) -> Event:
    try:
        return _EVENT.validate_python(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(str(part) for part in problem["loc"]) or "kind"
        raise InvalidInput(f"{where}: {problem['msg']}") from None
