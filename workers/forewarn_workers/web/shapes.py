"""What a request may say. None of it names a source, a namespace or a time."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.config import JsonDict

from forewarn_shared.review import Severity
from forewarn_shared.text import MAX_NAME, MAX_TEXT

_PRINTABLE = r"^[^\x00-\x1f]*$"

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME, pattern=_PRINTABLE)]
# Leaves room for the prefix that ties it to its source.
RunId = Annotated[str, Field(min_length=1, max_length=128, pattern=_PRINTABLE)]
Labels = Annotated[dict[Name, str], Field(max_length=16)]


_GIVEN: JsonDict = {"type": "string"}
_ABSENT: JsonDict = {"type": "null"}
_A_CALL: JsonDict = {"required": ["tool"], "properties": {"tool": _GIVEN, "action": _ABSENT}}
_IN_PROSE: JsonDict = {
    "required": ["action"],
    "properties": {"action": _GIVEN, "tool": _ABSENT, "args": _ABSENT},
}


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Action(Shape):
    model_config = ConfigDict(json_schema_extra={"oneOf": [_A_CALL, _IN_PROSE]})

    tool: Annotated[str, Field(max_length=MAX_NAME)] | None = None
    args: dict[str, Any] | None = None
    action: Annotated[str, Field(min_length=1, max_length=MAX_TEXT)] | None = Field(
        default=None, description="The step in prose, instead of `tool` and `args`."
    )
    context: Labels = Field(default={}, description="Labels such as image or repository.")

    @model_validator(mode="after")
    def _names_one_action(self) -> Self:
        if (self.tool is None) == (self.action is None) or (self.action and self.args is not None):
            raise ValueError("give either action, or tool with its args")
        return self


class _Event(Shape):
    id: Name | None = Field(
        default=None, description="Unique within the source. An event sent again counts once."
    )
    run_id: RunId | None = None
    subject: Name | None = Field(default=None, description="The end user concerned.")


class RunStarted(_Event):
    kind: Literal["run_started"]
    run_id: RunId
    goal: str = ""
    agent: Name | None = None
    parent: RunId | None = None
    context: Labels = {}


class Said(_Event):
    kind: Literal["user", "reasoning"]
    run_id: RunId
    text: str


class Step(_Event, Action):
    kind: Literal["step"]
    step_id: Name | None = Field(default=None, description="That of its review, if it had one.")
    ok: bool
    output: Any = Field(default="", description="Text, or any JSON value.")
    tokens: Annotated[int, Field(ge=0, le=10**12)] | None = None
    cost: Annotated[float, Field(ge=0, le=1e12)] | None = None
    seconds: Annotated[float, Field(ge=0, le=1e9)] | None = Field(
        default=None, description="How long the call took."
    )


class Recorded(_Event, Action):
    """A lesson that is taught on purpose, and shared as written."""

    kind: Literal["recorded"]
    ok: bool = False
    feedback: str = Field(max_length=MAX_TEXT)
    outcome: str = Field(default="", max_length=MAX_TEXT)
    severity: Severity = Field(
        default="normal", description="`high` and `critical` take an operator key."
    )


class RunFinished(_Event):
    kind: Literal["run_finished"]
    run_id: RunId
    success: bool | None = None


Event = Annotated[RunStarted | Said | Step | Recorded | RunFinished, Field(discriminator="kind")]
