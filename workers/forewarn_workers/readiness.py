"""Whether a worker is doing its work: how each of its loops last fared. A probe reads this."""

import time
from collections import Counter
from collections.abc import Iterable

# Above the longest wait of a healthy round. A rebuild can outlast it, and then shows here.
_STALLED_AFTER = 30.0
# Above the longest pause between two attempts, so that a loop that keeps failing always shows.
_SHAKEN_FOR = 5.0
_WEDGED_AFTER = 60.0


class Readiness:
    """Written on the event loop, and read from the probes' threads."""

    def __init__(self) -> None:
        self._faults: dict[str, str] = {"worker": "starting"}
        self._worked_at: dict[str, float] = {}
        self._stumbles: dict[str, tuple[str, float]] = {}
        self._ticked_at: float | None = None
        self.failures: Counter[str] = Counter()

    def expect(self, loops: Iterable[str]) -> None:
        self._faults = dict.fromkeys(loops, "starting")

    def worked(self, loop: str) -> None:
        self._faults.pop(loop, None)
        self._worked_at[loop] = time.monotonic()

    def failed(self, loop: str, reason: str) -> None:
        self._faults[loop] = reason

    def stumbled(self, loop: str, reason: str) -> None:
        """For a loop whose good rounds never end, and so cannot say that it has recovered."""
        self._stumbles[loop] = reason, time.monotonic()

    def tick(self) -> None:
        self._ticked_at = time.monotonic()

    def is_alive(self, wedged_after: float = _WEDGED_AFTER) -> bool:
        """Whether the event loop turns. A restart mends nothing else, least of all an outage."""
        return self._ticked_at is None or time.monotonic() - self._ticked_at < wedged_after

    def problems(self, stalled_after: float = _STALLED_AFTER) -> dict[str, str]:
        """What is wrong, by loop. The worker is ready when this is empty."""
        # Judged when asked, because a loop that hangs cannot report it.
        now = time.monotonic()
        ages = {loop: now - at for loop, at in self._worked_at.copy().items()}
        stalled = {
            loop: f"no round has ended for {age:.0f} s"
            for loop, age in ages.items()
            if age >= stalled_after
        }
        stumbles = self._stumbles.copy().items()
        shaken = {loop: reason for loop, (reason, at) in stumbles if now - at < _SHAKEN_FOR}
        return stalled | shaken | self._faults.copy()
