"""Draws a token for each of many rows at once, on their device."""

import torch
from torch import Tensor


def draw(
    logits: Tensor, temperature: Tensor, top_k: Tensor, top_p: Tensor, chance: Tensor, cuts: bool
) -> Tensor:
    """logits [R, V] and settings [R], as `interface.ROW` defines them -> tokens [R].

    `cuts` says whether any row has a top-k or a top-p, which take a sort.
    """
    peak = logits.amax(1, keepdim=True).clamp(min=torch.finfo().min)
    # At a temperature of zero only the best token has a weight.
    weights = ((logits - peak) / temperature[:, None].clamp(min=torch.finfo().tiny)).exp()
    vocabulary = logits.shape[1]
    if cuts:  # Both are found as a least weight.
        falling = weights.sort(dim=1, descending=True).values
        counts = torch.where(top_k > 0, top_k, vocabulary).clamp(max=vocabulary)[:, None].long()
        falling *= falling >= falling.gather(1, counts - 1)
        sums = falling.cumsum(1, dtype=torch.float64)
        last = torch.searchsorted(sums, top_p[:, None] * sums[:, -1:])
        weights *= weights >= falling.gather(1, last.clamp(max=vocabulary - 1))
    sums = weights.cumsum(1, dtype=torch.float64)
    tokens = torch.searchsorted(sums, chance[:, None] * sums[:, -1:], right=True)[:, 0]
    return torch.where(tokens < vocabulary, tokens, 0)  # All of a row's tokens may be banned.
