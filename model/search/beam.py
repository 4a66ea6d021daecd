"""Beam search that gives the results of `transformers.generate`, and can stream them.

Shapes: N sentences, K beams.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dragoman.model.plan import Candidates, Plan
from dragoman.model.search.group import Group, Progress, Search
from dragoman.model.spec import Floats, Ints


class BeamGroup(Group):
    def _first_state(self, searches: Sequence[Search]) -> NDArray[np.void]:
        layout = [
            ("limit", np.int32),
            ("length_penalty", np.float32),
            ("running", np.float32, (self.beams,)),  # Sums of log-probabilities, best first.
            ("finished", np.float32, (self.beams,)),  # Normalised by length, best first.
            # The best finished hypothesis: the beam that it grew from, its length and last token.
            ("best_beam", np.int32),
            ("best_length", np.int32),
            ("best_token", np.int32),
            ("streamed", np.bool_),
            ("stops_when_full", np.bool_),
            ("stops_never", np.bool_),
        ]
        state = np.zeros(len(searches), np.dtype(layout, align=True))
        options = [search.options for search in searches]
        state["limit"] = [search.max_new_tokens for search in searches]
        state["streamed"] = [search.streamed for search in searches]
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
        scores, tokens, origins = self._best_candidates(candidates, full)  # [N, 2K]

        ended = (tokens == self.rules.end) | full[:, None]
        if ended[:, :beams].any():  # An ending counts only if it ranks among the first K.
            divisor = lengths.astype(np.float32) ** state["length_penalty"]
            finished = np.where(ended[:, :beams], scores[:, :beams] / divisor[:, None], -np.inf)
            self._finish(finished, tokens, origins, lengths)

        kept = ended.argsort(axis=1, kind="stable")[:, :beams]
        state["running"] = np.where(full[:, None], -np.inf, scores[sentence, kept])
        origins = origins[sentence, kept]
        self.trail.origins[records["row"], records["position"]] = origins
        records["parent"] = records["row"][sentence, origins]
        self._go_on(tokens[sentence, kept])

        done = self._done(lengths)
        progress = [
            self._result(index) if done[index] else self._settled(index, int(lengths[index]))
            for index in (done | state["streamed"]).nonzero()[0].tolist()
        ]
        return [step for step in progress if step.tokens or step.finish_reason]

    def _best_candidates(
        self, candidates: Candidates, full: NDArray[np.bool_]
    ) -> tuple[Floats, Ints, NDArray[np.intp]]:
        """Each sentence's best 2K continuations over all its beams: sums, tokens and beams."""
        running = self.state["running"]
        count, offered = len(running), self.beams + 1
        scores = np.full((count, self.beams, offered), -np.inf, np.float32)
        tokens = np.zeros(scores.shape, np.int32)
        live = running > -np.inf
        scores[live], tokens[live] = candidates.scores[:, :offered], candidates.tokens[:, :offered]
        if self.rules.forces_end and full.any():
            scores[full] = -np.inf
            scores[full, :, 0], tokens[full, :, 0] = 0, self.rules.end
        sums = (scores + running[:, :, None]).reshape(count, -1)
        order = (-sums).argsort(axis=1, kind="stable")[:, : 2 * self.beams]
        sentence = np.arange(count)[:, None]
        return sums[sentence, order], tokens.reshape(count, -1)[sentence, order], order // offered

    def _finish(
        self, scores: Floats, tokens: Ints, origins: NDArray[np.intp], lengths: Ints
    ) -> None:
        """Enters `scores` [N, K] into the pools of finished hypotheses."""
        state = self.state
        better = (scores.max(axis=1) > state["finished"][:, 0]).nonzero()[0]
        rank = scores[better].argmax(axis=1)
        state["best_beam"][better] = origins[better, rank]
        state["best_token"][better] = tokens[better, rank]
        state["best_length"][better] = lengths[better]
        merged = np.sort(np.concatenate([state["finished"], scores], axis=1), axis=1)
        state["finished"] = merged[:, : -self.beams - 1 : -1]

    def _done(self, lengths: Ints) -> NDArray[np.bool_]:
        state = self.state
        running, penalty = state["running"][:, 0], state["length_penalty"]
        best, worst = state["finished"][:, 0], state["finished"][:, -1]
        at_present = running / lengths.astype(np.float32) ** penalty
        # Sums only fall, so no running beam can ever score more than this.
        at_most = np.maximum(at_present, running / state["limit"].astype(np.float32) ** penalty)
        hopeful = np.where(state["stops_never"], at_most, at_present) > worst
        enough = state["stops_when_full"] & (worst > -np.inf)
        done: NDArray[np.bool_] = enough | ~hopeful | (at_most < best)
        return done

    def _path(self, search: Search, beam: int, length: int) -> list[int]:
        """The unreported tokens of the hypothesis that `beam` held when it had `length` tokens."""
        rows, span = search.rows[:-1], slice(search.reported, length)
        tokens = self.trail.tokens[rows, span].tolist()
        origins = self.trail.origins[rows, span].tolist()
        path = []
        for position in reversed(range(length - search.reported)):
            path.append(tokens[beam][position])
            beam = origins[beam][position]
        return path[::-1]

    def _result(self, index: int) -> Progress:
        search, state = self.searches[index], self.state[index]
        length, last = int(state["best_length"]), int(state["best_token"])
        tokens = [*self._path(search, int(state["best_beam"]), length - 1), last]
        forced = self.rules.forces_end and length == search.max_new_tokens
        return Progress(
            search, tokens, "stop" if last == self.rules.end and not forced else "length"
        )

    def _settled(self, index: int, length: int) -> Progress:
        """The prefix that all live beams and the best finished hypothesis share."""
        search, state = self.searches[index], self.state[index]
        origins = self.trail.origins[search.rows[:-1], search.reported : length].tolist()
        beams = set((state["running"] > -np.inf).nonzero()[0].tolist())
        branch = int(state["best_length"]) - 1  # Where the finished one left the beams; -1 if none.
        while length > search.reported and (len(beams) > 1 or 0 <= branch < length):
            length -= 1
            beams = {origins[beam][length - search.reported] for beam in beams}
            if length == branch:
                beams.add(int(state["best_beam"]))
        tokens = self._path(search, beams.pop(), length)
        search.reported = length
        return Progress(search, tokens, None)
