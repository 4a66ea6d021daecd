"""The Triton kernels, interpreted and compiled. tests/gpu runs them on a card."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from dragoman.model.backends.probe import probe
from dragoman.model.backends.pytorch.backend import TorchBackend
from dragoman.model.families import open_checkpoint
from tests.support.backends import poisoned
from tests.support.decoding import (
    sources_for,
)

pytest.importorskip("triton")

from dragoman.model.backends.pytorch.fused import FusedKernels
from tests.support.candidates import assert_same_candidates

without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")


@without_gpu
@pytest.mark.parametrize("name", ["gated-t5", "marian", "mbart50", "ssru"])
def test_interpreted_kernels_equal_the_plain_ones(folders, name):
    eager, spec = poisoned(folders[name]), open_checkpoint(folders[name]).spec
    # Only the step is interpreted: the encoder uses the same kernels, on far more rows.
    fused = TorchBackend(eager.forward.with_kernels(FusedKernels))
    fused.encode = eager.encode
    ours, expected = probe(fused, spec, 3), probe(eager, spec, 3)
    np.testing.assert_array_equal(ours.tokens, expected.tokens)
    np.testing.assert_allclose(ours.scores, expected.scores, atol=1e-4, equal_nan=False)


@without_gpu
def test_the_interpreted_encoder_equals_the_plain_one(folders):
    eager, sources = poisoned(folders["t5"]), sources_for(folders["t5"], 2)
    fused = TorchBackend(eager.forward.with_kernels(FusedKernels))
    torch.testing.assert_close(fused.encode(sources), eager.encode(sources), atol=1e-4, rtol=0)


@without_gpu
@pytest.mark.parametrize("name", ["marian", "separate-marian"])
def test_interpreted_choice_equals_the_plain_one_over_many_chunks(folders, name):
    assert_same_candidates(open_checkpoint(folders[name]), "cpu", rows=12, vocabulary=2500)


@pytest.mark.slow
@pytest.mark.parametrize("capability", [80, 90])
def test_kernels_compile_for_gpus(folders, capability):
    """In a process of its own, as the interpreter has replaced Triton's compiler in this one."""
    paths = [str(folders[name]) for name in ("t5", "marian")]
    command = [sys.executable, "-m", "tests.support.compile_kernels", str(capability), *paths]
    compiled = subprocess.run(command, capture_output=True, text=True, check=False)
    assert compiled.returncode == 0, compiled.stderr
    assert set(compiled.stdout.split()) == {"attend", "add_norm", "summarize", "pick"}
