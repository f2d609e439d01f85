"""A topology file's defaults and per-agent overrides, laid over the settings."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from forewarn_shared.errors import InvalidInput, SettingsError
from forewarn_shared.review import Strategy
from forewarn_shared.settings import Settings
from forewarn_shared.settings.drift import (
    Cooldown,
    FalseAlarmRate,
    Label,
    Monitoring,
    NudgeText,
    Threshold,
)
from forewarn_shared.yaml_file import read_yaml


class _Block(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    enabled: bool | None = None
    false_alarm_rate: FalseAlarmRate | None = None
    nudge: NudgeText | None = None
    cooldown: Cooldown | None = None


class _Defaults(_Block):
    default_strategy: Strategy | None = None
    default_threshold: Threshold | None = None


class _Overrides(_Block):
    on_drift: Strategy | None = None
    threshold: Threshold | None = None


class _Entry(BaseModel):
    # The file may also describe the agents to a framework, so other keys are not ours to judge.
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    goal: str = ""

    @model_validator(mode="after")
    def _is_spelt_right(self) -> Self:
        for key in self.model_extra or {}:
            if key.lower().startswith("intent") and "mon" in key.lower():
                raise ValueError(f"unknown key {key}; did you mean intent_monitoring?")
        return self


class _Agent(_Entry):
    id: Label
    archetype: Label = ""
    intent_monitoring: _Overrides = _Overrides()


class _Header(_Entry):
    id: Label = ""
    version: Label = ""
    intent_monitoring: _Defaults = _Defaults()
    agents: list[_Agent] = []


class Topology(BaseModel):
    topology: _Header = _Header()
    agents: list[_Agent] = []

    @model_validator(mode="before")
    @classmethod
    def _has_no_stray_block(cls, document: Any) -> Any:
        if isinstance(document, dict) and "intent_monitoring" in document:
            raise ValueError("intent_monitoring belongs under topology, or under an agent")
        return document

    def _agent(self, name: str) -> _Agent:
        listed = (one for one in (*self.agents, *self.topology.agents) if one.id == name)
        return next(listed, _Agent(id=name))

    def goal_of(self, name: str) -> str:
        return self._agent(name).goal

    def monitoring(self, name: str, settings: Settings) -> Monitoring | None:
        """The agent's own entry wins over the topology's, which wins over the settings."""
        header, agent = self.topology, self._agent(name)
        own, shared = agent.intent_monitoring, header.intent_monitoring
        strategy = None if settings.on_drift == "off" else settings.on_drift
        if not _first(own.enabled, shared.enabled, strategy is not None):
            return None
        return Monitoring(
            on_drift=_first(own.on_drift, shared.default_strategy, strategy, "log"),
            threshold=_first(own.threshold, shared.default_threshold, settings.drift_threshold),
            false_alarm_rate=_first(
                own.false_alarm_rate, shared.false_alarm_rate, settings.drift_false_alarm_rate
            ),
            cooldown=_first(own.cooldown, shared.cooldown, settings.drift_cooldown),
            nudge=_first(own.nudge, shared.nudge, settings.drift_nudge),
            topology=header.id,
            version=header.version,
            archetype=agent.archetype,
            overall_goal=header.goal,
        )


def parse_topology(document: object, where: str) -> Topology:
    if not isinstance(document, dict) or not document.keys() & {"topology", "agents"}:
        raise SettingsError(f"{where} has neither `topology` nor `agents`; see docs/loops.md")
    try:
        topology = Topology.model_validate(document)
    except ValidationError as error:
        problem = error.errors()[0]
        # The last part may name a member of a union rather than a key.
        key = ".".join(str(part) for part in problem["loc"]).removesuffix(".constrained-float")
        reason = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
        parts = (where, key, reason.removeprefix("Value error, "))
        raise SettingsError(": ".join(filter(None, parts))) from None
    names = [agent.id for agent in (*topology.agents, *topology.topology.agents)]
    for name in names:
        if names.count(name) > 1:
            raise SettingsError(f"{where}: agent {name} is listed twice")
    return topology


def _first(*choices: Any) -> Any:
    return next((choice for choice in choices if choice is not None), None)


# Reads the topology file.


def load_topology(settings: Settings) -> "Topology | None":
    """None when drift is off. Without a file it is empty, which leaves all to the settings."""
    path = settings.topology
    if path is None and settings.on_drift == "off":
        return None

    return Topology() if path is None else parse_topology(_read(path), str(path))


def _read(path: Path) -> object:
    try:
        return read_yaml(path, texts=("id", "version", "archetype", "goal", "nudge"))
    except InvalidInput as error:
        raise SettingsError(f"topology: {error}") from None
