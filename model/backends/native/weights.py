"""Hands weights to the native library in the form that its kernels assume.

Heads are rearranged, and heads and hidden layers padded with zeros, here and once, so that the
kernels have neither shuffles nor remainders to deal with.
"""

import math
from collections.abc import Callable

import numpy as np

from dragoman.model.backends.native.library import BLOCK
from dragoman.model.spec import STACKS, Floats, Spec, Weights, relative_buckets, sinusoids

LANES = 8
SAMPLED_ROWS = 8192


class HeadLayout:
    """Lays [heads, head_width] out as [groups, depth, 8 lanes]; attention.h says why."""

    def __init__(self, spec: Spec) -> None:
        self._width = spec.head_width
        self.parts = LANES // math.gcd(spec.heads, LANES)
        self.groups = spec.heads * self.parts // LANES
        self.depth = math.ceil(spec.head_width / self.parts / 8) * 8

    def arrange(self, values: Floats) -> Floats:
        """Rearranges the heads of the first axis, which may hold Q, K and V one after another."""
        rest = values.shape[1:]
        heads = _pad(values.reshape(-1, self._width, *rest), self.parts * self.depth)
        lanes = heads.reshape(-1, LANES, self.depth, *rest)
        return lanes.swapaxes(1, 2).reshape(-1, *rest)


def upload(spec: Spec, heads: HeadLayout, weights: Weights, call: Callable[..., None]) -> Floats:
    """Hands all weights to the library, through `call(function, *arguments)`.

    Returns an even sample of the output layer's rows, less their mean, to fit its preview to.
    """

    def set_floats(name: str, values: Floats) -> None:
        call("set_floats", name.encode(), np.ascontiguousarray(values), values.size)

    for key, read in weights.items():
        name, _, kind = key.rpartition(".")
        if name.endswith("norm") or key == "output.bias":
            set_floats(key, read())
        elif kind == "weight" and ".layers." in name:
            bias = _prepared(spec, heads, name, weights[f"{name}.bias"]()) if spec.biases else None
            matrix = _prepared(spec, heads, name, read())
            call("set_linear", name.encode(), matrix, bias, *matrix.shape)

    source = "source_embedding.weight"
    target = "target_embedding.weight" if "target_embedding.weight" in weights else source
    uses = source, target, "output.weight" if "output.weight" in weights else target
    for key in dict.fromkeys(uses):
        # What all tokens share would use up levels without telling any of them apart.
        table = weights[key]()
        mean = table.mean(axis=0)
        table = np.subtract(table, mean, order="C")
        call("set_table", table, mean, len(table), *(key == use for use in uses))
        if key == uses[-1]:
            sample: Floats = table[:: math.ceil(len(table) / SAMPLED_ROWS)].copy()

    for stack in STACKS:
        if spec.positions == "relative":
            table = weights[f"{stack}.relative_bias.weight"]()[relative_buckets(spec, stack)]
            set_floats(f"{stack}.bias", table.repeat(heads.parts, axis=1))
        elif spec.positions == "learned":
            set_floats(f"{stack}.positions", weights[f"{stack}.positions.weight"]())
        else:
            set_floats(f"{stack}.positions", sinusoids(spec))
    return sample


def _pad(values: Floats, length: int) -> Floats:
    """Pads the second axis with zeros to this length."""
    widths = [(0, 0)] * values.ndim
    widths[1] = (0, length - values.shape[1])
    return np.pad(values, widths)


def _in_whole_blocks(values: Floats, parts: int) -> Floats:
    """Pads each of the equal parts along the first axis."""
    rest = values.shape[1:]
    each = values.reshape(parts, -1, *rest)
    return _pad(each, math.ceil(each.shape[1] / BLOCK) * BLOCK).reshape(-1, *rest)


def _prepared(spec: Spec, heads: HeadLayout, name: str, values: Floats) -> Floats:
    """Pads and rearranges a linear layer's matrix [outputs, inputs] or bias [outputs]."""
    is_recurrent = spec.recurrent_decoder and name.startswith("decoder.")
    if name.endswith("feed_forward.input"):
        values = _in_whole_blocks(values, parts=2 if spec.gated else 1)
    elif is_recurrent and name.endswith("self_attention.input"):
        values = _in_whole_blocks(values, parts=2)
    elif name.endswith("attention.input"):
        query = values[: spec.inner] * np.float32(spec.attention_scale)
        values = heads.arrange(np.concatenate([query, values[spec.inner :]]))
    elif name.endswith("memory"):
        values = heads.arrange(values)
    elif name.endswith("attention.output") and values.ndim == 2:
        values = heads.arrange(values.T).T
    return np.ascontiguousarray(values)
