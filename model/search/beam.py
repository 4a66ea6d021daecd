"""Beam search that gives the results of `transformers.generate`, and can stream them.

Shapes: N sentences, K beams.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dragoman.model.interface import Bonuses, Candidates, Plan
from dragoman.model.search.group import (
    FinishReason,
    Hypothesis,
    Indices,
    Search,
    SearchGroup,
    SearchUpdate,
    as_bytes,
)
from dragoman.model.search.guide import steered_scores
from dragoman.model.spec import Floats, Ints

# A finished hypothesis.
ENDING = np.dtype(
    [
        ("score", np.float32),  # Normalised by length.
        ("row", np.int32),  # That it grew from.
        ("length", np.int32),
        ("token", np.int32),  # Its last,
        ("token_score", np.float32),  # with that token's own score.
    ]
)


class BeamGroup(SearchGroup):
    """The sentences that are searched with K beams each."""

    _drops_beams = False  # Some search has had a margin since the group was last empty.
    _planned: Indices | None = None  # The beams in the last plan, as flat indices; None for all.

    def _layout(self) -> list[Any]:
        return [
            *super()._layout(),
            ("uncounted", np.int32),  # Steps that are no part of a hypothesis's length.
            ("length_penalty", np.float32),
            ("margin", np.float32),
            ("last_divisor", np.float32),  # What normalises a hypothesis of the greatest length.
            ("running", np.float32, (self.beams,)),  # Sums of log-probabilities, best first.
            ("finished", ENDING, (self.beams,)),  # Best first.
            *((name, np.bool_) for name in ("ranked", "stops_when_full", "stops_never")),
        ]

    def _first_state(self, searches: Sequence[Search]) -> NDArray[np.void]:
        state = super()._first_state(searches)
        options = [search.query.options for search in searches]
        state["uncounted"] = [search.query.opening.given - 1 for search in searches]
        state["ranked"] = [search.query.ranked for search in searches]
        state["length_penalty"] = [option.length_penalty for option in options]
        state["margin"] = [option.beam_margin for option in options]
        has_margin = any(option.beam_margin < np.inf for option in options)
        self._drops_beams = has_margin or (self._drops_beams and bool(self.searches))
        longest = (state["limit"] - state["uncounted"]).astype(np.float32)
        state["last_divisor"] = longest ** state["length_penalty"]
        state["stops_when_full"] = [option.early_stopping is True for option in options]
        state["stops_never"] = [option.early_stopping == "never" for option in options]
        state["finished"]["score"] = -np.inf
        state["running"][:, 1:] = -np.inf  # All beams start alike, so only one is run.
        return state

    def plan(self) -> Plan:
        records = self.records.ravel()
        running = (self.state["running"].ravel() > -np.inf).nonzero()[0]
        self._planned = running if len(running) < len(records) else None
        return records if self._planned is None else records.take(running)

    def advance(
        self, candidates: Candidates, bonuses: Bonuses | None
    ) -> tuple[list[SearchUpdate], Indices]:
        beams, state, records = self.beams, self.state, self.records
        lengths = records["position"][:, 0] + 1
        full = lengths == state["limit"]
        own, tokens = self._offers(candidates, full)  # [N, K * (K + 1)], as are the sums.
        steered = own
        if bonuses:
            scores = steered_scores(candidates, bonuses, beams + 1)
            steered, _ = self._offers(candidates._replace(scores=scores), full)
        sums = steered + state["running"].repeat(beams + 1, axis=1)
        if self._drops_beams:  # Their rows are then left out of the plan.
            sums[sums < (sums.max(axis=1) - state["margin"])[:, None]] = -np.inf
        counted = np.maximum(lengths - state["uncounted"], 1).astype(np.float32)
        divisors = counted ** state["length_penalty"]

        # Flat indices into those, of each sentence's best 2K offers.
        best = _falling_order(sums)[:, : 2 * beams]
        kept = best[:, :beams].copy()
        has_ending = full.copy()
        has_ending[(tokens.take(kept.ravel()) == self.rules.end).nonzero()[0] // beams] = True
        if len(ending := has_ending.nonzero()[0]):
            # An ending counts only if it ranks among the first K. Later offers take its place.
            best = best[ending]
            ended = (tokens.take(best) == self.rules.end) | full[ending, None]
            first = best[:, :beams]
            normalised = sums.take(first) / divisors[ending, None]
            ends = np.empty(first.shape, ENDING)
            ends["score"] = np.where(ended[:, :beams], normalised, -np.inf)
            ends["row"], ends["length"] = self._rows_of(first), lengths[ending, None]
            ends["token"], ends["token_score"] = tokens.take(first), own.take(first)
            self._finish(ending, ends)
            going_on = ended.argsort(axis=1, kind="stable")[:, :beams]
            kept[ending] = best[np.arange(len(ending))[:, None], going_on]

        running = sums.take(kept)
        running[full] = -np.inf
        state["running"] = running
        records["parent"] = parents = self._rows_of(kept)
        self.history.parents.put(self._places, parents)
        self.history.scores.put(self._places, own.take(kept))
        self._go_on(tokens.take(kept))

        done = self._done(divisors)
        progress = [
            self._result(index) if done[index] else self._settled(index, int(lengths[index]))
            for index in (done | state["streamed"]).nonzero()[0].tolist()
        ]
        return [step for step in progress if step.tokens or step.finish_reason], done.nonzero()[0]

    def _offers(self, candidates: Candidates, full: NDArray[np.bool_]) -> tuple[Floats, Ints]:
        """Returns the scores and tokens of each beam's K + 1 continuations, by sentence."""
        count, offered = len(self.state), self.beams + 1
        # A beam that has not run offers no token, as 0 may be the end. Its sum is minus infinity.
        scores = np.zeros((count, self.beams, offered), np.float32)
        tokens = np.full(scores.shape, -1, np.int32)
        planned = slice(None) if self._planned is None else self._planned
        scores.reshape(-1, offered)[planned] = candidates.scores[:, :offered]
        tokens.reshape(-1, offered)[planned] = candidates.tokens[:, :offered]
        if self.rules.forces_end and full.any():
            scores[full] = -np.inf
            scores[full, :, 0], tokens[full, :, 0] = 0, self.rules.end
        if forced := self._forced():
            scores[forced[0]] = -np.inf
            scores[forced[0], 0, 0], tokens[forced[0], 0, 0] = 0, forced[1]
        return scores.reshape(count, -1), tokens.reshape(count, -1)

    def _rows_of(self, offers: Indices) -> Ints:
        """Returns the table rows that made the offers at these flat indices."""
        rows: Ints = self.records["row"].take(offers // (self.beams + 1))
        return rows

    def _finish(self, sentences: Indices, ends: NDArray[np.void]) -> None:
        """Enters endings [len(sentences), K] into the pools of the finished."""
        pools = self.state["finished"]
        scores = np.concatenate([pools["score"][sentences], ends["score"]], axis=1)
        best = (-scores).argsort(axis=1, kind="stable")[:, : self.beams]
        joined = np.concatenate([as_bytes(pools)[sentences], as_bytes(ends)], axis=1)
        as_bytes(pools)[sentences] = joined[np.arange(len(sentences))[:, None], best]

    def _done(self, divisors: Floats) -> NDArray[np.bool_]:
        """Says which sentences are finished: they have enough hypotheses, or no beam can win."""
        state = self.state
        running = state["running"][:, 0]
        finished = state["finished"]["score"]
        best, worst = finished[:, 0], finished[:, -1]
        at_present = running / divisors
        # Sums only fall, so no running beam can ever score more than this.
        at_most = np.maximum(at_present, running / state["last_divisor"])
        hopeful = np.where(state["stops_never"], at_most, at_present) > worst
        enough = state["stops_when_full"] & (worst > -np.inf)
        done: NDArray[np.bool_] = enough | ~hopeful | ((at_most < best) & ~state["ranked"])
        return done

    def _path(
        self, search: Search, row: int, start: int, stop: int
    ) -> tuple[list[int], list[float]]:
        """Returns tokens and any scores, from `start`, of the beam that `row` held at `stop`."""
        history, places = self.history, []
        parents = history.parents.ravel().data  # Quicker to index than an array.
        for position in range((stop - 1) * history.rows, (start - 1) * history.rows, -history.rows):
            places.append(position + row)
            row = parents[position + row]
        path = np.array(places[::-1], np.intp)
        scores = history.scores.take(path).tolist() if search.query.scored else []
        return history.tokens.take(path).tolist(), scores

    def _ending(
        self, index: int, rank: int, first: int
    ) -> tuple[list[int], FinishReason, list[float]]:
        """Returns a hypothesis's tokens, reason and scores, from the position `first` on."""
        search = self.searches[index]
        _, row, length, last, last_score = self.state["finished"].item(index, rank)
        tokens, scores = self._path(search, row, first, length - 1)
        tokens.append(last)
        if search.query.scored:
            scores.append(last_score)
        stopped = last == self.rules.end and not (self.rules.forces_end and length == search.limit)
        return tokens, "stop" if stopped else "length", scores

    def _result(self, index: int) -> SearchUpdate:
        search = self.searches[index]
        ranking = self.state["finished"]["score"][index].tolist() if search.query.ranked else []
        hypotheses = [
            Hypothesis(*self._ending(index, rank, search.forced)[:2], score)
            for rank, score in enumerate(ranking)
            if score > -np.inf
        ]
        return SearchUpdate(search, *self._ending(index, 0, search.reported), hypotheses)

    def _settled(self, index: int, length: int) -> SearchUpdate:
        """Reports what is new of the prefix that live beams and the best finished one share."""
        search, state, parents = self.searches[index], self.state[index], self.history.parents
        rows = set(self.records["row"][index, state["running"] > -np.inf].tolist())
        best = state["finished"][0]
        # Where it left the beams; -1 if none has finished.
        branch = int(best["length"]) - 1
        while length > search.reported and (len(rows) > 1 or 0 <= branch < length):
            length -= 1
            rows = {parents.item(length, row) for row in rows}
            if length == branch:
                rows.add(int(best["row"]))
        if length <= search.reported:
            return SearchUpdate(search, [], None)
        tokens, scores = self._path(search, rows.pop(), search.reported, length)
        search.reported = length
        return SearchUpdate(search, tokens, None, scores)


def _falling_order(values: Floats) -> Indices:
    """Sorts each row of [N, M], equal values in their order, and gives flat indices."""
    # A plain sort of integers takes a third of the time of a stable argsort. So each value becomes
    # an integer that falls as it rises, with its index in the lower half.
    bits = (0 - values).view(np.int32)  # Unlike negating, this makes one zero of the two.
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32
    keys += np.arange(values.size).reshape(values.shape)
    keys.sort(axis=1)
    order: Indices = keys & 0xFFFFFFFF
    return order
