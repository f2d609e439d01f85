"""The settings that a guard takes by name, for editors and type checkers.

`Settings` checks their values, and a test holds the two in step.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypedDict

from forewarn_shared.settings import ConflictRule, Policy
from forewarn_shared.settings.loops import DetectorName


class LoopOptions(TypedDict, total=False):
    on_loop: Literal["warn", "raise"]
    loop_warn_at: float
    loop_replan_at: float
    loop_pause_at: float
    loop_stop_at: float
    loop_repeats: int
    loop_patience: int
    loop_handoffs: int
    loop_advisory: Sequence[DetectorName]
    loop_disabled: Sequence[DetectorName]
    poll_interval: float
    poll_budget: float
    tool_limits: Mapping[str, Mapping[str, float]]
    max_steps: int | None
    max_tool_calls: int | None
    max_seconds: float | None
    max_tokens: int | None
    max_cost: float | None


class GuardOptions(LoopOptions, total=False):
    data_dir: str | Path | None
    source: str | None

    policy: Policy
    min_confidence: float
    min_sources: int
    on_unchecked: Literal["continue", "raise"]
    block_when_stale: bool
    trial_share: float
    trial_interval: float

    on_drift: Literal["off", "log", "warn", "nudge"]
    topology: str | Path | None
    drift_threshold: float | Literal["auto"]
    drift_false_alarm_rate: float
    drift_nudge: str | None
    drift_cooldown: int

    deadline: float
    connect_timeout: float
    close_timeout: float
    stale_after: float
    unchecked_after: float
    buffer_size: int
    cache: bool
    cache_slots: int
    cache_bytes: int

    warn_risk: float
    retrieval_top_k: int
    retrieval_min_similarity: float
    retrieval_recency_weight: float

    fact_on_conflict: ConflictRule
    fact_forget_below: float
    fact_timeout: float
