"""The standard `process_` metrics, over the main process and its HTTP workers together."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from prometheus_client import Metric, ProcessCollector
from prometheus_client.registry import Collector

CPU_SECONDS = "process_cpu_seconds_total"
# All others are sums. Descriptors run out in each process by itself.
COMBINED_BY: dict[str, Callable[[list[float]], float]] = {
    "process_start_time_seconds": min,
    "process_open_fds": max,
    "process_max_fds": min,
}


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
        of_workers = defaultdict(list)
        for pid, collector in self._workers.items():
            for family in collector.collect():
                [sample] = family.samples
                of_workers[sample.name].append(sample.value)
                if sample.name == CPU_SECONDS:
                    self._last_seconds[pid] = sample.value
        of_workers[CPU_SECONDS] = [*self._last_seconds.values(), self._seconds_of_ended]
        for family in self._main.collect():
            [sample] = family.samples
            combine = COMBINED_BY.get(sample.name, sum)
            family.samples = [
                sample._replace(value=combine([sample.value, *of_workers[sample.name]]))
            ]
            yield family
