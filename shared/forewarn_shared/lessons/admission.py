"""Which counts are served. They grow with the kinds of call, and not with the traffic.

A feature that runs keep meeting is always served. One that a run or two has met may be a value
that never comes again, so only the latest of those are, in two tiers of fixed size.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple


class Tier(IntEnum):
    COMMON = 0
    FAILED_ONCE = 1
    RARELY_WORKED = 2


# Together they fill about half of a cache's table, whose buckets then seldom overflow.
CAPACITY = {Tier.COMMON: 500_000, Tier.FAILED_ONCE: 30_000, Tier.RARELY_WORKED: 30_000}
# A full tier is cut to this share, so that it is not cut again at once.
_KEPT = 0.9
# The seconds in which the feed may carry a whole tier of rare successes.
_TURNOVER = 60.0


class Total(NamedTuple):
    """Of a feature, over its days and the sources that are not revoked."""

    feature: int
    failed: int
    worked: int
    # The signature of the action in which it last failed.
    latest_failure: int
    last_seen: float
    fleeting: bool
    # The tier that it is served in now.
    served_in: int | None


def tier_of(total: Total) -> Tier | None:
    if not total.fleeting and (total.failed >= 2 or total.worked >= 3):
        return Tier.COMMON
    if total.failed:
        return Tier.FAILED_ONCE
    return Tier.RARELY_WORKED if total.worked > total.fleeting else None


@dataclass
class Room:
    """What a namespace's served counts and its feed have room for."""

    # By tier: its features, and the time of the latest that was evicted.
    sizes: list[int] = field(default_factory=lambda: [0] * len(Tier))
    floors: list[float] = field(default_factory=lambda: [0.0] * len(Tier))
    # The times up to which the feed's allowance is spent: for all counts, and for rare successes.
    spent_until: float = 0.0
    rare_until: float = 0.0

    def admit(self, changed: Iterable[Total], now: float | None) -> list[tuple[Total, Tier | None]]:
        """Those to send, each with its tier or with `None` to remove it. No time means no cap."""
        rate = CAPACITY[Tier.RARELY_WORKED] / _TURNOVER
        admitted = []
        for total in sorted(changed, key=lambda one: -one.last_seen):
            tier = tier_of(total)
            if total.served_in is not None:
                self.sizes[total.served_in] -= 1
            elif tier is None or self._is_too_old(tier, total.last_seen):
                continue
            elif tier is Tier.RARELY_WORKED and now is not None:
                if self.rare_until >= now:
                    continue
                self.rare_until = max(self.rare_until, now - _TURNOVER) + 1 / rate
            if tier is not None:
                self.sizes[tier] += 1
            admitted.append((total, tier))
        return admitted

    def _is_too_old(self, tier: Tier, last_seen: float) -> bool:
        return last_seen < self.floors[tier] and self.sizes[tier] >= CAPACITY[tier] * _KEPT

    def surplus(self, tier: Tier) -> int:
        is_full = self.sizes[tier] > CAPACITY[tier]
        return self.sizes[tier] - int(CAPACITY[tier] * _KEPT) if is_full else 0

    def spend(self, counts: int, now: float, rate: float) -> None:
        """The allowance holds one second's worth, so that a client's work has a ceiling."""
        self.spent_until = max(self.spent_until, now - 1) + counts / rate
