"""The settings of loop detection. They are part of `Settings`."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from forewarn_shared.errors import InvalidInput, SettingsError
from forewarn_shared.yaml_file import read_yaml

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

    # Loops
    on_loop: Literal["warn", "raise"] = "warn"
    """`raise` interrupts a run at a pause or a stop."""
    loop_warn_at: _Share = 0.50
    """The score from which the decision is `warn`."""
    loop_replan_at: _Share = Field(default=0.70, validate_default=True)
    """The same for `replan`."""
    loop_pause_at: _Share = Field(default=0.85, validate_default=True)
    """The same for `pause`."""
    loop_stop_at: _Share = Field(default=0.90, validate_default=True)
    """The same for `stop`."""

    loop_repeats: _Several = 3
    """Identical calls with identical results at which advice begins."""
    loop_patience: _Several = 4
    """The fruitless steps that a run is allowed."""
    loop_handoffs: _Several = 2
    """Fruitless rounds of hand-offs at which advice begins."""
    loop_advisory: tuple[DetectorName, ...] = ()
    """Detectors that never go past `replan`."""
    loop_disabled: tuple[DetectorName, ...] = ()
    """Detectors that are off."""
    poll_interval: _Positive = 30.0
    """A repeat after a pause this long is waiting, not looping."""
    poll_budget: _Positive = 7200.0
    """How long a run may wait for one unchanged result."""
    tool_limits: dict[str, ToolLimits] = {}
    """Limits for single tools; JSON in a variable."""

    # Budgets
    max_steps: _Whole | None = None
    """A run's budget of tool calls, reasoning and user turns."""
    max_tool_calls: _Whole | None = None
    """Its budget of tool calls."""
    max_seconds: _Positive | None = None
    """Its budget of time."""
    max_tokens: _Whole | None = None
    """Its budget of reported `tokens`."""
    max_cost: _Positive | None = None
    """Its budget of reported `cost`."""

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


# Translates LoopGuard's `loopguard.yml` into settings.


SUFFIXES = (".yml", ".yaml")
_BUDGETS = ("max_steps", "max_tool_calls")
_RENAMED = {
    "exact_threshold": "loop_repeats",
    "stall_patience": "loop_patience",
    "handoff_repeats": "loop_handoffs",
    **{name: name for name in _BUDGETS},
}
_FATAL = {
    "exact_fatal": "repeated_call",
    "stall_fatal": "stall",
    "handoff_fatal": "handoff",
    "semantic_fatal": "reworded",
}
# Here progress decides what is counted, and rewordings are found without a model.
_NO_EFFECT = (
    "exact_window",
    "handoff_window",
    "handoff_max_cycle_length",
    "semantic",
    "semantic_threshold",
    "semantic_window",
    "semantic_min_repeats",
)
_KNOWN = {"live": {*_RENAMED, *_FATAL, *_NO_EFFECT}, "check": {"fail_on", *_BUDGETS}}


@dataclass
class LoopGuardFile:
    settings: dict[str, Any] = field(default_factory=dict)
    # The key that each setting came from, for error messages.
    origins: dict[str, str] = field(default_factory=dict)
    no_effect: list[str] = field(default_factory=list)
    fail_on: list[str] | None = None


def translate(path: Path, *, for_check: bool) -> LoopGuardFile:
    """A check takes its budgets from the `check` section, and its thresholds from `live`."""
    live, check = _sections(path)
    file = LoopGuardFile()
    for key, value in live.items():
        if key in _NO_EFFECT or (for_check and key in _BUDGETS):
            file.no_effect.append(f"live.{key}")
        elif key in _RENAMED:
            file.settings[_RENAMED[key]], file.origins[_RENAMED[key]] = value, f"live.{key}"
        elif not isinstance(value, bool):
            raise SettingsError(f"setting live.{key} in {path} must be true or false")
        elif not value:
            file.settings.setdefault("loop_advisory", []).append(_FATAL[key])
    for key, value in check.items() if for_check else ():
        if key in _BUDGETS:
            file.settings[key], file.origins[key] = value, f"check.{key}"
            continue
        file.fail_on = [value] if isinstance(value, str) else value
        if not isinstance(file.fail_on, list) or not all(isinstance(x, str) for x in file.fail_on):
            raise SettingsError(f"setting check.fail_on in {path} must be a list of statuses")
    for key, origin in file.origins.items():
        if type(file.settings[key]) is not int:
            raise SettingsError(f"setting {origin} in {path} must be a whole number")
    return file


def _sections(path: Path) -> list[dict[str, Any]]:
    try:
        document = read_yaml(path) or {}
    except InvalidInput as error:
        raise SettingsError(f"settings: {error}") from None
    if not isinstance(document, dict):
        raise SettingsError(f"settings file {path} must hold the sections live and check")
    for key in document.keys() - _KNOWN.keys():
        raise SettingsError(f"unknown section {key} in {path}; it may hold live and check")
    sections = []
    for section, known in _KNOWN.items():
        values = document.get(section) or {}
        if not isinstance(values, dict):
            raise SettingsError(f"section {section} in {path} must hold names with their values")
        for key in values.keys() - known:
            raise SettingsError(f"unknown setting {section}.{key} in {path}; see docs/loops.md")
        sections.append({key: value for key, value in values.items() if value is not None})
    return sections
