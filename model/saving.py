"""Writes model folders. config.json comes last, so a folder that has one is whole."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from dragoman.model.errors import ModelError
from dragoman.model.families.configured import FORMAT, ConfiguredCheckpoint
from dragoman.model.spec import Floats
from dragoman.model.storage import WEIGHT_FILES, open_tensors, replacing, write_file


def check_unused(folder: Path, remedy: str = "") -> None:
    """Refuses a folder that is not empty. `remedy` is added to the message."""
    if folder.exists() and any(folder.iterdir()):
        raise ModelError(f"{folder} is not empty; choose another --output{remedy}.")


def write_json(path: Path, content: object) -> None:
    write_file(path, json.dumps(content, indent=2, ensure_ascii=False).encode())


def write_config(folder: Path, config: dict[str, Any], **trained: Any) -> None:
    """Writes config.json, with our format's version and `trained` under the key "dragoman"."""
    write_json(folder / "config.json", config | {"dragoman": {"format": FORMAT, **trained}})


def write_tensors(path: Path, tensors: Mapping[str, Floats], **metadata: str) -> None:
    """Writes a safetensors file, which `transformers` can read too."""
    with replacing(path) as partial:
        arrays = {name: np.require(array, requirements="C") for name, array in tensors.items()}
        try:
            save_file(arrays, partial, {"format": "pt", **metadata})
        except SafetensorError as error:  # As on a full disk.
            raise OSError(f"{path} cannot be written ({error}).") from None


def write_weights(folder: Path, like: ConfiguredCheckpoint, ours: Mapping[str, Floats]) -> None:
    """Stores our weights under the names, and in the shapes, that `like` has them in."""
    stored, tensors = open_tensors(like.folder), {}
    for name, parts in like.weight_sources(stored).items():
        for part, values in zip(parts, np.split(ours[name], len(parts) or 1), strict=False):
            if name.endswith("positions.weight"):
                values = np.concatenate([stored[part]()[: like.position_offset], values])
            tensors[part] = values[None] if part == "final_logits_bias" else values
    write_tensors(folder / WEIGHT_FILES[0], tensors)
