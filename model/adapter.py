"""A LoRA adapter in PEFT's layout, which is merged into a model's weights as each is read."""

import math
import re
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dragoman.model.errors import ModelError
from dragoman.model.spec import Floats, Weights
from dragoman.model.storage import open_file, read_json, reading

CONFIG, WEIGHTS = "adapter_config.json", ("adapter_model.safetensors", "adapter_model.bin")
LORA_PART = re.compile(
    r"(.+)\.(lora_A\.weight|lora_B\.weight|lora_B\.bias|lora_magnitude_vector)(?:\.weight)?"
)
# Each variant of LoRA has a setting of such a name. Only these of them are honoured or harmless.
VARIANT = re.compile(
    r"use_\w+|\w+_config|alora_invocation_tokens|fan_in_fan_out|layer_replication"
    r"|target_parameters|trainable_token_indices"
)
KNOWN_VARIANTS = ("use_rslora", "use_dora", "eva_config", "runtime_config")
# The other ways to start an adapter also change the model's own weights.
PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal")


def adapter_files(folder: Path) -> list[Path]:
    """Returns the adapter's config and weights. They need not exist."""
    weights = next((name for name in WEIGHTS if (folder / name).exists()), WEIGHTS[0])
    return [folder / CONFIG, folder / weights]


class Adapter:
    """An adapter's folder. Opening it reads and checks only its config."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / CONFIG).is_file():
            raise ModelError(f"{folder} has no {CONFIG}; give the folder that PEFT saved.")
        self._config = config = read_json(folder / CONFIG)
        refused = [
            k for k in config if config[k] and VARIANT.fullmatch(k) and k not in KNOWN_VARIANTS
        ]
        if config.get("init_lora_weights", True) not in PLAIN_STARTS:
            refused.insert(0, "init_lora_weights")
        if config.get("peft_type") != "LORA":
            refused.insert(0, "peft_type")
        if refused:
            raise self._unsupported(f"{refused[0]}: {config.get(refused[0])!r}")

    def merged(self, stored: Weights, changeable: Collection[str]) -> Weights:
        """Returns a model's stored tensors as the adapter changes them.

        It may change only those that are `changeable`, and all of its own must be used.
        """
        modules: dict[str, Weights] = {}
        merged = dict(stored)

        def require(name: str, key: str) -> None:
            if name not in changeable:
                raise ModelError(
                    f"{key} in {self.folder} is for a weight that the model lacks, or ties to "
                    "another; give the adapter's own base model, or merge the two with PEFT."
                )

        if not (tensors := open_file(adapter_files(self.folder)[1])):
            raise self._unsupported("no weights")
        for key, read in tensors.items():
            name = key.removeprefix("base_model.model.")
            if part := LORA_PART.fullmatch(name):
                require(f"{part[1]}.{'bias' if part[2] == 'lora_B.bias' else 'weight'}", key)
                modules.setdefault(part[1], {})[part[2]] = read
            elif ".lora_" in name:
                raise self._unsupported(key)
            else:  # It was trained whole, by `bias` or `modules_to_save`.
                require(name := name.replace(".base_layer.", "."), key)
                merged[name] = partial(self._replace, name, stored[name], read)
        for module, parts in modules.items():
            needed = {"lora_A.weight", "lora_B.weight"}
            if self._config.get("use_dora"):
                needed.add("lora_magnitude_vector")
            if odd := needed ^ (parts.keys() - {"lora_B.bias"}):
                raise ModelError(f"{self.folder} and its config differ on {module}.{min(odd)}.")
            weight, bias = f"{module}.weight", f"{module}.bias"
            merged[weight] = partial(self._add_product, module, merged[weight], parts)
            if "lora_B.bias" in parts:
                merged[bias] = partial(self._add_bias, module, merged[bias], parts)
        return merged

    def _replace(self, name: str, old: Callable[[], Floats], new: Callable[[], Floats]) -> Floats:
        return self._fitting(name, new(), old().shape)

    def _add_product(self, module: str, read: Callable[[], Floats], parts: Weights) -> Floats:
        """Returns W + scale B A. DoRA then sets the length of each row."""
        weight, (rank, scale) = read(), self._rank_and_scale(module)
        down = self._fitting(module, parts["lora_A.weight"](), (rank, *weight.shape[1:]))
        up = self._fitting(module, parts["lora_B.weight"](), (len(weight), rank))
        with np.errstate(all="ignore"):  # What overflows is refused below.
            weight = weight + up @ down * np.float32(scale)
            if "lora_magnitude_vector" in parts:
                lengths = self._fitting(module, parts["lora_magnitude_vector"](), (len(weight),))
                norms = self._fitting(module, np.linalg.norm(weight, axis=1), lengths.shape)
                weight *= (lengths / norms)[:, None]
        return self._fitting(module, weight, weight.shape)

    def _add_bias(self, module: str, read: Callable[[], Floats], parts: Weights) -> Floats:
        bias, (_, scale) = read(), self._rank_and_scale(module)
        return bias + self._fitting(module, parts["lora_B.bias"](), bias.shape) * np.float32(scale)

    def _rank_and_scale(self, module: str) -> tuple[int, float]:
        with reading(self.folder / CONFIG):
            rank = self._setting(module, "rank_pattern", "r")
            alpha = self._setting(module, "alpha_pattern", "lora_alpha")
            return rank, alpha / (math.sqrt(rank) if self._config.get("use_rslora") else rank)

    def _setting(self, module: str, patterns: str, usual: str) -> Any:
        """Returns the value of the first pattern that ends the module's name, or the usual one."""
        for pattern, value in (self._config.get(patterns) or {}).items():
            if re.fullmatch(rf"(.*\.)?({pattern})", module):
                return value
        return self._config.get(usual, 8)

    def _fitting(self, name: str, values: Floats, shape: tuple[int, ...]) -> Floats:
        """Returns the adapter's values, if they are finite and of this shape."""
        if values.shape != shape:
            raise ModelError(
                f"{name} in {self.folder} has the shape {values.shape}, not {shape}; the adapter "
                "was made for another model, or its config for another rank."
            )
        if not np.isfinite(values).all():
            raise ModelError(f"{name} in {self.folder} has values that are not finite.")
        return values

    def _unsupported(self, what: str) -> ModelError:
        return ModelError(
            f"The adapter {self.folder} has {what}, which is not supported; merge it with PEFT, "
            "and serve the result."
        )
