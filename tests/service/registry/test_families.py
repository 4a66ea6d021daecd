"""Each family from text to text, with its tags, against `transformers` and its own tokenizer."""

import shutil

import pytest
import torch
import transformers

from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.hub import Hub
from dragoman.service.registry.model_files import ModelSettings
from dragoman.service.registry.served import ServedModel
from tests.support.checkpoints import sentences
from tests.support.decoding import oracle_for
from tests.support.reference import edit
from tests.support.server import LiveServer

# The request's languages; the text's prefix, and the languages as the tokenizer spells them.
CASES = [
    ("m2m100", "fra", "ZH-HANS", "", ("fr", "zh")),
    ("nllb", "de-AT", "zh-TW", "", ("deu_Latn", "zho_Hant")),
    ("mbart50", "en", "pt-BR", "", ("en_XX", "pt_XX")),
    ("mbart25", "de", "ro", "", ("de_DE", "ro_RO")),
    ("bart", "en", "en", "", None),
    ("madlad", "fr", "zh-Hant", "<2zh_Hant> ", None),
    ("mt5", "de", "es", "German to Spanish: ", None),
    ("tagged-marian", "en", "zh", ">>cmn_Hans<< ", None),
    ("tagged-marian", "en", "zh_TW", ">>cmn_Hant<< ", None),
    ("tagged-marian", "en", "pt-BR", ">>pob<< ", None),
    ("tagged-marian", "en", "pt-PT", ">>por<< ", None),
]


@pytest.fixture(scope="module")
def all_families(folders):
    first, *others = dict.fromkeys(str(folders[case[0]]) for case in CASES)
    tuned = ";pairs=de:es;prefix={source} to {target}:"
    flags = [f"--model={path}{tuned if path.endswith('mt5') else ''}" for path in others]
    with LiveServer(first, *flags, "--precision", "float32", "--threads", 1) as server:
        yield server


def oracle_inputs(folder, text, own):
    """The source's ids, and what the decoder is told."""
    languages = {"src_lang": own[0], "tgt_lang": own[1]} if own else {}
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **languages)
    told = {}
    if own:
        tag = tokenizer.convert_tokens_to_ids(f"__{own[1]}__" if len(own[1]) == 2 else own[1])
        told = {"decoder_start_token_id" if "25" in folder.name else "forced_bos_token_id": tag}
    return tokenizer, tokenizer(text, return_tensors="pt").input_ids, told


@pytest.mark.parametrize("beam_size", [1, 4])
@pytest.mark.parametrize(("name", "source", "target", "prefix", "own"), CASES)
def test_equals_transformers(all_families, folders, name, source, target, prefix, own, beam_size):
    texts, expected, tokens = sentences(4, seed=13), [], 0
    for text in texts:
        tokenizer, ids, told = oracle_inputs(folders[name], prefix + text, own)
        limit = 10 + ("forced_bos_token_id" in told)
        [output] = oracle_for(folders[name]).generate(
            ids, num_beams=beam_size, max_new_tokens=limit, **told
        )
        tags = set(open_checkpoint(folders[name]).tokenizer.tags.values())
        words = [token for token in output.tolist() if token not in tags]
        expected.append(tokenizer.decode(words, skip_special_tokens=True).split())
        tokens += ids.shape[1]
    fields = {"model": name, "format": "raw", "max_new_tokens": 10, "beam_size": beam_size}
    reply = all_families.translate(texts, source=source, target=target, **fields)
    assert [translation["text"].split() for translation in reply["translations"]] == expected
    assert reply["usage"]["input_tokens"] == tokens
    assert any(expected)


@pytest.mark.parametrize(("name", "source", "target", "prefix", "own"), CASES[:8])
def test_scores_equal_transformers(all_families, folders, name, source, target, prefix, own):
    text, translation = sentences(2, seed=12)
    tokenizer, ids, told = oracle_inputs(folders[name], prefix + text, own)
    oracle = oracle_for(folders[name])
    start = told.get("decoder_start_token_id", oracle.config.decoder_start_token_id)
    first = told.get("forced_bos_token_id", oracle.generation_config.forced_bos_token_id)
    words = tokenizer(text_target=translation, add_special_tokens=False).input_ids
    inputs = torch.tensor([start, *[first] * (first is not None), *words, tokenizer.eos_token_id])
    with torch.no_grad():
        logits = oracle(input_ids=ids, decoder_input_ids=inputs[None, :-1]).logits[0]
    expected = logits.log_softmax(1).gather(1, inputs[1:, None])[-len(words) - 1 :, 0].tolist()

    fields = {"source": source, "target": target, "model": name, "translation": translation}
    [score] = all_families.translate(text, route="/v1/score", **fields)["scores"]
    assert [t["log_probability"] for t in score["tokens"]] == pytest.approx(expected, abs=1e-3)
    assert score["log_probability"] == pytest.approx(sum(expected), abs=1e-2)
    pieces = tokenizer.convert_ids_to_tokens([*words, tokenizer.eos_token_id])
    assert [token["token"] for token in score["tokens"]] == pieces


@pytest.mark.parametrize("name", ["m2m100", "nllb"])
def test_one_encoding_serves_every_target(all_families, name):
    fields = {"model": name, "source": "en", "format": "raw", "max_new_tokens": 8}
    replies = [all_families.translate("Dibo fulo.", target=t, **fields) for t in ("de", "ko", "no")]
    tokens = replies[0]["usage"]["input_tokens"]
    assert [reply["usage"]["cached_input_tokens"] for reply in replies] == [0, tokens, tokens]


def test_a_script_that_no_tag_writes_is_refused(all_families):
    problem = all_families.post("Baba.", model="m2m100", source="en", target="zh-Hant").json()
    assert problem["code"] == "unsupported_language"
    assert "/v1/languages" in problem["detail"]


def test_nllb_s_licence_is_shown(all_families):
    assert "non-commercial" in all_families.log


@pytest.mark.parametrize("name", ["mbart25", "mbart50"])
def test_mbart_reads_a_bare_sentencepiece_model(folders, tmp_path, name):
    bare = shutil.copytree(folders[name], tmp_path / name)
    (bare / "tokenizer.json").unlink()
    first, second = (open_checkpoint(path).tokenizer for path in (bare, folders[name]))
    assert first.tags == second.tags
    assert [*map(first.encode, sentences(20))] == [*map(second.encode, sentences(20))]


def test_a_forced_tag_is_the_only_target_unless_others_are_asked_for(folders, tmp_path):
    tuned = shutil.copytree(folders["mbart50"], tmp_path / "tuned")
    tag = open_checkpoint(tuned).tokenizer.tags["en"]
    edit(tuned / "generation_config.json", forced_bos_token_id=tag)
    for settings, targets in (("", {"en"}), (";pairs=de-AT:fr-CA", {"fr"})):
        assert (
            ServedModel.find(ModelSettings.parse(f"{tuned}{settings}"), Hub()).tasks.targets["de"]
            == targets
        )


@pytest.mark.parametrize("name", ["madlad", "nllb", "mbart50", "m2m100", "tagged-marian"])
def test_a_tag_typed_as_text_is_no_tag(folders, name):
    tokenizer = open_checkpoint(folders[name]).tokenizer
    ids = tokenizer.encode("<2de> deu_Latn de_DE __de__ >>por<<")
    assert not set(ids) & set(tokenizer.tags.values())


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("mt5", "", "does not say which languages"),
        ("tagged-marian", ";pairs=en:ja", "no tags for en to ja, only cmn"),
        ("m2m100", ";pairs=eo:de", "no tags for eo to de"),
        ("t5", ";prefix=to {tgt}:", "only {source} and {target}"),
        ("t5", ";languages=en:de", "name, pairs, prefix"),
    ],
)
def test_languages_are_never_guessed(folders, name, settings, message):
    with pytest.raises(ModelError, match=message):
        ServedModel.find(ModelSettings.parse(f"{folders[name]}{settings}"), Hub())
