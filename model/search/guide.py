"""Turns each guided row's last tokens into its next step's bonuses, and those into scores."""

from collections.abc import Iterable

import numpy as np

from dragoman.model.interface import BONUS, Bonuses, Candidates, Plan
from dragoman.model.search.query import Context, Guide
from dragoman.model.spec import Floats

LARGEST_EXPONENT = 700  # Of a float64.


class GuidedSearch:
    """Follows the rows of one search through its guide."""

    def __init__(self, guide: Guide) -> None:
        self._guide = guide
        self._reach = max(1, *map(len, guide))
        self._sums: dict[Context, bytes] = {}  # By the longest context that applies.
        # By row: its last two positions, and its context at each. A beam's parent may already have
        # moved on in the same step.
        self._contexts: dict[tuple[int, int], tuple[int, Context]] = {}

    def advance(self, row: int, parent: int, position: int, token: int) -> bytes:
        """Notes the token that a row is fed, and returns its bonuses as `BONUS` records."""
        place = row, position % 2
        noted, context = self._contexts.get(place, (-1, ()))
        if noted != position:  # Or else the step is run again, and no longer names the parents.
            before = self._contexts[parent, (position - 1) % 2][1] if position else ()
            context = (*before, token)[-self._reach :]
            self._contexts[place] = position, context
        while context and context not in self._guide:
            context = context[1:]
        if context not in self._sums:
            self._sums[context] = self._sum(context)
        return self._sums[context]

    def _sum(self, context: Context) -> bytes:
        total: dict[int, float] = {}
        for start in range(len(context) + 1):
            for token, value in self._guide.get(context[start:], {}).items():
                total[token] = total.get(token, 0) + value
        return np.array(sorted(total.items()), BONUS).tobytes()


class GuidedRows:
    """The guided searches of a batch, each known by its source's row. Others cost no Python."""

    def __init__(self, table_rows: int) -> None:
        self._searches: dict[int, GuidedSearch] = {}
        self._is_guided = np.zeros(table_rows, np.bool_)

    def __bool__(self) -> bool:
        return bool(self._searches)

    def add(self, source_row: int, guide: Guide) -> None:
        self._searches[source_row] = GuidedSearch(guide)
        self._is_guided[source_row] = True

    def remove(self, source_rows: Iterable[int]) -> None:
        for source_row in source_rows:
            self._searches.pop(source_row, None)
            self._is_guided[source_row] = False

    def bonuses(self, plan: Plan) -> Bonuses | None:
        """Returns the bonuses for a step; None if it has none. It must see each of the steps."""
        guided = self._is_guided[plan["source_row"]].nonzero()[0]
        names = "source_row", "row", "parent", "position", "token"
        records = zip(*(plan[name][guided].tolist() for name in names), strict=True)
        parts = [self._searches[source_row].advance(*rest) for source_row, *rest in records]
        if not any(parts):
            return None
        counts = np.zeros(len(plan) + 1, np.int32)
        counts[guided + 1] = [len(part) // BONUS.itemsize for part in parts]
        return Bonuses(counts.cumsum(dtype=np.int32), np.frombuffer(b"".join(parts), BONUS))


def steered_scores(candidates: Candidates, bonuses: Bonuses, count: int) -> Floats:
    """Returns the log-probabilities [rows, count] of the first candidates, with their bonuses.

    They are normalised again, or a beam would gain by running on. The scores of a row without
    bonuses keep their bits.
    """
    starts, entries = bonuses
    own, entries = candidates.scores[:, :count], entries[starts[0] : starts[-1]]
    if not len(entries):
        return own
    # A row and a token make one key, so that a single search serves all rows.
    rows = np.arange(len(own), dtype=np.int64) << 32
    keys = rows.repeat(np.diff(starts)) + entries["token"]
    sought = rows[:, None] + candidates.tokens[:, :count]
    places = keys.searchsorted(sought).clip(max=len(keys) - 1)
    added = np.where(keys[places] == sought, entries["value"][places], 0).astype(np.float64)
    # What rewards add to the sum of the probabilities. Tokens that are not offered add little.
    gained = (np.exp(own, dtype=np.float64) * np.expm1(added.clip(0, LARGEST_EXPONENT))).sum(
        axis=1, keepdims=True
    )
    steered: Floats = (own + added - np.log1p(gained)).astype(np.float32)
    return steered
