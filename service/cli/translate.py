"""`dragoman translate`."""

import asyncio
import math
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from dragoman.service.cli.common import (
    AnyTranslator,
    ApiKey,
    BeamSize,
    Format,
    Source,
    refuse_settings_for_a_server,
    showing_downloads,
    started,
    use_utf8_output,
    with_settings,
)
from dragoman.service.cli.examples import ExampleFiles
from dragoman.service.cli.live import translate_live
from dragoman.service.formats.charsets import decode, read_text
from dragoman.service.schema.requests import (
    Options,
    TranslateRequest,
    UpdateOptions,
    build_request,
)
from dragoman.service.schema.results import Delta, Reply
from dragoman.service.settings import Settings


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
    to: Annotated[str, typer.Option(help="The target language, or several as `de,fr`.")],
    text: Annotated[
        str | None,
        typer.Argument(help="The text to translate. By default it is read from standard input."),
    ] = None,
    source: Source = None,
    file: Annotated[
        Path | None, typer.Option(help="Translates this file, or all files in this folder.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            help="Where to write translated files; `{lang}` stands for the target language. By "
            "default they go beside the source."
        ),
    ] = None,
    lines: Annotated[
        bool,
        typer.Option(
            "--lines",
            help="Translates a corpus, with one line of output for each line of input. With "
            "`--output`, an interrupted run resumes.",
        ),
    ] = False,
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="Translates again all the text in the output that Dragoman wrote and nobody has "
            "edited. With `--lines`, starts again.",
        ),
    ] = False,
    check: Annotated[
        bool,
        typer.Option(
            "--check",
            help="Changes no translation, and fails if any is missing or out of date. It needs no "
            "model or server.",
        ),
    ] = False,
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY_GLOB",
            help="Leaves the keys or files that match this glob alone, such as `'date.*'`.",
        ),
    ] = None,
    accept: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY_GLOB",
            help="Records that the translations of the matching keys or files are right as they "
            "stand.",
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exits with status 1 on any warning.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(help="Writes what needs review to this `.csv` or `.json` file.")
    ] = None,
    glossary: Annotated[
        Path | None,
        typer.Option(help="A CSV or TSV file of terms, with a column for each language."),
    ] = None,
    glossary_id: Annotated[
        str | None, typer.Option(help="The id of a glossary that is stored on the `--server`.")
    ] = None,
    examples: Annotated[
        Path | None,
        typer.Option(
            help="A file of approved translations to follow: TMX, XLIFF, `.po` or a table. Its "
            "name may hold `{lang}`."
        ),
    ] = None,
    translation_memory_id: Annotated[
        str | None, typer.Option(help="The id of a translation memory stored on the `--server`.")
    ] = None,
    no_examples: Annotated[
        bool,
        typer.Option(
            "--no-examples",
            help="Keeps new translations from following the entries that people wrote in the "
            "output.",
        ),
    ] = False,
    split: Annotated[
        str,
        typer.Option(
            help="How plain text is split: `sentences`, `paragraphs` (line breaks are soft wraps) "
            "or `lines`."
        ),
    ] = "sentences",
    stream: Annotated[
        bool,
        typer.Option("--stream", help="Prints the translation piece by piece, as it is generated."),
    ] = False,
    live: Annotated[
        bool,
        typer.Option(
            "--live",
            help="Translates a growing text, such as captions. Each line of input is the text so "
            "far, and an empty line ends it.",
        ),
    ] = False,
    format: Format = "text",
    beam_size: BeamSize = None,
    server: Annotated[
        str | None,
        typer.Option(
            help="Translates through the server at this URL, instead of loading a model. "
            "`--model` then names one of that server's models."
        ),
    ] = None,
    api_key: ApiKey = None,
    **given: Any,
) -> None:
    """Translate text or files, in this process or through a server."""
    model = given.pop("model", [None])[0] if server else None
    if server:
        refuse_settings_for_a_server(given)
    elif glossary_id or translation_memory_id:
        stored = "--glossary-id" if glossary_id else "--translation-memory-id"
        raise typer.BadParameter(f"{stored} needs --server.")
    if file and not lines and (text is not None or stream or format != "text"):
        raise typer.BadParameter(
            "--file takes no TEXT, --stream or --format; its name gives its format."
        )
    of_files = {
        "output": output,
        "force": force,
        "check": check,
        "exclude": exclude,
        "accept": accept,
        "report": report,
        "no-examples": no_examples,
    }
    if lines:
        _refuse_beside_lines(text, to, of_files | {"stream": stream})
    elif not file and (flag := next((name for name, value in of_files.items() if value), None)):
        raise typer.BadParameter(f"--{flag} needs --file.")
    if check and (force or accept):
        raise typer.BadParameter("--check changes nothing, so it takes no --force or --accept.")
    if force and accept:
        raise typer.BadParameter("--force would replace what --accept accepts; give one of them.")
    if live and "," in to:
        raise typer.BadParameter("--live takes one language in --to.")
    if live and (text is not None or file or lines or stream or format != "text"):
        raise typer.BadParameter(
            "--live reads standard input: no TEXT, --file, --lines, --stream or --format."
        )
    if text is None and not (file or lines or live):
        text = decode(sys.stdin.buffer.read(), "Standard input", [source])
    fields: dict[str, Any] = {
        "source": source,
        "format": format,
        "split": split,
        "beam_size": beam_size,
        "model": model,
        "glossary_id": glossary_id,
        "translation_memory_id": translation_memory_id,
    }
    tags = list(dict.fromkeys(tag.strip() for tag in to.split(",")))
    approved = ExampleFiles(examples, source, tags) if examples else None
    requests = []
    for tag, terms in zip(tags, _glossaries(glossary, source, tags), strict=True):
        own = approved.fields(tag, bool(server)) if approved else {}
        requests.append(build_request(text=text or "", target=tag, glossary=terms, **fields | own))
    if file and not lines:
        from dragoman.service.cli.files import FileRun, ReviewReport
        from dragoman.service.cli.planning import plan
        from dragoman.service.formats.updating import UpdateRules

        names = set(Options.model_fields)
        targets = [Options(**request.model_dump(include=names)) for request in requests]
        update = UpdateOptions(
            force=force,
            exclude=exclude or [],
            review=report is not None,
            own_examples=not no_examples,
        )
        rules = UpdateRules(**update.model_dump())
        planned = plan(file, output, targets, rules.exclude)
        file_run = FileRun(planned, rules, ReviewReport(report) if report else None, strict)
        if accept:
            file_run.accept(accept)
        if check:
            return file_run.check()

    use_utf8_output()

    async def run() -> None:
        if server and (task := asyncio.current_task()):  # As after Ctrl-C, its job is then deleted.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        translator = await _make_translator(server, api_key, given, approved)
        if lines:
            from dragoman.service.cli.corpus import CorpusRun

            models = [given.get(name) for name in ("model", "pair", "languages", "revision")]
            with CorpusRun.opened(file, output, requests[0], models, force) as corpus:
                await corpus.skip_what_is_done()
                async with started(translator):
                    await corpus.translate(translator, strict)
            return
        async with started(translator):
            if file:
                await file_run.translate(translator)
                return
            has_warnings = False
            if live:
                has_warnings = await translate_live(translator, requests[0])
            for request in () if live else requests:
                label = f"{request.target}: " if len(requests) > 1 else ""
                has_warnings |= await _print_translation(translator, request, stream, label)
            if strict and has_warnings:
                raise typer.Exit(1)

    try:
        with showing_downloads():
            return asyncio.run(run())
    except asyncio.CancelledError:
        raise typer.Exit(128 + signal.SIGTERM) from None


def _refuse_beside_lines(text: str | None, to: str, flags: dict[str, Any]) -> None:
    """Refuses what makes no sense for a corpus."""
    if text is not None:
        raise typer.BadParameter("--lines reads --file or standard input, and takes no TEXT.")
    if "," in to:
        raise typer.BadParameter("--lines takes one language in --to.")
    if flags["force"] and not flags["output"]:
        raise typer.BadParameter("--force needs --output.")
    for name, value in flags.items():
        if value and name not in ("output", "force"):
            raise typer.BadParameter(f"--lines takes no --{name}.")


async def _make_translator(
    server: str | None, api_key: str | None, given: dict[str, Any], examples: ExampleFiles | None
) -> AnyTranslator:
    """Returns a client of the server, or else a pipeline. Only that one is imported."""
    if server:
        from dragoman.service.cli.remote import RemoteTranslator

        return RemoteTranslator(server, api_key)
    from dragoman.service.pipeline.pipeline import Pipeline

    pipeline = Pipeline(Settings(model_timeout=math.inf, **given))
    for id, pairs in examples.memories.items() if examples else ():
        await pipeline.memories.hold(id, pairs)
    return pipeline


def _glossaries(path: Path | None, source: str | None, targets: list[str]) -> list[dict[str, str]]:
    """Returns, for each target, the terms of the file, if there is one."""
    if path is None:
        return [{} for _ in targets]
    from dragoman.service.formats.tables.glossary import read_glossary

    table, is_shared = read_text(path, [source, *targets]), len(targets) > 1
    return [read_glossary(table, str(path), target, source, is_shared) for target in targets]


async def _print_translation(
    translator: AnyTranslator,
    request: TranslateRequest,
    stream: bool,
    label: str,
) -> bool:
    """Prints the translation and its warnings, and returns whether it has any."""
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
    return bool(translation.warnings)
