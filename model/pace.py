"""The least rate of a download. One that is slower is abandoned, and tried once more."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

WINDOW_SECONDS = 20  # Also the longest silence.
LEAST_BYTES_PER_SECOND = 4000  # A telephone modem is faster.


class Pace:
    """Watches one response as its bytes arrive."""

    def __init__(self) -> None:
        self._since, self._bytes = time.monotonic(), 0

    def count(self, received: int) -> None:
        """Counts bytes, and raises `TimeoutError` after a window in which too few have come."""
        self._bytes += received
        if (seconds := time.monotonic() - self._since) < WINDOW_SECONDS:
            return
        if self._bytes < LEAST_BYTES_PER_SECOND * seconds:
            raise TimeoutError(f"it came at less than {LEAST_BYTES_PER_SECOND // 1000} kB a second")
        self._since, self._bytes = time.monotonic(), 0


def retry_if_slow(download: Callable[[], T], what: str) -> T:
    """Runs `download`, and again after a `TimeoutError`: a new connection often does better."""
    try:
        return download()
    except TimeoutError as error:
        log.warning("The download of %s was abandoned (%s), and is tried again.", what, error)
    return download()
