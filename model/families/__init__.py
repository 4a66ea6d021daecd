"""The model families, by the `model_type` in their config."""

from pathlib import Path

from dragoman.model.checkpoint import Checkpoint
from dragoman.model.errors import ModelError
from dragoman.model.families.bart import Bart
from dragoman.model.families.marian import Marian
from dragoman.model.families.multilingual import M2M100, MBart
from dragoman.model.families.own import Own
from dragoman.model.families.t5 import T5
from dragoman.model.storage import read_json

FAMILIES: dict[str, type[Checkpoint]] = {
    "bart": Bart,
    "dragoman": Own,
    "m2m_100": M2M100,
    "marian": Marian,
    "mbart": MBart,
    "mt5": T5,
    "t5": T5,
}


def family_of(folder: Path) -> type[Checkpoint]:
    kind = read_json(folder / "config.json").get("model_type")
    if kind not in FAMILIES:
        raise ModelError(
            f"Models of the type {kind!r} are not supported; use one of: {', '.join(FAMILIES)}."
        )
    return FAMILIES[kind]


def open_checkpoint(folder: Path) -> Checkpoint:
    return family_of(folder)(folder)
