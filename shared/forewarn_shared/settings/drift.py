"""How one agent is watched. It travels with the run, so workers need no drift settings."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from forewarn_shared.review import Strategy
from forewarn_shared.text import MAX_NAME

Threshold = Annotated[float, Field(ge=0, le=2)] | Literal["auto"]
FalseAlarmRate = Annotated[float, Field(ge=0.002, le=0.5)]
NudgeText = Annotated[str, Field(min_length=1, max_length=500)]
Cooldown = Annotated[int, Field(ge=0)]
Label = Annotated[str, Field(max_length=MAX_NAME)]


class Monitoring(BaseModel):
    model_config = ConfigDict(frozen=True)

    on_drift: Strategy
    threshold: Threshold
    false_alarm_rate: FalseAlarmRate
    cooldown: Cooldown
    nudge: str | None = None
    topology: Label = ""
    version: Label = ""
    archetype: Label = ""
    overall_goal: str = ""

    def published(self, clean: Callable[[str], str]) -> dict[str, Any]:
        """As it goes into a `run_started` event."""
        return self.model_dump() | {
            "overall_goal": clean(self.overall_goal),
            "nudge": self.nudge and clean(self.nudge),
        }
