"""The figures that people read: the one name, meaning and value of each.

The console, `stats`, the metrics, a replay's report and the manual all take them from here.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from forewarn_shared.activity.shapes import Counts


class Figure(NamedTuple):
    label: str
    meaning: str
    value: Callable[[Counts], int]


# By their names in `stats` and in the metrics.
FIGURES = {
    "steps": Figure("Steps", "steps with a reported result", lambda of: of.steps),
    "failed_steps": Figure("Failed steps", "steps reported as failed", lambda of: of.failures),
    "runs_briefed": Figure(
        "Runs briefed",
        "runs that were given a briefing with a cause or a lesson, so none in shadow or a replay",
        lambda of: of.briefings,
    ),
    "hints_given": Figure("Hints given", "failed steps that got a hint", lambda of: of.hints),
    "calls_held": Figure(
        "Calls held", "calls that waited until the model had read a note", lambda of: of.holds
    ),
    "warnings_given": Figure(
        "Warnings given",
        "steps whose review cited one lesson or more, also in shadow; a rule is no lesson",
        lambda of: of.warnings,
    ),
    "warnings_heeded": Figure(
        "Heeded",
        "warned steps that were blocked, or that the agent was told of and left",
        lambda of: of.heeded,
    ),
    "warnings_came_true": Figure(
        "Came true",
        "warned steps that ran and failed, or were marked as harmful",
        lambda of: of.proved_right,
    ),
    "warnings_proved_false": Figure(
        "False alarms", "warned steps that ran and worked", lambda of: of.proved_wrong
    ),
    "warnings_undecided": Figure(
        "Undecided",
        "warned steps with no result that are not known to have been heeded",
        lambda of: of.warnings - of.heeded - of.proved_right - of.proved_wrong,
    ),
    "loops_seen": Figure("Loops seen", "runs with any loop decision", lambda of: of.loops),
    "loops_stopped": Figure(
        "Loops stopped", "runs that were really paused or stopped", lambda of: of.loops_stopped
    ),
}


def figures_of(counts: Counts) -> dict[str, int]:
    return {name: figure.value(counts) for name, figure in FIGURES.items()}


# Whether briefing runs on a cause has made it rarer.


class Share(NamedTuple):
    """Of so many runs, how many met a cause."""

    met: int = 0
    runs: int = 0

    @property
    def rate(self) -> float:
        return self.met / self.runs if self.runs else 0.0


# Chance alone goes this far in a given direction one time in twenty.
_CLEAR = 1.645


@dataclass(frozen=True)
class Trend:
    """Of the runs in the places where a cause was met. It is no experiment; `Impact` is."""

    # When the first run began that was briefed on it.
    briefed_at: float
    # Runs that began before then, and runs that were briefed on it.
    before: Share
    since: Share

    @property
    def direction(self) -> Literal["falling", "rising", "unclear"]:
        before, since = self.before, self.since
        both = Share(before.met + since.met, before.runs + since.runs)
        if not (before.runs and since.runs and 0 < both.met < both.runs):
            return "unclear"
        spread, change = 1 / before.runs + 1 / since.runs, since.rate - before.rate
        # With Yates's correction, or a handful of runs would pass for a trend.
        if abs(change) - spread / 2 < _CLEAR * math.sqrt(both.rate * (1 - both.rate) * spread):
            return "unclear"
        return "falling" if change < 0 else "rising"
