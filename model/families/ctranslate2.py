"""CTranslate2's folders, and the packages of Argos Translate, which hold one."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from dragoman.model.checkpoint import Checkpoint, Task
from dragoman.model.errors import ModelError
from dragoman.model.families.ctranslate2_file import VariableIndex
from dragoman.model.families.ctranslate2_layout import SINUSOIDS, VariableLayout
from dragoman.model.families.ctranslate2_text import TEXT_FILES, VOCABULARIES, ConvertedText
from dragoman.model.package import ModelArchive, ModelFolder
from dragoman.model.spec import Floats, Weights
from dragoman.model.storage import WEIGHT_FILES, reading
from dragoman.model.tokenizer import Tokenizer

WEIGHTS = "model.bin"
PACKAGE_SUFFIX, PACKAGE_FOLDER = ".argosmodel", "model/"
FILES = (*VOCABULARIES, *TEXT_FILES)  # What to download beside config.json and the weights.


def is_converted(path: Path) -> bool:
    """Says whether this is CTranslate2's folder, or Argos's package or folder.

    A folder that also has the original weights counts as the original.
    """
    if path.is_file():
        return path.suffix == PACKAGE_SUFFIX
    if any((path / name).exists() for name in WEIGHT_FILES):
        return False
    if not (path / WEIGHTS).is_file():
        return (path / PACKAGE_FOLDER / WEIGHTS).is_file() and (path / "metadata.json").exists()
    if any((path / name).exists() for name in VOCABULARIES):
        return True
    with reading(path / WEIGHTS), (path / WEIGHTS).open("rb") as file:
        return b"Spec\0" in file.read(40)  # Marian's own file may have the same name.


def converted_files(path: Path) -> list[Path]:
    """Lists every file that the model may read. Some need not exist."""
    if path.is_file():
        return [path]
    own = (path / _subfolder(path) / name for name in ("config.json", *VOCABULARIES, WEIGHTS))
    return [*own, *(path / name for name in TEXT_FILES)]


def _subfolder(path: Path) -> str:
    return "" if (path / WEIGHTS).is_file() else PACKAGE_FOLDER


class CTranslate2(Checkpoint):
    """A model that CTranslate2 has converted."""

    family = "ctranslate2"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        within = _subfolder(path)
        self._weights = within + WEIGHTS
        self._files = ModelArchive(path, self._weights) if path.is_file() else ModelFolder(path)
        size = self._files.size(self._weights)
        with self._files.open(self._weights) as file:
            self._index = VariableIndex(file, size)
        config = self._files.read_json(f"{within}config.json")
        epsilon = config.get("layer_norm_epsilon")
        if epsilon is not None and not (isinstance(epsilon, float) and 0 < epsilon < 1):
            raise ModelError(f"layer_norm_epsilon in {path} must lie between 0 and 1.")
        self._layout = VariableLayout(self._index, path, epsilon)
        self.spec = self._layout.spec
        self._text = ConvertedText(self._files, within, config, self._index, self.spec)
        self.rules = self._text.read_rules()

    def read_tasks(self) -> list[Task]:
        return self._text.read_tasks(self.tokenizer, self.rules.start)

    def weight_sources(self, stored: Weights) -> dict[str, Sequence[str]]:
        return self._layout.sources

    def _read_tokenizer(self) -> Tokenizer:
        return self._text.read_tokenizer()

    def _open_tensors(self) -> Weights:
        opened = self._files.opener(self._weights)

        def read(name: str) -> Floats:
            with opened() as file:
                values = self._index.read(file, name)
            return values[: self.spec.max_length] if name.endswith("/encodings") else values

        stored: Weights = {name: partial(read, name) for name in self._index.tensors}
        return stored | {SINUSOIDS: self._sinusoids}

    def _sinusoids(self) -> Floats:
        """Returns CTranslate2's own positions: sines and then cosines, counted from one."""
        steps, half = np.arange(1, self.spec.max_length + 1)[:, None], self.spec.width // 2
        angles = steps * 10000.0 ** (-np.arange(half) / (half - 1))
        return np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)
