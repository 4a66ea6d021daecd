"""The sentences that share a kind of search. Their state is arrays: no loop over rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dragoman.model.interface import ROW, Candidates, Plan
from dragoman.model.search.pool import Pool
from dragoman.model.search.query import Query
from dragoman.model.spec import Ints, TokenRules

FinishReason: TypeAlias = Literal["stop", "length"]


@dataclass(eq=False, slots=True)
class Search:
    """One sentence being decoded."""

    query: Query

    source: Ints = field(init=False)
    rows: Ints = field(init=False)  # Table rows: one for each beam, then the source's.
    source_slots: Ints = field(init=False)
    reported: int = field(init=False)  # Positions, from the first on.

    def __post_init__(self) -> None:
        self.source = np.frombuffer(self.query.source, np.int32)
        self.reported = self.forced

    @property
    def forced(self) -> int:
        """The steps that only feed the opening."""
        return len(self.query.opening.tokens) - 1

    @property
    def limit(self) -> int:
        return self.forced + self.query.max_new_tokens

    @property
    def most_slots(self) -> int:
        # A row takes its next slot before it is known whether it goes on.
        return len(self.source) + self.query.options.beam_size * (self.limit + 1)


class Hypothesis(NamedTuple):
    tokens: list[int]
    finish_reason: FinishReason
    score: float  # Normalised by length.


class Progress(NamedTuple):
    """Further tokens of a search's result. They are never taken back."""

    search: Search
    tokens: list[int]
    finish_reason: FinishReason | None
    log_probabilities: Sequence[float] = ()
    hypotheses: Sequence[Hypothesis] = ()  # Best first.


class RowHistory:
    """What each table row did at each position. Nothing here moves when beams are reordered."""

    def __init__(self, rows: int, max_length: int) -> None:
        self.slots = np.zeros((rows, max_length), np.int32)
        self.tokens = np.zeros((rows, max_length), np.int32)  # The token it went on with,
        self.origins = np.zeros((rows, max_length), np.int32)  # and the beam that proposed it.
        self.scores = np.zeros((rows, max_length), np.float32)  # For a scored search.


class Group(ABC):
    """Shapes: N sentences, K beams. Each array has the sentences along its first axis."""

    def __init__(self, beams: int, rules: TokenRules, history: RowHistory, slots: Pool) -> None:
        self.beams = beams
        self.rules = rules
        self.history = history
        self.searches: list[Search] = []
        self.records = np.zeros((0, beams), ROW)  # [N, K]: the next step's plan.
        self.state = np.zeros(0, np.dtype(self._layout(), align=True))  # [N]
        self._slots = slots
        # For how many more steps some row may be forced or have its end banned.
        self._restricted = 0

    def _first_state(self, searches: Sequence[Search]) -> NDArray[np.void]:
        state = np.zeros(len(searches), self.state.dtype)
        state["limit"] = [search.limit for search in searches]
        state["forced"] = [search.forced for search in searches]
        state["min_length"] = [search.query.options.min_length for search in searches]
        state["streamed"] = [search.query.streamed for search in searches]
        return state

    def _layout(self) -> list[Any]:
        counts = [(name, np.int32) for name in ("limit", "forced", "min_length")]
        return [*counts, ("streamed", np.bool_)]

    @abstractmethod
    def plan(self) -> Plan: ...

    @abstractmethod
    def advance(self, candidates: Candidates) -> list[Progress]:
        """Takes the answer to `plan`. Searches that it reports as finished must then be removed."""

    def add(self, searches: Sequence[Search]) -> None:
        rows = np.stack([search.rows for search in searches])
        records = np.zeros((len(searches), self.beams), ROW)
        records["token"] = [search.query.opening.tokens[:1] for search in searches]
        records["bans_end"] = [[search.query.options.min_length > 1] for search in searches]
        records["row"] = records["parent"] = rows[:, :-1]
        records["source_row"] = rows[:, -1:]
        records["source_length"] = [[len(search.source)] for search in searches]
        # A beam can lose at most one candidate to the end token and must still offer K.
        records["candidates"] = 1 if self.beams == 1 else self.beams + 1
        for name in ("no_repeat_ngram_size", "repetition_penalty"):
            records[name] = [[getattr(search.query.options, name)] for search in searches]
        for search in searches:
            if search.forced:
                self.history.tokens[search.rows[0], : search.forced] = search.query.opening.tokens[
                    1:
                ]
            self._restricted = max(self._restricted, search.forced, search.query.options.min_length)
        self._take_slots(records)
        self.searches += searches
        self.records = join(self.records, records)
        self.state = join(self.state, self._first_state(searches))

    def remove(self, searches: set[Search]) -> None:
        keep = np.array([search not in searches for search in self.searches])
        for index in np.flatnonzero(~keep):
            used = self.records["position"][index, 0] + 1
            self._slots.give_back(self.history.slots[self.records["row"][index], :used])
        self.searches = [search for search in self.searches if search not in searches]
        self.records = self.records.compress(keep, axis=0)
        self.state = self.state.compress(keep)

    def _take_slots(self, records: Plan) -> None:
        slots = self._slots.take(records.size).reshape(records.shape)
        records["slot"] = self.history.slots[records["row"], records["position"]] = slots

    def _forced(self) -> tuple[NDArray[np.intp], Ints] | None:
        """The sentences that are still within their opening, and the next token of each."""
        if not self._restricted:
            return None
        first = self.records[:, 0]
        forced = (first["position"] < self.state["forced"]).nonzero()[0]
        return forced, self.history.tokens[first["row"][forced], first["position"][forced]]

    def _go_on(self, tokens: Ints) -> None:
        """Moves every row to its next position, with these tokens [N, K]."""
        records = self.records
        self.history.tokens[records["row"], records["position"]] = records["token"] = tokens
        records["position"] += 1
        if self._restricted:
            self._restricted -= 1
            records["bans_end"] = records["position"] + 1 < self.state["min_length"][:, None]
        self._take_slots(records)


def join(*arrays: NDArray[np.void]) -> NDArray[np.void]:
    """Concatenates records as raw bytes, which NumPy copies far faster than field by field."""
    raw = np.dtype((np.void, arrays[0].itemsize))
    return np.concatenate([array.view(raw) for array in arrays]).view(arrays[0].dtype)
