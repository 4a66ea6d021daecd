"""Position tables. They are plain arrays, so that every back end uses the same numbers."""

import math

import numpy as np

from dragoman.model.spec import Floats, Ints, Spec, StackName


def sinusoids(spec: Spec) -> Floats:
    """[max_length, width]: sines in the first half of the width and cosines in the second."""
    rates = 10000.0 ** (-2 * (np.arange(spec.width) // 2) / spec.width)
    angles = np.arange(spec.max_length)[:, None] * rates
    halves = [np.sin(angles[:, 0::2]), np.cos(angles[:, 1::2])]
    return np.concatenate(halves, axis=1).astype(np.float32)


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
