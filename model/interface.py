"""The interface of a back end: what search asks of it, and what it gets back.

A back end keeps a pool of slots, each with one token's keys and values for every decoder layer (or
its state, in a recurrent decoder), and a table [rows, max_length] that lists a sequence's slots in
order. A sentence has one table row for its source and one for each beam. The caller decides
which rows and slots are used.

The device does its work in the order of the calls, and a call need not wait for it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from dragoman.model.pool import Pool
from dragoman.model.spec import Floats, Ints

T = TypeVar("T")
Later: TypeAlias = Callable[[], T]  # Waits for the device, if need be, and returns its result.

# One record for each row that advances by a token. Every field has four bytes.
ROW = np.dtype(
    [
        ("token", np.int32),  # Enters the decoder at `position`; its K/V go to `slot`.
        ("position", np.int32),
        ("slot", np.int32),
        ("row", np.int32),  # This table row takes over the first `position` slots of `parent`.
        ("parent", np.int32),
        ("source_row", np.int32),
        ("source_length", np.int32),
        # How many of the best next tokens to return. With several, scores are log-probabilities
        # and the penalty applies to those. With one, the penalty applies to raw logits and the
        # score means nothing: greedy search needs no softmax. Both follow `transformers`.
        ("candidates", np.int32),
        ("no_repeat_ngram_size", np.int32),
        ("repetition_penalty", np.float32),
        ("bans_end", np.int32),  # The sentence is still below its least length.
        # The rest is for rows with one candidate. If `scored`, the score is the token's
        # log-probability before any penalty or ban.
        ("scored", np.int32),
        # Above a temperature of zero, the token is drawn: it is the one at `chance`, from 0 to 1,
        # along the distribution that penalties, bans, temperature, top-k and top-p leave.
        ("top_k", np.int32),
        ("temperature", np.float32),
        ("top_p", np.float32),
        ("chance", np.float32),
    ]
)
Plan: TypeAlias = NDArray[np.void]


BONUS = np.dtype([("token", np.int32), ("value", np.float32)])


class Bonuses(NamedTuple):
    """What a step adds to some tokens' scores to choose or draw among them, after any penalty.

    The scores that it returns are without them. Values are finite, and a row names its tokens in
    rising order.
    """

    starts: Ints  # [rows + 1]: the plan's row i has the entries from starts[i] to starts[i + 1].
    entries: NDArray[np.void]  # Of the type `BONUS`.


class Candidates(NamedTuple):
    """Each row's best next tokens, best first: [rows, at least the plan's largest `candidates`].

    They are valid until their lane's next step. A row whose logits have overflowed has a first
    score that is not finite.
    """

    tokens: Ints
    scores: Floats


class Memory(Protocol):
    """The encoder's output for one source, [length, width], wherever the back end keeps it."""

    @property
    def nbytes(self) -> int: ...


@dataclass(frozen=True, kw_only=True)
class Capacity:
    """How much a back end can take at once."""

    rows: int  # In one step.
    slots: int
    source_tokens: int  # In one call of `encode` or `attach`; at least the model's max_length.
    beams: int
    lanes: int = 1  # Steps that may be under way at once, each with rows of its own.

    @property
    def table_rows(self) -> int:
        # Under greedy search every row has a source row of its own.
        return 2 * self.rows * self.lanes


@dataclass(frozen=True, kw_only=True)
class Description:
    """What a back end runs on and holds, for the log, `/v1/models` and the memory budget."""

    backend: str
    device: str
    precision: str
    kernels: str
    idle_bytes: int = 0  # What it holds of the host's memory between requests,
    device_bytes: int = 0  # and of a GPU's.
    device_budget: int = 0  # Of a GPU without a model: what all models' `device_bytes` may come to.
    notices: tuple[str, ...] = ()  # Why a faster way is not in use.
    details: tuple[str, ...] = ()  # For the log alone.


class Backend(Protocol):
    """Runs the model. A call that runs out of memory raises MemoryError and may be made again."""

    capacity: Capacity
    description: Description

    def slot_pool(self) -> Pool:
        """Returns the numbers of the slots for a batch. Other models may draw on them too."""

    def encode(self, sources: Sequence[Ints]) -> Sequence[Memory]:
        """Encodes the sources as one matrix, without padding."""

    def encoder_seconds(self) -> Later[float]:
        """Returns how long the device takes for the last call of `encode`."""

    def attach(self, memories: Sequence[Memory], rows: Ints, slots: Ints) -> None:
        """Projects each memory's cross-attention K/V into the next `slots`, listed in its row."""

    def launch(self, plan: Plan, bonuses: Bonuses | None = None) -> Later[Candidates]:
        """Starts a step. The plan stays as it is until the step's result has been asked for."""

    def take_unseen_seconds(self) -> float:
        """Returns what the caller's clock has missed of this model's cost since the last call.

        That is the device's time for the results that were read, less the time spent waiting for
        them, in which the device may have worked for other models. It is zero if all calls wait.
        """

    def attention(self, memories: Sequence[Memory], inputs: Sequence[Ints]) -> Sequence[Floats]:
        """Returns cross-attention when the decoder is fed these inputs.

        For each memory it is [len(its inputs), source length], averaged over the spec's aligning
        heads. Rows and slots are left alone.
        """

    def score(
        self,
        memories: Sequence[Memory],
        inputs: Sequence[Ints],
        given: Sequence[int],
        rough: bool = False,
    ) -> Sequence[Floats]:
        """Returns the log-probability of each input after the first `given`, at least one.

        If `rough`, they need be no more exact than a step's scores. Rows and slots are left alone.
        """

    def trim(self) -> None:
        """Frees what working memory it can. No row may be in use."""

    def is_usable(self) -> bool:
        """Says whether calls can still work after an error. If not, the process must end."""
