"""The keys and values of running sentences, which models on one GPU keep in common."""

from collections.abc import Callable, Hashable
from typing import NamedTuple
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from dragoman.model.pool import Pool
from dragoman.model.spec import Spec


class SlotShape(NamedTuple):
    """What one slot holds. Models of one shape can share their slots."""

    device: torch.device
    dtype: torch.dtype
    layers: int
    numbers: int  # A layer's key and value.

    @classmethod
    def of(cls, spec: Spec, device: torch.device, dtype: torch.dtype) -> "SlotShape":
        return cls(device, dtype, spec.decoder_layers, 2 * spec.inner)


class SlotStore:
    """Memory for `count` slots, and a spare one in which the rows that pad a bucket work."""

    def __init__(self, shape: SlotShape, count: int) -> None:
        self.shape = shape
        self.count = count
        self.pool = Pool(count)
        self.clear()

    def clear(self) -> None:
        """Takes new memory, which a CPU provides only once it is used. No slot may be in use."""
        device, dtype, layers, numbers = self.shape
        size = (layers, self.count + 1, numbers)
        self.cache: Tensor = torch.empty(size, dtype=dtype, device=device)
        self.cache[:, self.count] = 0


_shared = WeakValueDictionary[Hashable, SlotStore]()


def shared_store(shape: SlotShape, settings: Hashable, count: Callable[[int], int]) -> SlotStore:
    """Returns the store of the loaded models that have this shape and these settings.

    The first of them makes it, with the `count` of slots for the bytes that other stores take. One
    for each model would take gigabytes, and Firefox's hundred models have only three shapes.
    """
    if (store := _shared.get((shape, settings))) is None:
        taken = sum(other.cache.nbytes for other in _shared.values())
        store = _shared[shape, settings] = SlotStore(shape, count(taken))
    return store
