"""Adds up the metrics of all processes, and writes them in Prometheus' text format."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate

import prometheus_client
from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from dragoman.service.processes.counters import SharedCounters
from dragoman.service.telemetry import metrics
from dragoman.service.telemetry.metrics import CounterMetric, HistogramMetric, Metric

CPU_SECONDS = "process_cpu_seconds_total"
# All other `process_` metrics are sums. Descriptors run out in each process by itself.
COMBINED_BY: dict[str, Callable[[list[float]], float]] = {
    "process_start_time_seconds": min,
    "process_open_fds": max,
    "process_max_fds": min,
}
_KEY_SERIES = re.compile(rb"(?m)^(# (HELP|TYPE) )?dragoman_key_.*\n")


class Scraper(Collector):
    """It lives in the main process, which knows the HTTP workers and the models."""

    def __init__(self, counters: SharedCounters, warning_codes: Iterable[str]) -> None:
        self.workers: set[int] = set()  # Their process ids.
        self._counters = counters
        self._warning_codes = list(warning_codes)
        self._created = time.time()
        # By process id, with those that have ended: a counter must not fall.
        self._cpu_seconds: dict[int, float] = {}

    def export(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[prometheus_client.Metric]:
        yield from self._collect_processes()
        # The series of a model that has been loaded start at zero, so that rates see a first use.
        loads = self._counters.totals(metrics.MODEL_LOADS.kind)
        models = [model for (model,), count in loads.items() if count]
        at_zero: dict[tuple[str, ...], list[tuple[str, ...]]] = {
            (): [()],
            ("model",): [(model,) for model in models],
            ("model", "code"): [(model, code) for model in models for code in self._warning_codes],
        }
        for metric in metrics.ALL:
            if isinstance(metric, HistogramMetric):
                yield self._histogram(metric, models)
            else:
                yield self._counter_or_gauge(metric, at_zero.get(metric.labels, []))

    def _counter_or_gauge(
        self, metric: Metric, at_zero: list[tuple[str, ...]]
    ) -> prometheus_client.Metric:
        values = defaultdict(float, dict.fromkeys(at_zero, 0.0))
        for labels, value in self._counters.totals(metric.kind).items():
            if value or metric is not metrics.MODEL_INFO:
                values[labels[: len(metric.labels)]] += value
        if isinstance(metric, CounterMetric):
            counter = CounterMetricFamily(metric.name, metric.text, labels=metric.labels)
            for labels, value in values.items():
                counter.add_metric(labels, value, self._created)
            return counter
        gauge = GaugeMetricFamily(metric.name, metric.text, labels=metric.labels)
        for labels, value in values.items():
            gauge.add_metric(labels, value)
        return gauge

    def _histogram(self, metric: HistogramMetric, models: list[str]) -> HistogramMetricFamily:
        values = self._counters.totals(metric.kind)
        family = HistogramMetricFamily(metric.name, metric.text, labels=metric.labels)
        for model in models:
            counts = accumulate(values.get((model, bucket), 0) for bucket in metric.buckets)
            buckets = list(zip(metric.buckets, counts, strict=True))
            family.add_metric([model], buckets, values.get((model, "sum"), 0))
            family.add_sample(f"{metric.name}_created", {"model": model}, self._created)
        return family

    def _collect_processes(self) -> Iterator[prometheus_client.Metric]:
        """Yields the standard `process_` metrics, over this process and the workers together."""
        of_workers = defaultdict(list)
        for pid in self.workers:
            for family in ProcessCollector(pid=partial(int, pid), registry=None).collect():
                [sample] = family.samples
                of_workers[sample.name].append(sample.value)
                if sample.name == CPU_SECONDS:
                    self._cpu_seconds[pid] = max(sample.value, self._cpu_seconds.get(pid, 0))
        of_workers[CPU_SECONDS] = list(self._cpu_seconds.values())
        for family in ProcessCollector(registry=None).collect():
            [sample] = family.samples
            value = COMBINED_BY.get(sample.name, sum)([sample.value, *of_workers[sample.name]])
            family.samples = [sample._replace(value=value)]
            yield family


def without_key_series(exported: bytes) -> bytes:
    """Takes the keys' names out of metrics in Prometheus' text format."""
    note = b"# The series for each key are shown only to a scraper that sends a valid key.\n"
    return note + _KEY_SERIES.sub(b"", exported)
