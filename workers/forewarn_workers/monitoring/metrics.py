"""Every metric. A name is a promise to dashboards; the reference lists the same ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from forewarn_shared.activity.figures import FIGURES


class Metric(NamedTuple):
    # Without the prefix. One that ends in `_total` is a counter, and any other a gauge.
    name: str
    meaning: str
    labels: tuple[str, ...] = ("namespace",)


PREFIX = "forewarn_"

# What the namespace's hash of counters holds.
COUNTED = (
    Metric("reviews_total", "steps reviewed"),
    Metric("reviews_skipped_total", "steps not reviewed, under `record_only`"),
    Metric("reviews_blocked_total", "steps blocked"),
    Metric("reviews_ack_required_total", "steps that had to be acknowledged"),
    Metric("reviews_held_total", "calls held until the model had read their note"),
    Metric("reviews_interrupted_total", "steps refused because their run was looping"),
    Metric("reviews_degraded_total", "reviews that were `degraded`"),
    Metric("reviews_stale_total", "reviews that were `stale`"),
    Metric("reviews_unchecked_total", "reviews that were `unchecked`"),
    Metric(
        "review_warnings_total", "lessons and rules that reviews cited; one review may cite several"
    ),
    Metric("briefings_total", "briefings that clients handed out"),
    Metric("hints_total", "hints that clients handed out"),
    Metric("review_confidence_total", "the sum of the reviews' confidences"),
    Metric("last_review_confidence", "the confidence of the review that was last reported"),
    Metric("records_total", "mistakes and successes that clients recorded in so many words"),
    Metric("events_sent_total", "events that clients handed to Redis"),
    Metric("events_dropped_buffer_full_total", "events dropped because a buffer was full"),
    Metric("events_dropped_invalid_total", "events that a client could not encode"),
    Metric("events_dropped_at_close_total", "events still unsent when a client closed"),
    Metric("cache_loads_total", "snapshots that clients loaded"),
    Metric("cache_evictions_total", "counts, lessons and causes that clients had no room for"),
    Metric("internal_errors_total", "faults that clients hid from their agents"),
    Metric("prune_runs_total", "prunes, scheduled or asked for"),
    Metric("prune_lessons_removed_total", "lessons that they removed"),
    Metric("prune_vectors_removed_total", "unused vectors that they removed"),
)

# These take a pass over the namespace's tables, and so are not counted at every scrape.
SIZES = (
    Metric("mistake_lessons", "lessons from failures"),
    Metric("success_lessons", "lessons from successes"),
    Metric("removed_lessons", "lessons that were pruned, retired or rejected"),
    Metric("merged_phrasings", "phrasings that were merged into an earlier lesson"),
    Metric("repeated_sightings", "sightings of a lesson that was known already"),
    *(Metric(name, figure.meaning) for name, figure in FIGURES.items()),
)

FLEET = (
    *COUNTED,
    Metric("review_confidence_average", "the mean confidence of all reviews"),
    *SIZES,
    Metric("events_to_ingest", "events in Redis that are not stored yet"),
    Metric("events_to_fold", "events that are stored but not counted yet"),
    Metric("runs_to_mine", "runs whose latest steps have not been searched for fixes yet"),
    Metric("common_counts", "served counts of what runs keep meeting"),
    Metric("common_counts_limit", "how many of those are served before the oldest are evicted"),
    Metric("rare_counts", "served counts of what a run or two met, of which only the latest are"),
    Metric("texts_to_embed", "texts that wait for their vectors"),
    Metric("ingest_lag_seconds", "the age of the oldest event that is not stored yet"),
    Metric("heartbeat_age_seconds", "the time since the feed's last heartbeat, up to 60"),
    Metric("events_awaiting_upgrade", "events of a newer version than the workers know"),
    Metric("dead_letters", "events in the dead-letter stream"),
    Metric("events_dead_lettered_total", "malformed events"),
    Metric("events_refused_total", "events that were too old, or from the future"),
    Metric("events_lost_total", "events that were deleted from Redis while a worker held them"),
    Metric("spans_unread_total", "OTLP spans in no convention that Forewarn knows"),
    Metric("workers", "living workers that play the role", ("role",)),
    Metric("server_up", "whether `redis` or `postgres` answered this scrape", ("server",)),
    Metric("redis_used_bytes", "the memory that Redis uses", ()),
    Metric("redis_limit_bytes", "its `maxmemory`, or 0", ()),
)

WORKER = (
    Metric("worker_ready", "whether this worker is ready", ()),
    Metric("worker_role", "1 for each role that it plays", ("role", "version")),
    Metric("worker_loop_failures_total", "rounds of a loop that ended in an error", ("loop",)),
)


class Readings(Collector):
    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._metrics = {metric.name: metric for metric in metrics}
        self._values: dict[Metric, dict[tuple[str, ...], float]] = defaultdict(dict)

    def add(self, values: Mapping[str, float], *labels: str) -> None:
        for name, value in values.items():
            self._values[self._metrics[name]][labels] = value

    def collect(self) -> Iterator[Family]:
        for metric, values in self._values.items():
            kind = CounterMetricFamily if metric.name.endswith("_total") else GaugeMetricFamily
            family = kind(PREFIX + metric.name, metric.meaning, labels=metric.labels)
            for labels, value in values.items():
                family.add_metric(labels, value)
            yield family
