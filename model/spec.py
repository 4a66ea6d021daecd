"""Describes an encoder-decoder Transformer, its rules for tokens and how it is searched.

The weights' shapes and the tables of positions follow from the spec. Those tables are plain arrays,
so that every back end uses the same numbers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int32]

Activation: TypeAlias = Literal["relu", "silu", "gelu", "gelu_tanh"]
# Sinusoids as the paper has them, as OPUS-MT's conversions, M2M100 and Marian itself do; a table of
# weights; T5's biases.
Positions: TypeAlias = Literal["interleaved", "halves", "fairseq", "marian", "learned", "relative"]
StackName: TypeAlias = Literal["encoder", "decoder"]
STACKS: tuple[StackName, ...] = ("encoder", "decoder")

# Weights by their names in transformer.py. Each is read only when called, so that a back end
# never holds more than one in float32. Without "target_embedding.weight" the source's is shared,
# and without "output.weight" the output layer is tied to the target embedding.
Weights: TypeAlias = dict[str, Callable[[], Floats]]


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What tells one encoder-decoder Transformer from another, apart from its weights."""

    source_vocabulary: int
    target_vocabulary: int
    max_length: int  # Tokens in a source, and in a target.
    width: int
    heads: int
    head_width: int
    encoder_layers: int
    decoder_layers: int
    encoder_hidden: int
    decoder_hidden: int

    activation: Activation
    gated: bool = False
    norm: Literal["layer", "rms"]
    norm_epsilon: float
    pre_norm: bool
    final_norm: bool
    embedding_norm: bool = False  # After the positions are added.
    biases: bool
    # The decoder has a recurrent cell, an SSRU, in place of self-attention, and under its name. It
    # needs `inner` to equal `width`.
    recurrent_decoder: bool = False
    starts_from_zeros: bool = False  # In place of the start token's embedding.

    positions: Positions
    relative_buckets: int = 0
    relative_distance: int = 0

    embedding_scale: float = 1.0
    attention_scale: float = 1.0
    output_scale: float = 1.0
    fits_float16: bool = True
    # Where cross-attention shows which source token a target token translates: in the first two
    # layers as the token is read, or in all layers as it is predicted.
    aligns_when: Literal["read", "predicted"] = "predicted"
    has_alignment_head: bool = False  # The last layer's first was trained for it, and alone counts.

    @property
    def inner(self) -> int:
        """The width of all heads side by side. It need not equal `width`."""
        return self.heads * self.head_width

    @property
    def aligning_layers(self) -> int:
        return min(2, self.decoder_layers) if self.aligns_when == "read" else self.decoder_layers

    def is_recurrent(self, stack: StackName) -> bool:
        return self.recurrent_decoder and stack == "decoder"

    def layers(self, stack: StackName) -> int:
        return self.encoder_layers if stack == "encoder" else self.decoder_layers

    def hidden(self, stack: StackName) -> int:
        return self.encoder_hidden if stack == "encoder" else self.decoder_hidden


@dataclass(frozen=True, kw_only=True)
class TokenRules:
    """The checkpoint's rules for output tokens, which no request can change."""

    start: int
    end: int
    banned: tuple[int, ...] = ()
    renormalize: bool = False  # Scores are normalised again after penalties and bans.
    forces_end: bool = False  # The last token allowed is always the end token.


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """How one sentence is decoded. The meanings are those of `transformers.generate`."""

    beam_size: int = 1
    length_penalty: float = 1.0
    repetition_penalty: float = 1.0
    no_repeat_ngram_size: int = 0
    early_stopping: bool | Literal["never"] = False
    min_length: int = 0  # With the start token.
    temperature: float = 0  # Above zero, one beam draws its tokens at random.
    top_k: int = 0
    top_p: float = 1.0
    # Ours alone: a beam is dropped once its log-probability is this far below the best one's.
    beam_margin: float = math.inf


class Opening(NamedTuple):
    """What the decoder is fed before its first choice."""

    tokens: tuple[int, ...]  # The start token, then perhaps a language tag and a prefix.
    given: int = 1  # How many of them beam search leaves out of a hypothesis's length.


def paper_spec(
    *, width: int, heads: int, pre_norm: bool, activation: Activation, **rest: Any
) -> Spec:
    """Returns the spec of "Attention Is All You Need", changed where `rest` says otherwise."""
    usual: dict[str, Any] = {
        "max_length": 512,
        "head_width": width // heads,
        "norm": "layer",
        "norm_epsilon": 1e-5,
        "final_norm": pre_norm,
        "biases": True,
        "positions": "interleaved",
        "embedding_scale": width**0.5,
        "attention_scale": (width // heads) ** -0.5,
    }
    return Spec(width=width, heads=heads, pre_norm=pre_norm, activation=activation, **usual | rest)


def shapes(spec: Spec) -> dict[str, tuple[int, ...]]:
    """Returns the name and shape of every weight that a spec calls for, ties included."""
    found: dict[str, tuple[int, ...]] = {
        "source_embedding.weight": (spec.source_vocabulary, spec.width),
        "target_embedding.weight": (spec.target_vocabulary, spec.width),
    }

    def add(name: str, shape: tuple[int, ...], bias: bool) -> None:
        found[f"{name}.weight"] = shape
        if bias:
            found[f"{name}.bias"] = shape[:1]

    def add_sublayer(name: str, outputs: int, inputs: int) -> None:
        add(f"{name}.norm", (spec.width,), spec.norm == "layer")
        add(f"{name}.input", (outputs, spec.width), spec.biases)
        add(f"{name}.output", (spec.width, inputs), spec.biases)

    add("output", (spec.target_vocabulary, spec.width), spec.biases)
    for stack in STACKS:
        hidden = spec.hidden(stack)
        if spec.positions == "relative":
            add(f"{stack}.relative_bias", (spec.relative_buckets, spec.heads), False)
        if spec.positions == "learned":
            add(f"{stack}.positions", (spec.max_length, spec.width), False)
        if spec.embedding_norm:
            add(f"{stack}.embedding_norm", (spec.width,), spec.norm == "layer")
        if spec.final_norm:
            add(f"{stack}.final_norm", (spec.width,), spec.norm == "layer")
        for index in range(spec.layers(stack)):
            layer = f"{stack}.layers.{index}"
            if spec.is_recurrent(stack):  # Its input and its forget gate, and no way out.
                add(f"{layer}.self_attention.norm", (spec.width,), spec.norm == "layer")
                add(f"{layer}.self_attention.input", (2 * spec.width, spec.width), spec.biases)
            else:
                add_sublayer(f"{layer}.self_attention", 3 * spec.inner, spec.inner)
            add_sublayer(f"{layer}.feed_forward", hidden * (2 if spec.gated else 1), hidden)
            if stack == "decoder":
                add_sublayer(f"{layer}.cross_attention", spec.inner, spec.inner)
                add(f"{layer}.memory", (2 * spec.inner, spec.width), spec.biases)
    return found


def sinusoids(spec: Spec) -> Floats:
    """Returns the positions' sines and cosines, [max_length, width].

    They alternate, or each fill one half of the width.
    """
    steps, half = np.arange(spec.max_length)[:, None], spec.width // 2
    if spec.positions in ("fairseq", "marian"):  # Their slowest rate is exactly 1/10000.
        first = 2 if spec.positions == "fairseq" else 0
        angles = (steps + first) * 10000.0 ** (-np.arange(half) / (half - 1))
    else:
        angles = steps * 10000.0 ** (-2 * np.arange(half) / spec.width)
    waves = np.stack([np.sin(angles), np.cos(angles)], 2 if spec.positions == "interleaved" else 1)
    return waves.reshape(spec.max_length, spec.width).astype(np.float32)


def relative_buckets(spec: Spec, stack: StackName) -> Ints:
    """Returns T5's bias bucket for each distance, at the index key - query + max_length - 1.

    Near distances have a bucket each and far ones share buckets on a logarithmic scale. The encoder
    gives half of its buckets to each direction; the decoder only looks back.
    """
    offsets = np.arange(1 - spec.max_length, spec.max_length)
    count = spec.relative_buckets // 2 if stack == "encoder" else spec.relative_buckets
    distance = np.abs(offsets) if stack == "encoder" else np.maximum(-offsets, 0)
    exact = count // 2
    growth = np.log(np.maximum(distance, 1) / exact) / math.log(spec.relative_distance / exact)
    # Some distances lie exactly on a bucket's lower edge; rounding must not push them below it.
    far = np.minimum(exact + (growth * (count - exact) + 1e-9).astype(int), count - 1)
    buckets = np.where(distance < exact, distance, far)
    if stack == "encoder":
        buckets += count * (offsets > 0)
    return buckets.astype(np.int32)
