"""What may be claimed from the runs that were guarded and those that were held out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from forewarn_workers.activity.intervals import Estimate, Sums, boundary, estimate
from forewarn_workers.activity.shapes import Arm, Effect, Impact, Measure
from forewarn_workers.activity.wording import summary

# In each arm.
LEAST_RUNS = 30
# In both together: runs with a known outcome, or with anything at all of a measure.
LEAST_SEEN = 10


@dataclass(frozen=True)
class Group:
    """The runs of one arm of one experiment."""

    experiment: str
    share: float
    held_out: bool
    runs: int
    succeeded: int
    unknown: int
    stopped: int
    blocked_calls: int
    # The sum, the sum of squares, and the number of runs that had any.
    amounts: dict[Measure, tuple[float, ...]]


Strata = Sequence[tuple[Group, Group]]


def compare(groups: Sequence[Group]) -> Impact:
    found = {(group.experiment, group.held_out): group for group in groups}
    pairs = [
        (one, found[experiment, True])
        for (experiment, held_out), one in sorted(found.items())
        if not held_out and (experiment, True) in found
    ]
    strata = [pair for pair in pairs if min(group.runs for group in pair) >= LEAST_RUNS]
    used = [group for pair in strata for group in pair] or groups
    guarded, held_out = (_arm([one for one in used if one.held_out == arm]) for arm in (0, 1))
    priced = any(group.amounts["cost"][2] for group in used)
    counted = any(group.amounts["tokens"][2] for group in used)
    spent: Measure = "tokens" if counted and not priced else "cost"
    effects = [_success(strata), _amount(strata, "failed_calls"), _amount(strata, spent)]
    notes = [f"Each arm needs at least {LEAST_RUNS} runs under one share."]
    if strata:
        left_out = sum(group.runs for group in groups) - guarded.runs - held_out.runs
        notes = _notes(strata, effects, left_out)
    return Impact(summary(effects), notes, guarded, held_out, effects)


def _arm(groups: Sequence[Group]) -> Arm:
    return Arm(**{name: sum(getattr(one, name) for one in groups) for name in vars(Arm())})


def _success(strata: Strata) -> Effect:
    """Runs of unknown outcome are not left out: the guard may bear on which runs report one."""
    groups = [group for pair in strata for group in pair]
    known = sum(group.runs - group.unknown for group in groups)
    if known < LEAST_SEEN:
        return Effect("success", "too_thin")

    def supposing(rate: float) -> Estimate:
        def sums(group: Group) -> Sums:
            successes = group.succeeded + rate * group.unknown
            return Sums(group.runs, successes, successes)

        return estimate([(sums(one), sums(other)) for one, other in strata], is_share=True)

    extremes = supposing(0), supposing(1)
    likely = supposing(sum(group.succeeded for group in groups) / known)
    low, high = min(one.low for one in extremes), max(one.high for one in extremes)
    return _effect("success", likely._replace(low=max(-1, low), high=min(1, high)))


def _amount(strata: Strata, measure: Measure) -> Effect:
    if sum(group.amounts[measure][2] for pair in strata for group in pair) < LEAST_SEEN:
        return Effect(measure, "too_thin")

    def sums(group: Group) -> Sums:
        return Sums(group.runs, *group.amounts[measure][:2])

    return _effect(measure, estimate([(sums(one), sums(other)) for one, other in strata]))


def _effect(measure: Measure, found: Estimate) -> Effect:
    finding: Literal["better", "worse", "unclear"] = "unclear"
    # Sums of equal amounts differ by their rounding.
    noise = 1e-9 * max(found.guarded, found.held_out)
    if found.low > noise or found.high < -noise:
        finding = "better" if (found.low > 0) == (measure == "success") else "worse"
    difference = found.guarded - found.held_out
    return Effect(measure, finding, *found[:2], difference, found.low, found.high)


def _notes(strata: Strata, effects: Sequence[Effect], left_out: int) -> list[str]:
    guarded, held_out = (_arm([pair[arm] for pair in strata]) for arm in (0, 1))
    notes = []
    if any(_is_lopsided(*pair) for pair in strata):
        notes.append(
            "The arms' sizes do not fit the share that was set, so runs of one arm may be "
            "missing. Do not rely on this comparison."
        )
    if effects[0].finding == "too_thin":
        notes.append("Too few runs report their outcome; call run.finish(success).")
    elif guarded.unknown + held_out.unknown:
        notes.append("The interval for success allows for any rate among the unknown outcomes.")
    if effects[2].finding == "too_thin":
        notes.append("Too few runs report what they spent; give after_step a cost or tokens.")
    if guarded.stopped or guarded.blocked_calls:
        notes.append(
            "Stopping a run or blocking a call lowers failed calls and cost by itself, "
            "so read those beside success."
        )
    if held_out.blocked_calls:
        notes.append("Rules and pinned or severe lessons bind both arms, so this leaves them out.")
    if left_out:
        notes.append(f"Left out: {left_out:,} runs under a share with too few runs to compare.")
    return notes


def _is_lopsided(guarded: Group, held_out: Group) -> bool:
    runs, share = guarded.runs + held_out.runs, guarded.share
    variance = runs * share * (1 - share)
    return abs(held_out.runs - runs * share) > boundary(variance) * math.sqrt(variance)
