"""Finds the few directions of a decoder's state that best tell its logits.

With the states' covariance C and the output layer's Gram matrix G, they are the leading
eigenvectors of G C. Every sum is the library's, in a fixed order, so that the factors are the same
bits on every processor. NumPy only works element by element here.
"""

from typing import NamedTuple

import numpy as np

from dragoman.model.backends.native.rehearsal import BareModel
from dragoman.model.spec import Floats

ITERATIONS = 3
# A few thousand states overrate how their dimensions go together, so those covariances are shrunk.
SHRINKAGE = 0.1
TERMS_AT_ONCE = 512  # Of a long sum, so that they stay in the cache.


class Factors(NamedTuple):
    """A state is taken as mean + (state - mean) @ down.T @ up.

    The directions that matter most come first, so any leading rows are factors of a lower rank.
    """

    mean: Floats  # [width]
    down: Floats  # [rank, width]
    up: Floats  # [rank, width]


def fit_factors(model: BareModel, states: Floats, output_rows: Floats, rank: int) -> Factors:
    """Returns the factors that leave the least squared error in these states' logits."""
    mean = _product(model, np.full((1, len(states)), 1 / len(states), np.float32), states.T)[0]
    covariance = _mean_products(model, states - mean)
    variances = covariance.diagonal().copy()
    covariance *= 1 - SHRINKAGE
    np.fill_diagonal(covariance, variances)
    both = _product(model, _mean_products(model, output_rows), covariance)
    down = output_rows[:: len(output_rows) // rank][:rank]
    for _ in range(ITERATIONS):  # Subspace iteration.
        down, up = _decorrelate(model, _product(model, down, both), covariance)
        model.pause()
    return Factors(mean, down, up)


def _decorrelate(model: BareModel, rows: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Makes the rows orthonormal under the covariance, by Gram and Schmidt's method.

    Returns them, and their products with the covariance. A row that adds nothing becomes zero.
    """
    down, up, columns = np.zeros_like(rows), np.zeros_like(rows), np.zeros_like(rows.T, order="C")
    for index in range(len(rows)):
        row = rows[index : index + 1]
        for _ in range(2):  # The second pass removes what rounding has left.
            row = row - _product(model, _product(model, row, up), columns)
        image = _product(model, row, covariance)
        if (variance := _product(model, row, image)[0, 0]) > 0:
            down[index] = columns[:, index] = row[0] / np.sqrt(variance)
            up[index] = image[0] / np.sqrt(variance)
    return down, up


def _mean_products(model: BareModel, rows: Floats) -> Floats:
    """Returns rows.T @ rows / len(rows)."""
    total = np.zeros((rows.shape[1], rows.shape[1]), np.float32)
    for first in range(0, len(rows), TERMS_AT_ONCE):
        columns = np.ascontiguousarray(rows[first : first + TERMS_AT_ONCE].T)
        total += _product(model, columns, columns)
        model.pause()
    return total / np.float32(len(rows))


def _product(model: BareModel, left: Floats, right: Floats) -> Floats:
    """Returns left @ right.T."""
    result = np.empty((len(left), len(right)), np.float32)
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
    model.call("multiply", left, right, *result.shape, left.shape[1], result)
    return result
