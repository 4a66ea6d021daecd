"""Which lineup of models is the latest, and which are in use, as all processes see it.

A *lineup* is the list of offers as of one reload. A process holds a lineup and then looks whether
it is the latest. The registry publishes the next and then looks for holds. So at least one sees
the other, and no model of a held lineup is removed.
"""

from typing import NamedTuple

from dragoman.service.processes.counters import HELD, SharedCounters, fence
from dragoman.service.registry.offer import Offer

_LATEST, _HOLDS = ("latest lineup",), f"{HELD}lineup"
_ROUTES_BY = (f"{HELD}routes by lineup",)  # Its number plus one, as 0 is a process without any.


class Lineup(NamedTuple):
    number: int
    offers: list[Offer]


class LineupHolds:
    def __init__(self, counters: SharedCounters) -> None:
        self._counters = counters

    @property
    def latest(self) -> int:
        return int(self._counters.total(_LATEST))

    def publish(self, number: int) -> None:
        self._counters.set(_LATEST, number)
        fence()

    def hold_if_latest(self, number: int) -> bool:
        """Takes this process's first hold on a lineup, unless another has replaced it."""
        self.hold(number)
        fence()
        if not (is_latest := self.latest == number):
            self.release(number)
        return is_latest

    def hold(self, number: int) -> None:
        self._counters.add((_HOLDS, str(number)), 1)

    def release(self, number: int) -> None:
        self._counters.add((_HOLDS, str(number)), -1)

    def is_held_here(self, number: int) -> bool:
        return bool(self._counters.own.get((_HOLDS, str(number))))

    def is_any_held(self, numbers: range) -> bool:
        return any(self._counters.total((_HOLDS, str(number))) for number in numbers)

    def route_by(self, number: int) -> None:
        """Notes that this process gives the lineup to its new requests."""
        self._counters.set(_ROUTES_BY, number + 1)

    def do_all_route_by(self, number: int) -> bool:
        return all(file.get(_ROUTES_BY) in (0, number + 1) for file in self._counters.files)
