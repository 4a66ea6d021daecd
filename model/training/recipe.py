"""What is trained, and how."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A model's shape, and the settings that it is trained with."""

    # The shape, which a model that is fine-tuned brings with it.
    width: int = 256
    heads: int = 4
    layers: int = 3
    hidden: int = 768
    norm: Literal["pre", "post"] = "pre"
    activation: Literal["relu", "gelu"] = "gelu"
    vocabulary: int = 2000  # For each side, or for both if shared; beside the single characters.
    shared_vocabulary: bool = False

    dropout: float = 0.1
    label_smoothing: float = 0.1
    learning_rate: float = 1.6e-3
    warmup_steps: int = 300
    beta2: float = 0.998  # Adam's; small batches need the longer average.
    # In one pass on one device: on the longer side, with padding. A small corpus needs many steps.
    batch_tokens: int = 600
    accumulate: int = 1  # Passes for each step.
    seed: int = 0


SHAPE = (
    "width",
    "heads",
    "layers",
    "hidden",
    "norm",
    "activation",
    "vocabulary",
    "shared_vocabulary",
)
_BASE = Recipe(
    width=512,
    heads=8,
    layers=6,
    hidden=2048,
    norm="post",
    activation="relu",
    vocabulary=32_000,
    shared_vocabulary=True,
    learning_rate=7e-4,
    warmup_steps=4000,
    beta2=0.98,
    batch_tokens=4096,
    accumulate=6,
)
PRESETS = {
    "small": Recipe(),
    "base": _BASE,
    "big": replace(_BASE, width=1024, heads=16, hidden=4096, dropout=0.3, learning_rate=5e-4),
}
FINE_TUNING = Recipe(learning_rate=1e-4, warmup_steps=100, batch_tokens=1200)
