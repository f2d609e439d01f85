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


# The tripwire for a source that writes faster than anything worth believing does.


def burst_in(earlier_writes: int, most: int, seconds: float) -> str | None:
    """`earlier_writes` are the source's within the last `seconds`, without this one."""
    if earlier_writes < most:
        return None
    return f"burst: more than {most} writes in {seconds:g} s"


# The tripwire for a stranger who contradicts a trusted source.


TRUSTED = 0.75


def low_trust_in(writer: float, holder: float, *, has_held: bool) -> str | None:
    """`has_held` is about this one key, so harmless writes elsewhere disarm nothing."""
    # Trust starts to decay at once, so 0.75 itself would last for no time at all.
    if has_held or round(holder, 2) < TRUSTED or writer >= holder:
        return None
    return f"low trust: a source at {writer:.2f} contradicts a holder at {holder:.2f}"
