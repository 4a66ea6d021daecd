"""The decoder over whole targets that are already known, for many sentences at once.

Shapes: B sentences, T target length, S source length, W width, H heads, D head width. Both lengths
are padded to the longest.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dragoman.model.backends.pytorch.forward import Forward, Mix, layers_of
from dragoman.model.spec import Ints
from dragoman.model.transformer import Layer, Sublayer, hide


def passes(memories: Sequence[Tensor], inputs: Sequence[Ints], budget: int) -> Iterator[slice]:
    """Cuts the sentences into runs of at most `budget` tokens a side, padding included."""
    first = longest = 0
    for index, (memory, own) in enumerate(zip(memories, inputs, strict=True)):
        length = max(len(memory), len(own))
        if index > first and (index + 1 - first) * max(longest, length) > budget:
            yield slice(first, index)
            first, longest = index, 0
        longest = max(longest, length)
    yield slice(first, len(inputs))


class ForcedPass:
    """Feeds the decoder known targets, to read their cross-attention or their scores."""

    def __init__(
        self, forward: Forward, memories: Sequence[Tensor], inputs: Sequence[Ints]
    ) -> None:
        self._forward, self._spec, device = forward, forward.spec, forward.device
        self._memory = pad_sequence(list(memories), batch_first=True)  # [B, S, W]
        tokens = pad_sequence([torch.from_numpy(own) for own in inputs], batch_first=True)
        self._tokens = tokens.to(device, torch.int64)  # [B, T]
        lengths = torch.tensor([len(memory) for memory in memories], device=device)
        padding = torch.arange(self._memory.shape[1], device=device) >= lengths[:, None]
        self._source_bias = hide(padding[:, None, None])
        self._weights: list[Tensor] = []  # Each layer's cross-attention, [B, T, S].

    def attention(self) -> Tensor:
        """Returns cross-attention [B, T, S], as `interface.Backend.attention` defines it."""
        self._states(self._spec.aligning_layers)
        if self._spec.has_alignment_head:
            return self._weights[-1]
        return torch.stack(self._weights).mean(0)

    def scores(self, rows_at_once: int) -> Tensor:
        """Returns the log-probability [B, T] of the input that follows each, summed in float32."""
        states, following = self._states(self._spec.decoder_layers), self._tokens.roll(-1, 1)
        parts = zip(
            states.split(rows_at_once), following.flatten().split(rows_at_once), strict=True
        )
        scores = [
            self._forward.biased_logits(some).log_softmax(1).gather(1, tokens[:, None])
            for some, tokens in parts
        ]
        return torch.cat(scores).view(following.shape)

    def _states(self, layers: int) -> Tensor:
        """Runs so many of the decoder's layers, and returns their states [B * T, W].

        A target's padding needs no mask: no token attends to a later one.
        """
        forward, stack = self._forward, self._forward.model.decoder
        steps = torch.arange(self._tokens.shape[1], device=forward.device)
        bias = stack.with_relative_bias(hide(steps > steps[:, None]))
        sublayers: list[tuple[Sublayer, Mix]] = []
        for layer in layers_of(stack)[:layers]:
            sublayers += [
                (layer.self_attention, partial(self._mix_own, layer, bias)),
                (layer.cross_attention, partial(self._attend_source, layer)),
                forward.feed_forward(layer),
            ]
        stream = stack.place(forward.model.target_embedding(self._tokens), steps)
        return forward.run(stack, stream.flatten(0, 1), sublayers)

    def _mix_own(self, layer: Layer, bias: Tensor, projected: Tensor) -> Tensor:
        mixed = layer.mix_own(bias, projected.float().unflatten(0, self._tokens.shape))
        return mixed.flatten(0, 1).to(projected.dtype)

    def _attend_source(self, layer: Layer, query: Tensor) -> Tensor:
        heads = (self._spec.heads, self._spec.head_width)
        key, value = layer.memory(self._memory).float().unflatten(2, (2, *heads)).unbind(2)
        scores = torch.einsum(
            "bthd,bshd->bhts", query.float().view(*self._tokens.shape, *heads), key
        )
        weights = (scores * self._spec.attention_scale + self._source_bias).softmax(3)
        self._weights.append(weights[:, 0] if self._spec.has_alignment_head else weights.mean(1))
        mixed = torch.einsum("bhts,bshd->bthd", weights, value)
        return mixed.reshape(query.shape).to(query.dtype)
