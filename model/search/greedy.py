"""Greedy search: each sentence has one row and goes on with its best token."""

from dragoman.model.interface import Candidates, Plan
from dragoman.model.search.group import FinishReason, Group, Progress


class GreedyGroup(Group):
    def plan(self) -> Plan:
        return self.records[:, 0]

    def advance(self, candidates: Candidates) -> list[Progress]:
        chosen, state = candidates.tokens[:, 0].copy(), self.state
        if forced := self._forced():
            chosen[forced[0]] = forced[1]
        self._go_on(chosen[:, None])
        lengths = self.records["position"][:, 0]
        ended, full = chosen == self.rules.end, lengths == state["limit"]

        progress = []
        for index in (ended | full | state["streamed"]).nonzero()[0].tolist():
            search, length = self.searches[index], int(lengths[index])
            if length <= search.reported:
                continue
            unreported = search.rows[0], slice(search.reported, length)
            tokens = self.history.tokens[unreported].tolist()
            search.reported = length
            reason: FinishReason | None = (
                "stop" if ended[index] else "length" if full[index] else None
            )
            if reason == "length" and self.rules.forces_end:
                tokens[-1], self.history.scores[search.rows[0], length - 1] = self.rules.end, 0
            scores = self.history.scores[unreported].tolist() if search.query.scored else ()
            progress.append(Progress(search, tokens, reason, scores))
        return progress
