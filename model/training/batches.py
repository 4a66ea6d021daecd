"""Examples in batches of about equal length, so that little is padding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dragoman.model.spec import Ints


class Example(NamedTuple):
    """One sentence pair, as token ids."""

    source: Ints
    target: Ints  # From the start token to the end token.


class Tensors(NamedTuple):
    """The arguments of `Transformer.forward`, and the token that is right at each wanted place."""

    source: Tensor
    padding: Tensor
    target: Tensor
    wanted: Tensor
    labels: Tensor


def make_batches(
    examples: Sequence[Example], tokens: int, seed: Sequence[int]
) -> list[list[Example]]:
    """Sorts examples into batches by length, and shuffles the batches.

    Each has at most `tokens` on either side, padding included, unless it is one example.
    """
    chance = np.random.default_rng(seed)
    lengths = np.array([(len(source), len(target) - 1) for source, target in examples])
    longer = lengths.max(axis=1)
    # Equally long ones fall into other batches each time.
    order = np.lexsort([chance.random(len(examples)), lengths[:, 0] - lengths[:, 1], longer])
    batches: list[list[Example]] = [[]]
    for index in order:
        if batches[-1] and (len(batches[-1]) + 1) * longer[index] > tokens:
            batches.append([])
        batches[-1].append(examples[index])
    return [batches[index] for index in chance.permutation(len(batches))]


def count_labels(batch: Sequence[Example]) -> int:
    return sum(len(example.target) - 1 for example in batch)


def as_tensors(batch: Sequence[Example], device: torch.device) -> Tensors:
    source, is_source = _padded([example.source for example in batch])
    target, is_target = _padded([example.target[:-1] for example in batch])
    labels = np.concatenate([example.target[1:] for example in batch]).astype(np.int64)
    arrays = source, ~is_source, target, np.flatnonzero(is_target), labels
    return Tensors(*(torch.from_numpy(array).to(device) for array in arrays))


def _padded(rows: list[Ints]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Returns the rows as one matrix, and a mask of where it has tokens.

    What fills the gaps does not matter: it is masked, and never predicted.
    """
    lengths = np.array([len(row) for row in rows])
    present = np.arange(lengths.max()) < lengths[:, None]
    tokens = np.zeros(present.shape, np.int64)
    tokens[present] = np.concatenate(rows)
    return tokens, present
