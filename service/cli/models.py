"""`dragoman models` and `dragoman download`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from dragoman.service.cli.flags import with_settings
from dragoman.service.settings import Settings


def models(
    pair: Annotated[
        list[str] | None, typer.Option(help="Show only what `serve` picks for a pair, as en:zh.")
    ] = None,
    language: Annotated[
        str | None, typer.Option(help="Show OPUS-MT's checkpoints only for this language.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the catalogue of checkpoints, with their licences where those are known."""
    from dragoman.service.languages.tags import language_of, parse_pairs
    from dragoman.service.registry import catalogue

    opus = catalogue.opus_models()
    wanted = (opus[own] for own in opus if language is None or language_of(language) in own)
    entries = [*catalogue.general_models(), *wanted]
    if pair:
        known = {entry.name: entry for entry in (*entries, *opus.values())}
        entries = [known[model.location] for model in catalogue.picks(parse_pairs(pair))]
    if as_json:
        print(json.dumps([entry._asdict() for entry in entries], indent=2))
        return
    for name, about, licence in entries:
        print(f"{name:42}{about:9} | Licence: {licence or f'see https://huggingface.co/{name}'}")


@with_settings("model", "pair", "revision")
def download(
    output: Annotated[
        Path | None,
        typer.Option(
            help="A folder instead of the hub's cache; several models get one each in it."
        ),
    ] = None,
    **given: Any,
) -> None:
    """Download models, and print their folders."""
    from dragoman.service.languages.tags import parse_pairs
    from dragoman.service.registry import catalogue

    settings = Settings(**given)
    chosen = [*catalogue.named(settings), *catalogue.picks(parse_pairs(settings.pair))]
    for model in chosen:
        hub = model.hub(settings.hub())
        if output is None:
            print(hub.download(model.location))
        else:
            folder = output / Path(model.served_name).name if len(chosen) > 1 else output
            hub.export(model.location, folder)
            print(folder)
