"""The loss, against PyTorch's own."""

import pytest
import torch

from dragoman.model.training.learner import smoothed_loss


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
