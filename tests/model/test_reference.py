"""Loaders, tokenizers and the plain forward pass, against `transformers`."""

import json
import shutil
from dataclasses import replace

import pytest
import tokenizers
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from transformers.models.t5.modeling_t5 import T5Attention

from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.positions import relative_buckets
from dragoman.model.spec import shapes
from dragoman.model.transformer import Transformer
from tests.support.checkpoints import sentences
from tests.support.decoding import oracle_for


def assert_logits_equal(folder, oracle, tolerance=2e-4):
    checkpoint = open_checkpoint(folder)
    model = Transformer.load(checkpoint.spec, checkpoint.read_weights())
    torch.manual_seed(0)
    source, target = torch.randint(2, checkpoint.spec.source_vocabulary, (2, 3, 150))
    padding = torch.arange(150) >= torch.tensor([[150], [9], [1]])
    ours = model.decode(target, model.encode(source, padding), padding)
    theirs = oracle(input_ids=source, attention_mask=~padding, decoder_input_ids=target).logits
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


def edit(path, **changes):
    merged = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: value for key, value in merged.items() if value is not None}))


@pytest.fixture
def marian(folders, tmp_path):
    return shutil.copytree(folders["marian"], tmp_path / "marian")


def test_logits_equal_transformers_with_padding_in_the_batch(any_folder):
    assert_logits_equal(any_folder, oracle_for(any_folder))


def test_the_table_of_shapes_is_the_model(any_folder):
    spec = open_checkpoint(any_folder).spec
    assert shapes(spec) == {name: t.shape for name, t in Transformer(spec).state_dict().items()}


@pytest.mark.parametrize("stack", ["encoder", "decoder"])
@pytest.mark.parametrize(("buckets", "distance"), [(32, 128), (64, 256), (16, 100)])
def test_relative_buckets_equal_transformers(folders, stack, buckets, distance):
    spec = open_checkpoint(folders["t5"]).spec
    spec = replace(spec, relative_buckets=buckets, relative_distance=distance)
    offsets = torch.arange(-511, 512)
    expected = T5Attention._relative_position_bucket(offsets, stack == "encoder", buckets, distance)
    assert relative_buckets(spec, stack).tolist() == expected.tolist()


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


def test_pickled_weights_load(marian, folders):
    (marian / "model.safetensors").unlink()
    torch.save(oracle_for(folders["marian"]).state_dict(), marian / "pytorch_model.bin")
    assert_logits_equal(marian, oracle_for(folders["marian"]))


@pytest.mark.parametrize("suffix", ["safetensors", "bin"])
def test_sharded_weights_load(marian, folders, suffix):
    tensors, names = load_file(marian / "model.safetensors"), {}
    (marian / "model.safetensors").unlink()
    for shard in range(3):
        own = dict(list(tensors.items())[shard::3])
        (save_file if suffix == "safetensors" else torch.save)(own, marian / f"{shard}.{suffix}")
        names |= dict.fromkeys(own, f"{shard}.{suffix}")
    index = f"{'model' if suffix == 'safetensors' else 'pytorch_model'}.{suffix}.index.json"
    (marian / index).write_text(json.dumps({"weight_map": names}))
    assert_logits_equal(marian, oracle_for(folders["marian"]))
    (marian / f"1.{suffix}").unlink()
    with pytest.raises(ModelError, match=f"1.{suffix} is missing"):
        open_checkpoint(marian).read_weights()


def test_pickled_code_is_never_run(marian):
    class Trap:
        def __reduce__(self):
            return open, (str(marian / "sprung"), "w")

    (marian / "model.safetensors").unlink()
    torch.save({"weight": Trap()}, marian / "pytorch_model.bin")
    with pytest.raises(ModelError, match=r"pytorch_model\.bin cannot be read"):
        open_checkpoint(marian).read_weights()
    assert not (marian / "sprung").exists()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrow_weights_load(marian, dtype):
    path = marian / "model.safetensors"
    save_file({name: t.to(dtype) for name, t in load_file(path).items()}, path, {"format": "pt"})
    oracle = transformers.MarianMTModel.from_pretrained(marian, dtype=torch.float32)
    assert_logits_equal(marian, oracle.eval())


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


def assert_located_like_the_library(folder, text):
    """Alignment needs the word that each token ends in."""

    def word_at(end):
        return len(text[: end + text[end - 1].isspace()].split())

    theirs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    offsets = theirs.encode(text, add_special_tokens=False).offsets
    tokenizer = open_checkpoint(folder).tokenizer
    located = tokenizer.locate(text, tokenizer.encode(text))
    assert [word_at(end) for _, _, end in located] == [word_at(end) for _, end in offsets]


@given(st.lists(st.sampled_from([*sentences(5), "🎉", "ba猫ba", "Ｂaba", "ba ba"]), min_size=1))
def test_tokens_are_located_in_the_words_that_the_library_gives(folders, words):
    assert_located_like_the_library(folders["t5"], " ".join(words))
