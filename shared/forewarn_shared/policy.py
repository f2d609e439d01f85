"""Whether a review stops the step, and what is published about it."""

from typing import Any, Literal, NamedTuple

from forewarn_shared.controls.trials import is_trial
from forewarn_shared.loops.policy import interrupts
from forewarn_shared.review import Decision, Findings, Status, StepWarning
from forewarn_shared.settings import Settings

Objection = Literal["block", "acknowledge", "unchecked", "loop"]

_NEVER_STOP = ("shadow", "record_only")


class Verdict(NamedTuple):
    objection: Objection | None = None
    # It would have been blocked, and goes ahead to show whether it works again.
    trial: bool = False


_GO = Verdict()


def enforces_loops(settings: Settings) -> bool:
    return settings.on_loop == "raise" and settings.policy not in _NEVER_STOP


def judge(
    findings: Findings,
    status: Status,
    decision: Decision,
    settings: Settings,
    *,
    acknowledged: bool,
    caller: str,
    now: float,
) -> Verdict:
    """`caller` is the run, or the step if it has none."""
    if enforces_loops(settings) and interrupts(decision):
        return Verdict("loop")
    if (stop := objection(findings, status, settings, acknowledged=acknowledged)) is None:
        return _GO
    if stop == "block":
        firm = [one for one in findings.warnings if _demand(one, status, settings) != "warn"]
        if is_trial(firm, caller, now, settings):
            return Verdict(trial=True)
    return Verdict(stop)


def objection(
    findings: Findings, status: Status, settings: Settings, *, acknowledged: bool
) -> Objection | None:
    if settings.policy in _NEVER_STOP:
        return None
    if status == "unchecked" and settings.on_unchecked == "raise":
        return "unchecked"
    if not findings.warnings:
        return None
    demands = {_demand(warning, status, settings) for warning in findings.warnings}
    if "block" in demands:
        return "block"
    return "acknowledge" if "acknowledge" in demands and not acknowledged else None


def _demand(warning: StepWarning, status: Status, settings: Settings) -> str:
    """The policy that this warning calls for."""
    # A rule is not evidence that newer steps could overturn, so it holds out of contact too.
    if warning.rule_policy is not None:
        return warning.rule_policy
    current = status == "checked" or (status != "unchecked" and settings.block_when_stale)
    backed = warning.pinned or max(1, len(warning.sources)) >= settings.min_sources
    enough = current and backed and warning.confidence >= settings.min_confidence
    return settings.policy if enough else "warn"


def warned_fields(findings: Findings, verdict: Verdict, settings: Settings) -> dict[str, Any]:
    """Those of the review's `warned` event; none if it showed nothing."""
    if not (findings.warnings or findings.reinforcements or findings.related):
        return {}
    return {
        "lessons": [one.lesson_id for one in findings.warnings],
        "shown": [one.lesson_id for one in findings.reinforcements]
        + [one.lesson_id for one in findings.related],
        "blocked": verdict.objection is not None,
        "shadow": settings.policy == "shadow" or None,
        "trial": verdict.trial or None,
        "rules": [one.rule for one in findings.warnings if one.rule] or None,
    }
