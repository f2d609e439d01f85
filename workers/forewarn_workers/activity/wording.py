"""The guard's impact in words, the same on the command line and in the console."""

import math
from collections.abc import Sequence

from forewarn_workers.activity.shapes import Effect, Impact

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
