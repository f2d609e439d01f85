"""Readings, in Prometheus's text format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from forewarn_workers.monitoring.metrics import PREFIX, Metric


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
