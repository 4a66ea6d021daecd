"""Hands weights to the native library in the form that its kernels assume.

Constant scales are folded into the weights, and heads and hidden layers are padded with zeros to
whole vectors, so that the kernels have neither scales nor remainders to deal with.
"""

from collections.abc import Callable

import numpy as np

from dragoman.model.backends.native.library import BLOCK, HEAD_UNIT
from dragoman.model.positions import relative_buckets, sinusoids
from dragoman.model.spec import STACKS, Floats, Spec, Weights


def round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def upload(spec: Spec, weights: Weights, call: Callable[..., None]) -> None:
    """`call(function, *arguments)` calls the library."""

    def set_floats(name: str, values: Floats) -> None:
        call("set_floats", name.encode(), np.ascontiguousarray(values), values.size)

    shared = "target_embedding.weight" not in weights
    for side in ("source",) if shared else ("source", "target"):
        table = _scaled(weights[f"{side}_embedding.weight"](), spec.embedding_scale)
        call("set_embedding", table, len(table), side == "source", shared or side == "target")
        del table  # The largest tensor by far: never hold two.

    tied = weights["source_embedding.weight" if shared else "target_embedding.weight"]
    for key, read in ({"output.weight": tied} | weights).items():
        name, _, kind = key.rpartition(".")
        if name.endswith("norm"):
            set_floats(key, read())
        elif kind == "weight" and name.endswith(("input", "output", "memory")):
            bias = _prepared(spec, name, weights[f"{name}.bias"]()) if spec.biases else None
            matrix = _prepared(spec, name, read())
            call("set_linear", name.encode(), matrix, bias, *matrix.shape)
            del matrix

    for stack in STACKS:
        if spec.positions == "relative":
            table = weights[f"{stack}.relative_bias.weight"]()
            set_floats(f"{stack}.bias", table[relative_buckets(spec, stack)])
        else:
            set_floats(f"{stack}.positions", sinusoids(spec))


def _scaled(values: Floats, scale: float) -> Floats:
    values = np.ascontiguousarray(values)
    return values if scale == 1 else values * np.float32(scale)


def _pad(values: Floats, axis: int, group: int, unit: int) -> Floats:
    """Pads each run of `group` entries along `axis` to a multiple of `unit`."""
    if group % unit == 0:
        return np.ascontiguousarray(values)
    before, after = values.shape[:axis], values.shape[axis + 1 :]
    widths = [(0, 0)] * (values.ndim + 1)
    widths[axis + 1] = (0, round_up(group, unit) - group)
    return np.pad(values.reshape(*before, -1, group, *after), widths).reshape(*before, -1, *after)


def _prepared(spec: Spec, name: str, values: Floats) -> Floats:
    """A linear layer's matrix [outputs, inputs] or bias [outputs]."""
    is_matrix = values.ndim == 2
    if name == "output":
        return _scaled(values, spec.output_scale if is_matrix else 1)
    if name.endswith("feed_forward.input"):
        return _pad(values, 0, len(values) // (2 if spec.gated else 1), BLOCK)
    if name.endswith("attention.input"):
        query = _scaled(values[: spec.inner], spec.attention_scale)
        return _pad(np.concatenate([query, values[spec.inner :]]), 0, spec.head_width, HEAD_UNIT)
    if name.endswith("memory"):
        return _pad(values, 0, spec.head_width, HEAD_UNIT)
    if name.endswith("attention.output") and is_matrix:
        return _pad(values, 1, spec.head_width, HEAD_UNIT)
    return np.ascontiguousarray(values)
