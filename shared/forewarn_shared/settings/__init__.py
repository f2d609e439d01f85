"""Every setting, for clients and workers alike. docs/reference.md is made from this file."""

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
    """Redis, as `redis://`, `rediss://` or `unix://`; by default the local stack's."""
    database_url: str | None = Field(default=None, pattern=r"^postgres", repr=False)
    """Postgres, for workers and operators' commands; by default the local stack's."""
    data_dir: Path | None = None
    """The local stack's data; by default `~/.local/share/forewarn`."""
    local_idle_seconds: float = Field(default=3600.0, gt=0, allow_inf_nan=False)
    """How long a local stack that an agent woke stays up unused."""
    namespace: str = Field(default="default", pattern=NAMESPACE_PATTERN)
    """The memory to use: up to 64 letters, digits, `_`, `.` and `-`."""
    source: str | None = Field(default=None, min_length=1, max_length=200)
    """Who is teaching; by default the run's `agent`, or else `default`."""

    # What to do about a review
    policy: Policy = "warn"
    """What a warning does to its step."""
    min_confidence: Share = 0.8
    """The least confidence that blocks or needs acknowledging."""
    min_sources: Annotated[int, Field(ge=1, le=5)] = 1
    """Sources that must have taught an unpinned lesson before it blocks."""
    on_unchecked: Literal["continue", "raise"] = "continue"
    """What happens to a step that could not be reviewed."""
    block_when_stale: bool = False
    """Lets stale and degraded reviews block too."""
    trial_share: Share = 0.05
    """The share of blocked runs that get a trial call."""
    trial_interval: Positive = 300.0
    """How long after a lesson's last failure trial calls begin."""

    # Intent drift
    on_drift: Literal["off", "log", "warn", "nudge"] = "off"
    """Switches the drift check on."""
    topology: Path | None = None
    """A YAML file of drift settings for each agent."""
    drift_threshold: Threshold = "auto"
    """Learned, or a number that is held against `1 - cosine` to the goal."""
    drift_false_alarm_rate: FalseAlarmRate = 0.02
    """The share of good runs that `auto` may flag."""
    drift_nudge: NudgeText | None = None
    """Your own reminder, in which `{goal}` is replaced."""
    drift_cooldown: Cooldown = 6
    """Steps after a nudge in which there is no other."""

    # Client limits
    deadline: Positive = 0.5
    """The longest that a review waits."""
    connect_timeout: Positive = 3.0
    """The longest that `with Guard()` waits for the cache."""
    close_timeout: Positive = 3.0
    """The longest that closing or exiting waits for unsent events."""
    stale_after: Annotated[Positive, Field(ge=3)] = 10.0
    """Reviews are `stale` after this long without word from the workers."""
    unchecked_after: Positive = 3600.0
    """They are `unchecked` after this long."""
    buffer_size: Whole = 10_000
    """Events held while Redis is away."""
    cache: bool = True
    """False sends every review to a worker, for short-lived processes."""
    cache_slots: Whole = 2**20
    """Counts in the cache, at 16 bytes each."""
    cache_bytes: Whole = 40_000_000
    """Room for lessons; the oldest go first, and pinned ones last."""

    # Retrieval
    warn_risk: Share = 0.63
    """The risk from which a tool call is warned; raise it for fewer warnings."""
    retrieval_top_k: Whole = 5
    """The most warnings in a review."""
    retrieval_min_similarity: Share = 0.60
    """The least similarity at which prose matches; raise it for fewer warnings."""
    retrieval_recency_weight: Annotated[float, Field(ge=0, le=0.5)] = 0.15
    """The share of confidence that recency decides."""
    fix_min_runs: Annotated[int, Field(ge=1, le=20)] = 2
    """Runs that must agree on a remedy; raise it if remedies are poor."""
    lessons_per_action: Whole = 10
    """The most lessons of each kind served for one action."""
    similarity_threshold_action: Share = 0.72
    """The least cosine at which two actions may merge; lower it to merge more."""
    similarity_threshold_feedback: Share = 0.70
    """The same for feedback."""
    similarity_threshold_outcome: Share = 0.88
    """The same for outcomes."""

    # Facts
    fact_on_conflict: ConflictRule = "manual"
    """What a different text under a live key does."""
    fact_forget_below: Share = 0.15
    """A fact whose score is below this is hidden."""
    fact_timeout: Positive = 10.0
    """The longest that a call on `guard.facts` waits."""
    burst_writes: Whole = 20
    """A source's writes beyond this many in one window are quarantined."""
    burst_seconds: Positive = 60.0
    """The length of that window."""
    trust_threshold: Share = 0.25
    """The gap in trust beyond which arbitration settles a conflict."""

    # Embeddings
    embedding_model: str = Field(default="sentence-transformers/all-MiniLM-L6-v2", min_length=1)
    """A name on the model hub, or a folder."""
    embedding_backend: str = Field(default="onnx", pattern=r"^(onnx|torch|[\w.]+:[\w.]+)$")
    """`onnx`, `torch` or `package.module:factory`."""
    embedding_device: str | None = None
    """Such as `cuda`, for torch."""
    load_model: Literal["at_start", "if_used", "on_demand"] = "at_start"
    """When workers load the model; the local stack chooses for itself."""

    # HTTP API
    http_host: str = Field(default="127.0.0.1", min_length=1)
    """Where the API, the console and the health port listen."""
    http_port: Annotated[int, Field(ge=0, le=65535)] = 8473
    """0 takes any free port."""
    http_max_body_bytes: Whole = 8_000_000
    """The largest request, as sent and as unpacked."""
    http_rate_limit: Whole = 30_000
    """Requests plus events, for each key and minute."""
    http_timeout: Positive = 2.0
    """The longest that a review waits for a search worker."""
    console_hosts: str = ""
    """The console's host names besides loopback, separated by commas."""

    # Watching the workers
    health_port: Annotated[int, Field(ge=0, le=65535)] | None = None
    """Where a worker serves its probes and metrics."""
    webhook_url: str | None = Field(default=None, pattern=r"^https?://", repr=False)
    """Where incidents, pauses and quarantines are announced."""
    webhook_secret: str | None = Field(default=None, min_length=1, repr=False)
    """Signs each announcement."""

    # Workers
    batch_size: Whole = 500
    """Events stored or counted at once."""
    reclaim_after: Positive = 15.0
    """How long a worker may hold an event before another takes it."""
    database_timeout: Positive = 300.0
    """How long a worker waits for one statement before it reconnects."""
    feed_counts_per_second: Whole = 25_000
    """The cap on counts sent to clients."""
    prune_stale_days: Positive = 60
    """A lesson is stale once neither seen nor given for this long."""
    prune_min_frequency: Whole = 2
    """A stale lesson that was seen less often than this is pruned."""
    retention_days: Annotated[int, Field(ge=8)] = 30
    """How long events are kept, and the oldest that are accepted."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """How much workers log."""
    log_format: Literal["text", "json"] = "text"
    """How they write it."""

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
        return f"unknown setting {label}; see docs/reference.md"
    guess = _PREFIX + close[0].upper() if label.startswith(_PREFIX) else close[0]
    return f"unknown setting {label}; did you mean {guess}?"
