"""The parts of training, against PyTorch's own."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dragoman.model.families import open_checkpoint
from dragoman.model.training.batches import Example, as_tensors, make_batches
from dragoman.model.training.loss import smoothed_loss
from dragoman.model.transformer import Dropout, Transformer


def examples_of(lengths):
    chance = np.random.default_rng(0)
    return [Example(*(chance.integers(99, size=n, dtype=np.int32) for n in own)) for own in lengths]


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_loss_and_its_gradient_are_cross_entropy_s(smoothing):
    torch.manual_seed(0)
    logits, labels = torch.randn(9, 40, requires_grad=True), torch.randint(40, (9,))
    ours = smoothed_loss(logits, labels, smoothing)
    theirs = torch.nn.functional.cross_entropy(
        logits, labels, reduction="sum", label_smoothing=smoothing
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(3 * loss, logits) for loss in (ours, theirs)))


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(501, 199))
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert Dropout(0.3).eval()(torch.ones(9)).tolist() == [1] * 9


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(2, 40)), min_size=1), st.integers(1, 99))
def test_batches_hold_each_example_once_within_their_tokens(lengths, tokens):
    examples = examples_of(lengths)
    batches = make_batches(examples, tokens, [0])
    assert sorted(id(example) for batch in batches for example in batch) == sorted(
        map(id, examples)
    )
    for batch in batches:
        tensors = as_tensors(batch, "cpu")
        assert len(batch) == 1 or max(tensors.source.numel(), tensors.target.numel()) <= tokens


def test_padding_changes_no_logit_and_gets_none(folder):
    checkpoint, examples = open_checkpoint(folder), examples_of([(3, 9), (12, 2), (1, 5)])
    model = Transformer.load(checkpoint.spec, checkpoint.read_weights())
    alone = torch.cat([model(*as_tensors([example], "cpu")[:4]) for example in examples])
    assert len(alone) == 8 + 1 + 4
    torch.testing.assert_close(model(*as_tensors(examples, "cpu")[:4]), alone, atol=1e-4, rtol=0)
