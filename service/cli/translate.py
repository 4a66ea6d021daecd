"""`dragoman translate`."""

import asyncio
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import ValidationError

from dragoman.service.cli.flags import with_settings
from dragoman.service.schema import Reply, TranslateRequest, refusal
from dragoman.service.settings import Settings
from dragoman.service.text.decoding import decode

if TYPE_CHECKING:
    from dragoman.service.cli.remote import RemoteTranslator
    from dragoman.service.translator import AsyncTranslator

Source = Annotated[str | None, typer.Option("--from", help="The source language.")]
Format = Annotated[str, typer.Option(help="text, or raw for one model input as it is.")]
BeamSize = Annotated[int | None, typer.Option(help="1 is fastest; by default the model's own.")]
ApiKey = Annotated[str | None, typer.Option(envvar="DRAGOMAN_API_KEY", help="The server's key.")]


def build_request(**fields: Any) -> TranslateRequest:
    try:
        return TranslateRequest(**fields)
    except ValidationError as error:
        raise refusal(error) from None


@with_settings("model", "revision", "offline", "device", "precision", "threads")
def translate(
    to: Annotated[str, typer.Option(help="The target language, or several as de,fr.")],
    text: Annotated[str | None, typer.Argument(help="By default, standard input.")] = None,
    source: Source = None,
    stream: Annotated[bool, typer.Option("--stream", help="Print text as it settles.")] = False,
    format: Format = "text",
    beam_size: BeamSize = None,
    server: Annotated[str | None, typer.Option(help="Use the server at this URL.")] = None,
    api_key: ApiKey = None,
    **given: Any,
) -> None:
    """Translate text, in this process or through a server."""
    model = given.pop("model", [None])[0] if server else None
    if server and given:
        raise typer.BadParameter(f"--{next(iter(given))} is the server's choice, not a client's.")
    if text is None:
        text = decode(sys.stdin.buffer.read(), "Standard input")
    fields = {"source": source, "format": format, "beam_size": beam_size, "model": model}
    requests = [build_request(text=text, target=tag.strip(), **fields) for tag in to.split(",")]

    async def run() -> None:
        translator: RemoteTranslator | AsyncTranslator
        if server:
            from dragoman.service.cli import remote

            translator = remote.RemoteTranslator(server, api_key)
        else:
            from dragoman.service import translator as local

            translator = local.AsyncTranslator(Settings(**given))
        try:
            await translator.start()
            for request in requests:
                label = f"{request.target}: " if len(requests) > 1 else ""
                await _print_translation(translator, request, stream, label)
        finally:
            await translator.close()

    asyncio.run(run())


async def _print_translation(
    translator: "RemoteTranslator | AsyncTranslator",
    request: TranslateRequest,
    stream: bool,
    label: str,
) -> None:
    if stream:
        async with translator.stream(request) as events:
            print(label, end="")
            while not isinstance(event := await anext(events), Reply):
                print("".join(delta.text for delta in event), end="", flush=True)
        translation = event.translations[0]
    else:
        translation = (await translator.translate(request)).translations[0]
        print(label + translation.text, end="")
    print(end="" if translation.text.endswith("\n") else "\n", flush=True)
    for warning in translation.warnings:
        print(f"warning: {warning.message}", file=sys.stderr)
