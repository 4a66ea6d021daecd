"""The start-up check tells rounding from a fault."""

import numpy as np
import pytest
import torch

from dragoman.model.backends.probe import Difference, probe
from dragoman.model.backends.pytorch import loading
from dragoman.model.families import open_checkpoint
from dragoman.model.hub import Hub
from tests.support.backends import poisoned
from tests.support.decoding import backend_for


def test_the_start_up_check_allows_a_few_large_roundings_and_no_fault(folders):
    exact = probe(poisoned(folders["t5"]), open_checkpoint(folders["t5"]).spec, 16)

    def passes(errors):
        other = exact._replace(scores=exact.scores + np.resize(errors, exact.scores.shape))
        return Difference.between(exact, other).is_within(0.5)

    assert passes([0.03] * 127 + [0.9])
    assert not passes([0.3])
    assert not passes([0.6, 0, 0, 0])
    assert not passes([0] * 127 + [3])
    assert not passes([0] * 127 + [np.nan])
    clear = exact._replace(scores=exact.scores * 0 + [0, -3])
    assert not Difference.between(clear, clear._replace(tokens=clear.tokens + 1)).is_within(0.5)


@pytest.mark.slow
def test_real_t5_small_s_rounding_is_well_within_the_start_up_check():
    """Two paths in bfloat16 differ by at most twice what each does from float32."""
    folder = Hub().locate("google-t5/t5-small")
    spec, half = open_checkpoint(folder).spec, loading.TOLERANCES[torch.bfloat16] / 2
    backends = [
        backend_for.__wrapped__(folder, precision=precision, max_batch_rows=150)
        for precision in ("float32", "bfloat16")
    ]
    for rows in (1, 2, 150):
        difference = Difference.between(*(probe(one, spec, rows) for one in backends))
        assert difference.is_within(half), difference
