"""Greedy search: each sentence has one row and goes on with its best token."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dragoman.model.plan import Candidates, Plan
from dragoman.model.search.group import Group, Progress, Search

STATE = np.dtype([("limit", np.int32), ("streamed", np.bool_)])


class GreedyGroup(Group):
    def _first_state(self, searches: Sequence[Search]) -> NDArray[np.void]:
        return np.array([(search.max_new_tokens, search.streamed) for search in searches], STATE)

    def plan(self) -> Plan:
        return self.records[:, 0]

    def advance(self, candidates: Candidates) -> list[Progress]:
        self._go_on(candidates.tokens[:, :1])
        lengths = self.records["position"][:, 0]
        ended = candidates.tokens[:, 0] == self.rules.end
        full = lengths == self.state["limit"]

        progress = []
        for index in (ended | full | self.state["streamed"]).nonzero()[0].tolist():
            search, length = self.searches[index], int(lengths[index])
            tokens = self.trail.tokens[search.rows[0], search.reported : length].tolist()
            search.reported = length
            if ended[index]:
                progress.append(Progress(search, tokens, "stop"))
            elif full[index]:
                if self.rules.forces_end:
                    tokens[-1] = self.rules.end
                progress.append(Progress(search, tokens, "length"))
            else:
                progress.append(Progress(search, tokens, None))
        return progress
