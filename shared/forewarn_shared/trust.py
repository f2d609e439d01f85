"""How far a source is believed. The formula and its constants are memgovern's."""

from functools import lru_cache
from typing import Literal

from forewarn_shared.hashing import digest

PRIOR = 0.5
# The prior weighs as much as this many decisions.
SMOOTHING = 4
HALF_LIFE = 30 * 86_400.0


def trust(wins: float, losses: float, idle_seconds: float = 0.0) -> float:
    """A smoothed win rate, whose distance from neutral halves with each idle half-life."""
    rate = (wins + SMOOTHING * PRIOR) / (wins + losses + SMOOTHING)
    left: float = 0.5 ** (max(0.0, idle_seconds) / HALF_LIFE)
    return PRIOR + (rate - PRIOR) * left


def arbitrate(challenger: float, holder: float, threshold: float) -> Literal["new", "old"] | None:
    """Whose value wins, or `None` when the two are too close to call."""
    # Rounded, so that float error cannot carry a gap over a threshold that it only equals.
    if round(abs(challenger - holder), 9) <= threshold:
        return None
    return "new" if challenger > holder else "old"


@lru_cache(maxsize=256)
def trust_key(source: str) -> int:
    """A source's losses, wins and last decision travel among the counts, under this feature."""
    return digest("@trust", source)


def confidence_factor(score: float) -> float:
    """Distrust weighs far more than trust, so that no reputation alone makes a guess block."""
    return 1 + (score - PRIOR) * (1.0 if score < PRIOR else 0.1)
