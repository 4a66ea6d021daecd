"""Notices a long silence."""

import asyncio
from collections.abc import Callable

TICKS = 4


class Watchdog:
    """It counts ticks of the event loop's timer, not seconds. A loop that was itself held up has
    not read what came meanwhile, and must not take that for silence.
    """

    def __init__(self, seconds: float, on_silence: Callable[[], None]) -> None:
        self._interval = seconds / TICKS
        self._on_silence = on_silence
        self._ticks: int | None = None  # Since the last sign of life; None while stopped.
        self._is_ticking = False

    def start(self) -> None:
        """Does nothing if it is running."""
        if self._ticks is None:
            self.restart()

    def restart(self) -> None:
        self._ticks = 0
        if not self._is_ticking:
            self._schedule()

    def stop(self) -> None:
        self._ticks = None

    def _schedule(self) -> None:
        self._is_ticking = True
        asyncio.get_running_loop().call_later(self._interval, self._tick)

    def _tick(self) -> None:
        self._is_ticking = False
        if self._ticks is None:
            return
        self._ticks += 1
        if self._ticks > TICKS:  # The first may have come at once.
            self._ticks = None
            self._on_silence()
        else:
            self._schedule()
