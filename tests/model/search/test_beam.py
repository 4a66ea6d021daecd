"""Beam search, alone and beside greedy search, gives the tokens of `transformers.generate`."""

import pytest
from hypothesis import given, settings

from dragoman.model.spec import SearchOptions
from tests.support.decoding import (
    backend_for,
    decode,
    generate,
    generate_all,
    search_for,
    searches_for,
    sources_for,
    tokens_of,
)
from tests.support.searches import any_batch, searches_from


@pytest.mark.parametrize("beam_size", [1, 4])
def test_equals_generate(any_folder, beam_size):
    folder = any_folder
    sources = sources_for(folder, 16)
    searches = searches_for(
        folder, sources[:8], SearchOptions(beam_size=beam_size, early_stopping=True)
    )
    searches += searches_for(folder, sources[8:12], SearchOptions(beam_size=beam_size))
    searches += searches_for(
        folder, sources[12:], SearchOptions(beam_size=beam_size, length_penalty=0)
    )
    reports = decode(folder, backend_for(folder, precision="float32"), searches)
    tokens = tokens_of(reports)
    assert tokens == [generate(folder, search) for search in searches]
    # The comparison is worth something only if outputs differ and some end by themselves.
    assert len(set(map(tuple, tokens))) > 4
    assert any(own[-1].finish_reason == "stop" for own in reports)


@settings(max_examples=15)
@given(any_batch)
def test_any_mix_joining_at_any_time_equals_generate(folder, batch):
    searches = searches_from(folder, batch)
    backend = backend_for(folder, precision="float32")
    reports = decode(folder, backend, searches, [drawn[3] for drawn in batch])
    assert tokens_of(reports) == [generate(folder, search) for search in searches]
    for search, own, tokens in zip(searches, reports, tokens_of(reports), strict=True):
        assert [step.finish_reason for step in own[:-1]] == [None] * (len(own) - 1)
        assert own[-1].finish_reason == "stop" or len(tokens) == search.query.max_new_tokens


@pytest.mark.parametrize("name", ["t5", "m2m100"])
def test_ranked_hypotheses_and_their_scores_equal_generate(folders, name):
    folder, options = folders[name], SearchOptions(beam_size=4, length_penalty=0.7)
    sources = sources_for(folder, 6)
    searches = [search_for(folder, s, options, 12, True, ranked=True, scored=True) for s in sources]
    reports = decode(folder, backend_for(folder, precision="float32"), searches)
    for search, own in zip(searches, reports, strict=True):
        more = {"return_dict_in_generate": True, "output_scores": True, "num_return_sequences": 4}
        expected, found = generate_all(folder, search, **more), own[-1].hypotheses
        rows = expected.sequences[:, len(search.query.opening.tokens) :].tolist()
        assert [h.tokens for h in found] == [
            r[: len(h.tokens)] for r, h in zip(rows, found, strict=True)
        ]
        assert [h.score for h in found] == pytest.approx(
            expected.sequences_scores.tolist(), abs=1e-4
        )
        total = sum(score for progress in own for score in progress.log_probabilities)
        assert total / (len(found[0].tokens) + search.forced) ** 0.7 == pytest.approx(
            found[0].score
        )


def test_beam_search_streams_before_it_ends(folders):
    folder = folders["marian"]
    searches = searches_for(
        folder, sources_for(folder, 12), SearchOptions(beam_size=4), 40, streamed=True
    )
    reports = decode(folder, backend_for(folder, precision="float32"), searches)
    assert tokens_of(reports) == [generate(folder, search) for search in searches]
    assert max(map(len, reports)) > 3


def test_the_model_s_whole_length_can_be_used(endless):
    source = sources_for(endless, 1)[0].repeat(512)[:512]
    searches = [
        search_for(endless, source, SearchOptions(beam_size=beams), 512) for beams in (1, 2)
    ]
    for search in searches:
        [reports] = decode(endless, backend_for(endless), [search])
        assert (len(reports[0].tokens), reports[0].finish_reason) == (512, "length")
