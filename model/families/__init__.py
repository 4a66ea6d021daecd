"""The model families, by the `model_type` in their config; Marian's own files have none."""

from pathlib import Path

from dragoman.model.checkpoint import Checkpoint
from dragoman.model.errors import ModelError
from dragoman.model.families.bart import Bart
from dragoman.model.families.configured import ConfiguredCheckpoint
from dragoman.model.families.marian import Marian
from dragoman.model.families.marian_native import MarianNative, find_model_file
from dragoman.model.families.multilingual import M2M100, MBart
from dragoman.model.families.own import Own
from dragoman.model.families.t5 import T5
from dragoman.model.storage import read_json

FAMILIES: dict[str, type[ConfiguredCheckpoint]] = {
    "bart": Bart,
    "dragoman": Own,
    "m2m_100": M2M100,
    "marian": Marian,
    "mbart": MBart,
    "mt5": T5,
    "t5": T5,
}


def family_of(folder: Path) -> type[ConfiguredCheckpoint]:
    kind = read_json(folder / "config.json").get("model_type")
    if kind not in FAMILIES:
        raise ModelError(
            f"Models of the type {kind!r} are not supported; use one of: {', '.join(FAMILIES)}."
        )
    return FAMILIES[kind]


def open_configured(folder: Path) -> ConfiguredCheckpoint:
    return family_of(folder)(folder)


def open_checkpoint(path: Path) -> Checkpoint:
    """`path` is a folder, or one of Marian's model files."""
    if not (path / "config.json").exists() and (file := find_model_file(path)):
        return MarianNative(file)
    return open_configured(path)
