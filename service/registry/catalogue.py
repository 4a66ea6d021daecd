"""The checkpoints on the hub that are known to exist, and which of them a pair gets."""

import tomllib
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from dragoman.model.errors import ModelError
from dragoman.model.families.multilingual import M2M100_LANGUAGES
from dragoman.model.hub import Hub
from dragoman.service.languages.tags import PIVOT, code_of, language_of
from dragoman.service.registry.model_files import ModelSettings

FALLBACK_MODEL = "google-t5/t5-small"  # With no model named, where Firefox's cannot be had.
FILLS_GAPS = "facebook/m2m100_418M"
NON_COMMERCIAL = "facebook/nllb-200-distilled-600M"


class CatalogueEntry(NamedTuple):
    name: str
    about: str
    licence: str | None = None


@cache
def _read() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("catalogue.toml").read_text())


def general_models() -> list[CatalogueEntry]:
    """Returns the checkpoints that serve many languages."""
    return [CatalogueEntry(**item) for item in _read()["model"]]


@cache
def opus_models() -> dict[tuple[str, str], CatalogueEntry]:
    """Returns OPUS-MT's older checkpoints, by their languages."""
    opus = _read()["opus"]
    return {
        (language_of(source), language_of(target)): CatalogueEntry(
            f"Helsinki-NLP/opus-mt-{source}-{target}",
            f"{source}:{target}",
            opus["licences"].get(f"{source}-{target}"),
        )
        for source, targets in opus["targets"].items()
        for target in targets.split()
    }


@cache
def big_models() -> dict[tuple[str, str], CatalogueEntry]:
    """Returns OPUS-MT's later and larger checkpoints, by their languages."""
    pairs = (pair.split("-") for pair in _read()["opus"]["tc-big"].split())
    return {
        (source, target): CatalogueEntry(
            f"Helsinki-NLP/opus-mt-tc-big-{source}-{target}", f"{source}:{target}"
        )
        for source, target in pairs
    }


def licence_of(name: str) -> str | None:
    """Returns the licence of a checkpoint on the hub, if it is known."""
    if name.startswith("Helsinki-NLP/"):
        return next((entry.licence for entry in opus_models().values() if entry.name == name), None)
    # All of NLLB's sizes have one licence.
    name = NON_COMMERCIAL if name.startswith("facebook/nllb-") else name
    return next((entry.licence for entry in general_models() if entry.name == name), None)


def best_for(source: str, target: str) -> str | None:
    """Returns the name of the best freely usable model for a pair, if there is one."""
    return next(iter(_choices(source, target)), None)


def pick_models(pairs: Iterable[tuple[str, str]], hub: Hub) -> list[ModelSettings]:
    """Returns the models for `--pair`, each once, serving just the pairs that it was picked for.

    A pair gets its best model, unless only a lesser one is on disk: a better one in the catalogue
    must not change a server's translations, or keep one without a network from starting.
    """
    picked: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for pair in pairs:
        for leg in _legs(*pair):
            choices = _choices(*leg)
            picked[next(filter(hub.find_cached, choices), choices[0])].add(leg)
    return [ModelSettings(name, pairs=tuple(sorted(own))) for name, own in picked.items()]


def _legs(source: str, target: str) -> list[tuple[str, str]]:
    """Returns the pair itself if it has a model, or else its two halves through English."""
    if code_of(source) == code_of(target):
        raise ModelError(f"{source}:{target} needs no model; give two different languages.")
    if best_for(source, target):
        return [(source, target)]
    if best_for(source, PIVOT) and best_for(PIVOT, target):
        return [(source, PIVOT), (PIVOT, target)]
    raise ModelError(
        f"The catalogue has no freely usable model for {source}:{target}; give one with --model. "
        f"{NON_COMMERCIAL} has 200 languages, but its licence is non-commercial."
    )


def _choices(source: str, target: str) -> list[str]:
    """Returns the names of the models that a pair may get, best first."""
    pair = language_of(source), language_of(target)
    general = FILLS_GAPS if _fills_gap(source, target) else None
    big, older = (
        models[pair].name if pair in models and _opus_writes(target) else None
        for models in (big_models(), opus_models())
    )
    if "-".join(pair) in _read()["opus"]["worse-than-m2m100"].split():
        ranked = general, older
    else:
        # M2M100 may be on disk for another pair's sake, and must not then displace OPUS-MT.
        ranked = big, older or general
    return [name for name in ranked if name]


def _opus_writes(target: str) -> bool:
    """Whether OPUS-MT writes this script. Only its Chinese has a tag for a second one."""
    return code_of(target) in (language_of(target), "zh-Hant")


def _fills_gap(source: str, target: str) -> bool:
    """Whether M2M100 reads the source and writes the target."""
    listed = M2M100_LANGUAGES["m2m100"]
    return {language_of(source), code_of(target)} <= set(map(code_of, listed.split()))
