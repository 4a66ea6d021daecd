"""The int8 back end: close to the reference, and the same bits however it is run."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.model import backends
from dragoman.model.backends.native.library import runnable_builds
from dragoman.model.backends.options import BackendOptions
from dragoman.model.backends.probe import probe
from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.interface import ROW
from dragoman.model.spec import SearchOptions
from tests.support.decoding import (
    backend_for,
    decode,
    errors_against_reference,
    forced_candidates,
    searches_for,
    sources_for,
    tokens_of,
)
from tests.support.searches import any_batch, searches_from


def test_int8_is_the_default_on_a_cpu(folders):
    description = backend_for(folders["t5"]).description
    assert (description.backend, description.precision) == ("native", "int8")


@pytest.mark.parametrize("options", [{}, {"screen_output": False, "kv_precision": "float32"}])
def test_scores_are_close_to_the_reference(any_folder, options):
    errors = errors_against_reference(any_folder, backend_for(any_folder, **options))
    assert errors.mean() < 0.1
    assert errors.max() < 0.6


def test_the_end_is_banned_below_the_least_length(folders):
    def lengths(least):
        options = [SearchOptions(beam_size=beams, min_length=least) for beams in (1, 3)]
        searches = [
            s for own in options for s in searches_for(folder, sources_for(folder, 12), own)
        ]
        return [*map(len, tokens_of(decode(folder, backend_for(folder), searches)))]

    folder = folders["t5"]
    assert min(lengths(0)) < 8 <= min(lengths(8))


def test_screening_loses_none_of_the_best_tokens(endless):
    source, target = sources_for(endless, 1)[0], range(200)
    screened, _ = forced_candidates(backend_for(endless), source, target, 12)
    whole, _ = forced_candidates(backend_for(endless, screen_output=False), source, target, 1)
    assert (screened == whole).any(axis=1).all()
    assert (screened[:, :1] == whole).mean() > 0.9


@pytest.mark.parametrize("candidates", [1, 3])
@pytest.mark.parametrize(("penalty", "ngram"), [(0.05, 0), (20, 0), (1, 1), (0.05, 2), (0.05, 3)])
def test_penalties_act_as_in_float32(folder, candidates, penalty, ngram):
    def best_tokens(backend):
        source = sources_for(folder, 1)[0]
        history = forced_candidates(backend_for(folder, precision="float32"), source, range(6))[0]
        plan, found = np.zeros(1, ROW), []
        forced_candidates(backend, source, [])
        plan["source_row"], plan["source_length"], plan["candidates"] = 1, len(source), candidates
        plan["repetition_penalty"], plan["no_repeat_ngram_size"] = penalty, ngram
        for position, token in enumerate([*history[:, 0]] * 5):
            plan["token"], plan["position"], plan["slot"] = token, position, len(source) + position
            found.append(backend.launch(plan)().tokens[0, 0])
        return np.array(found)

    same = best_tokens(backend_for(folder)) == best_tokens(backend_for(folder, precision="float32"))
    assert same.mean() >= 0.8


@pytest.mark.parametrize("build", runnable_builds()[:-1])
def test_every_instruction_set_gives_the_portable_bits(folder, build):
    spec = open_checkpoint(folder).spec
    for rows in (1, 5, 50):
        ours = probe(backend_for(folder, kernels=build), spec, rows)
        np.testing.assert_array_equal(
            ours, probe(backend_for(folder, kernels="portable"), spec, rows)
        )


@settings(max_examples=25)
@given(any_batch, st.sampled_from([1, 2, 3, 7]))
def test_a_translation_is_the_same_alone_and_under_any_load(folder, batch, threads):
    alone = [
        tokens_of(decode(folder, backend_for(folder, threads=1), [search]))[0]
        for search in searches_from(folder, batch)
    ]
    backend, joins_at = backend_for(folder, threads=threads), [drawn[3] for drawn in batch]
    assert tokens_of(decode(folder, backend, searches_from(folder, batch), joins_at)) == alone


@settings(max_examples=20)
@given(st.integers(2, 128), st.sampled_from([1, 2, 3, 7]))
def test_scores_have_the_same_bits_in_any_batch(folder, rows, threads):
    def first_step(backend, sources):
        lengths, numbers = [*map(len, sources)], np.arange(len(sources), dtype=np.int32)
        for first in range(0, len(sources), 16):
            some = slice(first, first + 16)
            slots = np.arange(sum(lengths[:first]), sum(lengths[: some.stop]), dtype=np.int32)
            backend.attach(backend.encode(sources[some]), 128 + numbers[some], slots)
        plan = np.zeros(len(sources), ROW)
        plan["row"] = plan["parent"] = numbers
        plan["slot"], plan["source_row"] = sum(lengths) + numbers, 128 + numbers
        plan["source_length"], plan["candidates"], plan["repetition_penalty"] = lengths, 5, 1
        return backend.launch(plan)().scores[-1, :5].tobytes()

    sources = sources_for(folder, rows)
    alone = first_step(backend_for(folder, threads=1), sources[-1:])
    assert first_step(backend_for(folder, threads=threads), sources) == alone


def test_pytorch_serves_where_the_library_is_missing(folders, monkeypatch):
    monkeypatch.setattr(backends, "runnable_builds", list)
    checkpoint = open_checkpoint(folders["t5"])
    description = backends.load_backend(
        checkpoint, BackendOptions(device="cpu", threads=1)
    ).description
    assert (description.backend, description.precision) == ("pytorch", "float32")
    assert "C++ compiler" in description.notices[0]
    with pytest.raises(ModelError, match="was not built"):
        backends.load_backend(checkpoint, BackendOptions(precision="int8"))
