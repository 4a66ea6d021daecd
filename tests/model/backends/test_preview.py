"""The output layer's low-rank preview: used only where it is right, and the same bits anywhere."""

import numpy as np
import pytest
import safetensors.numpy

from dragoman.model.backends import load_backend
from dragoman.model.backends.native import preview
from dragoman.model.backends.native.library import runnable_builds
from dragoman.model.backends.native.rehearsal import STEPS, Prompt, prompts_of
from dragoman.model.backends.options import BackendOptions
from dragoman.model.backends.probe import probe
from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.interface import ROW
from dragoman.model.search.query import BAN
from dragoman.model.spec import SearchOptions
from tests.support.checkpoints import make_marian, marian_shape
from tests.support.decoding import (
    backend_for,
    decode,
    forced_candidates,
    search_for,
    searches_for,
    sources_for,
    tokens_of,
)

SHAPE, VOCABULARY = marian_shape(128, 4, 128, 1, "swish"), 4200


def change_weight(folder, name, change):
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    tensors[name] = np.ascontiguousarray(change(tensors[name]), np.float32)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder


def nearly_of_rank_48(table):
    left, sizes, right = np.linalg.svd(table, full_matrices=False)
    return left * (sizes * np.where(np.arange(len(sizes)) < 48, 1.5, 0.05)) @ right


def make_low_rank(folder, **more):
    make_marian(folder, SHAPE, VOCABULARY, **more)
    return change_weight(folder, "model.shared.weight", nearly_of_rank_48)


@pytest.fixture(scope="module")
def low_rank(tmp_path_factory):
    return make_low_rank(tmp_path_factory.mktemp("preview") / "low")


@pytest.fixture(scope="module")
def full_rank(tmp_path_factory):
    folder = make_marian(tmp_path_factory.mktemp("preview") / "full", SHAPE, 8 * VOCABULARY)
    return change_weight(folder, "model.shared.weight", lambda table: 3 * table)


def probed(folder, rows=12, **options):
    found = probe(backend_for(folder, **options), open_checkpoint(folder).spec, rows)
    return found.tokens.tobytes(), found.scores.tobytes()


def test_a_model_of_low_rank_gets_a_preview(low_rank):
    description = backend_for(low_rank).description
    assert description.notices == ()
    assert "preview has rank 64" in description.details[-1]
    assert description.idle_bytes > backend_for(low_rank, preview_rank=0).description.idle_bytes
    assert probed(low_rank) != probed(low_rank, preview_rank=0)


def test_a_model_that_fails_the_check_goes_without_and_says_so(full_rank):
    [notice] = backend_for(full_rank).description.notices
    assert "none was close enough" in notice
    assert probed(full_rank) == probed(full_rank, preview_rank=0)


def test_one_target_can_fail_the_check(low_rank, monkeypatch):
    monkeypatch.setattr(preview, "LIMITS_FOR_ONE_TARGET", preview.PreviewErrors(0, 0))
    [notice] = backend_for.__wrapped__(low_rank).description.notices
    assert "none was close enough" in notice


def test_a_model_that_repeats_itself_cannot_pass(tmp_path):
    folder = make_low_rank(tmp_path / "model")
    change_weight(folder, "final_logits_bias", lambda bias: bias + 30 * (np.arange(VOCABULARY) < 9))
    [notice] = backend_for(folder).description.notices
    assert "too few distinct words" in notice


def test_a_model_with_many_targets_goes_without(tmp_path):
    tags = ["deu", "fra", "ita", "por", "spa"]
    folder = make_low_rank(tmp_path / "model", pair="eng:mul", tags=tags)
    description = backend_for(folder).description
    assert description.notices == ()
    assert "too many targets" in description.details[-1]


def test_a_large_model_goes_without(low_rank, monkeypatch):
    monkeypatch.setattr(preview, "MOST_WEIGHTS", 500_000)
    assert "this large" in backend_for.__wrapped__(low_rank).description.details[-1]


def test_the_whole_output_layer_has_no_preview(low_rank):
    whole = probed(low_rank, screen_output=False)
    assert whole == probed(low_rank, screen_output=False, preview_rank=0)


def test_a_rank_beyond_the_width_is_refused(low_rank):
    with pytest.raises(ModelError, match="--preview-rank 129"):
        backend_for(low_rank, preview_rank=129)


@pytest.mark.parametrize("renormalize", [False, True])
def test_candidates_are_those_of_the_exact_layer(tmp_path, renormalize):
    folder = make_low_rank(tmp_path / "model", renormalize_logits=renormalize)
    source, target = sources_for(folder, 1)[0], range(100)
    tokens, scores = forced_candidates(backend_for(folder), source, target, 5)
    exact = forced_candidates(backend_for(folder, preview_rank=0), source, target, 5)
    assert backend_for(folder).description.notices == ()
    np.testing.assert_array_equal(tokens, exact[0])
    np.testing.assert_allclose(scores, exact[1], atol=0.1)
    greedy, _ = forced_candidates(backend_for(folder), source, target, 1)
    np.testing.assert_array_equal(greedy, tokens[:, :1])


def test_lifting_the_estimates_corrects_log_probabilities(tmp_path, monkeypatch):
    def mean_score(rank):
        backend = backend_for.__wrapped__(folder, preview_rank=rank)
        return forced_candidates(backend, sources_for(folder, 1)[0], range(100))[1][:, 0].mean()

    # Its distributions are flat, so the tokens that are only estimated hold much of each.
    folder = make_marian(tmp_path / "model", SHAPE, VOCABULARY)
    exact, lifted = mean_score(0), mean_score(64)
    monkeypatch.setattr(preview, "MOST_LIFT", 0)
    assert abs(lifted - exact) < (mean_score(64) - exact) / 2


def test_the_sources_tokens_are_always_computed(full_rank):
    source, target = np.arange(0, 8 * VOCABULARY, 71, dtype=np.int32), range(100)
    tokens, _ = forced_candidates(backend_for(full_rank, preview_rank=1), source, target, 5)
    exact, _ = forced_candidates(backend_for(full_rank, preview_rank=0), source, target, 5)
    is_offered, in_source = (exact[:, :, None] == tokens[:, None]).any(2), np.isin(exact, source)
    assert set(is_offered[in_source]) == {True}
    assert not is_offered[~in_source].all()


def test_the_end_is_banned_below_the_least_length(low_rank):
    def shortest(least):
        options = SearchOptions(min_length=least)
        searches = searches_for(low_rank, sources_for(low_rank, 40), options)
        return min(map(len, tokens_of(decode(low_rank, backend_for(low_rank), searches))))

    assert shortest(0) < 12 <= shortest(12)


def test_scores_draws_and_penalties_never_use_the_preview(full_rank):
    def results(backend):
        [memory] = backend.encode([source])
        backend.attach([memory], np.array([5], np.int32), np.arange(len(source), dtype=np.int32))
        found = backend.launch(plan)()
        rows = [*zip(found.tokens[:5, 0].tolist(), found.scores[:5, 0].tolist(), strict=True)]
        return rows, backend.score([memory], [source], [1])[0].tolist()

    source, plan = sources_for(full_rank, 1)[0], np.zeros(5, ROW)
    plan["row"] = plan["parent"] = range(5)
    plan["slot"], plan["source_row"], plan["source_length"] = 100 + plan["row"], 5, len(source)
    plan["candidates"], plan["top_p"], plan["chance"] = [2, 1, 1, 2, 2], 1, 0.5
    plan["temperature"][1], plan["scored"][2], plan["no_repeat_ngram_size"][3] = 1, 1, 2
    plan["repetition_penalty"] = [1, 1, 1, 1, 1.2]
    rows, scores = results(backend_for(full_rank, preview_rank=1))
    exact_rows, exact_scores = results(backend_for(full_rank, preview_rank=0))
    assert (rows[1:], scores) == (exact_rows[1:], exact_scores)
    assert rows[0] != exact_rows[0]


@pytest.mark.parametrize(
    "options",
    [
        *({"kernels": build} for build in runnable_builds()[1:]),
        {"threads": 3},
        {"max_batch_rows": 13, "max_beams": 1, "kv_cache_mb": 1},
    ],
    ids=str,
)
def test_the_preview_is_the_same_bits_however_it_was_fitted(low_rank, options):
    assert probed(low_rank, **options) == probed(low_rank)


def test_a_translation_is_the_same_alone_and_under_load(full_rank):
    def searches():
        kinds = [SearchOptions(beam_size=beams) for beams in (1, 4)]
        kinds.append(SearchOptions(repetition_penalty=1.3))
        return [
            search_for(full_rank, source, kinds[index % 3], scored=True)
            for index, source in enumerate(sources_for(full_rank, 30))
        ]

    def results(reports):
        return [[(one.tokens, one.log_probabilities) for one in own] for own in reports]

    # At this rank the preview misses many tokens, so any change in its choice would show.
    backend = backend_for(full_rank, preview_rank=16, threads=2)
    alone = [decode(full_rank, backend, [search])[0] for search in searches()]
    assert results(decode(full_rank, backend, searches(), list(range(30)))) == results(alone)


def test_other_models_run_while_a_preview_is_fitted(low_rank):
    def pauses(rank):
        counted = []
        options = BackendOptions(device="cpu", threads=1, preview_rank=rank)
        load_backend(open_checkpoint(low_rank), options, lambda: counted.append(None))
        return len(counted)

    assert pauses(None) > pauses(0) + STEPS


def test_each_of_a_models_targets_has_a_prompt(folders):
    checkpoint = open_checkpoint(folders["t5"])
    prompts = prompts_of(checkpoint)
    assert "tokenizer" not in vars(checkpoint)
    end, start = checkpoint.rules.end, checkpoint.rules.start
    assert prompts == [
        Prompt(tuple(checkpoint.tokenizer.encode(task.prefix.strip())[:-1]), (end,), (start,))
        for task in checkpoint.read_tasks()
    ]


@pytest.mark.parametrize("beams", [1, 3])
def test_a_bonus_counts_whatever_the_preview_makes_of_its_token(low_rank, beams):
    backend, source = backend_for(low_rank), sources_for(low_rank, 1)[0]

    def first_token(bonuses, backend=backend, **options):
        options = SearchOptions(beam_size=beams, **options)
        search = search_for(low_rank, source, options, limit=3, guide={(): bonuses})
        return tokens_of(decode(low_rank, backend, [search]))[0][0]

    rules = open_checkpoint(low_rank).rules
    assert first_token({4000: 100.0}) == 4000
    assert first_token({rules.banned[0]: 200.0, 4000: 100.0}) == 4000
    assert first_token({rules.end: 200.0, 4000: 100.0}, min_length=3) == 4000
    left = range(3000, 3010)  # With all others sunk, the preview must find these.
    assert first_token({token: BAN for token in range(VOCABULARY) if token not in left}) in left


def test_rough_scores_are_the_preview_s_and_near_the_exact_ones(low_rank):
    backend, sources = backend_for(low_rank), sources_for(low_rank, 3)
    arguments = backend.encode(sources), sources, [1, 2, 1]
    exact, rough = (np.concatenate(backend.score(*arguments, rough)) for rough in (False, True))
    assert 0 < np.abs(rough - exact).max() < 0.2


@pytest.mark.parametrize("rough", [False, True])
def test_a_target_s_scores_are_the_same_bits_in_any_company(low_rank, rough):
    backend, sources = backend_for(low_rank), sources_for(low_rank, 7)
    count = backend.capacity.source_tokens // len(sources[0]) + 7  # More than one pass holds.
    memories, targets = backend.encode(sources) * count, sources[::-1] * count
    together = backend.score(memories[:count], targets[:count], [2] * count, rough)
    alone = [backend.score([memories[i]], [targets[i]], [2], rough)[0] for i in range(7)]
    assert [one.tobytes() for one in together] == [alone[i % 7].tobytes() for i in range(count)]
