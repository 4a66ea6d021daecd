"""Which models are loaded, and which are in use, as all processes see it in the shared counters.

A request takes its lease and then looks whether the model is loaded. The registry marks a model as
unloaded and then looks for leases. So at least one sees the other, and a leased model stays.
"""

import time

from dragoman.service.processes.counters import HELD, SharedCounters, fence

_LEASES, _LOADED, _LAST_USE = f"{HELD}leases", "model loaded", "model last used"


class Leases:
    def __init__(self, counters: SharedCounters) -> None:
        self._counters = counters

    def take(self, model: str) -> bool:
        """Leases a model, and returns whether it is loaded."""
        self._counters.add((_LEASES, model), 1)
        fence()
        return bool(self._counters.total((_LOADED, model)))

    def give_back(self, model: str) -> None:
        self._counters.add((_LEASES, model), -1)
        self._counters.set((_LAST_USE, model), time.monotonic())

    def last_use(self, model: str) -> float:
        return max(file.get((_LAST_USE, model)) for file in self._counters.files)

    def mark_loaded(self, model: str) -> None:
        self._counters.set((_LAST_USE, model), time.monotonic())
        self._counters.set((_LOADED, model), 1)

    def mark_unloaded(self, model: str) -> None:
        self._counters.set((_LOADED, model), 0)

    def withdraw(self, model: str) -> bool:
        """Marks a loaded model as unloaded unless it is leased, and returns whether it did."""
        self.mark_unloaded(model)
        fence()
        if self._counters.total((_LEASES, model)):
            self._counters.set((_LOADED, model), 1)
            return False
        return True
