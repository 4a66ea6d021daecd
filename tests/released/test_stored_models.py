"""Folders that users have stored must open in every later release.

Format 1 is written out here, not made by today's code, so that changing that code cannot hide a
break. A new format gets a test beside this one.
"""

import json

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.training.process_group import ProcessGroup
from dragoman.model.training.recipe import Recipe
from dragoman.model.training.run import Run
from tests.support.server import dragoman

SIDE = {"kind": "words", "pattern": r"\S+", "lowercase": True, "unknown": 1, "padding": 0, "end": 3}
CONFIG = json.loads("""{
  "model_type": "dragoman",
  "spec": {"source_vocabulary": 6, "target_vocabulary": 6, "max_length": 16, "width": 8, "heads": 2,
    "head_width": 4, "encoder_layers": 1, "decoder_layers": 1, "encoder_hidden": 8,
    "decoder_hidden": 8, "activation": "gelu", "gated": false, "norm": "layer",
    "norm_epsilon": 1e-05, "pre_norm": true, "final_norm": true, "embedding_norm": false,
    "biases": true, "positions": "interleaved", "relative_buckets": 0, "relative_distance": 0,
    "embedding_scale": 2.0, "attention_scale": 0.5, "output_scale": 1.0, "fits_float16": true,
    "aligns_when": "predicted"},
  "decoder_start_token_id": 2, "eos_token_id": 3, "suppress_tokens": [0, 2], "num_beams": 4,
  "dragoman": {"format": 1, "pairs": ["en:de"], "prefix": null, "data": 3786008114, "recipe": {
    "width": 8, "heads": 2, "layers": 1, "hidden": 8, "norm": "pre", "activation": "gelu",
    "vocabulary": 2, "shared_vocabulary": true, "dropout": 0.1, "label_smoothing": 0.1,
    "learning_rate": 0.001, "warmup_steps": 3,
    "beta2": 0.998, "batch_tokens": 600, "accumulate": 1, "seed": 0}}
}""") | {"source": SIDE | {"start": None}, "target": SIDE | {"start": 2}}
POSITION = '{"epoch": 1, "batch": 0, "step": 9, "seconds": 3.5, "loss": 5.4}'
HISTORY = """[{"epoch": 1.0, "step": 7, "seconds": 3.0, "training_loss": 5.4,
  "validation_loss": 3.9, "bleu": 9.2, "chrf": 10.6}]"""
PAIRS = "a b\tb a\nb\ta\n"  # Their checksum is the config's "data".
LOGITS = [2.9620, 4.0478, 4.9485, 0.7355, -1.2518, 1.3450]


def stored_weights():
    modules = {
        "encoder.final_norm": (8,),
        "decoder.final_norm": (8,),
        "decoder.layers.0.memory": (16, 8),
    }
    for name in ("self_attention", "cross_attention", "feed_forward"):
        for stack in ["decoder"] if name == "cross_attention" else ["encoder", "decoder"]:
            parts = {"norm": (8,), "input": (24 if "self" in name else 8, 8), "output": (8, 8)}
            modules |= {f"{stack}.layers.0.{name}.{part}": shape for part, shape in parts.items()}
    sizes = {"source_embedding.weight": (6, 8), "output.bias": (6,)}
    for name, shape in modules.items():
        sizes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    waves = np.sin(np.arange(2000, dtype=np.float64) ** 2).astype(np.float32)
    return {
        n: waves[7 * i :][: np.prod(sizes[n])].reshape(sizes[n])
        for i, n in enumerate(sorted(sizes))
    }


@pytest.fixture
def state(tmp_path):
    """Writes the folder into `tmp_path`, and returns the checkpoint's tensors."""
    weights = stored_weights()
    moments = {
        f"{kind}/{n}": w * w for n, w in weights.items() for kind in ("exp_avg", "exp_avg_sq")
    }
    steps = {f"step/{name}": np.array(9, np.float32) for name in weights}
    save_file(weights, tmp_path / "model.safetensors")
    save_file(
        weights | moments | steps, tmp_path / "checkpoint.safetensors", {"position": POSITION}
    )
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    (tmp_path / "history.json").write_text(HISTORY)
    for side in ("source", "target"):
        (tmp_path / f"{side}.json").write_text('{"a": 4, "b": 5}')
    return weights | moments | steps


def test_format_1_gives_the_same_logits_and_training_state(tmp_path, state):
    checkpoint = open_checkpoint(tmp_path)
    recipe = Recipe(**checkpoint.trained["recipe"])
    run = Run(checkpoint, recipe, ProcessGroup(torch.device("cpu")), "float32", [], None)
    assert (run.position.step, run.history[0].bleu) == (9, 9.2)
    np.testing.assert_equal(run.learner.state(), state)
    source = torch.tensor([checkpoint.tokenizer.encode("B a c")])
    logits = run.learner.model.eval()(source, source < 0, torch.tensor([[2, 5]]), torch.tensor([1]))
    assert logits[0].tolist() == pytest.approx(LOGITS, abs=1e-3)


def test_format_1_translates_and_its_training_resumes(tmp_path, state):
    status, output, errors = dragoman("translate", "--model", tmp_path, "--to", "de", "a b")
    assert (status, set(output.split()) <= {"a", "b"}) == (0, True), errors

    (data := tmp_path / "pairs.tsv").write_text(PAIRS)
    where = ["--data", data, "--validation", data, "--output", tmp_path, "--device", "cpu"]
    status, output, errors = dragoman(
        "train", "--from", "en", "--to", "de", *where, "--epochs", 2, "--resume"
    )
    assert (status, "Going on from step 9." in output) == (0, True), errors
    history = json.loads((tmp_path / "history.json").read_text())
    assert [point["step"] for point in history] == [7, 9, 10]


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG | {"dragoman": {"format": 99}}))
    with pytest.raises(ModelError, match="later version"):
        open_checkpoint(tmp_path)
