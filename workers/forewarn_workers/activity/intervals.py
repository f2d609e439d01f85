"""Intervals for the difference between two randomised arms, which hold however often one looks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

# Of any wrong claim, shared among the measures that are compared.
ERROR_RATE = 0.05
MEASURES = 3
# The boundary is tightest at about 300 runs in the smaller arm.
_TUNING = 0.037


class Sums(NamedTuple):
    """Of one measure, over the runs of one arm."""

    runs: int
    total: float
    squares: float

    @property
    def mean(self) -> float:
        return self.total / self.runs

    @property
    def variance(self) -> float:
        return max(0.0, self.squares - self.total * self.mean) / (self.runs - 1)


class Estimate(NamedTuple):
    guarded: float
    held_out: float
    low: float
    high: float


def boundary(runs: float) -> float:
    """In standard errors: Robbins's normal mixture, as an asymptotic confidence sequence."""
    spread = 1 + runs * _TUNING
    return math.sqrt(spread / (spread - 1) * math.log(spread * (MEASURES / ERROR_RATE) ** 2))


def estimate(strata: Sequence[tuple[Sums, Sums]], *, is_share: bool = False) -> Estimate:
    """Takes the guarded and held-out arm of each experiment.

    Arms are compared only within one. Pooled, a change in the fleet that came with a change
    of share would pass for an effect.
    """
    runs = sum(one.runs + other.runs for one, other in strata)
    guarded = held_out = variance = unit_variance = 0.0
    growth = [0.0, 0.0]
    for one, other in strata:
        weight = (one.runs + other.runs) / runs
        guarded += weight * one.mean
        held_out += weight * other.mean
        variance += weight**2 * _variance_of_difference(one, other, is_share)
        unit_variance += weight**2 * (1 / one.runs + 1 / other.runs)
        for place, arm in enumerate((one, other)):
            growth[place] += 0 if is_share else weight**2 * _dispersion(one, other) / arm.runs
    up, down = (_margin(boundary(1 / unit_variance), variance, one) for one in growth)
    return Estimate(guarded, held_out, guarded - held_out - down, guarded - held_out + up)


def _dispersion(*arms: Sums) -> float:
    return max(arm.variance / arm.mean if arm.total else 0 for arm in arms)


def _margin(errors: float, variance: float, growth: float) -> float:
    """As in Wilson's interval: if an arm's true mean is higher than it looks, so is its variance.

    Solves margin² = errors² (variance + growth * margin).
    """
    half = errors**2 * growth / 2
    return half + math.sqrt(half**2 + errors**2 * variance)


def _variance_of_difference(one: Sums, other: Sums, is_share: bool) -> float:
    arms = [one, other]
    if is_share:
        # One more success and one more failure, or an arm that never failed would seem certain.
        arms = [Sums(arm.runs + 2, arm.total + 1, arm.squares + 1) for arm in arms]
    pooled = Sums(one.runs + other.runs, one.total + other.total, one.squares + other.squares)
    # A small arm seldom holds one of the rare costly runs, and then looks steadier than it is.
    return max(
        sum(arm.variance / arm.runs for arm in arms),
        pooled.variance * (1 / one.runs + 1 / other.runs),
    )
