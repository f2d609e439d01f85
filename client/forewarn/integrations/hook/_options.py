"""The hook's settings, read without pydantic.

The few that the hook acts on are checked here, and the run's own by the worker that reviews it.
`check` does the rest, once a session.
"""

import json
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forewarn_shared import addresses
from forewarn_shared.coding_agents import INSTALLED_VERSION, hook_folder
from forewarn_shared.errors import SettingsError
from forewarn_shared.run.log import is_run_setting

_PREFIX = "FOREWARN_"
_NAMESPACE = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
_DEADLINE = 0.5


@dataclass(frozen=True)
class Options:
    url: str | None
    data_dir: Path | None
    namespace: str
    source: str
    deadline: float
    # Sent along with each review.
    for_run: dict[str, Any]
    # The drift settings; none while drift is off.
    drift: dict[str, Any]
    # Where the hook keeps its files.
    folder: Path

    @property
    def wakes(self) -> bool:
        """Whether the server is a local stack that starts on demand."""
        data = addresses.data_dir(self.data_dir)
        is_local = self.url in (None, addresses.redis_url(data))
        return is_local and addresses.OnDemand(data).choices.exists()

    @property
    def reviews(self) -> bool:
        return self.for_run.get("policy") != "record_only"

    @property
    def needs_review(self) -> bool:
        """Whether a step that could not be reviewed must not run."""
        silent = self.for_run.get("policy") in ("shadow", "record_only")
        return self.for_run.get("on_unchecked") == "raise" and not silent


def check(config: str | None, given: dict[str, str]) -> dict[str, Any]:
    """The settings that were chosen, after the same checks as a guard's. Slow to import."""
    from forewarn_shared.settings import load_settings

    return load_settings(config, **given).model_dump(mode="json", exclude_unset=True)


def as_installed(path: Path) -> dict[str, str]:
    """What `forewarn install` chose, but for what the environment sets. `config` may be one."""
    try:
        installed = json.loads(path.read_bytes())
        chosen = dict(installed["settings"]) if installed["v"] == INSTALLED_VERSION else None
    except (OSError, ValueError, LookupError, TypeError):
        chosen = None
    if chosen is None:
        raise SettingsError(f"cannot read {path}; run `forewarn install` again")
    return {name: one for name, one in chosen.items() if not os.getenv(_PREFIX + name.upper())}


def read_options(
    config: str | None, given: dict[str, str], agent: str, folder: Path | None = None
) -> Options:
    values = _unchecked(config, given)
    if values is None or not _plausible(values):
        values = check(config, given)
    drift = {name: value for name, value in values.items() if "drift" in name or name == "topology"}
    return Options(
        url=values.get("url"),
        data_dir=Path(values["data_dir"]) if values.get("data_dir") else None,
        namespace=values.get("namespace", "default"),
        source=values.get("source") or agent,
        deadline=float(values.get("deadline", _DEADLINE)),
        for_run={name: value for name, value in values.items() if is_run_setting(name)},
        drift=drift if drift.get("topology") or drift.get("on_drift", "off") != "off" else {},
        folder=folder or hook_folder(),
    )


def _unchecked(config: str | None, given: dict[str, str]) -> dict[str, Any] | None:
    """None for a file that is not plain TOML, which the full reader can read or explain."""
    values: dict[str, Any] = {}
    if path := config or os.environ.get(f"{_PREFIX}CONFIG"):
        import tomllib

        try:
            values = tomllib.loads(Path(path).read_text("utf-8-sig"))
        except (OSError, ValueError):
            return None
    for name, value in os.environ.items():
        if name.startswith(_PREFIX) and value:
            values[name.removeprefix(_PREFIX).lower()] = value
    return values | given


def _plausible(values: dict[str, Any]) -> bool:
    try:
        return bool(
            re.fullmatch(_NAMESPACE, values.get("namespace", "default"))
            and re.fullmatch(r".{1,200}", values.get("source", "any"))
            and re.match(r"(rediss?|unix)://", values.get("url", "unix://"))
            and isinstance(values.get("data_dir", ""), str)
            and 0 < float(values.get("deadline", _DEADLINE)) < math.inf
        )
    except (TypeError, ValueError):
        return False
