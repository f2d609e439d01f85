"""What this process's guard has done, and its log."""

import logging
import threading
from collections import Counter
from functools import cache
from typing import Any, Literal, get_args

from forewarn_shared.wire.events import new_id


@cache
def _logger() -> Any:
    import structlog

    # Through the standard library, so that the host decides where it goes and stdout stays clean.
    return structlog.wrap_logger(
        logging.getLogger("forewarn"),
        processors=[structlog.processors.format_exc_info, structlog.processors.LogfmtRenderer()],
        wrapper_class=structlog.stdlib.BoundLogger,
    )


class _Log:
    """A healthy client logs nothing, and so need not load structlog."""

    def __getattr__(self, level: str) -> Any:
        return getattr(_logger(), level)


log = _Log()

CounterName = Literal[
    "reviews_total",
    "reviews_skipped_total",
    "reviews_blocked_total",
    "reviews_ack_required_total",
    "reviews_interrupted_total",
    "reviews_degraded_total",
    "reviews_stale_total",
    "reviews_unchecked_total",
    "reviews_held_total",
    "review_warnings_total",
    "briefings_total",
    "hints_total",
    "records_total",
    "prune_runs_total",
    "events_sent_total",
    "events_dropped_buffer_full_total",
    "events_dropped_invalid_total",
    "events_dropped_at_close_total",
    "cache_loads_total",
    "cache_evictions_total",
    "internal_errors_total",
]


class Metrics:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[CounterName] = Counter()
        self._last_confidence = 0.0
        self._total_confidence = 0.0
        self.id = new_id()
        # The totals that Redis is known to have. They outlast a link, as the counts do.
        self.reported: dict[str, float] = {}

    def count(self, name: CounterName, amount: int = 1) -> int:
        with self._lock:
            self._counts[name] += amount
            return self._counts[name]

    def reviewed(self, warnings: int, confidence: float) -> None:
        with self._lock:
            self._counts["reviews_total"] += 1
            self._counts["review_warnings_total"] += warnings
            self._last_confidence = confidence
            self._total_confidence += confidence

    def dropped(self, name: CounterName, reason: str, amount: int = 1) -> None:
        total = self.count(name, amount)
        if total == amount or total % 1000 == 0:
            log.warning("events_dropped", reason=reason, total=total)

    def internal_error(self) -> None:
        """Call while handling an exception that must not reach the agent."""
        self.count("internal_errors_total")
        log.exception("internal_error")

    def contained(self) -> "Metrics":
        """For `with`, to keep a block's faults from the agent. A generator would cost more."""
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, Exception):
            return False
        self.internal_error()
        return True

    def totals(self) -> tuple[dict[str, float], float]:
        """What this guard adds to the fleet's counters, and its last review's confidence."""
        with self._lock:
            totals: dict[str, float] = {"review_confidence_total": self._total_confidence}
            totals.update(self._counts.items())
            last = self._last_confidence
        # The workers count those, with the scheduled ones.
        totals.pop("prune_runs_total", None)
        return {name: total for name, total in totals.items() if total}, last

    def snapshot(self, gauges: dict[str, float]) -> dict[str, dict[str, float]]:
        with self._lock:
            average = self._total_confidence / max(1, self._counts["reviews_total"])
            return {
                "counters": {name: self._counts[name] for name in get_args(CounterName)},
                "gauges": {
                    "last_review_confidence": self._last_confidence,
                    "review_confidence_total": self._total_confidence,
                    "review_confidence_average": average,
                    **gauges,
                },
            }
