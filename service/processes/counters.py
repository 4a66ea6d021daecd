"""Named numbers in shared memory, which all processes of a server read and none waits for.

Limits, leases, usage and metrics are all such counters. Each process writes only its own file, and
a counter's total is the sum over all files. So there is no lock that a killed or stopped process
could hold, and what a process has counted outlives it.
"""

import errno
import json
import mmap
import os
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

CounterName: TypeAlias = tuple[str, ...]  # Its kind, and then its labels.
HELD = "held "  # Counters whose kind starts with this go back to zero when their process ends.
_WORD, _FIRST_SIZE = 8, 2**16  # Bytes.


def fence() -> None:
    """Makes this process's earlier writes visible to the others before it reads again.

    Python has no instruction for that, but releasing a lock and then taking it has the effect.
    """
    lock = threading.Lock()
    lock.acquire()
    lock.release()
    lock.acquire()


class CounterFile:
    """One process's counters, as a file in memory that only grows.

    It consists of doubles, each of which is read and written whole. The first says how many
    follow. A counter is its name's length in words, that name as JSON, and its value.
    """

    def __init__(self, descriptor: int | None = None) -> None:
        """Makes a new file, or opens one that this process has inherited."""
        self.descriptor = _new_file() if descriptor is None else descriptor
        self._positions: dict[CounterName, int] = {}
        self._names_by_kind = defaultdict[str, list[CounterName]](list)
        self._words_read = 0
        self._map()

    def get(self, name: CounterName) -> float:
        if self._words[0] != self._words_read:
            self._read_new_names()
        position = self._positions.get(name)
        return self._words[position] if position else 0

    def items(self, kind: str) -> Iterator[tuple[CounterName, float]]:
        """Yields the names and values of all counters of one kind."""
        self._read_new_names()
        for name in self._names_by_kind[kind]:
            yield name, self._words[self._positions[name]]

    def add(self, name: CounterName, amount: float) -> None:
        position = self._positions.get(name) or self._create(name)
        self._words[position] += amount

    def set(self, name: CounterName, value: float) -> None:
        position = self._positions.get(name) or self._create(name)
        self._words[position] = value

    def release_holds(self) -> None:
        """Zeroes what the file's process held. Call it only once that process has ended."""
        self._read_new_names()
        for name, position in self._positions.items():
            if name[0].startswith(HELD):
                self._words[position] = 0

    def close(self) -> None:
        """Closes the descriptor, once. The counters stay readable."""
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def _create(self, name: CounterName) -> int:
        """Returns the position of the counter's value, appending it unless a predecessor has."""
        self._read_new_names()
        if name not in self._positions:
            text = json.dumps(name).encode()
            start, length = 1 + self._words_read, -(-len(text) // _WORD)
            value_at = start + 1 + length
            if value_at >= len(self._words):
                _resize(self.descriptor, 2 * _WORD * value_at)
                self._map()
            self._words[start], self._words[value_at] = length, 0
            self._memory[_WORD * (start + 1) : _WORD * value_at] = text.ljust(_WORD * length)
            fence()  # No reader may find it before it is whole.
            self._words[0] = value_at
            self._read_new_names()
        return self._positions[name]

    def _read_new_names(self) -> None:
        words_written = int(self._words[0])
        fence()
        if words_written >= len(self._words):
            self._map()
        while self._words_read < words_written:
            start = 1 + self._words_read
            value_at = start + 1 + int(self._words[start])
            name = tuple(json.loads(self._memory[_WORD * (start + 1) : _WORD * value_at]))
            self._positions[name] = self._words_read = value_at
            self._names_by_kind[name[0]].append(name)

    def _map(self) -> None:
        self._memory = mmap.mmap(self.descriptor, 0)
        self._words = memoryview(self._memory).cast("d")


class SharedCounters:
    """The counters of all processes, as one of them sees them. It changes only its own."""

    def __init__(self, own: CounterFile, others: Sequence[CounterFile] = ()) -> None:
        self.own = own
        self.files = [own, *others]
        self.add, self.set = own.add, own.set

    def total(self, name: CounterName) -> float:
        total = 0.0
        for file in self.files:
            total += file.get(name)
        return total

    def totals(self, kind: str) -> dict[tuple[str, ...], float]:
        """Returns the totals of all counters of one kind, by their labels."""
        totals = defaultdict[tuple[str, ...], float](float)
        for file in self.files:
            for name, value in file.items(kind):
                totals[name[1:]] += value
        return totals

    def claim(self, names: Sequence[CounterName], amount: int, fits: Callable[[int], bool]) -> bool:
        """Adds `amount` to the counters if it fits, and returns whether it did.

        `fits` reads the totals, and is told how much of `amount` they already include. It is asked
        again once the claim is visible. Of two processes that claim at once, at least one then sees
        the other, steps back and starts again, so together they never pass a limit.
        """
        while fits(0):
            for name in names:
                self.add(name, amount)
            fence()
            if fits(amount):
                return True
            for name in names:
                self.add(name, -amount)
            fence()
        return False


def _new_file() -> int:
    if hasattr(os, "memfd_create"):  # It needs no folder that can be written.
        descriptor = os.memfd_create("dragoman-counters")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    _resize(descriptor, _FIRST_SIZE)
    return descriptor


def _resize(descriptor: int, size: int) -> None:
    try:
        os.ftruncate(descriptor, size)
    except OSError as error:
        if error.errno == errno.EFBIG:
            raise OSError(f"Shared memory needs a file of {size} bytes; raise ulimit -f.") from None
        raise
