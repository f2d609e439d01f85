"""Every setting, for clients and workers alike. docs/settings.md describes each."""

import difflib
import logging
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator
from pydantic_core import PydanticCustomError

from forewarn_shared.addresses import has_unencoded_credentials
from forewarn_shared.errors import SettingsError
from forewarn_shared.settings import loops
from forewarn_shared.settings.drift import Cooldown, FalseAlarmRate, NudgeText, Threshold
from forewarn_shared.settings.loops import LoopSettings

Policy = Literal["shadow", "warn", "block", "acknowledge", "record_only"]
ConflictRule = Literal["manual", "overwrite", "keep_both"]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Whole = Annotated[int, Field(gt=0)]

NAMESPACE_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
_PREFIX = "FOREWARN_"
_FILE_VARIABLE = "FOREWARN_CONFIG"
# Kubernetes gives every pod such variables for a Service whose name starts like ours.
_SERVICE_LINK = re.compile(r"_SERVICE_(?:HOST|PORT)|_PORT_\d+_(?:TCP|UDP)")


class Settings(LoopSettings):
    # Where things are
    url: str | None = Field(default=None, pattern=r"^(redis|rediss|unix)://", repr=False)
    database_url: str | None = Field(default=None, pattern=r"^postgres", repr=False)
    data_dir: Path | None = None
    local_idle_seconds: float = Field(default=3600.0, gt=0, allow_inf_nan=False)
    namespace: str = Field(default="default", pattern=NAMESPACE_PATTERN)
    source: str | None = Field(default=None, min_length=1, max_length=200)

    # What to do about a review
    policy: Policy = "warn"
    min_confidence: Share = 0.8
    min_sources: Annotated[int, Field(ge=1, le=5)] = 1
    on_unchecked: Literal["continue", "raise"] = "continue"
    block_when_stale: bool = False
    trial_share: Share = 0.05
    trial_interval: Positive = 300.0

    # Intent drift
    on_drift: Literal["off", "log", "warn", "nudge"] = "off"
    topology: Path | None = None
    drift_threshold: Threshold = "auto"
    drift_false_alarm_rate: FalseAlarmRate = 0.02
    drift_nudge: NudgeText | None = None
    drift_cooldown: Cooldown = 6

    # Client limits
    deadline: Positive = 0.5
    connect_timeout: Positive = 3.0
    close_timeout: Positive = 3.0
    stale_after: Annotated[Positive, Field(ge=3)] = 10.0
    unchecked_after: Positive = 3600.0
    buffer_size: Whole = 10_000
    cache: bool = True
    cache_slots: Whole = 2**20
    cache_bytes: Whole = 40_000_000

    # Retrieval
    warn_risk: Share = 0.63
    retrieval_top_k: Whole = 5
    retrieval_min_similarity: Share = 0.60
    retrieval_recency_weight: Annotated[float, Field(ge=0, le=0.5)] = 0.15
    fix_min_runs: Annotated[int, Field(ge=1, le=20)] = 2
    lessons_per_action: Whole = 10
    similarity_threshold_action: Share = 0.72
    similarity_threshold_feedback: Share = 0.70
    similarity_threshold_outcome: Share = 0.88

    # Facts
    fact_on_conflict: ConflictRule = "manual"
    fact_forget_below: Share = 0.15
    fact_timeout: Positive = 10.0
    burst_writes: Whole = 20
    burst_seconds: Positive = 60.0
    trust_threshold: Share = 0.25

    # Embeddings
    embedding_model: str = Field(default="sentence-transformers/all-MiniLM-L6-v2", min_length=1)
    embedding_backend: str = Field(default="onnx", pattern=r"^(onnx|torch|[\w.]+:[\w.]+)$")
    embedding_device: str | None = None
    load_model: Literal["at_start", "if_used", "on_demand"] = "at_start"

    # HTTP API
    http_host: str = Field(default="127.0.0.1", min_length=1)
    http_port: Annotated[int, Field(ge=0, le=65535)] = 8473
    http_max_body_bytes: Whole = 8_000_000
    http_rate_limit: Whole = 30_000
    http_timeout: Positive = 2.0
    console_hosts: str = ""

    # Watching the workers
    health_port: Annotated[int, Field(ge=0, le=65535)] | None = None
    webhook_url: str | None = Field(default=None, pattern=r"^https?://", repr=False)
    webhook_secret: str | None = Field(default=None, min_length=1, repr=False)

    # Workers
    batch_size: Whole = 500
    reclaim_after: Positive = 15.0
    database_timeout: Positive = 300.0
    feed_counts_per_second: Whole = 25_000
    prune_stale_days: Positive = 60
    prune_min_frequency: Whole = 2
    retention_days: Annotated[int, Field(ge=8)] = 30
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"

    @field_validator("url", "database_url")
    @classmethod
    def _credentials_are_encoded(cls, url: str | None) -> str | None:
        if url is not None and has_unencoded_credentials(url):
            raise PydanticCustomError("url", "percent-encode any / ? # @ [ ] in its password")
        return url


def load_settings(
    config: str | Path | None = None,
    environ: Mapping[str, str] | None = None,
    translated: loops.LoopGuardFile | None = None,
    /,
    **given: Any,
) -> Settings:
    """Arguments win over `FOREWARN_*` variables, which win over the file. `None` means unset."""
    environ = os.environ if environ is None else environ
    path = config or environ.get(_FILE_VARIABLE)
    if translated is None and path and Path(path).suffix in loops.SUFFIXES:
        translated = loops.translate(Path(path), for_check=False)
        if unused := ", ".join(translated.no_effect):
            logging.getLogger("forewarn").warning("%s: no effect here: %s", path, unused)
    values = dict(translated.settings) if translated else _read_file(Path(path)) if path else {}
    origins = translated.origins if translated else {}
    labels = {key: f"{origins.get(key, key)} in {path}" for key in values}
    for name, value in environ.items():
        if name.startswith(_PREFIX) and name != _FILE_VARIABLE and value != "":
            if _SERVICE_LINK.search(name) or value.startswith(("tcp://", "udp://")):
                continue
            key = name.removeprefix(_PREFIX).lower()
            values[key], labels[key] = value, name
    for key, value in given.items():
        if value is not None or key not in Settings.model_fields:
            values[key], labels[key] = value, key
    if isinstance(values.get("log_level"), str):
        values["log_level"] = values["log_level"].lower()
    try:
        return Settings(**values)
    except ValidationError as error:
        raise SettingsError(_explain(error, labels)) from None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"settings file {path} is not valid TOML: {error}") from None


def _read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
        return data.decode("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise SettingsError(f"cannot read settings file {path}: {error.strerror}") from None
    except ValueError as error:
        raise SettingsError(f"settings file {path} is not text: {error}") from None


def _explain(error: ValidationError, labels: Mapping[str, str]) -> str:
    problem = error.errors()[0]
    key, *inner = (str(part) for part in problem["loc"])
    label = ".".join([labels.get(key, key), *inner])
    if problem["type"] != "extra_forbidden":
        # The value is left out, as a URL may hold a password.
        return f"setting {label}: {problem['msg'][0].lower()}{problem['msg'][1:]}"
    close = [] if inner else difflib.get_close_matches(key, Settings.model_fields, 1)
    if not close:
        return f"unknown setting {label}; see docs/settings.md"
    guess = _PREFIX + close[0].upper() if label.startswith(_PREFIX) else close[0]
    return f"unknown setting {label}; did you mean {guess}?"
