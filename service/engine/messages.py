"""What the engine and the other processes say to each other. Times are `time.monotonic()`.

The main process loads and unloads. Each *client*, a process with a pipeline, submits and cancels.
"""

import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from dragoman.model.backends.options import BackendOptions
from dragoman.model.interface import Description
from dragoman.model.search.group import FinishReason, Hypothesis
from dragoman.model.search.query import Query
from dragoman.model.spec import Floats

# A request's number is its client's process id times this, plus a count. So the engine knows from
# the number alone to whom an update goes.
REQUESTS_PER_CLIENT = 2**40
# A shared counter: 1 for the first engine, 2 for its successor, and 0 while none is running.
RUNNING_ENGINE = ("running engine",)


def model_key(name: str, first_lineup: int) -> str:
    """Returns what the engine and the leases call one version of a model."""
    return f"{name}\0{first_lineup}" if first_lineup else name


def model_name(key: str) -> str:
    return key.partition("\0")[0]


def accept_client(door: socket.socket) -> tuple[int, socket.socket]:
    """Returns the process id and the socket of the next client that has come through the door."""
    pid, [descriptor], _, _ = socket.recv_fds(door, 32, 1)
    return int(pid), socket.socket(fileno=descriptor)


class Load(NamedTuple):
    model: str  # The key by which all later messages know it.
    path: Path
    backend: BackendOptions
    memory_cache_bytes: int
    adapter: Path | None = None


class CheckDevice(NamedTuple):
    """Answered like a `Load` of no model, whose name is empty."""

    backend: BackendOptions
    model: str = ""


class Loading(NamedTuple):
    """The engine has begun a load."""


class Loaded(NamedTuple):
    """The answer to `Load`."""

    model: str
    result: Description | str  # Or a line on what is wrong.


class Unload(NamedTuple):
    model: str


class Submit(NamedTuple):
    request: int
    tenant: str  # Requests share cached memory only with those of the same tenant.
    model: str
    queries: dict[int, Query]  # By the number of each one's sentence within the request.
    is_job: bool = False  # A job, or a request of low priority, gives way to the others.


class Cancel(NamedTuple):
    request: int


class Outcome(NamedTuple):
    finish_reason: FinishReason
    admitted_at: float
    first_token_at: float
    encode_seconds: float
    cached: bool
    hypotheses: Sequence[Hypothesis] = ()
    # For the result and then each hypothesis: [tokens after the start token, source tokens].
    alignments: Sequence[Floats] = ()
    scores: Sequence[list[float]] = ()  # Each target's log-probabilities.


class Update(NamedTuple):
    """A sentence's newly settled tokens and, with the last of them, its outcome."""

    request: int
    sentence: int
    tokens: list[int]
    log_probabilities: Sequence[float]
    outcome: Outcome | None


FailureKind: TypeAlias = Literal["out_of_memory", "not_finite", "internal_error", "not_ready"]


class Failure(NamedTuple):
    request: int
    kind: FailureKind
    cause: str = ""  # For the log.


class Replies(NamedTuple):
    """All that one step has brought for one client."""

    updates: list[Update]
    failures: list[Failure]


class Step(NamedTuple):
    rows: int
    seconds: float  # Since the step before,
    continued: int  # which this many of the sentences were also in.


@dataclass
class Report:
    """What has happened to one model since the last report, and its state now."""

    model: str
    updates: list[Update] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    encode_seconds: list[float] = field(default_factory=list)
    cache_hits: int = 0
    cache_misses: int = 0

    running: int = 0
    waiting: int = 0
    cache_bytes: int = 0
    slots_used: int = 0
