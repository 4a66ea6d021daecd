"""Batches lose no example, and their padding has no effect."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from dragoman.model.families import open_checkpoint
from dragoman.model.training.batches import Example, as_tensors, make_batches
from dragoman.model.transformer import Transformer


def examples_of(lengths):
    chance = np.random.default_rng(0)
    return [Example(*(chance.integers(99, size=n, dtype=np.int32) for n in own)) for own in lengths]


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
