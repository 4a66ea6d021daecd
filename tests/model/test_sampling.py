"""Sampling draws from the distribution that `transformers` would, and repeats in any batch."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.model.search.sampling import draw
from dragoman.model.spec import SearchOptions
from tests.support.decoding import backend_for, decode, generate, search_for, sources_for, tokens_of


@settings(max_examples=25)
@given(
    st.sampled_from([1e-60, 0.3, 1.0, 4.0]),
    st.sampled_from([0, 1, 7, 5000]),
    st.sampled_from([1.0, 0.95, 0.5, 0.01]),
)
def test_draws_follow_the_warpers_of_transformers(temperature, top_k, top_p):
    logits = 3 * np.random.default_rng(top_k).standard_normal(1000, np.float32)
    scores = torch.tensor(logits)[None].double() / temperature
    if top_k:
        scores = transformers.TopKLogitsWarper(top_k)(None, scores)
    expected = transformers.TopPLogitsWarper(top_p)(None, scores).softmax(1)[0].numpy()
    options = SearchOptions(temperature=temperature, top_k=top_k, top_p=top_p)
    drawn = [draw(logits, options, chance) for chance in (np.arange(500) + 0.5) / 500]
    assert expected[drawn].min() > 0
    np.testing.assert_allclose(np.bincount(drawn, minlength=1000) / 500, expected, atol=1.01 / 500)


def test_the_top_token_alone_is_greedy_search_with_all_its_penalties(folder):
    edits = {"repetition_penalty": 1.3, "no_repeat_ngram_size": 2, "min_length": 6}
    options = SearchOptions(temperature=2, top_k=1, **edits)
    searches = [search_for(folder, s, options, prefix=(7,)) for s in sources_for(folder, 5)]
    reports = decode(folder, backend_for(folder, precision="float32"), searches)
    assert tokens_of(reports) == [generate(folder, search) for search in searches]


@pytest.mark.parametrize("name", ["t5", "marian", "bart"])
def test_int8_gives_whole_distributions(folders, name):
    def scores(precision):
        [source] = sources_for(folder, 1)
        search = search_for(folder, source, SearchOptions(), 1, prefix=(7, 8), scored=True)
        backend = backend_for(folder, precision=precision)
        [[progress]] = decode(folder, backend, [search])
        return backend.logits(slice(0, 1))[0], progress.log_probabilities

    folder = folders[name]
    (rough, rough_score), (exact, exact_score) = scores("int8"), scores("float32")
    best = np.argsort(exact)[-30:]
    np.testing.assert_allclose(rough[best], exact[best], atol=0.5)
    np.testing.assert_allclose(rough, exact, atol=2)
    np.testing.assert_allclose(rough_score, exact_score, atol=0.2)
