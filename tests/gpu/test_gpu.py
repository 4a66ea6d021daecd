"""The GPU path on a real GPU, with checkpoints made on the spot."""

import gc
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from benchmarks.gpu_run.servers import on_device
from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.search.batch import Batch
from dragoman.model.search.query import BAN, Query
from dragoman.model.spec import Opening, SearchOptions
from dragoman.service.engine.engine import Engine
from dragoman.service.engine.messages import Submit
from tests.support import checkpoints
from tests.support.decoding import (
    backend_for,
    decode,
    errors_against_reference,
    generate,
    search_for,
    sources_for,
    tokens_of,
)

pytestmark = pytest.mark.gpu
cuda = pytest.mark.cuda  # The others run in a rehearsal too, with `--device cpu`.

REAL_SHAPES = {
    "t5-small": (checkpoints.make_t5, checkpoints.T5_SMALL, 32128, "bfloat16"),
    "opus-base": (checkpoints.make_marian, checkpoints.OPUS_BASE, 65001, "float16"),
    "opus-big": (checkpoints.make_marian, checkpoints.OPUS_BIG, 53017, "float16"),
}


@pytest.fixture(scope="module", params=REAL_SHAPES)
def real_shape(request, tmp_path_factory):
    make, shape, vocabulary, precision = REAL_SHAPES[request.param]
    return make(tmp_path_factory.mktemp("real") / request.param, shape, vocabulary), precision


@pytest.fixture
def on_gpu(device):
    def load(folder, **options):
        return backend_for.__wrapped__(
            folder, **{"device": device, "max_batch_rows": 320} | options
        )

    return load


def mixed_searches(folder, count):
    chance = random.Random(0)

    def options():
        return SearchOptions(
            beam_size=chance.choice([1, 4, 4, 6]),
            repetition_penalty=chance.choice([1, 1, 1.3]),
            no_repeat_ngram_size=chance.choice([0, 0, 2]),
            min_length=chance.choice([0, 0, 5]),
        )

    return [
        search_for(folder, s, options(), 12, chance.random() < 0.5, scored=chance.random() < 0.3)
        for s in sources_for(folder, count)
    ]


@pytest.mark.parametrize("kernels", ["auto", "pytorch"])
@cuda
def test_float32_equals_generate_for_beams_joining_mid_batch(on_gpu, any_folder, kernels):
    folder = any_folder
    backend, searches = (
        on_gpu(folder, precision="float32", kernels=kernels),
        mixed_searches(folder, 70),
    )
    assert backend.description.kernels == {"auto": "triton-graphs"}.get(kernels, kernels)
    reports = decode(folder, backend, searches, [index % 9 for index in range(70)])
    assert tokens_of(reports) == [generate(folder, search) for search in searches]


@cuda
def test_real_shapes_equal_generate_in_float32(on_gpu, real_shape):
    folder = real_shape[0]
    backend, searches = on_gpu(folder, precision="float32"), mixed_searches(folder, 6)
    assert backend.description.kernels == "triton-graphs", backend.description
    reports = decode(folder, backend, searches, [0, 0, 1, 3, 3, 7])
    assert tokens_of(reports) == [generate(folder, search) for search in searches]


@cuda
def test_real_shapes_are_close_to_the_reference_in_16_bits(on_gpu, real_shape):
    folder, precision = real_shape
    backend = on_gpu(folder)
    described = backend.description
    assert (described.device[:5], described.precision, described.notices) == (
        "cuda:",
        precision,
        (),
    )
    errors = errors_against_reference(folder, backend)
    assert errors.mean() < {"float16": 0.01, "bfloat16": 0.08}[precision]


def test_bonuses_and_draws_equal_the_cpu_s(on_gpu, folders):
    folder = folders["marian"]
    guide = {(): {7: 1.5, 9: BAN}, (7,): {7: BAN, 12: 4.0}}
    kinds = [SearchOptions(), SearchOptions(beam_size=4), SearchOptions(temperature=0.8, top_k=5)]

    def tokens_from(backend, guide):
        searches = [
            search_for(folder, source, kinds[i % 3], 12, seed=1, guide=guide if i % 4 else None)
            for i, source in enumerate(sources_for(folder, 60))
        ]
        return tokens_of(decode(folder, backend, searches, [i % 9 for i in range(60)]))

    plain = backend_for(folder, precision="float32")
    expected = tokens_from(plain, guide)
    assert expected != tokens_from(plain, None)
    assert tokens_from(on_gpu(folder, precision="float32"), guide) == expected


def test_alignment_and_scoring_equal_the_cpu_s(on_gpu, any_folder):
    sources, targets = sources_for(any_folder, 20), sources_for(any_folder, 20, seed=1)

    def run(backend):
        memories = backend.encode(sources)
        return [*backend.attention(memories, targets), *backend.score(memories, targets, [1] * 20)]

    ours = run(on_gpu(any_folder, precision="float32", kernels="pytorch"))
    for found, expected in zip(
        ours, run(backend_for(any_folder, precision="float32")), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-3)


@cuda
def test_the_recurrent_decoder_equals_the_cpu_s(on_gpu, folders):
    folder = folders["ssru"]
    fast, plain = (
        on_gpu(folder, precision="float32", kernels="triton"),
        backend_for(folder, precision="float32"),
    )
    ours, expected = (decode(folder, one, mixed_searches(folder, 70)) for one in (fast, plain))
    assert tokens_of(ours) == tokens_of(expected)
    assert errors_against_reference(folder, on_gpu(folder, kernels="triton")).mean() < 0.02


@cuda
def test_a_model_s_graphs_outlive_another_s(on_gpu, folders):
    folder = folders["marian"]
    first, second = (on_gpu(folder, precision="float32", kernels="triton") for _ in range(2))
    del first
    gc.collect()
    torch.cuda.empty_cache()
    searches = mixed_searches(folder, 70)
    assert tokens_of(decode(folder, second, searches)) == [generate(folder, s) for s in searches]


@cuda
def test_models_that_share_slots_and_run_in_lanes_equal_generate(on_gpu, folders):
    names = "marian", "marian-fr-en", "m2m100"
    backends = [on_gpu(folders[name], precision="float32", max_batch_rows=160) for name in names]
    assert backends[0].slot_pool() is backends[1].slot_pool()
    engines, expected = [], []
    for name, backend in zip(names, backends, strict=True):
        checkpoint, searches = open_checkpoint(folders[name]), mixed_searches(folders[name], 120)
        engines.append(engine := Engine(name, backend, checkpoint.spec, checkpoint.rules, 2**20))
        queries = [search.query._replace(streamed=False) for search in searches]
        engine.submit(Submit(0, "", name, dict(enumerate(queries))))
        expected.append([generate(folders[name], search) for search in searches])
    while busy := [engine for engine in engines if engine.busy]:
        for engine in busy:
            engine.step()
    found = [
        sorted(engine.take_report().updates, key=lambda one: one.sentence) for engine in engines
    ]
    assert [[update.tokens for update in updates] for updates in found] == expected
    assert backends[0].slot_pool().taken == 0


@cuda
def test_a_model_is_not_charged_for_waiting_behind_other_work(on_gpu, folders):
    backend = on_gpu(folders["marian"])
    searches = mixed_searches(folders["marian"], 1)
    [memory] = backend.encode([searches[0].source])
    checkpoint = open_checkpoint(folders["marian"])
    batch = Batch(backend, checkpoint.spec, checkpoint.rules)
    batch.add(searches, [memory])
    backend.take_unseen_seconds()
    torch.cuda._sleep(10**9)  # Cycles, so at least a third of a second.
    batch.step()
    batch.close()
    assert backend.take_unseen_seconds() < -0.1


@pytest.mark.parametrize("name", ["marian", "separate-marian"])
@cuda
def test_fused_choice_equals_the_plain_one(folders, name, device):
    from tests.support.candidates import assert_same_candidates

    assert_same_candidates(open_checkpoint(folders[name]), device, rows=300, vocabulary=65001)


def test_streams_over_http_under_load(endless, device):
    from tests.support.server import LiveServer

    def stream(text):
        *deltas, (last, reply) = server.stream(
            text, format="raw", max_new_tokens=30, beam_size=len(text) % 2 * 3 + 1
        )
        assert (last, reply["usage"]["output_tokens"]) == ("done", 30)
        assert "".join(delta["text"] for _, delta in deltas) == reply["translations"][0]["text"]
        return len(deltas)

    with LiveServer(endless, *on_device(device)) as server, ThreadPoolExecutor(32) as clients:
        [model] = server.client.get("/v1/models").json()["models"]
        assert model["kernels"] == ("pytorch" if device == "cpu" else "triton-graphs")
        texts = checkpoints.sentences(4 if device == "cpu" else 200)
        assert max(clients.map(stream, texts)) > 1


@cuda
def test_a_pool_that_does_not_fit_gets_one_line(on_gpu, folders):
    with pytest.raises(ModelError, match=r"MB are free; lower --kv-cache-mb"):
        on_gpu(folders["marian"], kv_cache_mb=10**6)


@cuda
def test_running_out_of_memory_fails_requests_and_not_the_engine(on_gpu, endless):
    checkpoint = open_checkpoint(endless)
    engine = Engine(
        "model", on_gpu(endless, kernels="pytorch"), checkpoint.spec, checkpoint.rules, 0
    )

    def run(request):
        options, opening = SearchOptions(beam_size=4), Opening((checkpoint.rules.start,))
        sources = enumerate(sources_for(endless, 80))
        queries = {i: Query(source.tobytes(), options, opening, 4) for i, source in sources}
        engine.submit(Submit(request, "", "model", queries))
        while engine.busy:
            engine.step()
        return engine.take_report()

    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        starved = run(1)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert ([failure.kind for failure in starved.failures], starved.slots_used) == (
        ["out_of_memory"],
        0,
    )
    assert len(run(2).updates) == 80
