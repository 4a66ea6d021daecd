"""Cross-attention and scores for a given target, against `transformers`."""

import numpy as np
import pytest
import torch
import transformers

from dragoman.model.backends.pytorch.teacher_forcing import passes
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
    np.testing.assert_allclose(
        backend.attention([memory], [target])[0], attention, atol=tolerance / 3
    )
    np.testing.assert_allclose(
        backend.score([memory], [target], [2])[0], scores[1:], atol=tolerance * 4
    )


def test_sentences_in_one_pass_equal_each_alone(any_folder):
    backend = backend_for(any_folder, precision="float32")
    # More tokens than one pass takes, and more rows of logits than are held at once.
    sources, targets = sources_for(any_folder, 70), sources_for(any_folder, 70, seed=1)
    memories, given = [backend.encode([one])[0] for one in sources], [1, 2] * 35
    assert 1 < len([*passes(memories, targets, backend.capacity.source_tokens)]) < 20
    together = zip(
        backend.attention(memories, targets), backend.score(memories, targets, given), strict=True
    )
    for index, (attention, scores) in list(enumerate(together))[::5]:
        own = [memories[index]], [targets[index]]
        np.testing.assert_allclose(attention, backend.attention(*own)[0], atol=1e-4)
        np.testing.assert_allclose(scores, backend.score(*own, [given[index]])[0], atol=1e-3)


def test_scoring_in_16_bits_keeps_its_sums_in_float32(folders):
    """So it is closer than the plain forward pass, which keeps its stream in 16 bits."""
    folder = folders["t5"]
    sources, targets = sources_for(folder, 20), sources_for(folder, 20, seed=1)
    exact, narrow = (backend_for(folder, precision=one) for one in ("float32", "bfloat16"))
    expected = np.concatenate(exact.score(exact.encode(sources), targets, [1] * 20))
    memories, model = narrow.encode(sources), narrow.forward.model
    ours = np.concatenate(narrow.score(memories, targets, [1] * 20))

    def all_in_16_bits(memory, target):
        tokens, padding = torch.tensor(target).long()[None], torch.zeros(1, len(memory)).bool()
        logits = model.decode(tokens[:, :-1], memory[None], padding)[0]
        return logits.float().log_softmax(1).gather(1, tokens[0, 1:, None])[:, 0]

    with torch.inference_mode():
        coarse = torch.cat([*map(all_in_16_bits, memories, targets)]).numpy()
    assert np.abs(ours - expected).mean() < np.abs(coarse - expected).mean()
