"""The encoder-decoder Transformer as a plain, stateless forward pass.

This is what is trained and what both back ends are tested against, and its modules hold the PyTorch
back end's weights.

Shapes: B batch, S source length, T target length, W width, H heads, D head width.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from dragoman.model.spec import Spec, StackName, Weights, relative_buckets, sinusoids

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
}


def make_norm(spec: Spec) -> nn.LayerNorm | nn.RMSNorm:
    kind = nn.LayerNorm if spec.norm == "layer" else nn.RMSNorm
    return kind(spec.width, eps=spec.norm_epsilon)


def activate(spec: Spec, hidden: Tensor) -> Tensor:
    """Applies the feed-forward layer's activation, and its gate if it has one."""
    if not spec.gated:
        return ACTIVATIONS[spec.activation](hidden)
    gate, value = hidden.chunk(2, dim=-1)
    return ACTIVATIONS[spec.activation](gate) * value


def attend(spec: Spec, query: Tensor, key_value: Tensor, bias: Tensor) -> Tensor:
    """Attends from queries [B, T, H*D] to keys and values [B, S, 2*H*D]. Returns [B, T, H*D].

    The bias broadcasts to [B, H, T, S].
    """
    query, key, value = (
        part.unflatten(-1, (spec.heads, spec.head_width)).transpose(1, 2)
        for part in (query, *key_value.chunk(2, dim=-1))
    )
    if query.device.type == "cpu" and key.shape[2] <= 64:  # The fused kernel is slower there.
        scores = query @ key.transpose(2, 3) * spec.attention_scale + bias
        mixed = scores.softmax(3).to(value.dtype) @ value
    else:
        mixed = functional.scaled_dot_product_attention(
            query, key, value, bias.to(query.dtype), scale=spec.attention_scale
        )
    heads_side_by_side: Tensor = mixed.transpose(1, 2).flatten(2)
    return heads_side_by_side


def next_state(state: Tensor, projected: Tensor) -> Tensor:
    """Takes an SSRU's step in float32, from state [..., W] and input and gate [..., 2*W]."""
    entering, gate = projected.float().chunk(2, dim=-1)
    return torch.lerp(entering, state, gate.sigmoid())


def recur(projected: Tensor) -> Tensor:
    """Runs the SSRU over whole targets: [B, T, 2*W] -> [B, T, W]."""
    states = [projected.new_zeros((), dtype=torch.float32)]
    for step in projected.unbind(1):
        states.append(next_state(states[-1], step))
    return torch.stack(states[1:], dim=1).relu().to(projected.dtype)


class Dropout(nn.Dropout):
    """Dropout that draws one random number for four values on a CPU.

    PyTorch's own draws one for each, which takes a tenth of a step there.
    """

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p and values.device.type == "cpu"):
            usual: Tensor = super().forward(values)
            return usual
        bits = torch.empty(values.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: values.numel()].view(values.shape)
        kept = draws >= round((self.p - 0.5) * 2**16)
        dropped: Tensor = values * kept.to(values.dtype).div_(1 - self.p)
        return dropped


class Sublayer(nn.Module):
    """A projection in, some mixing, and a projection back onto the residual stream."""

    def __init__(self, spec: Spec, projected: int, mixed: int | None) -> None:
        """Makes the norm and projections. Without `mixed`, the mixing is added as it is."""
        super().__init__()
        self.pre_norm = spec.pre_norm
        self.norm = make_norm(spec)
        self.input = nn.Linear(spec.width, projected, bias=spec.biases)
        self.output = nn.Linear(mixed, spec.width, bias=spec.biases) if mixed else nn.Identity()
        self.dropout = Dropout(0.0)

    def forward(self, stream: Tensor, mix: Callable[[Tensor], Tensor]) -> Tensor:
        entering = self.norm(stream) if self.pre_norm else stream
        stream = stream + self.dropout(self.output(mix(self.input(entering))))
        output: Tensor = stream if self.pre_norm else self.norm(stream)
        return output


class Layer(nn.Module):
    """Self-attention or a recurrent cell, a decoder's cross-attention, and a feed-forward net."""

    def __init__(self, spec: Spec, stack: StackName) -> None:
        super().__init__()
        self.spec = spec
        hidden = spec.hidden(stack)
        self.is_recurrent = spec.is_recurrent(stack)
        if self.is_recurrent:
            self.self_attention = Sublayer(spec, 2 * spec.width, None)
        else:
            self.self_attention = Sublayer(spec, 3 * spec.inner, spec.inner)  # Q, K and V in one.
        if stack == "decoder":
            self.cross_attention = Sublayer(spec, spec.inner, spec.inner)
            self.memory = nn.Linear(spec.width, 2 * spec.inner, bias=spec.biases)  # To K and V.
        self.feed_forward = Sublayer(spec, hidden * (2 if spec.gated else 1), hidden)

    def mix_own(self, bias: Tensor, projected: Tensor) -> Tensor:
        """Mixes the tokens of [B, T, ...], by self-attention or by the recurrent cell."""
        if self.is_recurrent:
            return recur(projected)
        inner = self.spec.inner
        return attend(self.spec, projected[..., :inner], projected[..., inner:], bias)

    def forward(self, stream: Tensor, bias: Tensor, source: tuple[Tensor, Tensor] | None) -> Tensor:
        spec = self.spec
        stream = self.self_attention(stream, partial(self.mix_own, bias))
        if source is not None:
            memory, memory_bias = source
            stream = self.cross_attention(
                stream, lambda query: attend(spec, query, self.memory(memory), memory_bias)
            )
        output: Tensor = self.feed_forward(stream, partial(activate, spec))
        return output


class Stack(nn.Module):
    """The encoder or the decoder."""

    sinusoids: Tensor
    buckets: Tensor

    def __init__(self, spec: Spec, name: StackName) -> None:
        super().__init__()
        self.spec = spec
        self.starts_from_zeros = spec.starts_from_zeros and name == "decoder"
        if spec.positions == "relative":
            self.relative_bias = nn.Embedding(spec.relative_buckets, spec.heads)
            buckets = torch.from_numpy(relative_buckets(spec, name))
            self.register_buffer("buckets", buckets, persistent=False)
        elif spec.positions == "learned":
            self.positions = nn.Embedding(spec.max_length, spec.width)
        else:
            self.register_buffer("sinusoids", torch.from_numpy(sinusoids(spec)), persistent=False)
        self.embedding_norm = make_norm(spec) if spec.embedding_norm else None
        self.layers = nn.ModuleList(Layer(spec, name) for _ in range(spec.layers(name)))
        self.dropout = Dropout(0.0)
        self.final_norm = make_norm(spec) if spec.final_norm else None

    def place(self, embedded: Tensor, positions: Tensor) -> Tensor:
        """Scales embeddings and adds their positions, in float32."""
        stream = embedded.float() * self.spec.embedding_scale
        if self.starts_from_zeros:
            stream = stream * (positions > 0)[..., None]
        if self.spec.positions == "learned":
            stream = stream + self.positions(positions)
        elif self.spec.positions != "relative":
            stream = stream + self.sinusoids[positions]
        if self.embedding_norm is not None:
            stream = self.embedding_norm(stream.to(embedded.dtype)).float()
        return stream

    def bias_by_offset(self) -> Tensor | None:
        """Returns T5's bias [2 * max_length - 1, H], at the index key - query + max_length - 1."""
        return self.relative_bias(self.buckets) if self.spec.positions == "relative" else None

    def with_relative_bias(self, mask: Tensor) -> Tensor:
        """Adds T5's bias, if there is one, to a mask that broadcasts to [B, H, T, T]."""
        if (table := self.bias_by_offset()) is None:
            return mask
        positions = torch.arange(mask.shape[-1], device=mask.device)
        offsets = positions[None, :] - positions[:, None] + self.spec.max_length - 1
        return mask + table[offsets].permute(2, 0, 1)

    def forward(
        self, embedded: Tensor, mask: Tensor, source: tuple[Tensor, Tensor] | None = None
    ) -> Tensor:
        positions = torch.arange(embedded.shape[1], device=embedded.device)
        stream: Tensor = self.dropout(self.place(embedded, positions).to(embedded.dtype))
        bias = self.with_relative_bias(mask)
        for layer in self.layers:
            stream = layer(stream, bias, source)
        return stream if self.final_norm is None else self.final_norm(stream)


def hide(hidden: Tensor) -> Tensor:
    """Returns an attention bias that hides the keys marked True."""
    return torch.where(hidden, -torch.inf, 0.0)


class Transformer(nn.Module):
    """The whole model: embeddings, encoder, decoder and output layer."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.source_embedding = nn.Embedding(spec.source_vocabulary, spec.width)
        self.target_embedding = nn.Embedding(spec.target_vocabulary, spec.width)
        self.encoder = Stack(spec, "encoder")
        self.decoder = Stack(spec, "decoder")
        self.output = nn.Linear(spec.width, spec.target_vocabulary, bias=spec.biases)

    @classmethod
    def load(
        cls,
        spec: Spec,
        weights: Weights,
        device: torch.device | str = "cpu",
        dtype: torch.dtype = torch.float32,
    ) -> "Transformer":
        """Builds a frozen model from stored weights, and ties those that are left out."""
        with torch.device("meta"):
            model = cls(spec)
        state = {name: torch.tensor(read()).to(device, dtype) for name, read in weights.items()}
        state.setdefault("target_embedding.weight", state["source_embedding.weight"])
        state.setdefault("output.weight", state["target_embedding.weight"])
        model.load_state_dict(state, assign=True)
        model.tie("target_embedding.weight" not in weights, "output.weight" not in weights)
        return model.to(device).requires_grad_(False)

    def tie(self, embeddings: bool, output: bool) -> None:
        if embeddings:
            self.target_embedding.weight = self.source_embedding.weight
        if output:
            self.output.weight = self.target_embedding.weight

    def set_dropout(self, rate: float) -> None:
        """Sets the rate of dropout on the embeddings and on each sublayer's output."""
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = rate

    def encode(self, source: Tensor, padding: Tensor) -> Tensor:
        """Encodes tokens [B, S] as memory [B, S, W]. `padding` is True where there is no token."""
        memory: Tensor = self.encoder(self.source_embedding(source), hide(padding[:, None, None]))
        return memory

    def decode(self, target: Tensor, memory: Tensor, padding: Tensor) -> Tensor:
        """Returns the next tokens' logits [B, T, vocabulary] for targets [B, T], start included."""
        return self._logits(self._states(target, memory, padding))

    def forward(self, source: Tensor, padding: Tensor, target: Tensor, wanted: Tensor) -> Tensor:
        """Returns logits [N, vocabulary] at the `wanted` [N] of the B * T places, for training.

        A target's padding needs no mask: it comes last, and no token attends to a later one.
        """
        states = self._states(target, self.encode(source, padding), padding)
        return self._logits(states.flatten(0, 1).index_select(0, wanted))

    def _states(self, target: Tensor, memory: Tensor, padding: Tensor) -> Tensor:
        length = target.shape[1]
        future = torch.ones(length, length, dtype=torch.bool, device=target.device).triu(1)
        source = (memory, hide(padding[:, None, None]))
        states: Tensor = self.decoder(self.target_embedding(target), hide(future), source)
        return states

    def _logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self.output(states * self.spec.output_scale)
        return logits
