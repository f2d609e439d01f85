"""Reads the topology file."""

from pathlib import Path
from typing import TYPE_CHECKING

from forewarn_shared.errors import InvalidInput, SettingsError
from forewarn_shared.settings import Settings
from forewarn_shared.yaml_file import read_yaml

if TYPE_CHECKING:
    from forewarn_shared.drift.topology import Topology


def load_topology(settings: Settings) -> "Topology | None":
    """None when drift is off. Without a file it is empty, which leaves all to the settings."""
    path = settings.topology
    if path is None and settings.on_drift == "off":
        return None
    from forewarn_shared.drift.topology import Topology, parse_topology

    return Topology() if path is None else parse_topology(_read(path), str(path))


def _read(path: Path) -> object:
    try:
        return read_yaml(path, texts=("id", "version", "archetype", "goal", "nudge"))
    except InvalidInput as error:
        raise SettingsError(f"topology: {error}") from None
