"""What a detector reports, and how signals become a decision."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, get_args

from forewarn_shared.errors import InvalidInput
from forewarn_shared.loops.step import ObservedStep
from forewarn_shared.review import Decision, LoopAction
from forewarn_shared.settings.loops import LoopSettings

# What a detector reports, and how a count becomes a score.


_SCORES = (0.50, 0.70, 0.85, 0.90)
# By default this warns and no more.
ONLY_WARN = 0.69
# No detector counts further back than this, which keeps the cost of a step constant.
REACH = 60


@dataclass(frozen=True)
class Signal:
    """Evidence that a run is stuck. It holds until the next step."""

    detector: str
    score: float
    # What is wrong and what to do about it, for the model.
    message: str
    evidence: Mapping[str, Any] = field(default_factory=dict)
    # A hard limit, which stops the run without advice first.
    hard: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.score <= 1:
            raise InvalidInput(f"a signal's score must be between 0 and 1, not {self.score}")


# Given a step and its agent's recent steps, oldest first and ending with that step.
Detector = Callable[[ObservedStep, Sequence[ObservedStep]], Signal | None]


def climb(count: float, rungs: tuple[float, float, float, float]) -> float:
    """`rungs` are the counts that by default warn, replan, pause and stop. Below them it is 0."""
    if count < rungs[0]:
        return 0.0
    for (low, least), (high, most) in pairwise(zip(rungs, _SCORES, strict=True)):
        if count < high:
            return least + (most - least) * (count - low) / (high - low)
    return _SCORES[-1] + (1 - _SCORES[-1]) * (1 - rungs[-1] / count)


# From signals to a decision.


ACTIONS: tuple[LoopAction, ...] = get_args(LoopAction)
CONTINUE = Decision()
_MOST_REASONS = 3


def strength(decision: Decision) -> tuple[int, float]:
    return ACTIONS.index(decision.action), decision.score


def interrupts(decision: Decision) -> bool:
    return decision.action in ("pause", "stop")


def decide(
    signals: Sequence[Signal], settings: LoopSettings, *, advised: bool, resumed: bool
) -> Decision:
    """The strongest signal decides: detectors overlap, so adding them would count a step twice.

    `advised` says that the run has had advice on this trouble, and `resumed` that a person has
    already lifted a pause for it.
    """
    if not signals:
        return CONTINUE
    ranked = sorted(
        ((_action(signal, settings, advised, resumed), signal) for signal in signals),
        key=lambda pair: (ACTIONS.index(pair[0]), pair[1].score),
        reverse=True,
    )
    reasons = tuple(signal.message for action, signal in ranked if action != "continue")
    action, top = ranked[0]
    return Decision(action=action, score=round(top.score, 3), reasons=reasons[:_MOST_REASONS])


def _action(signal: Signal, settings: LoopSettings, advised: bool, resumed: bool) -> LoopAction:
    may_interrupt = signal.hard or (advised and signal.detector not in settings.loop_advisory)
    if may_interrupt and signal.score >= settings.loop_stop_at:
        return "stop"
    if may_interrupt and signal.score >= settings.loop_pause_at and not resumed:
        return "pause"
    if signal.score >= settings.loop_replan_at:
        return "replan"
    return "warn" if signal.score >= settings.loop_warn_at else "continue"
