"""Weights load from every kind of file that a checkpoint may have."""

import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from tests.support.decoding import oracle_for
from tests.support.reference import assert_logits_equal


@pytest.fixture
def marian(folders, tmp_path):
    return shutil.copytree(folders["marian"], tmp_path / "marian")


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
