"""Makes the folder that training starts from: a new model, or a copy of one to fine-tune."""

import io
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import regex
import sentencepiece
import torch
from numpy.typing import NDArray
from torch import nn

from dragoman.model.errors import ModelError
from dragoman.model.families.configured import ConfiguredCheckpoint
from dragoman.model.families.own import own_config
from dragoman.model.saving import write_tensors, write_weights
from dragoman.model.spec import Floats, paper_spec
from dragoman.model.storage import WEIGHT_FILES, write_file
from dragoman.model.training.recipe import Recipe
from dragoman.model.transformer import Transformer

SIDE = {"kind": "sentencepiece", "padding": 0, "unknown": 1, "start": 2, "end": 3}
VOCABULARY_SAMPLE = 1_000_000  # Pairs; more only take longer.
BEAMS = 4


def new_model(folder: Path, pairs: Sequence[tuple[str, str]], recipe: Recipe) -> dict[str, Any]:
    """Learns vocabularies and writes them with random weights. Returns the config to write last."""
    if recipe.width % recipe.heads or recipe.width % 2:
        raise ModelError("--width must be even, and a multiple of --heads.")
    if len(pairs) > VOCABULARY_SAMPLE:
        pairs = random.Random(0).sample(pairs, VOCABULARY_SAMPLE)
    sources, targets = ([pair[side] for pair in pairs] for side in (0, 1))
    if recipe.shared_vocabulary:
        models = [_learn_pieces(sources + targets, recipe.vocabulary)] * 2
    else:
        models = [_learn_pieces(texts, recipe.vocabulary) for texts in (sources, targets)]
    for name, pieces in zip(("source.spm", "target.spm"), models, strict=True):
        write_file(folder / name, pieces)
    source, target = (sentencepiece.SentencePieceProcessor(model_proto=own) for own in models)
    spec = paper_spec(
        source_vocabulary=len(source),
        target_vocabulary=len(target),
        width=recipe.width,
        heads=recipe.heads,
        encoder_layers=recipe.layers,
        decoder_layers=recipe.layers,
        encoder_hidden=recipe.hidden,
        decoder_hidden=recipe.hidden,
        pre_norm=recipe.norm == "pre",
        activation=recipe.activation,
    )
    torch.manual_seed(recipe.seed)
    model = Transformer(spec)
    model.tie(recipe.shared_vocabulary, output=True)
    ids = [token for own in target.encode(targets, add_eos=True) for token in own]
    _initialize(model, np.bincount(ids, minlength=len(target)) + 1)
    write_tensors(folder / WEIGHT_FILES[0], arrays_of(model))
    return own_config(spec, SIDE | {"start": None}, SIDE, BEAMS)


def copy_model(folder: Path, original: ConfiguredCheckpoint) -> dict[str, Any]:
    """Copies a model in float32 for fine-tuning. Returns the config to write last.

    It keeps its family's layout, so other programs can still load it.
    """
    for name in {*original.files, "tokenizer_config.json"}:
        if (original.folder / name).exists():
            write_file(folder / name, (original.folder / name).read_bytes())
    write_weights(
        folder, original, {name: read() for name, read in original.read_weights().items()}
    )
    return original.config | {
        key: "float32" for key in ("dtype", "torch_dtype") if key in original.config
    }


def arrays_of(model: Transformer) -> dict[str, Floats]:
    """Returns the model's weights by name. A tied one appears under its first name only."""
    return {name: weight.detach().cpu().numpy() for name, weight in model.named_parameters()}


def _learn_pieces(texts: list[str], size: int) -> bytes:
    """Trains a SentencePiece model with `size` pieces beside the single characters."""
    # Chinese words are one or two characters. Longer pieces would be phrases, each seldom seen.
    sample = "".join(texts[:: 1 + len(texts) // 1000])
    is_chinese = 2 * len(regex.findall(r"\p{Han}", sample)) > len(sample)
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        vocab_size=size + len(set().union(*texts)) + len(SIDE),
        hard_vocab_limit=False,  # A small corpus has fewer pieces to give.
        character_coverage=1.0,
        # The usual normalisation would turn Chinese punctuation into ASCII's, for good.
        normalization_rule_name="identity",
        max_sentencepiece_length=2 if is_chinese else 16,
        add_dummy_prefix=not is_chinese,
        max_sentence_length=2**20,
        pad_id=SIDE["padding"],
        unk_id=SIDE["unknown"],
        bos_id=SIDE["start"],
        eos_id=SIDE["end"],
        minloglevel=2,
    )
    return model.getvalue()


@torch.no_grad()
def _initialize(model: Transformer, counts: NDArray[np.intp]) -> None:
    """Sets the first weights. `counts` says how often each target token occurs.

    Sublayers start by adding little to the stream, so a high learning rate is safe early.
    """
    spec = model.spec
    for name, module in model.named_modules():
        if isinstance(module, nn.Linear):
            gain = (2 * spec.decoder_layers) ** -0.5 if name.endswith(".output") else 1.0
            module.weight.normal_(0, gain * (2 * module.in_features) ** -0.5)
            module.bias.zero_()
    for embedding in (model.source_embedding, model.target_embedding):
        embedding.weight.normal_(0, 0.5 * spec.width**-0.5)
    # Or the layers would spend their first steps on how frequent each target token is.
    model.output.bias.copy_(torch.from_numpy(np.log(counts / counts.sum())))
