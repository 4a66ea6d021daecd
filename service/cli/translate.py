"""`dragoman translate`."""

import asyncio
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dragoman.service.cli.flags import with_settings
from dragoman.service.formats.charsets import decode, read_text
from dragoman.service.schema import Delta, Options, Reply, TranslateRequest, build_request
from dragoman.service.settings import Settings

if TYPE_CHECKING:
    from dragoman.service.cli.remote import RemoteTranslator
    from dragoman.service.pipeline.pipeline import Pipeline

Source = Annotated[
    str | None, typer.Option("--from", help="The source language; by default detected.")
]
Format = Annotated[
    str, typer.Option(help="text, html, xml, markdown, or raw for one model input as it is.")
]
BeamSize = Annotated[int | None, typer.Option(help="1 is fastest; by default the model's own.")]
ApiKey = Annotated[str | None, typer.Option(envvar="DRAGOMAN_API_KEY", help="The server's key.")]


@with_settings(
    "model",
    "pair",
    "languages",
    "firefox_url",
    "revision",
    "offline",
    "device",
    "precision",
    "threads",
)
def translate(
    to: Annotated[str, typer.Option(help="The target language, or several as de,fr.")],
    text: Annotated[str | None, typer.Argument(help="By default, standard input.")] = None,
    source: Source = None,
    file: Annotated[Path | None, typer.Option(help="A file, or a folder of them.")] = None,
    output: Annotated[
        Path | None,
        typer.Option(help="Where files go; {lang} is the target. By default beside the source."),
    ] = None,
    glossary: Annotated[
        Path | None, typer.Option(help="A CSV or TSV of source and target terms.")
    ] = None,
    split: Annotated[
        str, typer.Option(help="sentences, paragraphs (soft wraps) or lines.")
    ] = "sentences",
    stream: Annotated[bool, typer.Option("--stream", help="Print text as it settles.")] = False,
    format: Format = "text",
    beam_size: BeamSize = None,
    server: Annotated[str | None, typer.Option(help="Use the server at this URL.")] = None,
    api_key: ApiKey = None,
    **given: Any,
) -> None:
    """Translate text or files, in this process or through a server."""
    model = given.pop("model", [None])[0] if server else None
    if server and given:
        raise typer.BadParameter(f"--{next(iter(given))} is the server's choice, not a client's.")
    if file and (text is not None or stream or format != "text"):
        raise typer.BadParameter(
            "--file takes no TEXT, --stream or --format; its name gives its format."
        )
    if output and not file:
        raise typer.BadParameter("--output needs --file.")
    if text is None and not file:
        text = decode(sys.stdin.buffer.read(), "Standard input")
    fields: dict[str, Any] = {
        "source": source,
        "format": format,
        "split": split,
        "beam_size": beam_size,
        "model": model,
    }
    tags = list(dict.fromkeys(tag.strip() for tag in to.split(",")))
    if glossary:
        from dragoman.service.formats.tables.glossary import read_glossary
        from dragoman.service.languages.tags import language_of

        if len(tags) > 1:
            raise typer.BadParameter("a glossary is for one target language.")
        table = read_text(glossary)
        fields["glossary"] = read_glossary(table, str(glossary), language_of(tags[0]))
    requests = [build_request(text=text or "", target=tag, **fields) for tag in tags]
    if file:
        from dragoman.service.cli import files

        tasks = files.plan(
            file, output, [Options(**r.model_dump(exclude={"text"})) for r in requests]
        )

    async def run() -> None:
        translator: RemoteTranslator | Pipeline
        if server:
            from dragoman.service.cli import remote

            translator = remote.RemoteTranslator(server, api_key)
        else:
            from dragoman.service.pipeline import pipeline

            translator = pipeline.Pipeline(Settings(model_timeout=math.inf, **given))
        try:
            await translator.start()
            if file:
                return await files.translate_all(translator, tasks)
            for request in requests:
                label = f"{request.target}: " if len(requests) > 1 else ""
                await _print_translation(translator, request, stream, label)
        finally:
            await translator.close()

    asyncio.run(run())


async def _print_translation(
    translator: "RemoteTranslator | Pipeline",
    request: TranslateRequest,
    stream: bool,
    label: str,
) -> None:
    if stream:
        async with translator.stream(request) as events:
            print(label, end="")
            while not isinstance(event := await anext(events), Reply):
                print("".join(d.text for d in event if isinstance(d, Delta)), end="", flush=True)
        translation = event.translations[0]
    else:
        translation = (await translator.translate(request)).translations[0]
        print(label + translation.text, end="")
    print(end="" if translation.text.endswith("\n") else "\n", flush=True)
    for warning in translation.warnings:
        print(f"warning: {warning.as_line()}", file=sys.stderr)
