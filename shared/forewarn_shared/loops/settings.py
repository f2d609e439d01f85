"""The settings of loop detection. They are part of `Settings`."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

_Share = Annotated[float, Field(gt=0, le=1)]
_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Whole = Annotated[int, Field(gt=0)]
_Several = Annotated[int, Field(ge=2, le=100)]
_LEVELS = ("loop_warn_at", "loop_replan_at", "loop_pause_at", "loop_stop_at")

DetectorName = Literal[
    "repeated_call",
    "repeated_failure",
    "polling",
    "cycle",
    "reworded",
    "rereading",
    "stall",
    "no_progress",
    "handoff",
]


class ToolLimits(BaseModel):
    """What one tool sets differently from the rest."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    repeats: _Several | None = None
    poll_interval: _Positive | None = None
    poll_budget: _Positive | None = None
    max_calls: _Whole | None = None
    # Its calls count towards budgets and are otherwise not looked at.
    exempt: bool = False


class LoopSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    on_loop: Literal["warn", "raise"] = "warn"
    loop_warn_at: _Share = 0.50
    loop_replan_at: _Share = Field(default=0.70, validate_default=True)
    loop_pause_at: _Share = Field(default=0.85, validate_default=True)
    loop_stop_at: _Share = Field(default=0.90, validate_default=True)

    # The counts at which advice begins.
    loop_repeats: _Several = 3
    loop_patience: _Several = 4
    loop_handoffs: _Several = 2
    loop_advisory: tuple[DetectorName, ...] = ()
    loop_disabled: tuple[DetectorName, ...] = ()
    poll_interval: _Positive = 30.0
    poll_budget: _Positive = 7200.0
    tool_limits: dict[str, ToolLimits] = {}

    max_steps: _Whole | None = None
    max_tool_calls: _Whole | None = None
    max_seconds: _Positive | None = None
    max_tokens: _Whole | None = None
    max_cost: _Positive | None = None

    @field_validator(*_LEVELS[1:])
    @classmethod
    def _ascending(cls, value: float, info: ValidationInfo) -> float:
        below = _LEVELS[_LEVELS.index(info.field_name or "") - 1]
        if value < info.data.get(below, 0):
            raise ValueError(f"must be at least {below}")
        return value

    @field_validator("loop_advisory", "loop_disabled", mode="before")
    @classmethod
    def _from_commas(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("tool_limits", mode="before")
    @classmethod
    def _from_json(cls, value: Any) -> Any:
        return json.loads(value) if isinstance(value, str) else value

    def repeats_for(self, tool: str) -> int:
        return self.tool_limits.get(tool, _UNSET).repeats or self.loop_repeats

    def poll_interval_for(self, tool: str) -> float:
        return self.tool_limits.get(tool, _UNSET).poll_interval or self.poll_interval

    def poll_budget_for(self, tool: str) -> float:
        return self.tool_limits.get(tool, _UNSET).poll_budget or self.poll_budget

    def limits_for(self, tool: str) -> ToolLimits:
        return self.tool_limits.get(tool, _UNSET)


_UNSET = ToolLimits()
