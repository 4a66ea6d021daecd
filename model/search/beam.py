"""Beam search that gives the results of `transformers.generate`, and can stream them.

Shapes: N sentences, K beams.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dragoman.model.interface import Candidates, Plan
from dragoman.model.search.group import FinishReason, Group, Hypothesis, Progress, Search
from dragoman.model.spec import Floats, Ints


class BeamGroup(Group):
    def _layout(self) -> list[Any]:
        return [
            *super()._layout(),
            ("uncounted", np.int32),  # Steps that are no part of a hypothesis's length.
            ("length_penalty", np.float32),
            ("running", np.float32, (self.beams,)),  # Sums of log-probabilities, best first.
            # The finished hypotheses, best first: each one's score, normalised by length, the beam
            # that it grew from, its length, and its last token with that token's own score.
            ("finished", np.float32, (self.beams,)),
            *((name, np.int32, (self.beams,)) for name in ("end_beam", "end_length", "end_token")),
            ("end_score", np.float32, (self.beams,)),
            *((name, np.bool_) for name in ("ranked", "stops_when_full", "stops_never")),
        ]

    def _first_state(self, searches: Sequence[Search]) -> NDArray[np.void]:
        state = super()._first_state(searches)
        options = [search.query.options for search in searches]
        state["uncounted"] = [search.query.opening.given - 1 for search in searches]
        state["ranked"] = [search.query.ranked for search in searches]
        state["length_penalty"] = [option.length_penalty for option in options]
        state["stops_when_full"] = [option.early_stopping is True for option in options]
        state["stops_never"] = [option.early_stopping == "never" for option in options]
        state["finished"] = -np.inf
        state["running"][:, 1:] = -np.inf  # All beams start alike, so only one is run.
        return state

    def plan(self) -> Plan:
        return self.records.ravel().compress((self.state["running"] > -np.inf).ravel())

    def advance(self, candidates: Candidates) -> list[Progress]:
        beams, state, records = self.beams, self.state, self.records
        sentence = np.arange(len(state))[:, None]
        lengths = records["position"][:, 0] + 1
        full = lengths == state["limit"]
        scores, own, tokens, origins = self._best_candidates(candidates, full)  # [N, 2K]
        counted = np.maximum(lengths - state["uncounted"], 1).astype(np.float32)

        ended = (tokens == self.rules.end) | full[:, None]
        if ended[:, :beams].any():  # An ending counts only if it ranks among the first K.
            divisor = counted ** state["length_penalty"]
            finished = np.where(ended[:, :beams], scores[:, :beams] / divisor[:, None], -np.inf)
            ends: dict[str, NDArray[Any]] = {
                "end_beam": origins,
                "end_token": tokens,
                "end_score": own,
            }
            self._finish(finished, ends | {"end_length": lengths[:, None].repeat(beams, 1)})

        kept = ended.argsort(axis=1, kind="stable")[:, :beams]
        state["running"] = np.where(full[:, None], -np.inf, scores[sentence, kept])
        origins = origins[sentence, kept]
        self.history.origins[records["row"], records["position"]] = origins
        self.history.scores[records["row"], records["position"]] = own[sentence, kept]
        records["parent"] = records["row"][sentence, origins]
        self._go_on(tokens[sentence, kept])

        done = self._done(counted)
        progress = [
            self._result(index) if done[index] else self._settled(index, int(lengths[index]))
            for index in (done | state["streamed"]).nonzero()[0].tolist()
        ]
        return [step for step in progress if step.tokens or step.finish_reason]

    def _best_candidates(
        self, candidates: Candidates, full: NDArray[np.bool_]
    ) -> tuple[Floats, Floats, Ints, NDArray[np.intp]]:
        """Each sentence's best 2K continuations over all its beams: sums, scores, tokens, beams."""
        running = self.state["running"]
        count, offered = len(running), self.beams + 1
        scores = np.full((count, self.beams, offered), -np.inf, np.float32)
        tokens = np.zeros(scores.shape, np.int32)
        live = running > -np.inf
        scores[live], tokens[live] = candidates.scores[:, :offered], candidates.tokens[:, :offered]
        if self.rules.forces_end and full.any():
            scores[full] = -np.inf
            scores[full, :, 0], tokens[full, :, 0] = 0, self.rules.end
        if forced := self._forced():
            scores[forced[0]] = -np.inf
            scores[forced[0], 0, 0], tokens[forced[0], 0, 0] = 0, forced[1]
        sums = (scores + running[:, :, None]).reshape(count, -1)
        order = (-sums).argsort(axis=1, kind="stable")[:, : 2 * self.beams]
        best, flat = (np.arange(count)[:, None], order), (count, -1)
        return sums[best], scores.reshape(flat)[best], tokens.reshape(flat)[best], order // offered

    def _finish(self, scores: Floats, ends: dict[str, NDArray[Any]]) -> None:
        """Enters `scores` [N, K], with their other fields, into the pools of the finished."""
        state, beams = self.state, self.beams
        better = (scores.max(axis=1) > state["finished"][:, -1]).nonzero()[0]
        merged = np.concatenate([state["finished"][better], scores[better]], axis=1)
        best = np.arange(len(better))[:, None], (-merged).argsort(axis=1, kind="stable")[:, :beams]
        state["finished"][better] = merged[best]
        for name, values in ends.items():
            joined = np.concatenate([state[name][better], values[better, :beams]], axis=1)
            state[name][better] = joined[best]

    def _done(self, lengths: Floats) -> NDArray[np.bool_]:
        state = self.state
        running, penalty = state["running"][:, 0], state["length_penalty"]
        best, worst = state["finished"][:, 0], state["finished"][:, -1]
        at_present = running / lengths**penalty
        # Sums only fall, so no running beam can ever score more than this.
        longest = (state["limit"] - state["uncounted"]).astype(np.float32)
        at_most = np.maximum(at_present, running / longest**penalty)
        hopeful = np.where(state["stops_never"], at_most, at_present) > worst
        enough = state["stops_when_full"] & (worst > -np.inf)
        done: NDArray[np.bool_] = enough | ~hopeful | ((at_most < best) & ~state["ranked"])
        return done

    def _path(self, search: Search, beam: int, span: slice) -> tuple[list[int], list[float]]:
        """Tokens and scores, within the span, of the hypothesis that `beam` held at its end."""
        rows, beams = search.rows[:-1], []
        for origins in reversed(self.history.origins[rows, span].T.tolist()):
            beams.append(beam)
            beam = origins[beam]
        places = rows[beams[::-1]], np.arange(span.start, span.stop)
        return self.history.tokens[places].tolist(), self.history.scores[places].tolist()

    def _ending(
        self, index: int, rank: int, first: int
    ) -> tuple[list[int], FinishReason, list[float]]:
        """A finished hypothesis, from the position `first` on."""
        search, state = self.searches[index], self.state[index]
        length, last = int(state["end_length"][rank]), int(state["end_token"][rank])
        span = slice(first, max(first, length - 1))
        tokens, scores = self._path(search, int(state["end_beam"][rank]), span)
        stopped = last == self.rules.end and not (self.rules.forces_end and length == search.limit)
        scores.append(float(state["end_score"][rank]))
        return [*tokens, last], "stop" if stopped else "length", scores

    def _result(self, index: int) -> Progress:
        search = self.searches[index]
        tokens, reason, scores = self._ending(index, 0, search.reported)
        hypotheses = [
            Hypothesis(*self._ending(index, rank, search.forced)[:2], score)
            for rank, score in enumerate(self.state["finished"][index].tolist())
            if search.query.ranked and score > -np.inf
        ]
        return Progress(search, tokens, reason, scores if search.query.scored else (), hypotheses)

    def _settled(self, index: int, length: int) -> Progress:
        """The prefix that all live beams and the best finished hypothesis share."""
        search, state = self.searches[index], self.state[index]
        origins = self.history.origins[search.rows[:-1], search.reported : length].tolist()
        beams = set((state["running"] > -np.inf).nonzero()[0].tolist())
        # Where the finished one left the beams; -1 if there is none.
        branch = int(state["end_length"][0]) - 1
        while length > search.reported and (len(beams) > 1 or 0 <= branch < length):
            length -= 1
            beams = {origins[beam][length - search.reported] for beam in beams}
            if length == branch:
                beams.add(int(state["end_beam"][0]))
        if length <= search.reported:
            return Progress(search, [], None)
        tokens, scores = self._path(search, beams.pop(), slice(search.reported, length))
        search.reported = length
        return Progress(search, tokens, None, scores if search.query.scored else ())
