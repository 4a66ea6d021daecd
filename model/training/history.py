"""How a run has gone, as a table and as a plot."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from dragoman.model.saving import write_json
from dragoman.model.storage import reading, replacing


class Point(NamedTuple):
    epoch: float
    step: int
    seconds: float  # Of training, without validating and saving.
    training_loss: float  # Label-smoothed, since the point before.
    validation_loss: float
    bleu: float
    chrf: float


def read_history(folder: Path) -> list[Point]:
    if not (path := folder / "history.json").exists():
        return []
    with reading(path):
        return [Point(**point) for point in json.loads(path.read_bytes())]


def write_history(folder: Path, points: Sequence[Point]) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = {
        "Loss for each token": {
            "training_loss": "Training, smoothed",
            "validation_loss": "Validation",
        },
        "Validation score": {"bleu": "BLEU", "chrf": "chrF"},
    }
    epochs = [point.epoch for point in points]
    for place, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, 2, place, title=title, xlabel="Epoch")
        for field, label in curves.items():
            axes.plot(epochs, [getattr(point, field) for point in points], "o-", label=label)
        axes.legend()
        axes.grid(alpha=0.3)
    with replacing(folder / "curves.png") as partial:
        figure.savefig(partial, format="png")
    write_json(folder / "history.json", [point._asdict() for point in points])
