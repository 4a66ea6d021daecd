"""Every metric, once. Any process counts in its own shared counters, and `scraping.py` adds up.

No label takes a value that a client chooses.
"""

from bisect import bisect_left

from dragoman.service.processes.counters import HELD, SharedCounters

SECONDS = (
    *(0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5),
    *(1.0, 2.0, 5.0, 10.0, 20.0, 60.0, 120.0, 300.0),
)
ROWS = tuple(float(2**n) for n in range(13))
ALL: list["Metric"] = []


class Metric:
    def __init__(self, name: str, text: str, *labels: str) -> None:
        self.name = f"dragoman_{name}"
        self.text = text
        self.labels = labels
        self.kind = self.name  # Of its shared counters.
        ALL.append(self)


class CounterMetric(Metric):
    def add(self, counters: SharedCounters, *labels: str, amount: float = 1) -> None:
        counters.add((self.kind, *labels), amount)


class GaugeMetric(Metric):
    """A value that one process sets, and that is zero once that process has ended.

    Labels beyond its own name parts of it, which are added up.
    """

    def __init__(self, name: str, text: str, *labels: str) -> None:
        super().__init__(name, text, *labels)
        self.kind = HELD + self.name

    def set(self, counters: SharedCounters, value: float, *labels: str) -> None:
        counters.set((self.kind, *labels), value)


class HistogramMetric(Metric):
    """A histogram for each model. A bucket's counter holds only what no lower one does."""

    def __init__(self, name: str, text: str, bounds: tuple[float, ...] = SECONDS) -> None:
        super().__init__(name, text, "model")
        self._bounds = bounds
        self.buckets = [*map(str, bounds), "+Inf"]

    def observe(self, counters: SharedCounters, value: float, model: str, times: int = 1) -> None:
        counters.add((self.kind, model, self.buckets[bisect_left(self._bounds, value)]), times)
        counters.add((self.kind, model, "sum"), value * times)


# Those with a `key` label must start with "key_", by which `scraping.py` hides them.
REQUESTS = CounterMetric(
    "requests", "HTTP requests: ok, cancelled, or an error's code.", "route", "outcome"
)
KEY_REQUESTS = CounterMetric("key_requests", "Those with a key.", "key", "outcome")
KEY_CHARACTERS = CounterMetric("key_characters", "What counts as usage.", "key")
JOBS = CounterMetric("jobs", "Attempts at jobs: done, failed, retried or cancelled.", "outcome")
JOBS_RUNNING = GaugeMetric("jobs_running", "Jobs here.")
DATABASE_UP = GaugeMetric("database_up", "0 while it cannot be used.")
ENGINE_RESTARTS = CounterMetric("engine_restarts", "Times the engine died or hung.")
WORKER_RESTARTS = CounterMetric("worker_restarts", "Times an HTTP worker died or hung.")
RELOADS = CounterMetric("reloads", "Reloads of the models: ok or failed.", "outcome")
RELOAD_FAILED = GaugeMetric("last_reload_failed", "1 from a failed reload until one succeeds.")

# From the pipeline.
FIRST_TOKEN = HistogramMetric("time_to_first_token_seconds", "Arrival to first token.")
QUEUE_TIME = HistogramMetric("request_queue_time_seconds", "Waiting to join the batch.")
LATENCY = HistogramMetric("e2e_request_latency_seconds", "Arrival to the whole reply.")
INPUT_TOKENS = CounterMetric("input_tokens", "Source tokens of answered requests.", "model")
OUTPUT_TOKENS = CounterMetric("output_tokens", "Target tokens of answered requests.", "model")
WARNINGS = CounterMetric(
    "sentence_warnings", "Sentences of answered requests that have a warning.", "model", "code"
)
SENTENCES = CounterMetric(
    "sentences_translated", "Sentences of answered requests.", "model", "version"
)
SENTENCES_WARNED = CounterMetric(
    "sentences_warned", "Those that have any warning.", "model", "version"
)

# From the engine.
INTER_TOKEN = HistogramMetric(
    "inter_token_latency_seconds", "Time between two tokens of a sentence."
)
ENCODE_TIME = HistogramMetric("encode_time_seconds", "One run of the encoder.")
BATCH_ROWS = HistogramMetric("batch_rows", "Rows in a step.", ROWS)
CACHE_HITS = CounterMetric("memory_cache_hits", "Sentences that skipped the encoder.", "model")
CACHE_MISSES = CounterMetric("memory_cache_misses", "Sentences that were encoded.", "model")
CACHE_BYTES = GaugeMetric("memory_cache_bytes", "Size of the cached encoder outputs.", "model")
RUNNING = GaugeMetric("sentences_running", "Sentences in the batch.", "model")
WAITING = GaugeMetric("sentences_waiting", "Sentences queued for the batch.", "model")
IN_FLIGHT = GaugeMetric("sentences_in_flight", "Running plus waiting: what to scale on.", "model")
SLOTS_USED = GaugeMetric("kv_slots_used", "Tokens whose keys and values are held.", "model")

# From the registry.
MODEL_LOADS = CounterMetric("model_loads", "Times the model was loaded.", "model")
MODEL_LOAD_FAILURES = CounterMetric(
    "model_load_failures", "Times it could not be fetched or loaded.", "model"
)
MODEL_EVICTIONS = CounterMetric("model_evictions", "Times it was unloaded to make room.", "model")
MODEL_INFO = GaugeMetric("model_info", "1 for the version that is served.", "model", "version")
MODEL_STATE = GaugeMetric("model_state", "1 for its state.", "model", "state")
MODEL_BYTES = GaugeMetric(
    "model_bytes", "What it counts towards the budgets, host and GPU together.", "model"
)
