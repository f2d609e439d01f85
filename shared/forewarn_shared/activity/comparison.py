"""What may be claimed from the runs that were guarded and those that were held out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from forewarn_shared.activity.shapes import Arm, Effect, Impact, Measure

# Intervals for the difference between two randomised arms, which hold however often one looks.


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


# The guard's impact in words, the same on the command line and in the console.


_NAMES = {
    "success": "success",
    "failed_calls": "failed calls a run",
    "cost": "cost a run",
    "tokens": "tokens a run",
}
_CLAIMS = {
    "success": {"better": "succeed more often", "worse": "succeed less often"},
    "failed_calls": {"better": "make fewer failed calls", "worse": "make more failed calls"},
    "cost": {"better": "cost less", "worse": "cost more"},
    "tokens": {"better": "use fewer tokens", "worse": "use more tokens"},
}
_FINDINGS = {"unclear": "no clear effect", "too_thin": "too little data"}


def summary(effects: Sequence[Effect]) -> str:
    if all(effect.finding == "too_thin" for effect in effects):
        return "The data is too thin to compare guarded runs with held-out ones."
    claims = [claim for one in effects if (claim := _CLAIMS[one.measure].get(one.finding))]
    if not claims:
        return "No effect is shown. One within the intervals is still possible."
    listed = " and ".join(filter(None, (", ".join(claims[:-1]), claims[-1])))
    return f"Guarded runs {listed}."


def table(impact: Impact) -> list[tuple[str, ...]]:
    """The header comes first."""
    counts = {
        "runs": "runs",
        "unknown": "outcome unknown",
        "stopped": "stopped by the guard",
        "blocked_calls": "calls blocked",
        "briefings": "briefings on causes",
        "hints": "hints on causes",
        "holds": "calls held",
    }
    arms = vars(impact.guarded), vars(impact.held_out)
    return [
        ("", "guarded", "held out", "difference", "95% interval", "finding"),
        *map(_row, impact.effects),
        *(
            (label, *(f"{arm[name]:,}" for arm in arms), "", "", "")
            for name, label in counts.items()
        ),
    ]


def _row(effect: Effect) -> tuple[str, ...]:
    name, finding = _NAMES[effect.measure], _FINDINGS.get(effect.finding, effect.finding)
    figures = (effect.guarded, effect.held_out, effect.difference, effect.low, effect.high)
    known = [one for one in figures if one is not None]
    if not known:
        return name, "", "", "", "", finding
    if effect.measure == "success":
        levels = [f"{one:.1%}" for one in known[:2]]
        difference, low, high = (f"{100 * one:+z.1f}" for one in known[2:])
        difference += " points"
    else:
        # Three digits of the larger mean, whether that is a fraction of a cent or a million tokens.
        places = max(0, 2 - math.floor(math.log10(max(known[:2]))))
        levels = [f"{one:,.{places}f}" for one in known[:2]]
        difference, low, high = (f"{one:+z,.{places}f}" for one in known[2:])
    return name, *levels, difference, f"{low} to {high}", finding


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
    briefings: int = 0
    hints: int = 0
    holds: int = 0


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
