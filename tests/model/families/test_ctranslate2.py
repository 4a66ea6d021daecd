"""CTranslate2's folders and Argos's packages, with CTranslate2 itself as the judge."""

import json
import random
import shutil
import string
import zipfile
from dataclasses import replace
from functools import partial

import ctranslate2
import numpy as np
import pytest
import sacrebleu
from ctranslate2.specs import Activation
from sentencepiece import SentencePieceProcessor

from dragoman.model.errors import ModelError
from dragoman.model.families import files_of, open_checkpoint, open_configured
from dragoman.model.families.ctranslate2_file import VariableIndex
from dragoman.model.hub import Hub
from dragoman.model.search.group import Search
from dragoman.model.search.query import Query
from dragoman.model.spec import Opening
from dragoman.service.library import Options, Translator
from dragoman.service.registry.catalogue import FALLBACK_MODEL
from tests.support.checkpoints import sentences
from tests.support.converted import (
    WIDTH,
    convert,
    make_opennmt,
    make_splitter,
    pack_for_argos,
    write_old_file,
)
from tests.support.decoding import backend_for, decode, errors_against_reference, tokens_of
from tests.test_real import SENTENCES

LIMIT = 16
TEXTS = sentences(8, words=(2, 6))


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    splitter = make_splitter()

    def make(name="model", **settings):
        return make_opennmt(tmp_path_factory.mktemp("converted") / name, splitter, **settings)

    return make


@pytest.fixture(scope="module")
def plain(make):
    return make()


def pieces_of(folder, side):
    for name in (f"{side}_vocabulary", "shared_vocabulary"):
        if (folder / f"{name}.json").exists():
            return json.loads((folder / f"{name}.json").read_text())
    return (folder / f"{side}_vocabulary.txt").read_text().splitlines()


def sources_of(checkpoint, task, texts):
    frame = next(iter(task.sources.values()))
    return [[*frame.before, *checkpoint.tokenizer.encode(text), *frame.after] for text in texts]


def ours(path, beams=1, texts=TEXTS, precision="float32", limit=LIMIT):
    """Returns the ids that the first task gives, without the end token."""
    checkpoint = open_checkpoint(path)
    task = checkpoint.read_tasks()[0]
    options = replace(task.search, beam_size=beams)
    searches = [
        Search(Query(np.array(ids, np.int32).tobytes(), options, Opening(task.opening), limit))
        for ids in sources_of(checkpoint, task, texts)
    ]
    found = tokens_of(decode(path, backend_for(path, precision=precision), searches))
    return [[token for token in own if token != checkpoint.rules.end] for own in found]


def theirs(folder, sources, beams=1, prefix=(), limit=LIMIT, precision="float32", **options):
    """Returns the ids that CTranslate2 gives for lists of pieces, without the prefix."""
    translator = ctranslate2.Translator(str(folder), compute_type=precision, intra_threads=1)
    config = folder / "config.json"
    # Without a start token of its own, it takes the prefix's first, and does not return that.
    starts = config.exists() and not json.loads(config.read_text())["decoder_start_token"]
    given = len(prefix) - starts
    results = translator.translate_batch(
        sources,
        [list(prefix)] * len(sources) if prefix else None,
        beam_size=beams,
        max_decoding_length=limit + given,
        **options,
    )
    ids = {piece: i for i, piece in enumerate(pieces_of(folder, "target"))}
    return [[ids[piece] for piece in one.hypotheses[0][given:]] for one in results]


def split(folder, name="sentencepiece.model", before=(), after=(), texts=TEXTS):
    splitter = SentencePieceProcessor(model_file=str(folder / name))
    return [[*before, *pieces, *after] for pieces in splitter.encode(texts, out_type=str)]


def stored_positions(spec):
    table = np.random.default_rng(1).normal(0, 1, (5000, WIDTH)).astype(np.float32)
    spec.encoder.position_encodings.encodings = spec.decoder.position_encodings.encodings = table


def marked_source(spec):
    spec.config.add_source_bos = spec.config.add_source_eos = True
    spec.config.decoder_start_token, spec.config.layer_norm_epsilon = "</s>", 0.1
    spec.encoder.scale_embeddings = spec.decoder.scale_embeddings = False


VARIANTS = {
    "pre-norm": {},
    "post-norm": {"pre_norm": False, "activation": Activation.GELU, "change": stored_positions},
    "gated": {"ffn_glu": True, "rms_norm": True, "activation": Activation.SWISH, "biases": False},
    "marked": {
        "layernorm_embedding": True,
        "no_final_norm": True,
        "activation": Activation.GELUTanh,
        "change": marked_source,
    },
    **{kind: {"quantization": kind} for kind in ("int8", "int16", "float16", "int8_bfloat16")},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_opennmts_models_give_ctranslate2s_tokens(make, variant):
    folder = make(**VARIANTS[variant])
    for beams in (1, 4):
        expected = theirs(folder, split(folder), beams)
        assert ours(folder, beams) == expected
        assert len(set(map(tuple, expected))) > 2


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["pre-norm", "post-norm", "gated", "marked"])
def test_the_int8_kernels_run_each_variant(make, variant):
    folder = make(**VARIANTS[variant])
    assert errors_against_reference(folder, backend_for(folder, precision="int8")).mean() < 0.15


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("name", "before", "after", "prefix"),
    [
        ("marian", [], ["</s>"], []),
        ("m2m100", ["__af__"], ["</s>"], ["__af__"]),
        slow("t5", [], ["</s>"], []),
        slow("gated-t5", [], ["</s>"], []),
        slow("tagged-marian", [">>cmn<<"], ["</s>"], []),
        slow("madlad", ["▁", "<2de>"], ["</s>"], []),
        slow("mbart50", ["af_ZA"], ["</s>"], ["</s>", "af_ZA"]),
        slow("mbart25", [], ["</s>", "ar_AR"], ["ar_AR"]),
        slow("nllb", ["ace_Arab"], ["</s>"], ["ace_Arab"]),
    ],
)
def test_converted_models_give_ctranslate2s_tokens(folders, tmp_path, name, before, after, prefix):
    folder = convert(folders[name], tmp_path / name)
    original, pieces = open_checkpoint(folders[name]).tokenizer, pieces_of(folder, "source")
    sources = [[*before, *(pieces[i] for i in original.encode(t)[:-1]), *after] for t in TEXTS]
    checkpoint = open_checkpoint(folder)
    ids = sources_of(checkpoint, checkpoint.read_tasks()[0], TEXTS)
    assert [[pieces[i] for i in own] for own in ids] == sources
    assert ours(folder) == theirs(folder, sources, prefix=prefix)


@pytest.mark.slow
def test_tokenizer_json_serves_only_if_its_ids_are_the_vocabularys(folders, tmp_path):
    folder = convert(folders["t5"], tmp_path / "model", tokenizers=["tokenizer.json"])
    expected = open_checkpoint(folders["t5"]).tokenizer.encode(TEXTS[0])
    assert open_checkpoint(folder).tokenizer.encode(TEXTS[0]) == expected
    (folder / "shared_vocabulary.json").write_text(json.dumps(pieces_of(folder, "source")[::-1]))
    with pytest.raises(ModelError, match="and its vocabulary differ"):
        load(folder)


@pytest.mark.slow
def test_t5_small_gives_ctranslate2s_tokens_and_in_int8_nearly_its_text(tmp_path):
    original = Hub().locate(FALLBACK_MODEL)
    tokenizer = open_checkpoint(original).tokenizer
    texts = [f"translate English to German: {text}" for text in SENTENCES]
    sources = [[*map(tokenizer.piece, tokenizer.encode(text))] for text in texts]
    folder = convert(original, tmp_path / "float32")
    for beams in (1, 4):
        assert ours(folder, beams, texts, limit=60) == theirs(folder, sources, beams, limit=60)
    folder = convert(original, tmp_path / "int8", "int8")
    found = ours(folder, 1, texts, "int8", limit=60)
    expected = theirs(folder, sources, limit=60, precision="int8")
    found, expected = ([*map(tokenizer.decode, ids)] for ids in (found, expected))
    assert sacrebleu.corpus_chrf(found, [expected]).score > 85


def test_tied_weights_stay_tied_and_languages_are_found(folders, tmp_path):
    checkpoint = open_checkpoint(convert(folders["marian"], tmp_path / "model", "int8"))
    assert not {"target_embedding.weight", "output.weight"} & checkpoint.read_weights().keys()
    task = checkpoint.read_tasks()[0]
    assert (list(task.sources), task.target) == (["eng", ""], "deu")


@pytest.mark.parametrize(
    ("version", "kind", "revision"), [(2, "TransformerBase", 2), (5, "TransformerSpec", 3)]
)
def test_old_files_give_ctranslate2s_tokens(make, version, kind, revision):
    folder = make()
    with (folder / "model.bin").open("rb") as file:
        index = VariableIndex(file, (folder / "model.bin").stat().st_size)
        variables = {
            n.replace("embeddings_0", "embeddings"): index.read(file, n) for n in index.tensors
        }
    if revision > 2:
        flags = {"num_heads": 2, "with_source_eos": 1, "with_target_bos": 0, "activation": 2}
        variables |= {name: np.array(value, np.int8) for name, value in flags.items()}
    write_old_file(folder / "model.bin", variables, version, kind, revision)
    for side in ("source", "target"):
        lines = "".join(f"{piece}\n" for piece in pieces_of(folder, side))
        (folder / f"{side}_vocabulary.txt").write_text(lines)
    for file in folder.glob("*.json"):
        file.unlink()
    assert ours(folder) == theirs(folder, split(folder))


def test_quickmts_folder_is_named_for_its_pair_and_ends_its_sources(make):
    folder = make("quickmt-de-en")
    (folder / "sentencepiece.model").rename(folder / "joint.spm.model")
    task = open_checkpoint(folder).read_tasks()[0]
    assert (list(task.sources), task.target) == (["de", ""], "en")
    assert ours(folder) == theirs(folder, split(folder, "joint.spm.model", after=["</s>"]))


def test_a_package_is_searched_as_argos_does_packed_or_not(plain, tmp_path):
    package = pack_for_argos(plain, tmp_path / "a.argosmodel", to_code="zt")
    shutil.unpack_archive(package, tmp_path, "zip")
    expected = theirs(plain, split(plain), 4, length_penalty=0.2)
    for path in (package, tmp_path / "en_de"):
        task = open_checkpoint(path).read_tasks()[0]
        assert (list(task.sources), task.target, task.search.beam_size) == (
            ["en", ""],
            "zh-Hant",
            4,
        )
        assert ours(path, 4) == expected
    unpacked = {file for file in (tmp_path / "en_de").rglob("*") if file.is_file()}
    assert set(filter(lambda file: file.exists(), files_of(tmp_path / "en_de"))) == unpacked


def test_a_packages_target_prefix_is_forced(plain, tmp_path):
    piece = pieces_of(plain, "target")[10]
    package = pack_for_argos(plain, tmp_path / "a.argosmodel", target_prefix=piece)
    assert ours(package) == theirs(plain, split(plain), prefix=[piece])


@pytest.fixture
def bpe_package(make, tmp_path):
    def respell(spec):
        letters = [*string.ascii_letters, *"ü.,", "ba", "do"]
        for (pieces,) in spec._vocabularies.values():
            own = [*letters, *(f"{letter}@@" for letter in letters)]
            pieces[4:] = [*own, *(f"w{i}" for i in range(len(pieces) - 4 - len(own)))]

    folder = make(change=respell)
    (folder / "sentencepiece.model").unlink()
    (folder / "bpe.model").write_text("#version: 0.2\nb a\nd o</w>\n")
    return folder, pack_for_argos(folder, tmp_path / "bpe.argosmodel")


def test_a_package_with_bpe_gives_ctranslate2s_tokens(bpe_package):
    folder, package = bpe_package
    pieces = ["A", "ba@@", "do", ",", "d@@", "o@@", "b@@", "a", "."]
    assert ours(package, texts=["A bado, doba."]) == theirs(folder, [pieces])
    tokenizer = open_checkpoint(package).tokenizer
    assert [*map(tokenizer.piece, tokenizer.encode("A bado, doba."))] == pieces


@pytest.mark.slow
@pytest.mark.parametrize("format", ["raw", "text", "html"])
def test_a_package_with_bpe_streams_what_it_answers(bpe_package, format):
    options = Options(source="en", target="de", format=format, alignment=True)
    with Translator(bpe_package[1], device="cpu", threads=1) as translator:
        for text in (*TEXTS, "It's <b>“so”</b> … {name} & 中.", "\u200b"):
            *deltas, reply = translator.stream(text, options)
            assert "".join(delta.text for delta in deltas) == reply.translations[0].text
            assert "@@" not in reply.translations[0].text


@pytest.mark.slow
def test_a_package_is_served(plain, tmp_path):
    package = pack_for_argos(plain, tmp_path / "a.argosmodel")
    options = Options(source="en", target="de", format="raw", beam_size=1, max_new_tokens=LIMIT)
    with Translator(package, device="cpu", precision="float32", threads=1) as translator:
        found = [one.text for one in translator.translate(TEXTS, options).translations]
    assert found == [*map(open_checkpoint(plain).tokenizer.decode, theirs(plain, split(plain)))]


def load(path):
    checkpoint = open_checkpoint(path)
    checkpoint.read_tasks()
    checkpoint.tokenizer.encode(TEXTS[0])
    for read in checkpoint.read_weights().values():
        read()


def setting(path, value, spec):
    *parents, name = path.split(".")
    for parent in parents:
        spec = spec[int(parent)] if parent.isdigit() else getattr(spec, parent)
    vars(spec)[name] = value


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"with_relative_position": True}, "relative_position_keys"),
        ({"activation": Activation.Tanh}, "activation = 5"),
        ({"multi_query_attention": True}, "num_heads_kv"),
        *(
            ({"change": partial(setting, path, value)}, path.rpartition(".")[2])
            for path, value in {
                "decoder.layer.1.self_attention.rotary_dim": np.int32(0),
                "decoder.layer.0.attention.queries_scale": np.float32(2),
                "decoder.alibi": True,
                "decoder.pre_norm": False,
                "encoder.num_heads": np.int16(2),
                "encoder.scale_embeddings": False,
                "config.decoder_start_token": None,
                "config.layer_norm_epsilon": "small",
            }.items()
        ),
    ],
)
def test_what_our_transformer_lacks_is_refused_by_name(make, settings, named):
    with pytest.raises(ModelError, match=named):
        open_checkpoint(make(**settings))


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("model.bin", lambda old: old[:-1000], "model.bin cannot be read .it is cut short"),
        ("model.bin", lambda old: old + b"x", "goes on after its end"),
        ("model.bin", lambda old: b"\7" + old[1:], "its version is 7"),
        ("model.bin", lambda old: old[:26] + b"\xff" * 4 + old[30:], "claims 4294967295 variables"),
        ("model.bin", lambda old: old.replace(b"TransformerSpec", b"WhisperModeSpec"), "Whisper"),
        ("source_vocabulary.json", lambda _: b'["<unk>"]', "has 1 pieces, but its weights"),
        ("target_vocabulary.json", lambda _: b"[1]", "no list of strings"),
        ("target_vocabulary.json", None, "lacks shared_vocabulary.json"),
        ("config.json", lambda _: b'{"eos_token": "end"}', "lacks the token 'end'"),
        ("sentencepiece.model", None, "has no tokenizer; copy"),
        ("sentencepiece.model", lambda old: old[:99], "sentencepiece.model cannot be read"),
    ],
)
def test_a_damaged_folder_is_refused(plain, tmp_path, name, damage, cause):
    file = shutil.copytree(plain, tmp_path / "model") / name
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    with pytest.raises(ModelError, match=cause):
        load(file.parent)


def test_an_unfit_archive_is_refused(plain, tmp_path):
    def refusal(added, method=zipfile.ZIP_DEFLATED):
        package = pack_for_argos(plain, tmp_path / "a.argosmodel", method)
        with zipfile.ZipFile(package, "a", zipfile.ZIP_DEFLATED) as archive:
            for name, content in added.items():
                archive.writestr(name, content)
        with pytest.raises(ModelError) as raised:
            load(package)
        return str(raised.value)

    assert "over 20 times" in refusal({"en_de/model/shared_vocabulary.json": bytes(20_000_000)})
    assert "one model/model.bin, but has 2" in refusal({"../model/model.bin": b""})
    assert "another method than deflate" in refusal({}, zipfile.ZIP_BZIP2)
    assert [file.name for file in tmp_path.iterdir()] == ["a.argosmodel"]


def test_its_weights_alone_are_not_taken_for_marians(plain):
    with pytest.raises(ModelError, match="is CTranslate2's; give its folder"):
        files_of(plain / "model.bin")


def test_it_cannot_be_fine_tuned(plain):
    with pytest.raises(ModelError, match="can only be served"):
        open_configured(plain)


@pytest.mark.parametrize("rounds", [40, slow(3000)])
def test_any_damage_is_refused_in_one_line_or_loads(make, tmp_path, rounds):
    folder, chance = make(quantization="int8"), random.Random(0)
    package = pack_for_argos(folder, tmp_path / "a.argosmodel")
    files = [folder / "model.bin"] * 4 + [package] * 2 + sorted(folder.glob("*.json"))
    whole = {file: file.read_bytes() for file in files}
    refusals = []
    for _ in range(rounds):
        file = chance.choice(files)
        content = bytearray(whole[file])
        for _ in range(chance.randint(1, 3)):
            # Most bytes are weights, so aim at what follows a name, and at the file's end.
            near = content.find(b"de", chance.randrange(len(content))) + chance.randrange(70)
            place = chance.choice([near, near, -chance.randrange(1, 400)]) % len(content)
            byte = chance.choice([0, 1, 2, 255, chance.randrange(256)])
            content[place : place + chance.choice([1, 1, 1, 0, 4])] = [byte]
        file.write_bytes(content)
        try:
            load(package if file == package else folder)
        except ModelError as error:
            refusals.append(str(error))
        file.write_bytes(whole[file])
    assert len(refusals) > rounds / 2
    assert not [message for message in refusals if "\n" in message]
