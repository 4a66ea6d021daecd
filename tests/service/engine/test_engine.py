"""Scheduling, the memory cache and faults, on a real back end without the process around it."""

import itertools
import time
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.model.families import open_checkpoint
from dragoman.model.search.query import Query
from dragoman.model.spec import Opening, SearchOptions
from dragoman.service.engine.client import error_for
from dragoman.service.engine.engine import Engine
from dragoman.service.engine.messages import Submit
from dragoman.service.engine.scheduler import STEPS_OF_RESTRAINT
from tests.support.decoding import backend_for, sources_for


@pytest.fixture(scope="module")
def make_engine(endless):
    checkpoint = open_checkpoint(endless)

    def make(cache_bytes=2**20, **options):
        backend = backend_for(endless, threads=1, **{"max_batch_rows": 16} | options)
        return Engine("model", backend, checkpoint.spec, checkpoint.rules, cache_bytes)

    return make


@pytest.fixture(scope="module")
def sources(endless):
    return [source.tobytes() for source in sources_for(endless, 300)]


def submit(engine, request, sources, tokens=3, beams=1, tenant="", is_job=False):
    options, opening = SearchOptions(beam_size=beams), Opening((0,))
    queries = {i: Query(source, options, opening, tokens) for i, source in enumerate(sources)}
    engine.submit(Submit(request, tenant, "model", queries, is_job))


def finish(engine):
    while engine.busy:
        engine.step()
    return engine.take_report()


def cached(engine, sources, tenant=""):
    submit(engine, 0, sources, tenant=tenant)
    return [update.outcome.cached for update in finish(engine).updates]


def test_sentences_join_and_leave_at_any_step(make_engine, sources):
    engine = make_engine()
    submit(engine, 1, sources[:1], tokens=8)
    engine.step()
    engine.step()
    submit(engine, 2, sources[1:2], tokens=3, beams=4)
    report = finish(engine)
    assert [step.rows for step in report.steps] == [1, 1, 2, 5, 5, 1, 1, 1]
    assert [update.request for update in report.updates] == [2, 1]


def test_a_short_request_overtakes_a_book(make_engine, sources):
    engine = make_engine()
    submit(engine, 1, sources, tokens=10)
    engine.step()
    submit(engine, 2, sources[:1], tokens=10)
    order = [update.request for update in finish(engine).updates]
    assert order.index(2) < 2 * 16


def test_a_second_attempt_goes_before_the_rest_of_its_book(make_engine, sources):
    engine = make_engine()
    submit(engine, 1, sources)
    while not engine.take_report().updates:
        engine.step()
    submit(engine, 1, sources[:1])
    order = [update.sentence for update in finish(engine).updates]
    assert order.index(0) < 16 < len(order) - 1


@pytest.mark.parametrize("scarce", [{}, {"kv_cache_mb": 4, "max_beams": 2}], ids=["rows", "slots"])
def test_a_short_request_never_waits_for_the_end_of_a_long_sentence(make_engine, sources, scarce):
    engine = make_engine(max_batch_rows=64, **scarce)
    submit(engine, 1, sources, tokens=500)
    for _ in range(30):
        engine.step()
    assert engine.take_report().waiting > 0
    submit(engine, 2, sources[:1], tokens=3, beams=2)
    for _ in range(3):
        engine.step()
    assert [update.request for update in engine.take_report().updates] == [2]


def test_wide_beams_are_not_starved_by_greedy_sentences(make_engine, sources):
    engine = make_engine()
    for request in range(10):
        submit(engine, request, sources[:30], tokens=request + 2)
        engine.step()
    submit(engine, 99, sources[:1], beams=16)
    assert [update.request for update in finish(engine).updates].index(99) < 100


def test_one_stream_gets_each_token_at_once_and_many_get_several(make_engine, sources):
    def updates(streams):
        engine, options = make_engine(), SearchOptions()
        queries = {
            i: Query(sources[i], options, Opening((0,)), 50, streamed=True) for i in range(streams)
        }
        engine.submit(Submit(1, "", "model", queries))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "monotonic", partial(next, itertools.count(1, 0.001)))
            return [update.tokens for update in finish(engine).updates if update.sentence == 0]

    alone, among_many = updates(1), updates(12)
    assert [len(tokens) for tokens in alone] == [1] * 50
    assert among_many[0] == alone[0]
    assert 3 < len(among_many) < 15
    assert [*itertools.chain(*among_many)] == [*itertools.chain(*alone)]


def test_memory_is_cached_for_its_tenant_only(make_engine, sources):
    engine = make_engine()
    assert cached(engine, sources[:1], "a") == [False]
    assert cached(engine, sources[:1], "a") == [True]
    assert cached(engine, sources[:1], "b") == [False]


def test_equal_sources_in_flight_are_encoded_once(make_engine, sources):
    assert cached(make_engine(cache_bytes=0), sources[:1] * 3) == [False, True, True]


def test_the_cache_drops_the_least_recently_used(make_engine, sources):
    first, second, third = [source for source in sources if len(source) == len(sources[0])][:3]
    engine = make_engine(cache_bytes=2 * len(first) * 65)  # Each int32 token, and its 64 floats.
    order = [first, second, first, third, first, second]
    assert [cached(engine, [s])[0] for s in order] == [False, False, True, False, True, False]
    assert engine.take_report().cache_bytes == 2 * len(first) * 65


def test_the_smallest_pool_takes_turns_and_refuses_nothing(make_engine, sources):
    engine = make_engine(kv_cache_mb=1, max_beams=2)
    submit(engine, 1, sources[:5], tokens=512, beams=2)
    report = finish(engine)
    assert [len(update.tokens) for update in report.updates] == [512] * 5
    assert max(step.rows for step in report.steps) < 10


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 5), st.integers(0, 12)), max_size=10))
def test_cancelling_at_any_time_leaks_nothing(make_engine, sources, requests):
    engine, kept = make_engine(), 0
    for step in range(20):
        if step < len(requests):
            count, beams, lifetime = requests[step]
            submit(engine, step, sources[:count], tokens=5, beams=beams)
            kept += count * (lifetime > 8)
        engine.cancel(
            {i for i, (*_, life) in enumerate(requests) if life <= 8 and i + life == step}
        )
        engine.step()
    report = finish(engine)
    assert (report.running, report.waiting, report.slots_used) == (0, 0, 0)
    assert sum(requests[update.request][2] > 8 for update in report.updates) == kept
    submit(engine, 99, sources[:1], beams=16)  # Needs every row.
    assert len(finish(engine).updates) == 1


@pytest.mark.parametrize("method", ["encode", "attach"])
@pytest.mark.parametrize(
    ("error", "code"), [(ValueError, "internal_error"), (MemoryError, "out_of_memory")]
)
def test_a_failing_request_leaves_its_neighbours_alone(
    make_engine, sources, monkeypatch, method, error, code
):
    engine, culprit = make_engine(), sources[0] * 5
    real = getattr(engine._backend, method)

    def failing(items, *rest):
        given = items if method == "encode" else [memory.tokens for memory in items]
        if any(source.tobytes() == culprit for source in given):
            raise error
        return real(items, *rest)

    monkeypatch.setattr(engine._backend, method, failing)
    submit(engine, 1, [source for source in sources if len(source) < len(culprit)][:1])
    engine.step()
    submit(engine, 2, [culprit])
    submit(engine, 3, sources[:1])
    report = finish(engine)
    assert [failure[:2] for failure in report.failures] == [(2, code)]
    assert ([update.request for update in report.updates], report.slots_used) == ([1, 3], 0)


@pytest.mark.parametrize(
    ("error", "code"), [(ValueError, "internal_error"), (MemoryError, "out_of_memory")]
)
def test_a_failing_step_fails_running_requests_only(make_engine, sources, monkeypatch, error, code):
    def exhausted(*_):
        raise error

    engine = make_engine()
    submit(engine, 1, sources[:1], beams=16)
    submit(engine, 2, sources[:1])
    with monkeypatch.context() as patch:
        patch.setattr(engine._backend, "launch", exhausted)
        engine.step()
    report = finish(engine)
    assert [failure[:2] for failure in report.failures] == [(1, code)]
    assert [update.request for update in report.updates] == [2]


@pytest.mark.parametrize(
    "options",
    [SearchOptions(), SearchOptions(beam_size=4), SearchOptions(temperature=1), None],
    ids=["greedy", "beams", "sampled", "scoring"],
)
def test_a_sentence_that_overflows_fails_alone_and_names_the_precision(folders, options):
    folder, opening = folders["t5"], Opening((0,))
    checkpoint = open_checkpoint(folder)
    backend = backend_for.__wrapped__(folder, precision="float32")
    unused = checkpoint.tokenizer.encode("?")[-2]
    with torch.inference_mode():  # A copy, as the output layer is tied to it.
        embedding = backend.forward.model.source_embedding
        embedding.weight = torch.nn.Parameter(embedding.weight.clone(), requires_grad=False)
        embedding.weight[unused] = torch.inf
    overflowing = np.array([unused, 1], np.int32).tobytes()
    culprit = Query(
        overflowing, options or SearchOptions(), opening, 9, targets=() if options else [[5, 1]]
    )

    def run(*more):
        engine = Engine("model", backend, checkpoint.spec, checkpoint.rules, 0)
        submit(engine, 1, [source.tobytes() for source in sources_for(folder, 8)], 12, beams=3)
        for _ in range(3):
            engine.step()
        engine.submit(Submit(2, "", "model", dict(enumerate(more))))
        return finish(engine)

    report = run(culprit)
    [failure] = report.failures
    assert (failure.request, report.slots_used) == (2, 0)
    assert "--precision" in str(error_for(failure.kind))
    assert [update[:3] for update in report.updates] == [update[:3] for update in run().updates]


def test_a_large_batch_admits_every_few_steps_and_a_small_one_at_once(make_engine, sources):
    def share_of_steps_that_admit(rows):
        engine = make_engine(cache_bytes=0, max_batch_rows=rows, precision="int8")
        for step in range(rows // 8):  # Eight rows join at each step, and none leaves.
            submit(engine, step, sources[:1], tokens=100, beams=8)
            engine.step()
        report = engine.take_report()
        assert report.waiting <= 3
        return len(report.encode_seconds) / len(report.steps)

    assert share_of_steps_that_admit(32) == 1
    assert share_of_steps_that_admit(128) < 0.7
    assert share_of_steps_that_admit(512) < 0.6


def test_sentences_that_end_together_are_aligned_in_one_call(make_engine, sources, monkeypatch):
    engine, calls = make_engine(), []
    real = engine._backend.attention
    monkeypatch.setattr(engine._backend, "attention", lambda *a: calls.append(a) or real(*a))
    queries = [
        Query(source, SearchOptions(), Opening((0,)), 3, aligned=True) for source in sources[:9]
    ]
    engine.submit(Submit(1, "", "model", dict(enumerate(queries))))
    shapes = {u.sentence: u.outcome.alignments[0].shape for u in finish(engine).updates}
    assert (len(calls), shapes) == (1, {i: (3, q.source_length) for i, q in enumerate(queries)})


def steps_until_done(engine, request, sentences):
    done = 0
    for step in range(1, 1000):
        engine.step()
        done += sum(u.request == request and bool(u.outcome) for u in engine.take_report().updates)
        if done == sentences:
            return step
    raise AssertionError("The request never ended.")


@pytest.mark.parametrize(
    ("tenant", "requests", "is_job"), [("other", 20, False), ("other", 2, True), ("own", 2, True)]
)
def test_a_short_request_takes_only_its_own_steps_behind_another_s_load(
    make_engine, sources, tenant, requests, is_job
):
    engine = make_engine(max_batch_rows=128)
    for request in range(1, requests + 1):
        submit(engine, request, sources[:100], tokens=60, beams=4, tenant=tenant, is_job=is_job)
        engine.step()
    assert engine.take_report().running >= 28
    submit(engine, 0, sources[:2], tokens=5, beams=4, tenant="own")
    assert steps_until_done(engine, 0, 2) == 5


def test_keys_share_the_batch_equally_however_many_requests_each_has(make_engine, sources):
    engine = make_engine(max_batch_rows=32)
    for request in range(1, 21):
        submit(engine, request, sources[:50], tenant="many")
    submit(engine, 0, sources[:70], tenant="one")
    assert steps_until_done(engine, 0, 70) == 15  # Five rounds of 14 sentences and 3 tokens.


def test_a_job_gives_way_but_is_never_starved(make_engine, sources):
    engine = make_engine(max_batch_rows=32)
    submit(engine, 1, sources[:100], is_job=True)
    submit(engine, 2, sources[:290])
    for _ in range(15):
        engine.step()
    finished = [update.request for update in engine.take_report().updates if update.outcome]
    assert (finished.count(1), finished.count(2)) == (5, 5 * 29)
    assert not engine.has_only_jobs
    engine.cancel([2])
    assert engine.has_only_jobs


def test_jobs_keep_to_a_reserve_until_live_requests_have_long_been_gone(make_engine, sources):
    def running_after(steps):
        for _ in range(steps):
            engine.step()
        return engine.take_report().running

    engine = make_engine(max_batch_rows=64)
    submit(engine, 1, sources, tokens=300, is_job=True)
    submit(engine, 2, sources[:1])
    assert running_after(1) == 4 + 1
    assert running_after(STEPS_OF_RESTRAINT - 1) == 4
    assert running_after(10) > 16
