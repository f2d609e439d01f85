"""Translates LoopGuard's `loopguard.yml` into settings."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from forewarn_shared.errors import InvalidInput, SettingsError
from forewarn_shared.yaml_file import read_yaml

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
