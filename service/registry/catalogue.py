"""From `--model` and `--pair` to models. A pair gets only checkpoints that are known to exist."""

import logging
import tomllib
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from dragoman.model.errors import ModelError
from dragoman.model.families.multilingual import M2M100_LANGUAGES
from dragoman.service.languages.tags import code_of, language_of, parse_pairs
from dragoman.service.registry.model_settings import ModelSettings
from dragoman.service.registry.router import PIVOT, Router
from dragoman.service.registry.served import ServedModel
from dragoman.service.settings import Settings

log = logging.getLogger(__name__)

DEFAULT_MODEL = "google-t5/t5-small"
FILLS_GAPS = "facebook/m2m100_418M"
NON_COMMERCIAL = "facebook/nllb-200-distilled-600M"


class Entry(NamedTuple):
    name: str
    about: str
    licence: str | None


@cache
def _read() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("catalogue.toml").read_text())


def general_models() -> list[Entry]:
    return [Entry(item["name"], item["about"], item.get("licence")) for item in _read()["model"]]


@cache
def opus_models() -> dict[tuple[str, str], Entry]:
    """By their languages."""
    opus = _read()["opus"]
    return {
        (language_of(source), language_of(target)): Entry(
            f"Helsinki-NLP/opus-mt-{source}-{target}",
            f"{source}:{target}",
            opus["licences"].get(f"{source}-{target}"),
        )
        for source, targets in opus["targets"].items()
        for target in targets.split()
    }


def licence_of(name: str) -> str | None:
    if name.startswith("Helsinki-NLP/"):
        return next((entry.licence for entry in opus_models().values() if entry.name == name), None)
    # All of NLLB's sizes have one licence.
    name = NON_COMMERCIAL if name.startswith("facebook/nllb-") else name
    return next((entry.licence for entry in general_models() if entry.name == name), None)


def pick(source: str, target: str) -> list[ModelSettings]:
    """OPUS-MT's checkpoint, or else M2M100, or else two of OPUS-MT's through English."""

    def opus(source: str, target: str) -> list[ModelSettings]:
        entry = opus_models().get((language_of(source), language_of(target)))
        # Of these only Chinese has a tag for its other script.
        writes = code_of(target) in (language_of(target), "zh-Hant")
        return [ModelSettings(entry.name, pairs=((source, target),))] if entry and writes else []

    if code_of(source) == code_of(target):
        raise ModelError(f"{source}:{target} needs no model; give two different languages.")
    if direct := opus(source, target):
        return direct
    listed = M2M100_LANGUAGES["m2m100"]
    if {language_of(source), code_of(target)} <= set(map(code_of, listed.split())):
        return [ModelSettings(FILLS_GAPS, pairs=((source, target),))]
    if (first := opus(source, PIVOT)) and (second := opus(PIVOT, target)):
        return first + second
    raise ModelError(
        f"The catalogue has no freely usable model for {source}:{target}; give one with --model. "
        f"{NON_COMMERCIAL} has 200 languages, but its licence is non-commercial."
    )


def picks(pairs: Iterable[tuple[str, str]]) -> list[ModelSettings]:
    """Each model once, serving just the pairs that it was picked for."""
    merged: dict[str, ModelSettings] = {}
    for picked in (picked for pair in pairs for picked in pick(*pair)):
        earlier = merged.get(picked.location, picked)
        merged[picked.location] = replace(picked, pairs=(*{*earlier.pairs, *picked.pairs},))
    return list(merged.values())


def named(settings: Settings) -> list[ModelSettings]:
    return [*map(ModelSettings.parse, settings.model or ([] if settings.pair else [DEFAULT_MODEL]))]


def open_models(settings: Settings) -> list[ServedModel]:
    """Those named, then those picked for the pairs that the named ones do not serve directly."""
    hub, pairs = settings.hub(), parse_pairs(settings.pair)
    models = [ServedModel.find(picked, hub) for picked in named(settings)]
    router = Router(models, settings.max_beams)
    for picked in picks(pair for pair in pairs if len(router.directions(*pair)) != 1):
        page = f"https://huggingface.co/{picked.location}"
        log.info("Picked %s; see %s for its licence.", picked.location, page)
        models.append(ServedModel.find(picked, hub))
    for name, count in Counter(model.name for model in models).items():
        if count > 1:
            raise ModelError(f"Two models are called {name}; add ;name=OTHER to one --model.")
    for model in models:
        if model.checkpoint.family == "nllb":
            licence = licence_of(NON_COMMERCIAL)
            log.warning("%s is an NLLB model, and NLLB's licence is %s.", model.name, licence)
    return models
