"""What `before_step` raises, and only under a policy that the user or the operator chose."""

from typing import Any, TypedDict, get_args

from forewarn._metrics import Metrics
from forewarn_shared.errors import ForewarnError, SettingsError
from forewarn_shared.prompt import objection_line
from forewarn_shared.review import Decision
from forewarn_shared.run.policy import Objection
from forewarn_shared.run.review import Review
from forewarn_shared.settings import Policy, Settings


class GuardrailError(ForewarnError):
    """The step must not run as it stands. `review` says why."""

    def __init__(self, review: Review) -> None:
        self.review = review
        super().__init__(self._message())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.review,)

    def _message(self) -> str:
        return objection_line(self.review._telling.findings.warnings[0])


class GuardrailTriggered(GuardrailError):
    """The `block` policy, or a rule that has it, stopped the step."""


class GuardrailAcknowledgementRequired(GuardrailError):
    """The `acknowledge` policy wants the step confirmed."""

    def _message(self) -> str:
        return f"{super()._message().removesuffix('.')}; pass acknowledged=True to go ahead"


class GuardrailUnchecked(GuardrailError):
    """The step could not be reviewed, and `on_unchecked` is `raise`."""

    def _message(self) -> str:
        return f"the step could not be reviewed: {self.review.reason}"


class LoopInterrupted(GuardrailError):
    """The run is paused or stopped, and `on_loop` is `raise`. `run.resume()` lifts a pause."""

    @property
    def decision(self) -> Decision:
        return self.review.decision

    def _message(self) -> str:
        state = "stopped" if self.decision.action == "stop" else "paused"
        return f"the run is {state}: {self.decision.reasons[0]}"


# The policy of one review: what a call may override, what is raised, and what is counted.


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
    if review.hold:
        metrics.count("reviews_held_total")
    elif stop == "block":
        metrics.count("reviews_blocked_total")
    elif stop == "loop":
        metrics.count("reviews_interrupted_total")
    elif stop == "acknowledge":
        metrics.count("reviews_ack_required_total")
