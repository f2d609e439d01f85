"""How often the intervals of `forewarn impact` cover a known effect, and claim one that is absent.

A made-up fleet: some runs meet a trap, which makes them fail, adds failed calls and multiplies
their cost. A guard that works averts most traps, and stops some of the other trapped runs early.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forewarn_shared.activity.comparison import Group, compare
from forewarn_shared.activity.shapes import Effect
from forewarn_workers.cli.terminal import print_table

Runs = dict[str, NDArray[np.float64]]

_AVERTED, _STOPPED = 0.6, 0.2
_FAILED_CALLS = 8


@dataclass(frozen=True)
class Fleet:
    # For each experiment: its runs, the share held out, and how often an untrapped run succeeds.
    periods: tuple[tuple[int, float, float], ...]
    trapped: float = 0.2
    trap_cost: float = 5.0
    # Of the logarithm of a run's cost.
    spread: float = 1.0
    unknown: float = 0.0
    looks: int = 1


FLEETS = {
    "100 runs, 50% held out": Fleet(((100, 0.5, 0.8),)),
    "500 runs, 10%": Fleet(((500, 0.1, 0.8),)),
    "2,000 runs, 10%": Fleet(((2000, 0.1, 0.8),)),
    "10,000 runs, 10%": Fleet(((10_000, 0.1, 0.8),)),
    "2,000 runs, very skewed costs": Fleet(((2000, 0.1, 0.8),), spread=2.0),
    "2,000 runs, 30% of outcomes unknown": Fleet(((2000, 0.1, 0.8),), unknown=0.3),
    "50%, then 5% as the fleet improves": Fleet(((1000, 0.5, 0.5), (3000, 0.05, 0.9))),
    "5,000 runs, looked at 50 times": Fleet(((5000, 0.1, 0.8),), looks=50),
    "500 runs, 1 in 100 costs 100 times more": Fleet(((500, 0.1, 0.8),), 0.01, 100),
}


def _runs(rng: np.random.Generator, fleet: Fleet, period: int, *, works: bool) -> Runs:
    count, share, usually = fleet.periods[period]
    held_out, met, luck = rng.random(count) < share, rng.random(count), rng.random(count)
    helped = (met < fleet.trapped) & ~held_out & works
    stopped = helped & (luck > 1 - _STOPPED)
    trapped = (met < fleet.trapped) & ~(helped & (luck < _AVERTED))
    unknown = (rng.random(count) < fleet.unknown) & ~stopped
    ran_on = trapped & ~stopped
    return {
        "held_out": held_out,
        "succeeded": (rng.random(count) < usually) & ~trapped & ~unknown,
        "unknown": unknown,
        "stopped": stopped,
        "failed_calls": rng.poisson(0.5 + _FAILED_CALLS * ran_on).astype(float),
        "cost": rng.lognormal(0, fleet.spread, count) * np.where(ran_on, fleet.trap_cost, 1),
    }


def true_effects(fleet: Fleet) -> list[float]:
    runs = sum(count for count, _, _ in fleet.periods)
    usually = sum(count * rate for count, _, rate in fleet.periods) / runs
    spared = fleet.trapped * (_AVERTED + _STOPPED)
    saved = (fleet.trap_cost - 1) * float(np.exp(fleet.spread**2 / 2))
    return [fleet.trapped * _AVERTED * usually, -spared * _FAILED_CALLS, -spared * saved]


def _groups(name: str, share: float, runs: Runs, part: float) -> Iterator[Group]:
    so_far = {key: values[: round(len(values) * part)] for key, values in runs.items()}
    for held_out in False, True:
        arm = {key: values[so_far["held_out"] == held_out] for key, values in so_far.items()}
        failed, cost = (
            (float(arm[key].sum()), float(arm[key] @ arm[key]), float((arm[key] > 0).sum()))
            for key in ("failed_calls", "cost")
        )
        yield Group(
            experiment=name,
            share=share,
            held_out=held_out,
            runs=len(arm["cost"]),
            succeeded=int(arm["succeeded"].sum()),
            unknown=int(arm["unknown"].sum()),
            stopped=int(arm["stopped"].sum()),
            blocked_calls=0,
            amounts={"failed_calls": failed, "cost": cost, "tokens": (0, 0, 0)},
        )


def _looks(rng: np.random.Generator, fleet: Fleet, *, works: bool) -> list[list[Effect]]:
    periods = [_runs(rng, fleet, place, works=works) for place in range(len(fleet.periods))]
    return [
        compare(
            [
                group
                for place, runs in enumerate(periods)
                for group in _groups(str(place), fleet.periods[place][1], runs, look / fleet.looks)
            ]
        ).effects
        for look in range(1, fleet.looks + 1)
    ]


def measure(fleet: Fleet, trials: int) -> tuple[float, float, float]:
    """The shares of trials with a false claim, with all effects covered, and with one found."""
    rng, truth = np.random.default_rng(0), true_effects(fleet)
    claimed = covered = found = 0
    for _ in range(trials):
        idle = _looks(rng, fleet, works=False)
        claimed += any(one.finding in ("better", "worse") for look in idle for one in look)
        working = _looks(rng, fleet, works=True)
        covered += all(
            one.low is None or one.high is None or one.low <= effect <= one.high
            for look in working
            for one, effect in zip(look, truth, strict=True)
        )
        found += any(one.finding == "better" for one in working[-1])
    return claimed / trials, covered / trials, found / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    rows = [
        (name, *(f"{share:.1%}" for share in measure(fleet, trials)))
        for name, fleet in FLEETS.items()
    ]
    print_table([("fleet", "false claims", "covered", "found"), *rows], "<>>>")


if __name__ == "__main__":
    main()
