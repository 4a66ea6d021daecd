"""Our dropout. test_reference.py has the forward pass."""

import pytest
import torch

from dragoman.model.transformer import Dropout


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(501, 199))
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert Dropout(0.3).eval()(torch.ones(9)).tolist() == [1] * 9
