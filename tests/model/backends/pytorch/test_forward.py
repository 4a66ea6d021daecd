"""The step over slots gives the plain forward pass's results, and can be captured."""

import pytest
import torch

from dragoman.model.backends.pytorch.forward import Bounds, Forward
from dragoman.model.backends.pytorch.kernels import Kernels
from dragoman.model.backends.pytorch.slots import SlotShape, SlotStore
from dragoman.model.families import open_checkpoint
from dragoman.model.interface import ROW, Capacity
from dragoman.model.transformer import Transformer
from tests.support.decoding import (
    backend_for,
    errors_against_reference,
)
from tests.support.fixtures import KINDS


def test_cached_steps_equal_the_full_forward_pass(any_folder):
    backend = backend_for(any_folder, precision="float32")
    assert errors_against_reference(any_folder, backend).max() < 1e-3


@pytest.mark.parametrize("name", [*KINDS, "ssru"])
def test_a_step_reads_nothing_on_the_host(folders, name):
    """Meta tensors have no values, so any branch on one raises."""
    checkpoint = open_checkpoint(folders[name])
    spec = checkpoint.spec
    model = Transformer.load(spec, checkpoint.read_weights(), "meta")
    kernels = Kernels(spec, checkpoint.rules, torch.zeros(spec.target_vocabulary, device="meta"), 5)
    store = SlotStore(SlotShape.of(spec, torch.device("meta"), torch.float32), 99)
    forward = Forward(model, Capacity(rows=8, slots=99, source_tokens=512, beams=4), kernels, store)
    plan = torch.zeros(8, len(ROW), dtype=torch.int32, device="meta")
    assert forward.step(plan, Bounds(512, 512, 4, any_penalty=True)).shape == (8, 2, 5)
    assert forward.encode(plan[:, :4], spec.max_length).shape == (8, spec.width)
