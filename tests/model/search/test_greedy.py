"""Sampling draws from the distribution that `transformers` would, and repeats in any batch."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.model.interface import ROW
from dragoman.model.search.greedy import chances
from dragoman.model.spec import SearchOptions
from tests.support.decoding import (
    backend_for,
    decode,
    forced_candidates,
    generate,
    search_for,
    sources_for,
    tokens_of,
)

DRAWS = 500


def first_step(backend, source, **fields):
    """Many rows that differ only in their chance, which runs evenly from 0 to 1."""
    forced_candidates(backend, source, [])
    plan, numbers = np.zeros(DRAWS, ROW), np.arange(DRAWS)
    plan["row"] = plan["parent"] = 2 + numbers
    plan["slot"], plan["chance"] = len(source) + numbers, (numbers + 0.5) / DRAWS
    given = {"source_row": 1, "source_length": len(source), "candidates": 1, "scored": 1}
    for name, value in (given | {"repetition_penalty": 1, "top_p": 1} | fields).items():
        plan[name] = value
    tokens, scores = backend.launch(plan)()
    return tokens[:, 0].copy(), scores[:, 0].copy()


@pytest.fixture(scope="module", params=["float32", "int8"])
def drawing(request, folders):
    """A back end, a source, and the back end's own log-probability of each first token."""
    folder = folders["t5"]
    backend = backend_for(folder, precision=request.param, max_batch_rows=DRAWS)
    [source] = sources_for(folder, 1)
    tokens, scores = first_step(backend, source, temperature=1e6)  # This reaches every token.
    log_probabilities = np.full(tokens.max() + 1, -np.inf)
    log_probabilities[tokens] = scores
    assert np.exp(log_probabilities).sum() == pytest.approx(1, abs=0.01)
    return backend, source, log_probabilities


@settings(max_examples=25)
@given(
    st.sampled_from([1e-6, 0.3, 1.0, 4.0]),
    st.sampled_from([0, 1, 7, 5000]),
    st.sampled_from([1.0, 0.95, 0.5, 0.01]),
)
def test_draws_follow_the_warpers_of_transformers(drawing, temperature, top_k, top_p):
    backend, source, log_probabilities = drawing
    scores = torch.tensor(log_probabilities)[None] / temperature
    if top_k:
        scores = transformers.TopKLogitsWarper(top_k)(None, scores)
    expected = transformers.TopPLogitsWarper(top_p)(None, scores).softmax(1)[0].numpy()
    drawn, _ = first_step(backend, source, temperature=temperature, top_k=top_k, top_p=top_p)
    assert expected[drawn].min() > 0
    shares = np.bincount(drawn, minlength=len(expected)) / DRAWS
    np.testing.assert_allclose(shares, expected, atol=1.01 / DRAWS)


def test_chances_are_uniform_and_independent_over_seeds_and_positions():
    seeds, positions = np.meshgrid(*[np.arange(300, dtype=np.uint64)] * 2)
    drawn = chances(seeds, positions)
    assert 0 <= drawn.min() < drawn.max() < 1
    for first, second in ((drawn[1:], drawn[:-1]), (drawn[:, 1:], drawn[:, :-1])):
        counts, *_ = np.histogram2d(first.ravel(), second.ravel(), bins=5, range=[[0, 1]] * 2)
        np.testing.assert_allclose(counts, counts.mean(), rtol=0.07)


def test_the_top_token_alone_is_greedy_search_with_all_its_penalties(folder):
    edits = {"repetition_penalty": 1.3, "no_repeat_ngram_size": 2, "min_length": 6}
    options = SearchOptions(temperature=2, top_k=1, **edits)
    searches = [search_for(folder, s, options, prefix=(7,)) for s in sources_for(folder, 5)]
    reports = decode(folder, backend_for(folder, precision="float32"), searches)
    assert tokens_of(reports) == [generate(folder, search) for search in searches]


@pytest.mark.parametrize("name", ["t5", "marian", "bart"])
def test_int8_gives_whole_distributions(folders, name):
    def scores(precision):
        backend = backend_for(folder, precision=precision, max_batch_rows=DRAWS)
        tokens, found = first_step(backend, source, temperature=1e6)
        search = search_for(folder, source, SearchOptions(), 1, prefix=(7, 8), scored=True)
        [[progress]] = decode(folder, backend, [search])
        return dict(zip(tokens.tolist(), found, strict=True)), progress.log_probabilities

    folder = folders[name]
    [source] = sources_for(folder, 1)
    (rough, rough_score), (exact, exact_score) = scores("int8"), scores("float32")
    errors = [abs(rough[token] - exact[token]) for token in sorted(exact, key=exact.get)]
    assert len(errors) > 60
    assert max(errors[-30:]) < 0.5
    assert max(errors) < 2
    np.testing.assert_allclose(rough_score, exact_score, atol=0.2)


@pytest.mark.parametrize("threads", [1, 3])
def test_draws_are_the_same_alone_and_in_a_batch(folder, threads):
    def searches():
        options = SearchOptions(temperature=1.5, top_p=0.9, no_repeat_ngram_size=2)
        return [search_for(folder, source, options, seed=5) for source in sources_for(folder, 9)]

    backend = backend_for(folder, threads=threads)
    alone = [tokens_of(decode(folder, backend, [search]))[0] for search in searches()]
    assert tokens_of(decode(folder, backend, searches(), range(9))) == alone
    assert len({tuple(tokens) for tokens in alone}) > 5
