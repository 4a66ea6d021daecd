"""What the HTTP process and the engine say to each other. Times are `time.monotonic()`."""

import pickle
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dragoman.model.backends.options import BackendOptions
from dragoman.model.search.group import FinishReason, Hypothesis
from dragoman.model.spec import Floats, Opening, SearchOptions


class Load(NamedTuple):
    """The first message. The answer is a list of `plan.Description`, or a line on what is wrong."""

    folders: list[Path]
    backend: BackendOptions
    memory_cache_bytes: int


class Sentence(NamedTuple):
    number: int  # Within its request.
    source: bytes  # int32 token ids: compact, and the cache's key as they are.
    max_new_tokens: int
    streamed: bool
    opening: Opening | None = None  # By default the start token alone.
    aligned: bool = False
    scored: bool = False  # These three are those of `search.group.Search`.
    ranked: bool = False
    seed: int | None = None
    targets: Sequence[list[int]] = ()  # Score these, each after the opening, and search nothing.


class Submit(NamedTuple):
    request: int
    tenant: str  # Requests share cached memory only with those of the same tenant.
    options: SearchOptions
    sentences: list[Sentence]
    model: int = 0  # Its place in `Load.folders`.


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


class Failure(NamedTuple):
    request: int
    code: Literal["out_of_memory", "internal_error", "not_ready"]
    cause: str = ""  # For the log.


class Step(NamedTuple):
    rows: int
    seconds: float  # Since the step before,
    continued: int  # which this many of the sentences were also in.


@dataclass
class Report:
    """What has happened to one model since the last report, and its state now."""

    model: int = 0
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


_LENGTH = struct.Struct("<I")


def frame(message: object) -> bytes:
    # Pickle is safe here: both ends of this private socket are our own processes.
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return _LENGTH.pack(len(body)) + body


def unframe(received: bytearray) -> Iterator[Any]:
    """Takes the whole messages off the front of `received`."""
    while len(received) >= _LENGTH.size:
        end = _LENGTH.size + _LENGTH.unpack_from(received)[0]
        if len(received) < end:
            return
        message = pickle.loads(received[_LENGTH.size : end])
        del received[:end]
        yield message
