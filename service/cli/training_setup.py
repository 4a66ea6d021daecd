"""From files and a recipe to a run: prepares the folder, holds pairs out, and tokenizes."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dragoman.model.errors import ModelError
from dragoman.model.families.configured import ConfiguredCheckpoint
from dragoman.model.hub import Hub
from dragoman.model.saving import check_unused, write_config
from dragoman.model.spec import Opening
from dragoman.model.training.batches import Example
from dragoman.model.training.learner import Precision
from dragoman.model.training.process_group import ProcessGroup
from dragoman.model.training.recipe import FINE_TUNING, PRESETS, SHAPE, Recipe
from dragoman.model.training.run import Run
from dragoman.model.training.start import copy_model, new_model
from dragoman.model.training.validation import Validation
from dragoman.service.formats.tables.pairs import SentencePair, Skips, read_pairs
from dragoman.service.languages.detection import Detector
from dragoman.service.languages.tags import language_of
from dragoman.service.registry.model_files import ModelSettings
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.registry.served import Direction, ServedModel
from dragoman.service.text.words import sample_of

HELD_OUT_ONE_IN = 50
MOST_HELD_OUT = 1000


@dataclass(frozen=True, kw_only=True)
class TrainingRequest:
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
        """Returns the preset's recipe, or that for fine-tuning, with the changes."""
        if self.init and (self.preset or self.changes.keys() & SHAPE):
            raise ModelError(
                "A model given by --init keeps its shape; leave out --preset and sizes."
            )
        return replace(
            FINE_TUNING if self.init else PRESETS[self.preset or "small"], **self.changes
        )


def prepare(request: TrainingRequest, processes: ProcessGroup, say: Callable[[str], None]) -> Run:
    """Returns a run that is ready for its next step, and makes its folder if that is new."""
    recipe, folder, skips = request.recipe(), request.output, Skips()
    if not request.resume:
        check_unused(folder, ", or go on with --resume")
    pairs = read_pairs(request.data, request.languages, skips)
    if processes.is_leader and _look_swapped(pairs, request.languages):
        source, target = request.languages
        say(
            f"Warning: the sources look like {target} and the targets like {source}. To train that "
            "way round, give the table a header of its languages, or swap the two files."
        )
    held_skips = Skips() if request.validation else skips
    if request.validation:
        held_out = read_pairs(request.validation, request.languages, held_skips)
    else:
        pairs, held_out = _hold_out(pairs)
    digest = 0
    for pair in pairs:
        digest = zlib.crc32(f"{pair.source}\t{pair.target}\n".encode(), digest)

    processes.barrier()  # All have seen the folder as it was.
    if processes.is_leader and not (folder / "config.json").exists():
        _make_folder(request, recipe, pairs, digest)
    processes.barrier()
    model = ServedModel.find(ModelSettings(str(folder)), Hub(offline=True))
    recipe = _begun_with(request, model.checkpoint.trained, digest)
    direction = RoutedModel.of_served(model).direction(*request.languages)

    examples, held = _tokenize(pairs, direction, skips), _tokenize(held_out, direction, held_skips)
    for line in skips.report():
        say(line)
    for line in held_skips.report() if request.validation else ():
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
    return Run(
        _trainable(model), recipe, processes, request.precision, [*examples.values()], validation
    )


def _hold_out(pairs: Sequence[SentencePair]) -> tuple[list[SentencePair], list[SentencePair]]:
    """Splits the pairs into those for training and those for validation.

    It goes by a checksum of the source, so that all translations of one sentence fall on one side.
    """
    sums = [zlib.crc32(pair.source.encode()) for pair in pairs]
    one_in = max(HELD_OUT_ONE_IN, len(pairs) // MOST_HELD_OUT)
    held = {own for own in sums if own % one_in == 0} or {min(sums)}
    if held == set(sums):
        raise ModelError("There are too few different sentences to hold one out; add more.")
    sides: tuple[list[SentencePair], list[SentencePair]] = [], []
    for pair, own in zip(pairs, sums, strict=True):
        sides[own in held].append(pair)
    return sides


def _look_swapped(pairs: Sequence[SentencePair], languages: tuple[str, str]) -> bool:
    detector, some = Detector(), pairs[:: 1 + len(pairs) // 20]
    samples = sample_of(pair.target for pair in some), sample_of(pair.source for pair in some)
    best = (one for sample in samples for one in islice(detector.rank(sample, {}), 1))
    found = [language_of(one.language) for one in best]
    return found == [*map(language_of, languages)] and found[0] != found[1]


def _make_folder(
    request: TrainingRequest, recipe: Recipe, pairs: Sequence[SentencePair], digest: int
) -> None:
    prefix = None
    request.output.mkdir(parents=True, exist_ok=True)
    if request.init:
        original = ServedModel.find(
            replace(ModelSettings.parse(request.init), pairs=(request.languages,)), Hub()
        )
        config, prefix = copy_model(request.output, _trainable(original)), original.prefix
    else:
        config = new_model(request.output, [pair[1:] for pair in pairs], recipe)
    served = {"pairs": [":".join(request.languages)], "prefix": prefix}
    write_config(request.output, config, **served, recipe=asdict(recipe), data=digest)


def _trainable(model: ServedModel) -> ConfiguredCheckpoint:
    if not isinstance(model.checkpoint, ConfiguredCheckpoint):
        raise ModelError(
            f"{model.name} is in Marian's or CTranslate2's own format, which cannot be fine-tuned."
        )
    return model.checkpoint


def _begun_with(request: TrainingRequest, stored: dict[str, Any], digest: int) -> Recipe:
    """Returns the recipe with which the folder was begun, and refuses a request that differs."""
    if "recipe" not in stored:
        raise ModelError(f"{request.output} holds no run to resume; fine-tune it with --init.")
    if (stored["data"], stored["pairs"]) != (digest, [":".join(request.languages)]):
        raise ModelError(
            f"{request.output} was begun on other data or languages; give those, or go on from it "
            "with --init and another --output."
        )
    for name, value in (asdict(request.recipe()) if request.preset else request.changes).items():
        if (begun := stored["recipe"][name]) != value:
            flag = f"--{name.replace('_', '-')}"
            raise ModelError(
                f"{request.output} was begun with {flag} {begun}; resume it with that."
            )
    return Recipe(**stored["recipe"])


def _tokenize(
    pairs: Sequence[SentencePair], direction: Direction, skips: Skips
) -> dict[SentencePair, Example]:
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
