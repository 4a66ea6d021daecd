"""`dragoman import`."""

from pathlib import Path
from typing import Annotated

import typer

from dragoman.model.errors import ModelError


def import_state_dict(
    state_dict: Annotated[
        Path, typer.Argument(help="The model's weights, from `torch.save` or as safetensors.")
    ],
    config: Annotated[
        Path | None,
        typer.Option(
            help="The TOML file that describes the model. If it does not exist, a template is "
            "written for you to fill in."
        ),
    ] = None,
    output: Annotated[Path | None, typer.Option(help="The folder to write the model to.")] = None,
    samples: Annotated[
        Path | None,
        typer.Option(
            help="A table of inputs with your model's greedy outputs, which the imported model "
            "must reproduce."
        ),
    ] = None,
) -> None:
    """Turn a torch.nn.Transformer, with its embeddings and output layer, into a model folder."""
    from dragoman.model.importing.config import parse_config
    from dragoman.model.importing.convert import convert
    from dragoman.model.importing.state import State
    from dragoman.model.importing.template import write_template
    from dragoman.model.saving import check_unused
    from dragoman.model.storage import write_file
    from dragoman.service.formats.charsets import read_text
    from dragoman.service.formats.tables.pairs import Skips, read_pairs
    from dragoman.service.languages.tags import parse_pair

    state_dict.stat()
    state = State(state_dict)
    if config is None or not config.exists():
        path = config or state_dict.with_suffix(".toml")
        if not (existed := path.exists()):
            write_file(path, write_template(state).encode())
        message = (
            f"{'There is' if existed else 'Wrote'} {path}; fill it in and give it as --config."
        )
        if output or existed:
            raise ModelError(f"Nothing was imported. {message}")
        print(message)
        return
    if output is None:
        raise typer.BadParameter("give --output.")
    check_unused(output)
    given, skips = parse_config(read_text(config), config), Skips()
    languages = parse_pair(f"{given.source.language}:{given.target.language}")
    pairs = read_pairs([samples], languages, skips) if samples else []
    for line in skips.report():
        print(line)
    convert(state, given, config.parent, read_text, pairs, output)
    checked = f"All {len(pairs)} samples match." if samples else "Not verified: see --samples."
    print(f"{checked} To serve it: dragoman serve --model {output}")
