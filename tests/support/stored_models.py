"""Small models as Firefox's mirror and the hub's cache hold them."""

import shutil
from functools import cache

import sentencepiece

from dragoman.service.registry.catalogue import FALLBACK_MODEL
from tests.support import marian

vocabulary = cache(marian.small_vocabulary)


def model_bytes(seed, count=1, **changes):
    size = len(sentencepiece.SentencePieceProcessor(model_proto=vocabulary()))
    items = marian.random_items(marian.SMALL, [size] * count, seed=seed, ending=-99, **changes)
    return marian.as_binary(items)


def put_in_hub_cache(folder, home, name):
    """Puts a checkpoint where the hub's cache in `home` would have the model of that name."""
    repository = home / "hub" / f"models--{name.replace('/', '--')}"
    shutil.copytree(folder, repository / "snapshots" / ("0" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0" * 40)


def cache_as_fallback(folder, home):
    put_in_hub_cache(folder, home, FALLBACK_MODEL)
