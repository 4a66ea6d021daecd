"""Trains over epochs, and keeps the checkpoint and history from which a stopped run goes on."""

import json
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure
from safetensors import safe_open

from dragoman.model.errors import ModelError
from dragoman.model.families.configured import ConfiguredCheckpoint
from dragoman.model.saving import write_json, write_tensors, write_weights
from dragoman.model.storage import open_file, reading, replacing
from dragoman.model.training.batches import Example, count_labels, make_batches
from dragoman.model.training.learner import Learner, Precision
from dragoman.model.training.process_group import ProcessGroup
from dragoman.model.training.recipe import Recipe
from dragoman.model.training.start import arrays_of
from dragoman.model.training.validation import Validation

CHECKPOINT = "checkpoint.safetensors"


class Point(NamedTuple):
    """The losses and scores at one checkpoint."""

    epoch: float
    step: int
    seconds: float  # Of training, without validating and saving.
    training_loss: float  # Label-smoothed, since the point before.
    validation_loss: float
    bleu: float
    chrf: float


def _read_history(folder: Path) -> list[Point]:
    if not (path := folder / "history.json").exists():
        return []
    with reading(path):
        return [Point(**point) for point in json.loads(path.read_bytes())]


def _write_history(folder: Path, points: Sequence[Point]) -> None:
    """Writes the points as history.json, and plots them in curves.png."""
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


class Budget(NamedTuple):
    """How long to train, and how often to save.

    The run ends with whichever of epochs and seconds is used up first; either may be infinite.
    """

    epochs: float
    seconds: float
    save_seconds: float


@dataclass
class Position:
    """How far a run has come. It is saved with the checkpoint."""

    epoch: int = 0
    batch: int = 0  # The next one, within the epoch.
    step: int = 0
    seconds: float = 0
    loss: float = 0  # The mean between the last two checkpoints.


class Status(NamedTuple):
    """What a run reports after each step."""

    done: float  # From 0 to 1.
    epoch: float
    loss: float
    tokens_per_second: float
    point: Point | None  # After a checkpoint.


class Run:
    """Trains the model in a folder, from its last checkpoint if it has one."""

    def __init__(
        self,
        checkpoint: ConfiguredCheckpoint,
        recipe: Recipe,
        processes: ProcessGroup,
        precision: Precision,
        examples: Sequence[Example],
        validation: Validation,
    ) -> None:
        self._checkpoint, self._recipe, self._processes = checkpoint, recipe, processes
        self.examples, self._validation = examples, validation
        self._path = checkpoint.folder / CHECKPOINT
        self.learner = Learner(checkpoint, recipe, processes, precision)
        self.position, self.history = Position(), _read_history(checkpoint.folder)
        if self._path.exists():
            with reading(self._path), safe_open(self._path, "np") as file:
                self.position = Position(**json.loads(file.metadata()["position"]))
            self.learner.restore(open_file(self._path))

    def steps(self, budget: Budget) -> Iterator[Status]:
        """Trains until the budget is used up, and yields after each step."""
        at, recipe, processes = self.position, self._recipe, self._processes
        together, saved_at = recipe.accumulate * processes.size, at.seconds
        losses = labels = 0.0  # Since the last checkpoint.
        batches = make_batches(self.examples, recipe.batch_tokens, [recipe.seed, at.epoch])
        if processes.is_leader and at.step > max([0, *(point.step for point in self.history)]):
            self._publish(at.epoch + at.batch / len(batches))  # A kill came after the checkpoint.
        while at.epoch < budget.epochs and at.seconds < budget.seconds:
            began = time.monotonic()
            if at.batch == 0:
                batches = make_batches(self.examples, recipe.batch_tokens, [recipe.seed, at.epoch])
            group = batches[at.batch : at.batch + together]
            # Seeded by the step, so that a resumed run drops out what an unbroken one would.
            torch.manual_seed(
                np.random.default_rng([recipe.seed, at.step, processes.rank]).integers(2**62)
            )
            warmup = min(recipe.warmup_steps, budget.epochs * len(batches) / together / 4)
            rate = min(1, (at.step + 1) / max(1, warmup)) * (1 - self._done(budget, len(batches)))
            own_loss = self.learner.step(group, recipe.learning_rate * rate)

            # All go by the leader's clock, or they would disagree on when to save and stop.
            loss, seconds = processes.sum(
                own_loss, (time.monotonic() - began) * processes.is_leader
            )
            if not math.isfinite(loss):
                raise ModelError("The loss is no longer a number; lower --learning-rate.")
            count = sum(map(count_labels, group))
            losses, labels = losses + loss, labels + count
            at.step, at.batch, at.seconds = at.step + 1, at.batch + len(group), at.seconds + seconds
            if at.batch == len(batches):
                at.epoch, at.batch = at.epoch + 1, 0
            epoch, point = at.epoch + at.batch / len(batches), None
            if at.batch == 0 or at.seconds >= min(saved_at + budget.save_seconds, budget.seconds):
                at.loss = losses / labels
                if processes.is_leader:
                    write_tensors(self._path, self.learner.state(), position=json.dumps(asdict(at)))
                    point = self._publish(epoch)
                processes.barrier()
                saved_at, losses, labels = at.seconds, 0, 0
            yield Status(
                self._done(budget, len(batches)), epoch, loss / count, count / seconds, point
            )

    def _done(self, budget: Budget, batches: int) -> float:
        """Returns the share of the budget that is used, from 0 to 1."""
        at = self.position
        return min(
            1, max((at.epoch + at.batch / batches) / budget.epochs, at.seconds / budget.seconds)
        )

    def _publish(self, epoch: float) -> Point:
        """Makes the present weights the folder's model, and validates it."""
        at, folder = self.position, self._checkpoint.folder
        write_weights(folder, self._checkpoint, arrays_of(self.learner.model))
        held_out = make_batches(self._validation.examples, self._recipe.batch_tokens, [0])
        scores = self.learner.mean_loss(held_out), *self._validation.scores(folder)
        self.history.append(Point(epoch, at.step, at.seconds, at.loss, *scores))
        _write_history(folder, self.history)
        return self.history[-1]
