"""From files and a recipe to a run: prepares the folder, holds pairs out, and tokenizes."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dragoman.model.errors import ModelError
from dragoman.model.hub import Hub
from dragoman.model.saving import check_unused, write_config
from dragoman.model.spec import Opening
from dragoman.model.training.batches import Example
from dragoman.model.training.learner import Precision
from dragoman.model.training.recipe import FINE_TUNING, PRESETS, SHAPE, Recipe
from dragoman.model.training.run import Run
from dragoman.model.training.start import copy_model, new_model
from dragoman.model.training.team import Team
from dragoman.model.training.validation import Validation
from dragoman.service.choice import Choice
from dragoman.service.detection import Detector
from dragoman.service.direction import Direction
from dragoman.service.formats.pairs import Pair, Skips, read_pairs
from dragoman.service.languages import language_of
from dragoman.service.routing import Router
from dragoman.service.served import ServedModel

HELD_OUT_ONE_IN = 50
MOST_HELD_OUT = 1000


@dataclass(frozen=True, kw_only=True)
class Order:
    """What `dragoman train` was asked for. `changes` are the recipe's fields that were given."""

    data: Sequence[Path]
    languages: tuple[str, str]
    output: Path
    validation: Sequence[Path] = ()
    preset: str | None = None
    init: str | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    precision: Precision = "auto"
    resume: bool = False

    def recipe(self) -> Recipe:
        if self.init and (self.preset or self.changes.keys() & SHAPE):
            raise ModelError(
                "A model given by --init keeps its shape; leave out --preset and sizes."
            )
        return replace(
            FINE_TUNING if self.init else PRESETS[self.preset or "small"], **self.changes
        )


def prepare(order: Order, team: Team, say: Callable[[str], None]) -> Run:
    recipe, folder, skips = order.recipe(), order.output, Skips()
    if not order.resume:
        check_unused(folder, ", or go on with --resume")
    pairs = read_pairs(order.data, order.languages, skips)
    if team.leads and _look_swapped(pairs, order.languages):
        source, target = order.languages
        say(
            f"Warning: the sources look like {target} and the targets like {source}. To train that "
            "way round, give the table a header of its languages, or swap the two files."
        )
    held_skips = Skips() if order.validation else skips
    if order.validation:
        held_out = read_pairs(order.validation, order.languages, held_skips)
    else:
        pairs, held_out = hold_out(pairs)
    digest = 0
    for pair in pairs:
        digest = zlib.crc32(f"{pair.source}\t{pair.target}\n".encode(), digest)

    team.add_up(0)  # All have seen the folder as it was.
    if team.leads and not (folder / "config.json").exists():
        _make_folder(order, recipe, pairs, digest)
    team.add_up(0)
    model = ServedModel(Choice(str(folder)), Hub(offline=True))
    recipe = _begun_with(order, model.checkpoint.trained, digest)
    [direction] = Router([model], 1).way(*order.languages)

    examples, held = _tokenize(pairs, direction, skips), _tokenize(held_out, direction, held_skips)
    for line in skips.report():
        say(line)
    for line in held_skips.report() if order.validation else ():
        say(f"Validation: {line}")
    unknown = direction.tokenizer.target_unknown
    if unspelt := sum(unknown in example.target for example in examples.values()):
        say(f"In {unspelt:,} targets are characters that this model's vocabulary cannot write.")
    say(f"Training on {len(examples):,} pairs, and validating on {len(held):,}.")
    opening = direction.task.opening
    validation = Validation(
        list(held.values()),
        [pair.target for pair in held],
        language_of(direction.target),
        direction.search,
        Opening(opening),
        [direction.token_limit(len(example.source), len(opening) - 1) for example in held.values()],
    )
    return Run(model.checkpoint, recipe, team, order.precision, [*examples.values()], validation)


def hold_out(pairs: Sequence[Pair]) -> tuple[list[Pair], list[Pair]]:
    """By a checksum of the source, so that all translations of one sentence fall on one side."""
    sums = [zlib.crc32(pair.source.encode()) for pair in pairs]
    one_in = max(HELD_OUT_ONE_IN, len(pairs) // MOST_HELD_OUT)
    held = {own for own in sums if own % one_in == 0} or {min(sums)}
    if held == set(sums):
        raise ModelError("There are too few different sentences to hold one out; add more.")
    sides: tuple[list[Pair], list[Pair]] = [], []
    for pair, own in zip(pairs, sums, strict=True):
        sides[own in held].append(pair)
    return sides


def _look_swapped(pairs: Sequence[Pair], languages: tuple[str, str]) -> bool:
    detector, some = Detector(), pairs[:: 1 + len(pairs) // 20]
    samples = " ".join(pair.target for pair in some), " ".join(pair.source for pair in some)
    found = [
        language_of(one.language) for text in samples for one in islice(detector.rank(text, {}), 1)
    ]
    return found == [*map(language_of, languages)] and found[0] != found[1]


def _make_folder(order: Order, recipe: Recipe, pairs: Sequence[Pair], digest: int) -> None:
    prefix = None
    if order.init:
        original = ServedModel(replace(Choice.parse(order.init), pairs=(order.languages,)), Hub())
        order.output.mkdir(parents=True, exist_ok=True)
        config, prefix = copy_model(order.output, original.checkpoint), original.prefix
    else:
        order.output.mkdir(parents=True, exist_ok=True)
        config = new_model(order.output, [pair[1:] for pair in pairs], recipe)
    served = {"pairs": [":".join(order.languages)], "prefix": prefix}
    write_config(order.output, config, **served, recipe=asdict(recipe), data=digest)


def _begun_with(order: Order, stored: dict[str, Any], digest: int) -> Recipe:
    if "recipe" not in stored:
        raise ModelError(f"{order.output} holds no run to resume; fine-tune it with --init.")
    if (stored["data"], stored["pairs"]) != (digest, [":".join(order.languages)]):
        raise ModelError(
            f"{order.output} was begun on other data or languages; give those, or go on from it "
            "with --init and another --output."
        )
    for name, value in (asdict(order.recipe()) if order.preset else order.changes).items():
        if (begun := stored["recipe"][name]) != value:
            flag = f"--{name.replace('_', '-')}"
            raise ModelError(f"{order.output} was begun with {flag} {begun}; resume it with that.")
    return Recipe(**stored["recipe"])


def _tokenize(pairs: Sequence[Pair], direction: Direction, skips: Skips) -> dict[Pair, Example]:
    examples, limit = {}, direction.max_length
    opening, end = direction.task.opening, direction.model.checkpoint.rules.end
    for pair in pairs:
        source = direction.encode(pair.source)
        target = [*opening, *direction.tokenizer.encode_target(pair.target), end]
        if max(len(source), len(target)) > limit:
            skips.add(pair.line, f"longer than the model's {limit} tokens")
        else:
            examples[pair] = Example(np.array(source, np.int32), np.array(target, np.int32))
    if not examples:
        raise ModelError(f"All pairs are longer than {limit} tokens; give one sentence in each.")
    return examples
