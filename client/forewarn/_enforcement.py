"""The policy of one review: what a call may override, what is raised, and what is counted."""

from typing import TypedDict, get_args

from forewarn._errors import (
    GuardrailAcknowledgementRequired,
    GuardrailTriggered,
    GuardrailUnchecked,
    LoopInterrupted,
)
from forewarn._metrics import Metrics
from forewarn_shared.errors import SettingsError
from forewarn_shared.policy import Objection
from forewarn_shared.run.review import Review
from forewarn_shared.settings import Policy, Settings

RAISES = {
    "block": GuardrailTriggered,
    "acknowledge": GuardrailAcknowledgementRequired,
    "unchecked": GuardrailUnchecked,
    "loop": LoopInterrupted,
}


class Enforcement(TypedDict, total=False):
    """What one call may set differently from its guard."""

    policy: Policy | None
    min_confidence: float | None
    acknowledged: bool


def adjusted(settings: Settings, enforcement: Enforcement) -> Settings:
    for name in enforcement.keys() - Enforcement.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {name!r}")
    policy, least = enforcement.get("policy"), enforcement.get("min_confidence")
    if policy is not None and policy not in get_args(Policy):
        raise SettingsError(f"policy must be one of {', '.join(get_args(Policy))}, not {policy!r}")
    if least is not None and not 0 <= least <= 1:
        raise SettingsError("min_confidence must be between 0 and 1")
    given = {"policy": policy, "min_confidence": least}
    changes = {name: value for name, value in given.items() if value is not None}
    return settings.model_copy(update=changes) if changes else settings


def count_review(metrics: Metrics, review: Review, stop: Objection | None) -> None:
    if review.policy == "record_only":
        metrics.count("reviews_skipped_total")
        return
    metrics.reviewed(len(review.warnings), review.confidence)
    if review.status == "degraded":
        metrics.count("reviews_degraded_total")
    elif review.status == "stale":
        metrics.count("reviews_stale_total")
    elif review.status == "unchecked":
        metrics.count("reviews_unchecked_total")
    if stop == "block":
        metrics.count("reviews_blocked_total")
    elif stop == "loop":
        metrics.count("reviews_interrupted_total")
    elif stop == "acknowledge":
        metrics.count("reviews_ack_required_total")
