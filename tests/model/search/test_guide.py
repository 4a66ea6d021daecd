"""Bonuses on logits: every back end adds them as the plain forward pass would, in any batch."""

from itertools import pairwise

import numpy as np
import pytest
import torch

from dragoman.model.backends.pytorch.backend import TorchBackend, computing
from dragoman.model.backends.pytorch.graphs import GraphBackend
from dragoman.model.families import open_checkpoint
from dragoman.model.interface import BONUS, ROW, Bonuses, Candidates
from dragoman.model.search.guide import GuidedSearch, steered_scores
from dragoman.model.search.query import BAN
from dragoman.model.spec import SearchOptions
from dragoman.model.transformer import Transformer
from tests.support.decoding import backend_for, decode, search_for, sources_for, tokens_of

KINDS = [
    SearchOptions(),
    SearchOptions(beam_size=4),
    SearchOptions(beam_size=3, repetition_penalty=1.1),
    SearchOptions(temperature=1),
]


def make_backend(folder, kind):
    if kind in ("screened", "unscreened"):
        return backend_for(folder, screen_output=kind == "screened")
    eager = backend_for(folder, precision="float32", max_batch_rows=16)
    if kind == "triton":
        fused = pytest.importorskip("dragoman.model.backends.pytorch.fused")
        backend = TorchBackend(eager.forward.with_kernels(fused.FusedKernels))
        backend.encode = eager.encode
        return backend
    with computing():
        return GraphBackend(eager.forward) if kind == "graphs" else eager


@pytest.mark.parametrize(
    "kind",
    ["screened", "unscreened", "eager", "graphs", pytest.param("triton", marks=pytest.mark.slow)],
)
def test_a_step_chooses_by_each_rows_bonuses_and_scores_without_them(folders, kind):
    folder = folders["t5"]
    checkpoint, source = open_checkpoint(folder), sources_for(folder, 1)[0]
    model = Transformer.load(checkpoint.spec, checkpoint.read_weights())
    padding = torch.zeros(1, len(source), dtype=torch.bool)
    with torch.no_grad():
        memory = model.encode(torch.tensor(source)[None], padding)
        logits = model.decode(torch.tensor([[0]]), memory, padding)[0, 0]
    order = logits.argsort(descending=True).tolist()
    lift = float(logits.max() - logits.min()) + 2
    own = [{order[-1]: lift}, {}, dict.fromkeys(order[:5], BAN), {order[-1]: lift, order[0]: BAN}]
    expected = logits.log_softmax(0).numpy()

    backend, plan = make_backend(folder, kind), np.zeros(len(own), ROW)
    slots = np.arange(len(source), dtype=np.int32)
    backend.attach(backend.encode([source]), np.array([5], np.int32), slots)
    plan["row"] = plan["parent"] = range(len(own))
    plan["slot"], plan["source_row"], plan["source_length"] = 100 + plan["row"], 5, len(source)
    plan["candidates"], plan["scored"], plan["repetition_penalty"] = [2, 2, 2, 1], [0, 0, 0, 1], 1
    starts = np.cumsum([0, *map(len, own)], dtype=np.int32)
    entries = np.array([entry for added in own for entry in sorted(added.items())], BONUS)
    tokens, scores = backend.launch(plan, Bonuses(starts, entries))()
    tolerance = 0.3 if "screened" in kind else 1e-3
    assert tokens[[0, 3], 0].tolist() == [order[-1]] * 2
    best = [order[-1], order[0], order[5], order[-1]]
    np.testing.assert_allclose(scores[:, 0], expected[best], atol=tolerance)
    np.testing.assert_allclose(scores[:, 0], expected[tokens[:, 0]], atol=tolerance)


@pytest.mark.parametrize("kind", ["screened", "eager"])
def test_every_kind_of_search_follows_a_guide(folders, kind):
    folder = folders["t5"]
    rules, source = open_checkpoint(folder).rules, sources_for(folder, 1)[0]
    wanted = [20, 21, 20, 22, rules.end]  # What follows 20 depends on the token before it.
    path = [rules.start, *wanted]
    guide = {tuple(path[max(0, i - 2) : i]): {path[i]: 60.0} for i in range(1, len(path))}
    searches = [search_for(folder, source, options, guide=guide, seed=1) for options in KINDS]
    assert tokens_of(decode(folder, make_backend(folder, kind), searches)) == [wanted] * len(KINDS)


@pytest.mark.parametrize("kind", ["screened", "eager"])
def test_a_guided_search_reports_the_model_s_own_log_probabilities(folders, kind):
    folder, backend = folders["t5"], make_backend(folders["t5"], kind)
    rules, source = open_checkpoint(folder).rules, sources_for(folder, 1)[0]
    path = [rules.start, 20, 21, rules.end]
    guide = {(before,): {token: 60.0} for before, token in pairwise(path)}
    [expected] = backend.score(backend.encode([source]), [np.array(path, np.int32)], [1])
    searches = [search_for(folder, source, one, guide=guide, seed=1, scored=True) for one in KINDS]
    for reports in decode(folder, backend, searches):
        found = [score for report in reports for score in report.log_probabilities]
        np.testing.assert_allclose(found, expected, atol=0.3 if kind == "screened" else 1e-3)


def test_beams_compete_by_the_softmax_of_logits_and_bonuses():
    logits = torch.tensor([[2.0, 1, 0, -1], [0, 3, 1, -2], [1, 1.5, 0, 0.5]])
    added = torch.tensor([[0, 0, 5.0, 3], [0, 0, 0, 0], [4, 0, 0, 0]])
    tokens = (logits + added).argsort(descending=True)
    own = logits.log_softmax(1).gather(1, tokens).numpy()
    # The first entry is that of another group's row.
    entries = np.array([(1, 9), (2, 5), (3, 3), (0, 4)], BONUS)
    bonuses = Bonuses(np.array([1, 3, 3, 4], np.int32), entries)
    found = steered_scores(Candidates(tokens.int().numpy(), own), bonuses, 3)
    expected = (logits + added).log_softmax(1).gather(1, tokens)[:, :3]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert found[1].tobytes() == own[1, :3].tobytes()


def test_a_margin_drops_beams_of_its_own_search_alone(folders):
    folder, backend = folders["t5"], backend_for(folders["t5"])
    source = sources_for(folder, 1)[0]
    kinds = SearchOptions(beam_size=4, beam_margin=0), SearchOptions(beam_size=4), SearchOptions()
    narrow, wide, greedy = (search_for(folder, source, one, limit=8, ranked=True) for one in kinds)
    together = decode(folder, backend, [narrow, wide, greedy])
    assert tokens_of(together)[0] == tokens_of(together)[2]
    assert [len(reports[-1].hypotheses) for reports in together[:2]] == [1, 4]


def test_results_are_the_same_bits_alone_and_beside_guided_searches(folders):
    folder, chance = folders["t5"], np.random.default_rng(0)
    backend, sources = backend_for(folder), sources_for(folder, 12)
    guide = {(token,): {int(chance.integers(3, 60)): 3.0} for token in range(60)} | {(): {9: 1.0}}

    def results(indices, guide, joins_at=None):
        searches = [
            search_for(
                folder, sources[i], KINDS[i % 4], scored=True, seed=1, guide=guide if i % 3 else {}
            )
            for i in indices
        ]
        reports = decode(folder, backend, searches, joins_at)
        return [[(one.tokens, one.log_probabilities) for one in own] for own in reports]

    together, unguided = results(range(12), guide, [*range(12)]), results(range(12), None)
    assert together == [results([i], guide)[0] for i in range(12)]
    assert [a == b for a, b in zip(together, unguided, strict=True)] == [True, False, False] * 4


def test_contexts_follow_beams_that_swap_and_a_step_that_is_run_again():
    search = GuidedSearch({(): {7: 1.0}, (3,): {7: 1.0}, (1, 3): {7: 2.0}, (2, 3): {8: 5.0}})

    def step(position, *rows):
        found = (search.advance(row, parent, position, token) for row, parent, token in rows)
        return [np.frombuffer(one, BONUS).tolist() for one in found]

    assert step(0, (0, 0, 0)) == [[(7, 1)]]
    step(1, (0, 0, 1), (1, 0, 2))
    expected = [[(7, 2), (8, 5)], [(7, 4)]]
    assert step(2, (0, 1, 3), (1, 0, 3)) == expected
    assert step(2, (0, 0, 3), (1, 1, 3)) == expected
