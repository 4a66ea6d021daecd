"""The sentences that share a kind of search. Their state is arrays: no loop over rows."""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dragoman.model.interface import ROW, Bonuses, Candidates, Plan
from dragoman.model.pool import PoolAccount
from dragoman.model.search.query import Query
from dragoman.model.spec import Ints, TokenRules

FinishReason: TypeAlias = Literal["stop", "length"]
Indices: TypeAlias = NDArray[np.intp]


class Search:
    """One sentence being decoded."""

    __slots__ = ("forced", "limit", "most_slots", "query", "reported", "source")

    def __init__(self, query: Query) -> None:
        self.query = query
        self.source: Ints = np.frombuffer(query.source, np.int32)
        self.forced = len(query.opening.tokens) - 1  # The steps that only feed the opening.
        self.limit = self.forced + query.max_new_tokens
        # A row takes its next slot before it is known whether it goes on.
        self.most_slots = len(self.source) + query.options.beam_size * (self.limit + 1)
        self.reported = self.forced  # Positions, from the first on.


class Hypothesis(NamedTuple):
    """A finished beam."""

    tokens: list[int]
    finish_reason: FinishReason
    score: float  # Normalised by length.


class SearchUpdate(NamedTuple):
    """Further tokens of a search's result. They are never taken back."""

    search: Search
    tokens: list[int]
    finish_reason: FinishReason | None
    log_probabilities: Sequence[float] = ()
    hypotheses: Sequence[Hypothesis] = ()  # Best first.


class RowHistory:
    """What each table row did at each position. Nothing here moves when beams are reordered.

    Arrays are [positions, rows], so that a step touches few pages, whatever `max_length` is.
    """

    def __init__(self, rows: int, max_length: int) -> None:
        self.rows = rows
        self.slots = np.zeros((max_length, rows), np.int32)
        self.tokens = np.zeros((max_length, rows), np.int32)  # The token it went on with,
        self.parents = np.zeros((max_length, rows), np.int32)  # and the row that proposed it.
        self.scores = np.zeros((max_length, rows), np.float32)  # For a scored search.

    def places(self, records: Plan) -> Indices:
        """Returns where these records are at, as flat indices into any of the arrays."""
        places: Indices = records["position"].astype(np.intp) * self.rows + records["row"]
        return places

    def first_places(self, rows: Ints, counts: Ints) -> Indices:
        """Returns the flat indices of each row's first `counts` positions, row by row."""
        ends = counts.cumsum()
        positions = np.arange(ends[-1]) - (ends - counts).repeat(counts)
        places: Indices = positions * self.rows + rows.repeat(counts)
        return places


class SearchGroup(ABC):
    """Plans and advances the sentences that share a kind of search.

    Shapes: N sentences, K beams. Each array has the sentences along its first axis.
    """

    def __init__(
        self, beams: int, rules: TokenRules, history: RowHistory, slots: PoolAccount
    ) -> None:
        self.beams = beams
        self.rules = rules
        self.history = history
        self.searches: list[Search] = []
        self.records = np.zeros((0, beams), ROW)  # [N, K]: the next step's plan.
        self.state = np.zeros(0, np.dtype(self._layout(), align=True))  # [N]
        self._slots = slots
        self._places = np.zeros((0, beams), np.intp)  # Of the records, in the history.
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
    def plan(self) -> Plan:
        """Returns the records of the rows that take the next step."""

    @abstractmethod
    def advance(
        self, candidates: Candidates, bonuses: Bonuses | None
    ) -> tuple[list[SearchUpdate], Indices]:
        """Moves on by the answer to `plan`, and returns the updates and who has finished.

        Those are indices of searches, which are to be removed next. The `bonuses` are those by
        which the candidates were chosen.
        """

    def add(self, searches: Sequence[Search], rows: Ints, source_lengths: Ints) -> None:
        """Starts searches in the table's `rows` [N, K + 1]: each one's beams, then its source."""
        state, options = self._first_state(searches), [one.query.options for one in searches]
        first = np.zeros(len(searches), ROW)
        first["token"] = [search.query.opening.tokens[0] for search in searches]
        first["bans_end"] = state["min_length"] > 1
        first["source_row"], first["source_length"] = rows[:, -1], source_lengths
        # A beam can lose at most one candidate to the end token and must still offer K.
        first["candidates"] = 1 if self.beams == 1 else self.beams + 1
        first["no_repeat_ngram_size"] = [one.no_repeat_ngram_size for one in options]
        first["repetition_penalty"] = [one.repetition_penalty for one in options]
        records = first.repeat(self.beams).reshape(-1, self.beams)
        records["row"] = records["parent"] = rows[:, :-1]
        for index in state["forced"].nonzero()[0].tolist():
            forced = searches[index].query.opening.tokens[1:]
            self.history.tokens[: len(forced), rows[index, 0]] = forced
        restricted = np.maximum(state["forced"], state["min_length"]).max()
        self._restricted = max(self._restricted, int(restricted))
        places = self.history.places(records)
        self._take_slots(records, places)
        self.searches += searches
        self.records = join(self.records, records)
        self.state = join(self.state, state)
        self._places = np.concatenate([self._places, places])

    def find(self, searches: Container[Search]) -> Indices:
        return np.flatnonzero([search in searches for search in self.searches])

    def remove(self, indices: Indices) -> tuple[list[Search], Plan]:
        """Removes the searches at these rising indices, and returns them and their last records."""
        records = self.records.take(indices, axis=0)
        keep = np.ones(len(self.searches), np.bool_)
        keep[indices] = False
        self.records = self.records.compress(keep, axis=0)
        self.state = self.state.compress(keep)
        self._places = self._places.compress(keep, axis=0)
        return [self.searches.pop(index) for index in reversed(indices.tolist())], records

    def _take_slots(self, records: Plan, places: Indices) -> None:
        records["slot"] = slots = self._slots.take(records.size).reshape(records.shape)
        self.history.slots.put(places, slots)

    def _forced(self) -> tuple[Indices, Ints] | None:
        """Returns the sentences that are still within their opening, and the next token of each."""
        if not self._restricted:
            return None
        forced = (self.records["position"][:, 0] < self.state["forced"]).nonzero()[0]
        return forced, self.history.tokens.take(self._places[forced, 0])

    def _go_on(self, tokens: Ints) -> None:
        """Moves every row to its next position, with these tokens [N, K]."""
        records = self.records
        records["token"] = tokens
        self.history.tokens.put(self._places, tokens)
        records["position"] += 1
        self._places += self.history.rows
        if self._restricted:
            self._restricted -= 1
            records["bans_end"] = records["position"] + 1 < self.state["min_length"][:, None]
        self._take_slots(records, self._places)


def as_bytes(records: NDArray[np.void]) -> NDArray[np.void]:
    """Views records as plain bytes, which NumPy copies far faster than field by field."""
    return records.view(f"V{records.itemsize}")


def join(*arrays: NDArray[np.void]) -> NDArray[np.void]:
    """Concatenates arrays of records."""
    return np.concatenate([*map(as_bytes, arrays)]).view(arrays[0].dtype)
