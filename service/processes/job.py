"""What a pool and its workers say to each other."""

import signal
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

OUT_OF_TIME = signal.SIGPROF  # The kernel ends a worker with it, even inside C code.


class Job(NamedTuple):
    function: Callable[..., Any]  # Of a module's top level, so that it can be pickled.
    arguments: tuple[Any, ...]
    expected: type[Exception]  # Such errors reach the caller as they are.
    max_bytes: int
    max_seconds: float


class Result(NamedTuple):
    kind: Literal["returned", "raised", "failed", "out_of_memory"]
    value: Any = None  # What was returned, the expected error, or another error's stack.
    seconds: float = 0
