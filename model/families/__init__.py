"""The model families, by the `model_type` in their config; Marian's and CTranslate2's have none."""

from pathlib import Path

from dragoman.model.adapter import Adapter, adapter_files
from dragoman.model.checkpoint import Checkpoint
from dragoman.model.errors import ModelError
from dragoman.model.families.bart import Bart
from dragoman.model.families.configured import ConfiguredCheckpoint
from dragoman.model.families.ctranslate2 import WEIGHTS, CTranslate2, converted_files, is_converted
from dragoman.model.families.marian import Marian
from dragoman.model.families.marian_native import MarianNative, find_model_file, find_vocabularies
from dragoman.model.families.multilingual import M2M100, MBart
from dragoman.model.families.own import Own
from dragoman.model.families.t5 import T5
from dragoman.model.storage import WEIGHT_FILES, read_json, tensor_files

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
    """Returns the family that the folder's config.json names."""
    if not (folder / "config.json").exists() and adapter_files(folder)[0].exists():
        raise ModelError(f"{folder} is an adapter; give it as --model 'BASE;adapter={folder}'.")
    kind = read_json(folder / "config.json").get("model_type")
    if kind not in FAMILIES:
        raise ModelError(
            f"Models of the type {kind!r} are not supported; use one of: {', '.join(FAMILIES)}."
        )
    return FAMILIES[kind]


def open_configured(folder: Path) -> ConfiguredCheckpoint:
    if is_converted(folder):
        raise ModelError(f"{folder} is CTranslate2's, and can only be served; give the original.")
    return family_of(folder)(folder)


def open_checkpoint(path: Path, adapter: Path | None = None) -> Checkpoint:
    """Opens a model's folder, one of Marian's model files, or a package of Argos's.

    The LoRA adapter in the folder `adapter` is merged into its weights.
    """
    if adapter:
        if is_converted(path) or _native_file(path):
            raise ModelError(f"{path} takes no adapter; give the model that it was trained on.")
        checkpoint = open_configured(path)
        checkpoint.adapter = Adapter(adapter)
        return checkpoint
    if is_converted(path):
        return CTranslate2(path)
    file = _native_file(path)
    return MarianNative(file) if file else open_configured(path)


def files_of(path: Path, adapter: Path | None = None) -> list[Path]:
    """Lists every file that the checkpoint at `path` may read. Some need not exist."""
    if adapter:
        return [*files_of(path), *adapter_files(adapter)]
    if is_converted(path):
        return converted_files(path)
    if file := _native_file(path):
        return [file, *find_vocabularies(file)]
    names = ["config.json", "generation_config.json", *family_of(path).files]
    weights = next((path / name for name in WEIGHT_FILES if (path / name).exists()), None)
    return [
        *(path / name for name in names),
        *([weights, *tensor_files(weights)] if weights else []),
    ]


def _native_file(path: Path) -> Path | None:
    if path.name == WEIGHTS and path.is_file() and is_converted(path.parent):
        raise ModelError(f"{path} is CTranslate2's; give its folder.")
    is_configured = (path / "config.json").exists() or adapter_files(path)[0].exists()
    return None if is_configured else find_model_file(path)
