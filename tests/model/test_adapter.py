"""LoRA adapters, with PEFT's own merge as the judge."""

import json
import shutil

import numpy as np
import peft
import pytest
import safetensors.numpy
import torch
import transformers

from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.hub import Hub
from dragoman.service.library import Options, Translator
from dragoman.service.registry.model_files import ModelSettings
from dragoman.service.registry.served import ServedModel
from tests.support.checkpoints import sentences

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")

ATTENTION = ["q_proj", "v_proj"]


def make_adapter(base, folder, safe=True, **settings):
    """Saves an adapter with random weights in `folder`, and returns PEFT's model."""
    torch.manual_seed(0)
    config = peft.LoraConfig(**{"r": 4, "lora_alpha": 6, "target_modules": ATTENTION} | settings)
    model = peft.get_peft_model(transformers.AutoModelForSeq2SeqLM.from_pretrained(base), config)
    with torch.no_grad():
        for weight in model.parameters():
            if weight.requires_grad:
                weight += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder, safe_serialization=safe)
    return model


def merge_with_peft(base, adapter, folder):
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(base)
    merged = peft.PeftModel.from_pretrained(model, adapter).merge_and_unload()
    merged.save_pretrained(shutil.copytree(base, folder))
    return folder


def weights_of(*paths):
    return {name: read() for name, read in open_checkpoint(*paths).read_weights().items()}


@pytest.fixture(scope="module")
def adapter(folders, tmp_path_factory):
    make_adapter(folders["marian"], folder := tmp_path_factory.mktemp("adapter"))
    return folder


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("marian", {"safe": False, "use_rslora": True, "bias": "all"}),
        ("marian", {"rank_pattern": {"v_proj": 2}, "alpha_pattern": {r"1\.self_attn.q_proj": 20}}),
        ("marian", {"use_dora": True, "modules_to_save": ["fc1", "final_layer_norm"]}),
        ("marian", {"lora_bias": True, "target_modules": "all-linear"}),
        ("t5", {"target_modules": ["q", "k", "o", "wi"]}),
    ],
)
def test_the_weights_are_those_of_pefts_merge(folders, tmp_path, name, settings):
    base, adapter = folders[name], tmp_path / "adapter"
    make_adapter(base, adapter, **settings)
    found, plain = weights_of(base, adapter), weights_of(base)
    expected = weights_of(merge_with_peft(base, adapter, tmp_path / "merged"))
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        np.testing.assert_allclose(found[key], values, atol=1e-6, rtol=0, err_msg=key)
    assert max(np.abs(found[key] - plain[key]).max() for key in found) > 0.01


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"peft_type": "IA3"}, "peft_type: 'IA3'"),
        ({"init_lora_weights": "pissa"}, "init_lora_weights: 'pissa'"),
        ({"layer_replication": [[0, 1]]}, "layer_replication"),
        ({"use_qalora": True}, "use_qalora"),
        ({"use_dora": True}, "differ on .*lora_magnitude_vector"),
        ({"r": 8}, r"has the shape \(4, 64\), not \(8, 64\)"),
        ({"lora_alpha": "high"}, "adapter_config.json cannot be read"),
        ({"lora_alpha": 1e40}, "not finite"),
    ],
)
def test_an_unfit_config_is_refused_by_name(folders, adapter, tmp_path, change, cause):
    config = shutil.copytree(adapter, tmp_path / "copy") / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(ModelError, match=cause):
        weights_of(folders["marian"], config.parent)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("model.shared.lora_embedding_A", 0, "lora_embedding_A, which is not supported"),
        ("model.shared.weight", 0, "lacks, or ties"),
        ("lm_head.lora_A.weight", 0, "lacks, or ties"),
        ("model.encoder.layers.0.fc1.lora_A.weight", 0, "differ on .*fc1.lora_B"),
        ("model.encoder.layers.0.self_attn.q_proj.lora_A.weight", np.nan, "copy has values that"),
    ],
)
def test_no_tensor_is_passed_over(folders, adapter, tmp_path, key, value, cause):
    file = shutil.copytree(adapter, tmp_path / "copy") / "adapter_model.safetensors"
    added = {f"base_model.model.{key}": np.full((4, 64), value, np.float32)}
    safetensors.numpy.save_file(safetensors.numpy.load(file.read_bytes()) | added, file)
    with pytest.raises(ModelError, match=cause):
        weights_of(folders["marian"], file.parent)


def test_a_wrong_pairing_is_refused(folders, adapter, tmp_path):
    for paths, cause in {
        (folders["t5"], adapter): "give the adapter's own base model",
        (folders["ssru"], adapter): "takes no adapter",
        (folders["marian"], tmp_path): "has no adapter_config.json",
        (adapter,): "is an adapter; give it as",
    }.items():
        with pytest.raises(ModelError, match=cause):
            weights_of(*paths)


def test_the_adapter_is_part_of_the_models_version(folders, adapter, tmp_path):
    copy = shutil.copytree(adapter, tmp_path / "copy")
    files = ServedModel.find(
        ModelSettings.parse(f"{folders['marian']};adapter={copy}"), Hub()
    ).files
    assert {"adapter_config.json", "adapter_model.safetensors"} < files.hashes().keys()
    (copy / "adapter_model.safetensors").write_bytes(b"")
    with pytest.raises(ModelError, match="have changed"):
        files.confirm()


@pytest.mark.slow
def test_the_engine_translates_with_the_adapter(folders, adapter, tmp_path):
    base = folders["marian"]
    merged = merge_with_peft(base, adapter, tmp_path / "merged")
    models = [f"{base};adapter={adapter};name=adapted", merged, base]
    with Translator(models, device="cpu", precision="float32", threads=1) as translator:

        def texts(model):
            options = Options(source="en", target="de", format="raw", model=model)
            return [one.text for one in translator.translate(sentences(8), options).translations]

        assert texts("adapted") == texts("merged") != texts("marian")
