"""Label-smoothed cross-entropy, summed over the labels."""

from typing import Any

import torch
from torch import Tensor


def smoothed_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    loss: Tensor = _SmoothedLoss.apply(logits, labels, smoothing)  # type: ignore[no-untyped-call]
    return loss


class _SmoothedLoss(torch.autograd.Function):
    """Equals `functional.cross_entropy`, whose gradient takes four more arrays of the logits' size.
    This one is the probabilities less the smoothed labels, computed in place.
    """

    @staticmethod
    def forward(context: Any, logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        scores = logits.log_softmax(1)  # [N, vocabulary]
        right = scores.gather(1, labels[:, None]).sum()
        context.scores, context.labels, context.smoothing = scores, labels, smoothing
        return -(1 - smoothing) * right - smoothing * scores.mean(1).sum()

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor, None, None]:
        labels, smoothing = context.labels, context.smoothing
        gradient = context.scores.exp_().sub_(smoothing / context.scores.shape[1])
        gradient[torch.arange(len(labels), device=labels.device), labels] -= 1 - smoothing
        return gradient.mul_(outer[0]), None, None
