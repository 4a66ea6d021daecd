"""`dragoman models` and `dragoman download`."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer

from dragoman.service.cli.common import showing_downloads, with_settings
from dragoman.service.settings import Settings


@with_settings("languages", "firefox_url", "offline")
def models(
    pair: Annotated[
        list[str] | None,
        typer.Option(
            help="Shows only the models that `serve` picks for this pair, such as `en:zh`."
        ),
    ] = None,
    language: Annotated[
        str | None, typer.Option(help="Shows OPUS-MT's checkpoints only for this language.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Prints JSON instead of text.")] = False,
    **given: Any,
) -> None:
    """List the catalogue of checkpoints, with their licences where those are known."""
    from dragoman.service.languages.tags import language_of, parse_pairs
    from dragoman.service.registry import catalogue, selection

    opus = [*catalogue.opus_models().items(), *catalogue.big_models().items()]
    wanted = (entry for own, entry in opus if language is None or language_of(language) in own)
    entries = [*catalogue.general_models(), *wanted]
    better: dict[str, list[str]] = defaultdict(list)  # By the name of what is picked.
    if pair or "languages" in given:
        settings = Settings(**given)
        known = {entry.name: entry for entry in (*entries, *(entry for _, entry in opus))}
        picked = catalogue.pick_models(parse_pairs(pair or ()), settings.hub())
        entries = [known[model.location] for model in picked]
        for model in picked:
            for source, target in sorted(model.pairs):
                if (best := catalogue.best_for(source, target)) != model.location:
                    better[model.location].append(f"{best};pairs={source}:{target}")
    if "languages" in given:
        for offer in selection.for_languages(settings):
            pairs = " ".join(map(":".join, offer.settings.pairs))
            entries.append(catalogue.CatalogueEntry(offer.name, pairs, offer.licence))
    if as_json:
        print(
            json.dumps([one._asdict() | {"better": better[one.name]} for one in entries], indent=2)
        )
        return
    for name, about, licence in entries:
        print(f"{name:42}{about:9} | Licence: {licence or f'see https://huggingface.co/{name}'}")
        for value in better[name]:
            print(f"  Better: --model '{value}'")
    if "languages" not in given:
        hint = "Firefox's models, the default, are smaller and mostly better: see --languages all."
        print(hint, file=sys.stderr)


@with_settings("model", "pair", "languages", "firefox_url", "revision")
def download(
    output: Annotated[
        Path | None,
        typer.Option(
            help="Downloads into this folder instead of `HF_HOME`. Several models get a folder "
            "each in it."
        ),
    ] = None,
    **given: Any,
) -> None:
    """Download models, and print their folders."""
    settings = Settings(**given)
    if not settings.names_models:
        raise typer.BadParameter(
            "say what to download: --languages en,de for some of Firefox's models, --languages all "
            "for all of them (2.5 GB), or --model NAME for one on the hub."
        )
    with showing_downloads():
        _download(settings, output)


def _download(settings: Settings, output: Path | None) -> None:
    """Downloads all that the settings name, into `output` or else the cache, and prints it."""
    from dragoman.service.languages.tags import parse_pairs
    from dragoman.service.registry import catalogue, selection
    from dragoman.service.registry.firefox import FirefoxList, add_to_list
    from dragoman.service.registry.model_files import ModelSettings

    offers = selection.for_languages(settings, refresh=True)
    firefox = [offer.firefox for offer in offers if offer.firefox]
    on_hub = [ModelSettings.parse(value) for value in settings.model]
    on_hub += catalogue.pick_models(parse_pairs(settings.pair), settings.hub())
    on_hub += [offer.settings for offer in offers if not offer.firefox]
    if offers and not output:  # The refreshed list no longer leads to the older versions.
        listed = FirefoxList(settings.firefox_url, settings.hub().offline).read().values()
        others = {one.name: one for one in listed if one not in firefox}
        firefox += [one for one in others.values() if one.has_older_version()]
    for one in firefox:
        print(one.fetch(output).path, flush=True)
        if output:
            add_to_list(one, output)
    if output and firefox:
        print(f"Serve these with --firefox-url {output}", file=sys.stderr)
    for model in on_hub:
        hub = model.hub(settings.hub())
        if output is None:
            print(hub.download(model.location))
        else:
            is_alone = len(on_hub) == 1 and not offers
            folder = output if is_alone else output / Path(model.served_name).name
            hub.export(model.location, folder)
            print(folder)
