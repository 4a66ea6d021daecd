"""Greedy search: each sentence has one row and goes on with its best token."""

from dragoman.model.interface import Candidates, Plan
from dragoman.model.search.group import FinishReason, Group, Indices, Progress


class GreedyGroup(Group):
    def plan(self) -> Plan:
        return self.records[:, 0]

    def advance(self, candidates: Candidates) -> tuple[list[Progress], Indices]:
        chosen, state, history = candidates.tokens[:, 0].copy(), self.state, self.history
        if forced := self._forced():
            chosen[forced[0]] = forced[1]
        self._go_on(chosen[:, None])
        rows, lengths = self.records["row"][:, 0], self.records["position"][:, 0]
        ended = (chosen == self.rules.end) & (lengths > state["forced"])  # Not in its opening.
        done = ended | (lengths == state["limit"])

        progress, due = [], (done | state["streamed"]).nonzero()[0]
        for index, row, length in zip(
            due.tolist(), rows[due].tolist(), lengths[due].tolist(), strict=True
        ):
            search = self.searches[index]
            if length <= search.reported:
                continue
            unreported = slice(search.reported, length), row
            tokens = history.tokens[unreported].tolist()
            search.reported = length
            reason: FinishReason | None = None
            if tokens[-1] == self.rules.end:
                reason = "stop"
            elif length == search.limit:
                reason = "length"
                if self.rules.forces_end:
                    tokens[-1], history.scores[length - 1, row] = self.rules.end, 0
            scores = history.scores[unreported].tolist() if search.query.scored else ()
            progress.append(Progress(search, tokens, reason, scores))
        return progress, done.nonzero()[0]
