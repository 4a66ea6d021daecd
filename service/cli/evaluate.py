"""`dragoman eval`: has each system translate the lines, and prints their scorecard."""

import asyncio
import json
import math
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

from dragoman.service.cli.common import (
    AnyTranslator,
    ApiKey,
    BeamSize,
    Format,
    printable,
    refuse_settings_for_a_server,
    showing_downloads,
    started,
    use_utf8_output,
    with_settings,
)
from dragoman.service.concurrency import task_group
from dragoman.service.errors import TranslationError
from dragoman.service.languages.tags import code_of
from dragoman.service.schema.requests import Options, build_options, build_request
from dragoman.service.schema.results import Reply, Translation
from dragoman.service.settings import Settings

LINES_IN_REQUEST = 64
REQUESTS_AT_ONCE = 4  # So that the engine's batch stays full while a request ends.
PATIENCE_SECONDS = 300  # For a server that takes no request at all.


class System(NamedTuple):
    """One of the translators that are compared."""

    name: str | None  # Without one, it is named after the models that answer.
    make_translator: Callable[[], AnyTranslator]
    options: Options


class LineRun:
    """Translates any number of lines, in requests that a translator's limits allow.

    Blank lines are not sent, and have no translation.
    """

    def __init__(self, translator: AnyTranslator, lines: Sequence[str], options: Options) -> None:
        self.translations: dict[int, Translation] = {}  # By the line's index.
        self.output_tokens = 0
        self.seconds = 0.0
        self.refusal: TranslationError | None = None  # The last that made it wait.
        self._translator = translator
        self._lines = lines
        self._indexes = [index for index, line in enumerate(lines) if line]
        self._fields = options.model_dump(exclude_unset=True)
        self._last_answered = time.monotonic()

    @property
    def models(self) -> list[str]:
        """Returns the models that have answered, in the order of the lines."""
        used = (self.translations[index].models for index in sorted(self.translations))
        return [*dict.fromkeys(chain.from_iterable(used))]

    async def warm_up(self) -> None:
        """Translates the first line with a letter, so that its model is loaded before timing."""
        worded = (index for index in self._indexes if any(map(str.isalpha, self._lines[index])))
        await self._ask([next(worded, self._indexes[0])])
        self.refusal = None

    async def translate(self, on_progress: Callable[[int], None]) -> None:
        """Translates all lines. `on_progress` is told how many are done."""
        pending = (
            self._indexes[start : start + LINES_IN_REQUEST]
            for start in range(0, len(self._indexes), LINES_IN_REQUEST)
        )
        began = time.monotonic()
        async with task_group() as tasks:
            for _ in range(REQUESTS_AT_ONCE):
                tasks.create_task(self._work(pending, on_progress))
        self.seconds = time.monotonic() - began

    async def _work(self, pending: Iterator[list[int]], on_progress: Callable[[int], None]) -> None:
        for indexes in pending:
            await self._translate_or_halve(indexes)
            on_progress(len(self.translations))

    async def _translate_or_halve(self, indexes: list[int]) -> None:
        """Translates these lines. A server does not tell its limits, so halving finds them."""
        try:
            reply = await self._ask(indexes)
        except TranslationError as error:
            if error.code not in ("too_large", "deadline_exceeded") or len(indexes) == 1:
                raise
            middle = len(indexes) // 2
            await self._translate_or_halve(indexes[:middle])
            await self._translate_or_halve(indexes[middle:])
        else:
            self.translations.update(zip(indexes, reply.translations, strict=True))
            self.output_tokens += reply.usage.output_tokens

    async def _ask(self, indexes: list[int]) -> Reply:
        """Sends one request, and again for as long as the server asks for patience."""
        request = build_request(text=[self._lines[index] for index in indexes], **self._fields)
        while True:
            try:
                reply = await self._translator.translate(request)
            except TranslationError as error:
                if error.code == "too_large" and len(indexes) == 1:
                    raise TranslationError(error.code, f"Line {indexes[0] + 1}: {error}") from None
                waited = time.monotonic() - self._last_answered
                is_passing = error.code in ("overloaded", "not_ready")
                if not is_passing or waited + error.retry_after > PATIENCE_SECONDS:
                    raise
                self.refusal = error
                await asyncio.sleep(error.retry_after)
            else:
                self._last_answered = time.monotonic()
                return reply


@with_settings(
    "pair", "languages", "firefox_url", "revision", "offline", "device", "precision", "threads"
)
def evaluate(
    source: Annotated[
        Path, typer.Option(help="The text to translate, with a sentence on each line.")
    ],
    reference: Annotated[
        list[Path],
        typer.Option(
            help="Its reference translation, line by line. Repeat the flag if you have several."
        ),
    ],
    source_language: Annotated[str, typer.Option("--from", help="The source language.")],
    to: Annotated[str, typer.Option(help="The target language.")],
    model: Annotated[
        list[str] | None,
        typer.Option(
            help="A model to score, or one of the `--server`'s models. Repeat the flag to compare "
            "models."
        ),
    ] = None,
    server: Annotated[
        list[str] | None,
        typer.Option(help="Scores the server at this URL. Repeat the flag to compare servers."),
    ] = None,
    api_key: ApiKey = None,
    split: Annotated[
        str,
        typer.Option(
            help="How a line is split: `sentences`, or `lines` to translate it in one piece."
        ),
    ] = "sentences",
    format: Format = "text",
    beam_size: BeamSize = None,
    worst: Annotated[int, typer.Option(min=0, help="How many of the worst lines to show.")] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Prints JSON instead of text.")] = False,
    **given: Any,
) -> None:
    """Score models or servers on your own reference translations: chrF, BLEU, warnings, speed."""
    # First, so that an installation without sacreBLEU says so before any work.
    from dragoman.service.cli.scorecard import SystemOutput, as_text, build_scorecard, read_aligned
    from dragoman.service.registry.router import needs_no_model

    if server:
        refuse_settings_for_a_server(given)
    language = code_of(to)
    options = build_options(
        source=source_language, target=to, split=split, format=format, beam_size=beam_size
    )
    if needs_no_model(source_language, options):
        raise typer.BadParameter("--from and --to are one language, so no model would run.")
    if server:
        systems = _remote_systems(server, api_key, model or [], options)
    else:
        systems = _local_systems(model or [], given, options)
    texts = read_aligned(source, reference, source_language, to)
    for doubt in texts.doubts:
        _say(f"warning: {doubt}")

    with showing_downloads():
        runs = asyncio.run(_run_all(systems, texts.sources))
    _say("Scoring")
    outputs = [
        SystemOutput(name, run.models, run.translations, run.output_tokens, run.seconds)
        for name, run in runs
    ]
    card = build_scorecard(outputs, texts, language, worst)
    use_utf8_output()
    # JSON is ASCII, as only then are all control characters escaped.
    print(json.dumps(card.model_dump(), indent=2) if as_json else as_text(card))


def _remote_systems(
    urls: Sequence[str], api_key: str | None, models: Sequence[str], options: Options
) -> list[System]:
    from dragoman.service.cli.remote import RemoteTranslator

    systems = []
    for url in urls:
        for model in models or (None,):
            name = model
            if len(urls) > 1:
                name = f"{model} at {url}" if model else url
            connect = partial(RemoteTranslator, url, api_key)
            systems.append(System(name, connect, options.model_copy(update={"model": model})))
    return systems


def _local_systems(models: Sequence[str], given: dict[str, Any], options: Options) -> list[System]:
    """Returns a system for each model, after one for `--languages`, `--pair` or the default."""
    from dragoman.service.pipeline.pipeline import Pipeline
    from dragoman.service.registry.model_files import ModelSettings

    def system(name: str | None, **chosen: Any) -> System:
        settings = Settings(model_timeout=math.inf, **(given | chosen))
        return System(name, partial(Pipeline, settings), options)

    if not models and not given.keys() & {"pair", "languages"}:
        return [system(None)]
    # Empty lists overrule the variables, so that no other model answers in a system's name.
    systems = [
        system(ModelSettings.parse(model).name or model, model=[model], pair=[], languages=[])
        for model in models
    ]
    pair, languages = given.get("pair", []), given.get("languages", [])
    if pair or languages:
        systems.insert(0, system(None, model=[], pair=pair, languages=languages))
    return systems


async def _run_all(systems: Sequence[System], lines: Sequence[str]) -> list[tuple[str, LineRun]]:
    """Has each system translate the lines, one at a time so that each has the whole machine."""
    for system in systems[1:]:  # A mistake in the last must not show only after all the others.
        async with _warmed_up(system, lines):
            pass
    runs, total = [], sum(map(bool, lines))
    for system in systems:
        async with _warmed_up(system, lines) as run:
            with _showing_progress(system.name or "Translating", total) as on_progress:
                await run.translate(on_progress)
        name = system.name or " + ".join(run.models) or "no model"
        if run.refusal:
            _say(f"warning: The speed of {name} includes waiting. {run.refusal}")
        runs.append((name, run))
    return runs


@asynccontextmanager
async def _warmed_up(system: System, lines: Sequence[str]) -> AsyncIterator[LineRun]:
    """Starts a system and yields its run. Its errors get the name that it was given."""
    translator = system.make_translator()
    try:
        async with started(translator):
            run = LineRun(translator, lines, system.options)
            await run.warm_up()
            yield run
    except TranslationError as error:
        if system.name is None:
            raise
        raise TranslationError(error.code, f"{system.name}: {error}") from None


@contextmanager
def _showing_progress(name: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the lines done. A terminal gets a bar, a log each tenth."""
    console = Console(stderr=True, emoji=False)
    if console.is_terminal:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        # Drawing costs CPU that the model could use.
        with Progress(*columns, console=console, refresh_per_second=2, transient=True) as bar:
            task = bar.add_task(escape(printable(name)), total=total)
            yield lambda done: bar.update(task, completed=done)
        return
    tenths_shown = 0

    def log(done: int) -> None:
        nonlocal tenths_shown
        if (tenths := 10 * done // total) > tenths_shown:
            tenths_shown = tenths
            _say(f"{name}: {done} of {total} lines")

    yield log


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
