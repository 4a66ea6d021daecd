"""What follows from a spec: the weights' shapes, and T5's buckets."""

from dataclasses import replace

import pytest
import torch
from transformers.models.t5.modeling_t5 import T5Attention

from dragoman.model.families import open_checkpoint
from dragoman.model.spec import relative_buckets, shapes
from dragoman.model.transformer import Transformer


def test_the_table_of_shapes_is_the_model(any_folder):
    spec = open_checkpoint(any_folder).spec
    assert shapes(spec) == {name: t.shape for name, t in Transformer(spec).state_dict().items()}


@pytest.mark.parametrize("stack", ["encoder", "decoder"])
@pytest.mark.parametrize(("buckets", "distance"), [(32, 128), (64, 256), (16, 100)])
def test_relative_buckets_equal_transformers(folders, stack, buckets, distance):
    spec = open_checkpoint(folders["t5"]).spec
    spec = replace(spec, relative_buckets=buckets, relative_distance=distance)
    offsets = torch.arange(-511, 512)
    expected = T5Attention._relative_position_bucket(offsets, stack == "encoder", buckets, distance)
    assert relative_buckets(spec, stack).tolist() == expected.tolist()
