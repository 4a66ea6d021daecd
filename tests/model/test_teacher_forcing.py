"""Cross-attention and scores for a given target, against `transformers`."""

import numpy as np
import pytest
import torch
import transformers

from dragoman.model.families import open_checkpoint
from tests.support.decoding import backend_for, sources_for


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("int8", 0.1)])
def test_equal_transformers(folder, precision, tolerance):
    source, target = sources_for(folder, 2, seed=4)
    oracle = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, attn_implementation="eager")
    inputs, labels = (torch.tensor(ids)[None].long() for ids in (source, target))
    with torch.no_grad():
        expected = oracle(input_ids=inputs, decoder_input_ids=labels, output_attentions=True)
    layers = expected.cross_attentions[: open_checkpoint(folder).spec.aligning_layers]
    scores = expected.logits[0, :-1].log_softmax(1).gather(1, labels[0, 1:, None])[:, 0]

    backend = backend_for(folder, precision=precision)
    [memory] = backend.encode([source])
    attention = torch.cat(layers).mean((0, 1))
    np.testing.assert_allclose(backend.attention(memory, target), attention, atol=tolerance / 3)
    np.testing.assert_allclose(backend.score(memory, target, 2), scores[1:], atol=tolerance * 4)
