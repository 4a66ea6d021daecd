import os

import pytest
import torch
from hypothesis import HealthCheck, settings

# Without a GPU, Triton's interpreter runs the kernels. It must be chosen before Triton is imported.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

from tests.support import checkpoints
from tests.support.server import LiveServer

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
torch.set_num_threads(1)  # The models are tiny: more threads only wait for each other.


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """A small checkpoint of each variant, by name."""
    root = tmp_path_factory.mktemp("checkpoints")
    separate = checkpoints.marian_shape(48, 2, 72, 2, "gelu") | {
        "share_encoder_decoder_embeddings": False
    }
    return {
        "t5": checkpoints.make_t5(root / "t5"),
        "gated-t5": checkpoints.make_t5(root / "gated-t5", checkpoints.TINY_GATED_T5),
        "marian": checkpoints.make_marian(root / "marian"),
        "separate-marian": checkpoints.make_marian(
            root / "separate-marian", separate, renormalize_logits=False
        ),
    }


@pytest.fixture(scope="session", params=["t5", "gated-t5", "marian", "separate-marian"])
def folder(request, folders):
    return folders[request.param]


@pytest.fixture(scope="session")
def endless(tmp_path_factory):
    """A checkpoint that never ends a sentence by itself, for tests that need work to last."""
    folder = tmp_path_factory.mktemp("endless") / "endless"
    return checkpoints.make_marian(folder, vocabulary=30_000, lively=False)


@pytest.fixture(scope="session")
def server(folders):
    with LiveServer(folders["t5"], "--device", "cpu", "--threads", 1) as running:
        yield running
