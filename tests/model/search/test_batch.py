"""Lanes and shared slots, as a GPU has them, give the very tokens that one lane gives."""

import random
from collections import defaultdict, deque
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.model.backends.probe import probe
from dragoman.model.backends.pytorch.backend import TorchBackend, computing
from dragoman.model.backends.pytorch.forward import Forward
from dragoman.model.families import open_checkpoint
from dragoman.model.interface import Candidates
from dragoman.model.spec import SearchOptions
from dragoman.service.engine.engine import Engine
from dragoman.service.engine.messages import Submit
from tests.support.decoding import backend_for, search_for, sources_for

ROWS = 16


class LateBackend:
    """The int8 back end, whose results do not depend on the batch, made to work as a GPU does: in
    the order given, but only once a result is asked for.
    """

    def __init__(self, folder, lanes):
        self._backend = backend_for(folder, max_batch_rows=3 * ROWS)
        self.capacity = replace(self._backend.capacity, rows=ROWS, lanes=lanes)
        self._queue = deque()
        self.most_under_way = self._under_way = 0
        self.spoil = lambda plan, scores: None

    def __getattr__(self, name):
        return getattr(self._backend, name)

    def attach(self, *arguments):
        self._queue.append(lambda: self._backend.attach(*arguments))

    def launch(self, plan, bonuses=None):
        results = []

        def run():
            results.append(Candidates(*map(np.copy, self._backend.launch(plan, bonuses)())))

        def collect():
            self._under_way -= 1
            while not results:
                self._queue.popleft()()
            self.spoil(plan, results[0].scores)
            return results[0]

        self._queue.append(run)
        self._under_way += 1
        self.most_under_way = max(self.most_under_way, self._under_way)
        return collect


def engine_on(backend, folder):
    checkpoint = open_checkpoint(folder)
    return Engine("model", backend, checkpoint.spec, checkpoint.rules, 2**20)


def mixed_queries(folder, count, seed=0):
    chance = random.Random(seed)
    kinds = [SearchOptions(), SearchOptions(beam_size=4), SearchOptions(temperature=1.0)]
    return [
        search_for(folder, source, chance.choice(kinds), 10, chance.random() < 0.5, seed=1).query
        for source in sources_for(folder, count)
    ]


def run(engine, queries, before_step=lambda step: None):
    """Returns the tokens of each request that was answered, and the failures' kinds by request."""
    for request, query in enumerate(queries):
        engine.submit(Submit(request, "", "model", {0: query}))
    step = 0
    while engine.busy:
        before_step(step)
        engine.step()
        step += 1
    return outcomes(engine)


def outcomes(engine):
    report, tokens = engine.take_report(), defaultdict(list)
    assert report.slots_used == 0
    for update in report.updates:
        tokens[update.request] += update.tokens
    answered = {
        update.request: tokens[update.request] for update in report.updates if update.outcome
    }
    return answered, {failure.request: failure.kind for failure in report.failures}


@pytest.fixture(scope="module", params=["marian", "ssru"])
def case(request, folders):
    folder = folders[request.param]
    queries = mixed_queries(folder, 40)
    expected, _ = run(engine_on(backend_for(folder), folder), queries)
    assert len(expected) == 40
    return folder, queries, expected


@settings(max_examples=15)
@given(st.integers(2, 3), st.dictionaries(st.integers(0, 60), st.integers(0, 39), max_size=20))
def test_lanes_change_no_token_whatever_is_cancelled_and_when(case, lanes, cancelled_at):
    folder, queries, expected = case
    engine = engine_on(backend := LateBackend(folder, lanes), folder)
    found, failures = run(engine, queries, lambda step: engine.cancel({cancelled_at.get(step)}))
    assert (backend.most_under_way, failures) == (lanes, {})
    assert found.items() <= expected.items()
    assert expected.keys() - found.keys() <= set(cancelled_at.values())


def test_a_cancelled_sentence_gets_nothing_of_the_step_that_was_under_way(case):
    folder, queries, _ = case
    engine = engine_on(LateBackend(folder, 2), folder)

    def cancel_all(step):
        if step == 3:
            engine.cancel(range(40))
            assert engine.take_report().slots_used > 0  # The device may still write to them.

    assert run(engine, queries, cancel_all) == ({}, {})


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_an_overflow_in_one_lane_fails_only_its_request(case, is_cancelled):
    folder, queries, expected = case
    engine = engine_on(backend := LateBackend(folder, 2), folder)
    longest = max(query.source_length for query in queries)
    culprits = {i for i, query in enumerate(queries) if query.source_length == longest}
    seen = []

    def spoil(plan, scores):
        scores[plan["source_length"] == longest] = np.nan

    def cancel_once_launched(_):
        if is_cancelled and seen:
            engine.cancel(culprits)

    def launch(plan, bonuses=None):
        seen.extend(np.flatnonzero(plan["source_length"] == longest))
        return LateBackend.launch(backend, plan, bonuses)

    backend.spoil, backend.launch = spoil, launch
    found, failures = run(engine, queries, cancel_once_launched)
    assert found == {i: tokens for i, tokens in expected.items() if i not in culprits}
    assert failures == ({} if is_cancelled else dict.fromkeys(culprits, "not_finite"))


def test_a_fault_fails_the_running_requests_and_the_waiting_ones_go_on(case):
    folder, queries, expected = case
    engine = engine_on(backend := LateBackend(folder, 2), folder)
    faults = iter([False, False, False, True])

    def spoil(plan, scores):
        if next(faults, False):
            raise RuntimeError("a fault")

    backend.spoil = spoil
    found, failures = run(engine, queries)
    assert (set(failures.values()), len(found) + len(failures)) == ({"internal_error"}, 40)
    assert 39 in found
    assert found.items() <= expected.items()


def test_a_light_load_keeps_to_one_lane_and_gets_a_token_at_each_step(case):
    folder, queries, _ = case
    engine = engine_on(backend := LateBackend(folder, 3), folder)
    run(engine, queries)
    backend.most_under_way = 0
    engine.submit(Submit(0, "", "model", {0: queries[0]._replace(options=SearchOptions())}))
    while engine.busy:
        engine.step()
        assert len(engine.take_report().steps) == 1
    assert backend.most_under_way == 1


def test_models_that_share_too_few_slots_take_turns_and_change_no_token(folders):
    folder = folders["marian"]
    first = backend_for.__wrapped__(folder, precision="float32", max_batch_rows=ROWS)
    other = backend_for.__wrapped__(folder, precision="float32", max_batch_rows=ROWS).forward
    with computing():
        other.model.decoder.layers[0].memory.weight.neg_()
        forward = Forward(other.model, first.capacity, other.kernels, first.forward.store)
        loading = Forward(other.model, first.capacity, other.kernels, first.forward.store)
    backends, queries = [first, TorchBackend(forward)], mixed_queries(folder, 12)
    expected = [run(engine_on(backend, folder), queries) for backend in backends]
    assert expected[0] != expected[1]

    pool = first.slot_pool()
    pool.unreserved = 150
    engines = [engine_on(backend, folder) for backend in [*backends, first]]
    for engine in engines:
        for request, query in enumerate(queries):
            engine.submit(Submit(request, "", "model", {0: query}))
    unloaded = engines.pop()
    unloaded.step()
    unloaded.close()
    probes = [open_checkpoint(folder).spec] * 3  # As a third model does while it loads.
    while busy := [engine for engine in engines if engine.busy]:
        for engine in busy:
            engine.step()
        if probes:
            probe(TorchBackend(loading), probes.pop(), 8)
    assert [*map(outcomes, engines)] == expected
    assert (pool.taken, pool.unreserved) == (0, 150)
