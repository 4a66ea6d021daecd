"""Checkpoints as fixtures. The GPU's tests use them too, so they need only `transformers`."""

from functools import partial

import pytest
import torch

from tests.support import checkpoints, marian

torch.set_num_threads(1)  # The models are tiny: more threads only wait for each other.


SEPARATE = checkpoints.marian_shape(48, 2, 72, 2, "gelu") | {
    "share_encoder_decoder_embeddings": False
}
MAKERS = {
    "t5": checkpoints.make_t5,
    "gated-t5": partial(checkpoints.make_t5, shape=checkpoints.TINY_GATED_T5),
    "marian": checkpoints.make_marian,
    "separate-marian": partial(checkpoints.make_marian, shape=SEPARATE, renormalize_logits=False),
    "marian-fr-en": partial(checkpoints.make_marian, pair="fra:eng"),
    "tagged-marian": partial(
        checkpoints.make_marian, pair="eng:mul", tags=["cmn", "cmn_Hans", "cmn_Hant", "pob", "por"]
    ),
    "ssru": marian.make_native,
    "mt5": partial(checkpoints.make_t5, shape=checkpoints.TINY_GATED_T5, kind="MT5"),
    "madlad": partial(
        checkpoints.make_t5, shape=checkpoints.TINY_GATED_T5, tags=["de", "en", "fr", "zh_Hant"]
    ),
    "m2m100": partial(checkpoints.make_like_bart, family="m2m100"),
    "nllb": partial(checkpoints.make_like_bart, family="nllb", max_shard_size="200KB"),
    **{
        family: partial(checkpoints.make_like_bart, family=family)
        for family in ("bart", "mbart25", "mbart50")
    },
}


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """A small checkpoint of each variant, by name, made when it is first wanted."""
    root = tmp_path_factory.mktemp("checkpoints")

    class Folders(dict):
        def __missing__(self, name):
            return self.setdefault(name, MAKERS[name](root / name))

    return Folders()


@pytest.fixture(scope="session", params=["t5", "gated-t5", "marian", "separate-marian"])
def folder(request, folders):
    return folders[request.param]


KINDS = ["t5", "gated-t5", "marian", "separate-marian", "mt5", "m2m100", "bart", "mbart50"]


@pytest.fixture(scope="session", params=KINDS)
def any_folder(request, folders):
    """Every kind of Transformer, for the tests that are quick."""
    return folders[request.param]


@pytest.fixture(scope="session")
def endless(tmp_path_factory):
    """A checkpoint that never ends a sentence by itself, for tests that need work to last."""
    folder = tmp_path_factory.mktemp("endless") / "endless"
    return checkpoints.make_marian(folder, vocabulary=30_000, lively=False)
