"""`dragoman train`."""

import math
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from rich.console import Console
from rich.progress import Progress

from dragoman.model.errors import ModelError
from dragoman.model.storage import claimed
from dragoman.model.training.recipe import Recipe

if TYPE_CHECKING:
    from dragoman.model.training.process_group import ProcessGroup
    from dragoman.model.training.run import Budget, Run

DEFAULT_EPOCHS = 10


def _recipe(text: str, **limits: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Overriding the preset", **limits)


def train(
    context: typer.Context,
    data: Annotated[
        list[Path],
        typer.Option(
            help="The sentence pairs, as TSV, CSV or JSON Lines. Give the flag twice for two "
            "aligned files."
        ),
    ],
    source: Annotated[str, typer.Option("--from", help="The source language.")],
    target: Annotated[str, typer.Option("--to", help="The target language.")],
    output: Annotated[Path, typer.Option(help="The folder to write the model to.")],
    epochs: Annotated[
        int | None,
        typer.Option(
            min=1,
            help=f"The number of epochs. The default is {DEFAULT_EPOCHS}, unless "
            "`--max-minutes` is given.",
        ),
    ] = None,
    max_minutes: Annotated[
        float | None,
        typer.Option(min=0.001, help="Fits the run into this many minutes of training time."),
    ] = None,
    preset: Annotated[
        Literal["small", "base", "big"] | None,
        typer.Option(help="The model's shape and training recipe. The default is `small`."),
    ] = None,
    init: Annotated[
        str | None, typer.Option(help="Fine-tunes this model, which is named as for `--model`.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continues from the checkpoint in the output folder.")
    ] = False,
    validation: Annotated[
        list[Path] | None,
        typer.Option(
            help="Pairs to validate on, given as for `--data`. By default 1 pair in 50 is held out."
        ),
    ] = None,
    save_minutes: Annotated[
        float,
        typer.Option(
            min=0,
            help="The minutes between two saves. The model is also saved after each epoch, and is "
            "validated at each save.",
        ),
    ] = 10,
    device: Annotated[
        str, typer.Option(help="Where to train: `auto`, `cpu`, `cuda` or `cuda:N`.")
    ] = "auto",
    precision: Annotated[
        Literal["auto", "float32", "bfloat16", "float16"],
        typer.Option(help="The number format of matrix products."),
    ] = "auto",
    threads: Annotated[
        int | None,
        typer.Option(min=1, help="The number of threads. By default all cores are used."),
    ] = None,
    width: Annotated[int | None, _recipe("The width of the embeddings.", min=2)] = None,
    heads: Annotated[int | None, _recipe("The number of heads in each attention.", min=1)] = None,
    layers: Annotated[
        int | None, _recipe("The number of layers in the encoder, and in the decoder.", min=1)
    ] = None,
    hidden: Annotated[int | None, _recipe("The width of the feed-forward layers.", min=1)] = None,
    norm: Annotated[
        Literal["pre", "post"] | None,
        _recipe("Whether the norm comes before or after each sublayer."),
    ] = None,
    activation: Annotated[
        Literal["relu", "gelu"] | None, _recipe("The activation of the feed-forward layers.")
    ] = None,
    vocabulary: Annotated[
        int | None, _recipe("The number of pieces beside the single characters.", min=0)
    ] = None,
    shared_vocabulary: Annotated[
        bool | None, _recipe("Uses one vocabulary for both languages.")
    ] = None,
    dropout: Annotated[float | None, _recipe("The dropout rate.", min=0, max=0.9)] = None,
    label_smoothing: Annotated[
        float | None, _recipe("The amount of label smoothing.", min=0, max=0.9)
    ] = None,
    learning_rate: Annotated[float | None, _recipe("The learning rate at its peak.", min=0)] = None,
    warmup_steps: Annotated[
        int | None, _recipe("The steps of warm-up, which take at most a quarter of the run.", min=0)
    ] = None,
    batch_tokens: Annotated[
        int | None, _recipe("The tokens in one pass on one device.", min=1)
    ] = None,
    accumulate: Annotated[
        int | None, _recipe("The passes whose gradients add up to one step.", min=1)
    ] = None,
    seed: Annotated[
        int | None, _recipe("The seed of the weights, the data's order and dropout.", min=0)
    ] = None,
) -> None:
    """Train a model on sentence pairs, or fine-tune one."""
    import torch

    from dragoman.model.training.process_group import join_process_group
    from dragoman.model.training.run import Budget
    from dragoman.service.cli.training_setup import TrainingRequest, prepare
    from dragoman.service.languages.tags import parse_pair

    given = {field.name: context.params.get(field.name) for field in fields(Recipe)}
    request = TrainingRequest(
        data=data,
        validation=validation or [],
        languages=parse_pair(f"{source}:{target}"),
        output=output,
        preset=preset,
        init=init,
        changes={name: value for name, value in given.items() if value is not None},
        precision=precision,
        resume=resume,
    )
    rounds = epochs or (math.inf if max_minutes else DEFAULT_EPOCHS)
    budget = Budget(rounds, 60 * (max_minutes or math.inf), 60 * save_minutes)
    try:
        with (
            join_process_group(device, threads) as processes,
            claimed(output) if processes.is_leader else nullcontext(),
        ):
            console = Console(
                quiet=not processes.is_leader, markup=False, highlight=False, soft_wrap=True
            )
            # The run gets no name here, as it must be gone when the group ends.
            _follow(prepare(request, processes, console.print), processes, budget, console)
    except torch.OutOfMemoryError:
        raise ModelError("Memory ran out; lower --batch-tokens and raise --accumulate.") from None
    console.print(f"Done. To serve it: dragoman serve --model {output}")


def _follow(run: "Run", processes: "ProcessGroup", budget: "Budget", console: Console) -> None:
    """Trains until the budget is spent, and shows progress and each validation."""
    count = sum(weight.numel() for weight in run.learner.model.parameters())
    kind = str(run.learner.dtype).removeprefix("torch.")
    console.print(f"{count:,} weights, in {kind} on {processes.size} x {processes.device.type}.")
    if run.position.step:
        console.print(f"Going on from step {run.position.step:,}.")
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Training", total=1)
        for done, epoch, loss, speed, point in run.steps(budget):
            words = f"Epoch {epoch:.2f}, loss {loss:.2f}, {speed:,.0f} tokens/s"
            progress.update(bar, completed=done, description=words)
            if point:
                console.print(
                    f"Epoch {point.epoch:.2f} at {point.seconds:.0f} s: loss "
                    f"{point.training_loss:.3f}, validation loss {point.validation_loss:.3f}, "
                    f"BLEU {point.bleu:.1f}, chrF {point.chrf:.1f}"
                )
