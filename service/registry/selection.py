"""From `--model`, `--pair` and `--languages`, or none, to the models that a server offers."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import permutations

from dragoman.model.errors import ModelError
from dragoman.model.families.marian_native import MarianNative
from dragoman.model.hub import Hub
from dragoman.service.languages.tags import (
    PIVOT,
    code_of,
    language_of,
    name_of,
    names_variety,
    parse_pairs,
)
from dragoman.service.registry.catalogue import (
    FALLBACK_MODEL,
    FILLS_GAPS,
    NON_COMMERCIAL,
    best_for,
    licence_of,
    pick_models,
)
from dragoman.service.registry.firefox import LICENCE, FirefoxList, FirefoxModel
from dragoman.service.registry.model_files import ModelSettings
from dragoman.service.registry.offer import Offer
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.registry.served import ServedModel
from dragoman.service.settings import Settings

log = logging.getLogger(__name__)

Pair = tuple[str, str]
Finder = Callable[[ModelSettings, Hub], ServedModel | None]
ALL = "all"
LIST_SECONDS = 5  # With no model named, how long the start waits for Firefox's list.
FALLBACK_NOTICE = (
    f"Firefox's models are not served, as their list could not be had at the start. In their place "
    f"is {FALLBACK_MODEL}, a weak translator from English to German, French and Romanian. To get "
    "Firefox's, let this machine reach their list, or give a copy with --firefox-url, and start "
    f"again. --languages {ALL} fails rather than fall back, and --model {FALLBACK_MODEL} serves "
    "this model without this notice."
)


def select_models(
    settings: Settings, find: Finder = ServedModel.find
) -> tuple[list[Offer], list[RoutedModel]]:
    """Returns the models to serve, as the registry and as a router know them.

    `find` opens each `--model`, and may give None to leave it out.
    """
    models = _named_models(settings, find) if settings.names_models else _default_models(settings)
    offers = [model.offer for model in models]
    if any(offer.is_on_demand for offer in offers):
        _log_one_way_languages(models)
    return offers, models


def _default_models(settings: Settings) -> list[RoutedModel]:
    """Returns all of Firefox's models or, without their list, the fallback."""
    everything = settings.model_copy(update={"languages": [ALL]})
    try:
        offers = for_languages(everything, list_seconds=LIST_SECONDS)
    except ModelError as error:
        return [_fallback(settings, error)]
    if settings.revision:
        log.warning("Firefox's models are served, and --revision is only for a --model on the hub.")
    return [*map(RoutedModel.of_offer, offers)]


def _fallback(settings: Settings, cause: ModelError) -> RoutedModel:
    # Only the log has the cause, which names an address or a path: clients can read the notice.
    log.warning("%s", cause)
    log.warning(FALLBACK_NOTICE)
    try:
        served = ServedModel.find(ModelSettings(FALLBACK_MODEL), settings.hub())
    except ModelError as error:
        raise ModelError(f"{cause} Nor can the fallback be served: {error}") from error
    return RoutedModel.of_served(served, notices=(FALLBACK_NOTICE,))


def _named_models(settings: Settings, find: Finder) -> list[RoutedModel]:
    """Returns each `--model`, then those for the pairs and languages that are not yet served.

    All but those of `--languages` are downloaded and opened.
    """
    hub = settings.hub()
    served = [one for value in settings.model if (one := find(ModelSettings.parse(value), hub))]

    def is_served(pair: Pair) -> bool:
        return any(model.tasks.find(*pair) for model in served)

    unserved = [pair for pair in parse_pairs(settings.pair) if not is_served(pair)]
    for picked in pick_models(unserved, hub):
        page = f"https://huggingface.co/{picked.location}"
        log.info("Picked %s; see %s for its licence.", picked.location, page)
        served.append(ServedModel.find(picked, hub))
    for model in served:
        if model.checkpoint.family == "nllb":
            licence = licence_of(NON_COMMERCIAL)
            log.warning("%s is an NLLB model, and NLLB's licence is %s.", model.name, licence)
    routed = [*map(RoutedModel.of_served, served)]
    offers = [model.offer for model in routed]
    on_demand = for_languages(settings, is_served, [offer.name for offer in offers])
    for name, count in Counter(offer.name for offer in (*offers, *on_demand)).items():
        if count > 1:
            raise ModelError(f"Two models are called {name}; add ;name=OTHER to one --model.")
    return [*routed, *map(RoutedModel.of_offer, on_demand)]


def for_languages(
    settings: Settings,
    is_served: Callable[[Pair], bool] = lambda _: False,
    taken_names: Collection[str] = (),
    refresh: bool = False,
    list_seconds: float | None = None,
) -> list[Offer]:
    """Returns the offers of `--languages`, for each direction to and from English.

    A direction that is not yet served gets Firefox's model, or else the hub's best. `refresh` and
    `list_seconds` are as for `FirefoxList.read`.
    """
    words = [word for value in settings.languages for word in value.replace(",", " ").split()]
    if not words:
        return []
    listed = list(dict.fromkeys(code_of(word) for word in words if word.lower() != ALL))
    takes_all = ALL in map(str.lower, words)
    if not takes_all and set(listed) <= {PIVOT}:
        raise ModelError("--languages needs a language beside English, as in en,de, or all.")
    firefox = FirefoxList(settings.firefox_url, settings.hub().offline).read(refresh, list_seconds)
    wanted = {PIVOT, *listed}
    # zh stands for both of its scripts, and zh-Hans for one.
    in_any_script = {code_of(w) for w in words if w.lower() != ALL and not names_variety(w)}

    def is_wanted(tag: str) -> bool:
        return takes_all or code_of(tag) in wanted or language_of(tag) in in_any_script

    chosen = {
        (code_of(source), code_of(target)): model
        for (source, target), model in firefox.items()
        if is_wanted(source) and is_wanted(target)
    }
    needed = {model.name: model for pair, model in sorted(chosen.items()) if not is_served(pair)}
    offers = [
        _of_firefox(model, [pair for pair in model.pairs if is_wanted(pair[0])])
        for model in needed.values()
    ]
    for location, pairs in _fill_gaps(listed, lambda p: p in chosen or is_served(p)).items():
        name = f"{location}-on-demand" if location in taken_names else location
        family = "m2m100" if location == FILLS_GAPS else "marian"
        own = ModelSettings(location, name, tuple(pairs), revision=settings.revision)
        offers.append(Offer(name, family, licence_of(location), own))
    if takes_all and not firefox:
        raise ModelError("Firefox's list (--firefox-url) has no released model.")
    return offers


def _log_one_way_languages(models: Sequence[RoutedModel]) -> None:
    """Names the languages that can be only read or only written."""
    sources = {language_of(source) for model in models for source in model.tasks.targets}
    targets = {
        language_of(target)
        for model in models
        for targets in model.tasks.targets.values()
        for target in targets
    }
    for role, languages in {"sources": sources - targets, "targets": targets - sources}.items():
        if codes := ",".join(sorted(languages - {PIVOT})):
            hint = f"--languages {ALL},{codes} takes the other direction from the hub where it can"
            log.info("Served only as %s: %s. %s.", role, codes, hint)


def _of_firefox(model: FirefoxModel, pairs: Sequence[Pair]) -> Offer:
    settings = ModelSettings(model.name, model.name, tuple(pairs))
    return Offer(model.name, MarianNative.family, LICENCE, settings, firefox=model)


def _fill_gaps(
    languages: Sequence[str], is_served: Callable[[Pair], bool]
) -> dict[str, list[Pair]]:
    """Returns, by model on the hub, the unserved pairs of these languages that it is to serve."""
    found: dict[str, list[Pair]] = defaultdict(list)
    others = [language for language in languages if language != PIVOT]
    for language in others:
        missing = []
        for pair in ((language, PIVOT), (PIVOT, language)):
            if is_served(pair):
                continue
            if location := best_for(*pair):
                found[location].append(pair)
            else:
                missing.append(pair)
        if len(missing) == 2:
            raise ModelError(
                f"No freely usable model is known for {name_of(language)} ({language}); give one "
                f"with --model. {NON_COMMERCIAL} has 200 languages, but is non-commercial."
            )
        for source, target in missing:
            log.warning("No model is known for %s to %s, so it is not served.", source, target)
    # Where both halves would be M2M100's, it needs no English between them.
    halves = set(found.get(FILLS_GAPS, ()))
    for source, target in permutations(others, 2):
        if {(source, PIVOT), (PIVOT, target)} <= halves and not is_served((source, target)):
            found[FILLS_GAPS].append((source, target))
    return found
