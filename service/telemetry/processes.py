"""The standard `process_` metrics, over the main process and its HTTP workers together."""

from collections.abc import Iterable

from prometheus_client import Metric, ProcessCollector
from prometheus_client.registry import Collector

CPU_SECONDS = "process_cpu_seconds_total"
START_TIME = "process_start_time_seconds"  # The main process's; all others are sums.


class HttpProcesses(Collector):
    def __init__(self) -> None:
        self._main = ProcessCollector(registry=None)
        self._workers: dict[int, ProcessCollector] = {}  # By process id.
        self._last_seconds: dict[int, float] = {}
        self._seconds_of_ended = 0.0  # A counter must not fall when a worker ends.

    def add(self, pid: int) -> None:
        self._workers[pid] = ProcessCollector(pid=lambda: pid, registry=None)

    def remove(self, pid: int) -> None:
        del self._workers[pid]
        self._seconds_of_ended += self._last_seconds.pop(pid, 0)

    def collect(self) -> Iterable[Metric]:
        added: dict[str, float] = {}
        for pid, collector in self._workers.items():
            for family in collector.collect():
                [sample] = family.samples
                added[sample.name] = added.get(sample.name, 0) + sample.value
                if sample.name == CPU_SECONDS:
                    self._last_seconds[pid] = sample.value
        added[CPU_SECONDS] = sum(self._last_seconds.values()) + self._seconds_of_ended
        added[START_TIME] = 0
        for family in self._main.collect():
            [sample] = family.samples
            family.samples = [sample._replace(value=sample.value + added.get(sample.name, 0))]
            yield family
