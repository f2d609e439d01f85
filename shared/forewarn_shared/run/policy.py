"""Whether a review stops the step, and what is published about it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from forewarn_shared.controls.document import Stance, is_drawn
from forewarn_shared.loops.signals import interrupts
from forewarn_shared.review import Decision, Findings, Status, StepWarning, is_severe
from forewarn_shared.settings import Settings


def is_trial(blocking: Sequence[StepWarning], caller: str, now: float, settings: Settings) -> bool:
    """`caller` names the run. It has one draw in each interval, so retrying gains it nothing.

    A trial that fails is the lesson's latest failure, and so ends trials for the whole fleet
    until the interval has passed again.
    """
    interval = settings.trial_interval
    for one in blocking:
        # A success would not withdraw these, so a trial could only do harm.
        if one.pinned or one.from_fact or is_severe(one.severity):
            return False
        if now - one.last_seen.timestamp() < interval:
            return False
    lesson = min(one.lesson_id for one in blocking)
    return is_drawn(settings.trial_share, caller, lesson, str(now // interval))


Objection = Literal["block", "acknowledge", "unchecked", "loop"]

_NEVER_STOP = ("shadow", "record_only")


class Verdict(NamedTuple):
    objection: Objection | None = None
    # It would have been blocked, and goes ahead to show whether it works again.
    trial: bool = False
    # What the model may hear: all, or in shadow nothing, or in a held-out run what is firm.
    told: Findings = Findings()


_OWN = Stance()


def enforces_loops(settings: Settings) -> bool:
    return settings.on_loop == "raise" and settings.policy not in _NEVER_STOP


def judge(
    findings: Findings,
    status: Status,
    decision: Decision,
    own: Settings,
    stance: Stance = _OWN,
    *,
    acknowledged: bool,
    caller: str,
    now: float,
) -> Verdict:
    """`own` is what the client chose. `caller` is the run, or the step if it has none."""
    settings = stance.binding(own)
    if settings.policy in _NEVER_STOP:
        return Verdict()
    if stance.arm == "held_out":
        # An experiment measures what was learned. It must not let through what is forbidden.
        findings = Findings(warnings=[one for one in findings.warnings if one.firm])
        if not findings.warnings:
            return Verdict()
    elif enforces_loops(settings) and interrupts(decision):
        return Verdict("loop", told=findings)
    stop = objection(findings, status, settings, acknowledged=acknowledged)
    if stop not in ("block", "acknowledge"):
        return Verdict(None if stance.arm == "held_out" else stop, told=findings)
    stopping = [one for one in findings.warnings if _demand(one, status, settings) != "warn"]
    if stop == "block" and is_trial(stopping, caller, now, settings):
        return Verdict(trial=True, told=findings)
    # The first warning is the reason that the model and the error give.
    reason = next(one for one in stopping if _demand(one, status, settings) == stop)
    others = [one for one in findings.warnings if one is not reason]
    return Verdict(stop, told=replace(findings, warnings=[reason, *others]))


def objection(
    findings: Findings, status: Status, settings: Settings, *, acknowledged: bool
) -> Objection | None:
    if settings.policy in _NEVER_STOP:
        return None
    demands = {_demand(warning, status, settings) for warning in findings.warnings}
    if "block" in demands:
        return "block"
    if status == "unchecked" and settings.on_unchecked == "raise":
        return "unchecked"
    return "acknowledge" if "acknowledge" in demands and not acknowledged else None


def _demand(warning: StepWarning, status: Status, settings: Settings) -> str:
    """The policy that this warning calls for."""
    # A rule is not evidence that newer steps could overturn, so it holds out of contact too.
    if warning.rule_policy is not None:
        return warning.rule_policy
    current = status == "checked" or (status != "unchecked" and settings.block_when_stale)
    backed = warning.pinned or max(1, len(warning.sources)) >= settings.min_sources
    enough = current and backed and warning.confidence >= settings.min_confidence
    return settings.policy if enough and warning.may_block else "warn"


def warned_fields(
    findings: Findings, verdict: Verdict, settings: Settings, nudge: str | None
) -> dict[str, Any]:
    """Those of the review's `warned` event; none if it showed nothing and stopped nothing."""
    showed = findings.warnings or findings.reinforcements or findings.related
    if not (showed or nudge or verdict.objection):
        return {}
    return {
        "lessons": [one.lesson_id for one in findings.warnings],
        "shown": [one.lesson_id for one in findings.reinforcements]
        + [one.lesson_id for one in findings.related],
        "blocked": verdict.objection is not None,
        "shadow": (settings.policy == "shadow" and not verdict.told.warnings) or None,
        "trial": verdict.trial or None,
        "rules": [one.rule for one in findings.warnings if one.rule] or None,
        "refused": verdict.objection if verdict.objection in ("loop", "unchecked") else None,
        "nudge": nudge,
    }
