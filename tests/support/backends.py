"""Back ends for the tests of the GPU path on a CPU."""

import torch

from dragoman.model.backends.pytorch.backend import computing
from tests.support.decoding import (
    backend_for,
)


def poisoned(folder):
    """An eager back end whose unused slots spoil any result that reads them."""
    backend = backend_for.__wrapped__(folder, precision="float32", max_batch_rows=16)
    with computing():
        backend.forward.store.cache[:, :-1] = torch.nan
    return backend
