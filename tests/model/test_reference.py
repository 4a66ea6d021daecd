"""Loaders, tokenizers and the plain forward pass, against `transformers`."""

import json
import shutil

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.transformer import Transformer
from tests.support.checkpoints import sentences
from tests.support.decoding import oracle_for
from tests.support.reference import assert_located_like_the_library, assert_logits_equal, edit


@pytest.fixture
def marian(folders, tmp_path):
    return shutil.copytree(folders["marian"], tmp_path / "marian")


def test_logits_equal_transformers_with_padding_in_the_batch(any_folder):
    assert_logits_equal(any_folder, oracle_for(any_folder))


def test_tokens_equal_transformers(folder):
    ours = open_checkpoint(folder).tokenizer
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    for text in [*sentences(30), "  Two  spaces, and 猫 unknown!  ", ""]:
        ids = theirs(text).input_ids
        assert ours.encode(text) == ids
        assert ours.decode(ids) == theirs.decode(ids, skip_special_tokens=True).strip()


@given(st.lists(st.sampled_from(["</s>", "<pad>", "<unk>", " ", "baba"])).map("".join))
def test_special_tokens_typed_as_text_stay_text(folder, text):
    checkpoint = open_checkpoint(folder)
    *inside, last = checkpoint.tokenizer.encode(text)
    assert last == checkpoint.rules.end
    assert not {checkpoint.rules.end, checkpoint.rules.start} & set(inside)


def test_t5_reads_a_bare_sentencepiece_model(folders, tmp_path):
    bare = shutil.copytree(folders["t5"], tmp_path / "t5")
    (bare / "tokenizer.json").unlink()
    first, second = (open_checkpoint(path).tokenizer for path in (bare, folders["t5"]))
    assert [*map(first.encode, sentences(20))] == [*map(second.encode, sentences(20))]


def test_generation_settings_may_be_in_the_main_config(marian, folders):
    path = marian / "generation_config.json"
    edit(marian / "config.json", **json.loads(path.read_text()))
    path.unlink()
    old, new = open_checkpoint(marian), open_checkpoint(folders["marian"])
    assert (old.rules, old.read_tasks()) == (new.rules, new.read_tasks())
    assert old.rules.banned == (old.rules.start,)
    assert old.read_tasks()[0].search.beam_size == 4


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda folder: edit(folder / "config.json", model_type="bert"),
            "'bert' are not supported",
        ),
        (lambda folder: edit(folder / "config.json", d_model=None), "lacks 'd_model'"),
        (lambda folder: edit(folder / "config.json", encoder_ffn_dim=8), "calls for"),
        (lambda folder: edit(folder / "config.json", encoder_layers=9), "lack model.encoder"),
        (lambda folder: (folder / "config.json").write_text("{"), "config.json cannot be read"),
        (lambda folder: (folder / "source.spm").unlink(), "source.spm is missing"),
        (lambda folder: (folder / "model.safetensors").write_text("x"), "cannot be read"),
    ],
)
def test_a_damaged_folder_is_refused_with_the_cause(marian, damage, message):
    def load():
        checkpoint = open_checkpoint(marian)
        checkpoint.read_tasks()
        Transformer.load(checkpoint.spec, checkpoint.read_weights())

    damage(marian)
    with pytest.raises(ModelError, match=message):
        load()


@given(st.lists(st.sampled_from([*sentences(5), "🎉", "ba猫ba", "Ｂaba", "ba ba"]), min_size=1))
def test_tokens_are_located_in_the_words_that_the_library_gives(folders, words):
    assert_located_like_the_library(folders["t5"], " ".join(words))
