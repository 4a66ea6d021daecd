"""Marian's own files. Slow tests ask Marian itself; the rest hold back ends to the reference."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.spec import SearchOptions
from dragoman.model.transformer import Transformer
from dragoman.service.library import Options, Translator
from tests.support import marian
from tests.support.decoding import (
    backend_for,
    decode,
    errors_against_reference,
    search_for,
    searches_for,
    sources_for,
    tokens_of,
)
from tests.support.marian_peers import run_peer

SHARED = Path(__file__).parents[4] / "shared"
BINARY = "model.ende.intgemm.alphas.bin"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")


@pytest.fixture(scope="module", params=[True, False], ids=["recurrent", "self-attention"])
def native(request, tmp_path_factory):
    return marian.make_native(tmp_path_factory.mktemp("native") / "m", is_recurrent=request.param)


def weights_of(path):
    return {name: read() for name, read in open_checkpoint(path).read_weights().items()}


@pytest.mark.parametrize(
    ("precision", "limit"), [("float32", 1e-4), ("bfloat16", 0.1), ("int8", 0.1)]
)
def test_steps_follow_the_reference(native, precision, limit):
    assert errors_against_reference(native, backend_for(native, precision=precision)).mean() < limit


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("int8", 0.15)])
def test_beams_keep_their_own_states_and_scoring_agrees(native, precision, tolerance):
    """A beam with another's state would report probabilities that its tokens do not have."""
    backend, sources = backend_for(native, precision=precision), sources_for(native, 8)
    options = SearchOptions(beam_size=4, min_length=8)
    searches = [search_for(native, one, options, 14, True, [7, 9], scored=True) for one in sources]
    reports = decode(native, backend, searches, [0, 0, 1, 2, 3, 5, 8, 8])
    targets = [
        np.array([*s.query.opening.tokens, *t], np.int32)
        for s, t in zip(searches, tokens_of(reports), strict=True)
    ]
    scores = np.concatenate(backend.score(backend.encode(sources), targets, [3] * 8))
    reported = [value for own in reports for step in own for value in step.log_probabilities]
    assert max(map(len, reports)) > 1  # It streamed.
    assert np.abs(scores - reported).mean() < tolerance


def test_int8_gives_the_same_bits_alone_and_in_a_batch(native):
    backend, sources = backend_for(native), sources_for(native, 12)

    def run(some):
        searches = [
            search_for(native, one, SearchOptions(beam_size=3), scored=True) for one in some
        ]
        return [own[0][1:] for own in decode(native, backend, searches)]

    assert run(sources) == [run([one])[0] for one in sources]


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("int8", 0.06)])
def test_alignment_is_the_last_layer_s_first_head(folders, precision, tolerance):
    folder, seen = folders["ssru"], {}
    checkpoint, (source, target) = open_checkpoint(folder), sources_for(folder, 2, seed=4)
    spec, model = checkpoint.spec, Transformer.load(checkpoint.spec, checkpoint.read_weights())
    last = model.decoder.layers[-1]
    for name, module in (("query", last.cross_attention.input), ("key", last.memory)):
        module.register_forward_hook(lambda _, __, output, name=name: seen.update({name: output}))
    padding = torch.zeros(1, len(source), dtype=torch.bool)
    model.decode(
        torch.tensor(target)[None], model.encode(torch.tensor(source)[None], padding), padding
    )
    query, key = (seen[name][0, :, : spec.head_width] for name in ("query", "key"))
    backend = backend_for(folder, precision=precision)
    [found] = backend.attention(backend.encode([source]), [target])
    np.testing.assert_allclose(
        found, (query @ key.T * spec.attention_scale).softmax(1), atol=tolerance
    )


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_trimming_changes_no_result(native, precision):
    backend = backend_for(native, precision=precision)

    def run():
        searches = searches_for(native, sources_for(native, 5), SearchOptions(beam_size=2))
        return tokens_of(decode(native, backend, searches))

    before = run()
    backend.trim()
    assert run() == before


@pytest.mark.parametrize("name", [BINARY, f"{BINARY}.gz"])
@pytest.mark.parametrize("count", [1, 2], ids=["one vocabulary", "two"])
def test_a_binary_file_has_the_weights_of_its_npz(tmp_path, name, count):
    vocabularies = [marian.small_vocabulary(), marian.small_vocabulary(user_defined_symbols=["§"])]
    folder = marian.make_native(
        tmp_path / "m", vocabularies=vocabularies[:count], files=[name, "model.npz"]
    )
    exact, rounded = weights_of(folder), weights_of(folder / name)
    assert open_checkpoint(folder).path.name == "model.npz"
    assert exact.keys() == rounded.keys()
    for key, values in exact.items():
        np.testing.assert_allclose(rounded[key], values, atol=abs(values).max() / 253, rtol=0)
    tokenizer = open_checkpoint(folder / name).tokenizer
    assert (tokenizer.target_unknown not in tokenizer.encode_target("§")) == (count == 2)


@pytest.mark.parametrize(
    "change",
    [
        {"type": "s2s"},
        {"dec-cell": "gru"},
        {"transformer-decoder-autoreg": "average-attention"},
        {"transformer-preprocess": "n"},
        {"transformer-ffn-activation": "gelu"},
        {"transformer-tied-layers": [1, 1]},
        {"transformer-rnn-projection": True},
        {"right-left": True},
        {"dim-emb": None},
        {"transformer-heads": 5},
        {"dim-vocabs": [1, 2, 3]},
    ],
    ids=str,
)
def test_a_configuration_that_is_not_implemented_is_refused_by_name(tmp_path, change):
    with pytest.raises(ModelError, match=next(iter(change))):
        open_checkpoint(marian.make_native(tmp_path / "m", **change))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dec-depth": 3}, "lack decoder_l3_"),
        ({"transformer-dim-ffn": 64}, "has the shape"),
        ({"dim-vocabs": [9, 9]}, "trained with 9"),
    ],
)
def test_weights_that_do_not_fit_their_configuration_get_one_line(tmp_path, change, message):
    with pytest.raises(ModelError, match=message):
        weights_of(marian.make_native(tmp_path / "m", **change))


@pytest.fixture(scope="module")
def every_file(tmp_path_factory):
    files = [BINARY, f"{BINARY}.gz", "model.npz"]
    return marian.make_native(tmp_path_factory.mktemp("all") / "m", files=files)


@settings(max_examples=60)
@given(st.sampled_from([BINARY, f"{BINARY}.gz", "model.npz", "vocab.spm"]), st.floats(0, 0.99))
def test_a_truncated_file_gets_one_line(every_file, tmp_path_factory, name, share):
    folder = shutil.copytree(every_file, tmp_path_factory.mktemp("cut") / "m")
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content[: int(share**3 * len(content))])
    with pytest.raises(ModelError, match=rf"^[^\n]*{name}[^\n]*$"):
        weights_of(folder if name == "vocab.spm" else folder / name)


@settings(max_examples=60)
@given(st.integers(0, 9000), st.integers(1, 255))
def test_a_damaged_header_is_read_or_gets_one_line(every_file, tmp_path_factory, place, flip):
    folder = shutil.copytree(every_file, tmp_path_factory.mktemp("flipped") / "m")
    content = bytearray((folder / BINARY).read_bytes())
    content[place] ^= flip
    (folder / BINARY).write_bytes(content)
    try:
        outcome = str(len(weights_of(folder / BINARY)))
    except ModelError as error:
        outcome = str(error)
    assert outcome == str(len(weights_of(every_file))) or (
        BINARY in outcome and "\n" not in outcome
    )


def test_a_folder_with_several_directions_needs_a_file_and_finds_its_vocabulary(tmp_path):
    folder = marian.make_native(tmp_path / "m", files=[BINARY, BINARY.replace("ende", "enfr")])
    (folder / "lex.50.50.ende.s2t.bin").write_bytes(b"a shortlist")
    with pytest.raises(ModelError, match=r"several models, model\.ende.* and model\.enfr"):
        open_checkpoint(folder)
    (folder / "vocab.spm").rename(folder / "vocab.ende.spm")
    (folder / "vocab.enfr.spm").write_bytes(b"another")
    assert open_checkpoint(folder / BINARY).read_tasks()[0].target == "de"
    for vocabulary in folder.glob("*.spm"):
        vocabulary.unlink()
    with pytest.raises(ModelError, match=r"needs one vocab\.spm beside it"):
        open_checkpoint(folder / BINARY)


def translate(model, sentences, precision, **options):
    with Translator(f"{model};pairs=en:de", precision=precision, device="cpu") as translator:
        reply = translator.translate(
            sentences, Options(target="de", format="raw", beam_size=1, **options)
        )
    return reply.translations


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize(
    ("file", "precision", "share"),
    [
        ("model.npz", "float32", 1),
        ("model.npz", "int8", 0.83),
        ("model.enzh.intgemm.alphas.bin", "int8", 0.85),
    ],
)
def test_a_model_that_marian_trained_gives_marian_s_text(file, precision, share):
    folder = SHARED / "models/marian-ssru-en-zh"
    rows = [*map(json.loads, (folder / "expected.jsonl").read_text().splitlines())]
    ours = translate(folder / file, [row["text"] for row in rows], precision)
    assert np.mean([a.text == b["marian"] for a, b in zip(ours, rows, strict=True)]) >= share


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize(
    ("shape", "count", "more"),
    [
        *((shape, count, {}) for shape in marian.SHAPES for count in (1, 2)),
        ("tiny", 1, {"is_recurrent": False}),
        ("tiny", 2, {"is_recurrent": False, "tied-embeddings": False}),
    ],
    ids=str,
)
def test_real_shapes_give_marian_s_text_and_fxtranslate_reads_them(tmp_path, shape, count, more):
    pytest.importorskip("pymarian")
    real = [SHARED / "models/firefox/vocab.esen.spm", SHARED / "models/marian-ssru-en-zh/vocab.spm"]
    vocabularies, files = [path.read_bytes() for path in real[:count]], ["model.npz"]
    folder = marian.make_native(tmp_path / "m", marian.SHAPES[shape], vocabularies, files, **more)
    lines = (SHARED / "data/ntrex/news.en").read_text().splitlines()
    # Each is its own batch, so that Marian's limit of twice the source's length is its own.
    expected, _ = run_peer(
        "marian", folder / files[0], lines[:6], "--max-length-factor 2 --mini-batch 1"
    )
    with Translator(f"{folder};pairs=en:de", precision="float32", device="cpu") as translator:
        for line, text in zip(lines, expected, strict=False):
            limit = 2 * len(open_checkpoint(folder).tokenizer.encode(line))
            options = Options(target="de", format="raw", beam_size=1, max_new_tokens=limit)
            assert translator.translate(line, options).translations[0].text == text
    assert len(set(expected)) == 6
    if not more:  # It bans no unknown token, and writes nothing for one.
        own = marian.make_native(
            tmp_path / "own", marian.SHAPES[shape], vocabularies, [BINARY], unknown=-9
        )
        assert all(run_peer("fxtranslate", own / BINARY, lines[:2])[0])
