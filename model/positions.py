"""Position tables. They are plain arrays, so that every back end uses the same numbers."""

import math

import numpy as np

from dragoman.model.spec import Floats, Ints, Spec, StackName


def sinusoids(spec: Spec) -> Floats:
    """[max_length, width]: sines and cosines, alternating or each in one half of the width."""
    steps, half = np.arange(spec.max_length)[:, None], spec.width // 2
    if spec.positions in ("fairseq", "marian"):  # Their slowest rate is exactly 1/10000.
        first = 2 if spec.positions == "fairseq" else 0
        angles = (steps + first) * 10000.0 ** (-np.arange(half) / (half - 1))
    else:
        angles = steps * 10000.0 ** (-2 * np.arange(half) / spec.width)
    waves = np.stack([np.sin(angles), np.cos(angles)], 2 if spec.positions == "interleaved" else 1)
    return waves.reshape(spec.max_length, spec.width).astype(np.float32)


def relative_buckets(spec: Spec, stack: StackName) -> Ints:
    """[2 * max_length - 1]: T5's bias bucket at index key - query + max_length - 1.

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
