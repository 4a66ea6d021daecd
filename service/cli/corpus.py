"""`dragoman translate --lines`: one line out for each line in, in order and in flat memory."""

import asyncio
import hashlib
import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeAlias

import typer
from rich import progress
from rich.console import Console

from dragoman.service.cli.common import AnyTranslator, printable
from dragoman.service.cli.corpus_input import LineReader, text_of
from dragoman.service.cli.corpus_output import CorpusFile, Tally, write_all
from dragoman.service.concurrency import in_background
from dragoman.service.errors import TranslationError
from dragoman.service.schema.requests import TranslateRequest
from dragoman.service.schema.results import Translation

Outcome: TypeAlias = Translation | TranslationError | None  # None for a blank line.

MOST_LINES, REQUESTS_AT_ONCE = 256, 8
PATIENCE_SECONDS = 300  # For a server that is busy or away.
# The errors of which one line may be the cause. The last three may also strike by chance.
CHANCE_FAULTS = ("internal_error", "out_of_memory", "deadline_exceeded")
LINE_FAULTS = ("invalid_request", "unsupported_language", "too_large", *CHANCE_FAULTS)


class _Portion(NamedTuple):
    """Some lines on their way, and where the source stood after them."""

    outcomes: asyncio.Task[list[Outcome]]
    source_digest: str
    position: int


class LineTranslator:
    """Translates lists of lines. It finds those that fail, and waits for the server."""

    def __init__(self, translator: AnyTranslator, request: TranslateRequest) -> None:
        self._translator, self._request = translator, request
        self._has_worked = False

    async def check(self) -> None:
        """Raises what is wrong with the request itself, so that no line is blamed for it."""
        await self._send([""])

    async def translate(self, lines: list[bytes]) -> list[Outcome]:
        outcomes: list[Outcome] = [None] * len(lines)
        texts = {}
        for index, line in enumerate(lines):
            try:
                if (text := text_of(line)).strip():
                    texts[index] = text
            except TranslationError as error:
                outcomes[index] = error
        if texts:
            for index, outcome in zip(texts, await self._halving([*texts.values()]), strict=True):
                outcomes[index] = outcome
        return outcomes

    async def _halving(self, texts: list[str], is_retry: bool = False) -> list[Outcome]:
        """Translates the texts together or, if one may have spoilt that, each half by itself."""
        try:
            translations = await self._send(texts)
        except TranslationError as error:
            if error.code not in LINE_FAULTS:
                raise
            if len(texts) == 1:
                if error.code in CHANCE_FAULTS and not is_retry:
                    return await self._halving(texts, is_retry=True)
                await self.check()  # The server may have lost the language meanwhile.
                return [TranslationError(error.code, str(error))]  # Without its frames' memory.
        else:
            self._has_worked = True
            return [*translations]
        half = len(texts) // 2
        return await self._halving(texts[:half]) + await self._halving(texts[half:])

    async def _send(self, texts: list[str]) -> list[Translation]:
        """Sends a request until it is answered. Only a server that has worked may be away."""
        request = self._request.model_copy(update={"text": texts})
        give_up = None
        while True:
            try:
                return (await self._translator.translate(request)).translations
            except (TranslationError, OSError) as error:
                code = error.code if isinstance(error, TranslationError) else "not_ready"
                is_away = self._has_worked and code in ("not_ready", "store_unavailable")
                give_up = give_up or time.monotonic() + PATIENCE_SECONDS
                if not (is_away or code == "overloaded") or time.monotonic() > give_up:
                    raise
                seconds = error.retry_after if isinstance(error, TranslationError) else 1
            await asyncio.sleep(seconds)


class CorpusRun:
    """Translates a source into an output file, or else to standard output."""

    def __init__(
        self, source: LineReader, output: CorpusFile | None, request: TranslateRequest
    ) -> None:
        self._source, self._output, self._request = source, output, request
        self._tally = output.tally if output else Tally()
        self._console = Console(stderr=True)

    @classmethod
    @contextmanager
    def opened(
        cls,
        file: Path | None,
        output: Path | None,
        request: TranslateRequest,
        models: Sequence[object],
        force: bool,
    ) -> Iterator["CorpusRun"]:
        """Opens the files. An output is resumed only with the same request and `models`."""
        with ExitStack() as stack:
            descriptor = (
                stack.enter_context(file.open("rb")).fileno() if file else sys.stdin.fileno()
            )
            source, written = LineReader(descriptor, str(file or "Standard input")), None
            if output:
                output = Path(str(output).replace("{lang}", request.target))
                if output.exists() and os.path.samestat(output.stat(), os.fstat(descriptor)):
                    raise typer.BadParameter("--output is the source itself.")
                settings = json.dumps([request.model_dump(exclude_defaults=True), models])
                digest = hashlib.sha256(settings.encode()).hexdigest()
                written = stack.enter_context(CorpusFile.opened(output, digest, source.mode, force))
            yield cls(source, written, request)

    async def skip_what_is_done(self) -> None:
        """Reads past the lines of earlier runs, and refuses a source in which they differ."""
        source, tally = self._source, self._tally
        if not self._output or not tally.lines:
            return
        while source.count < tally.lines and await source.take(tally.lines - source.count):
            pass
        if source.digest != tally.source_digest:
            raise TranslationError(
                "invalid_request",
                f"{source.name} does not start with the {tally.lines} lines that are translated "
                f"in {self._output.path}; give --force to start again, or another --output.",
            )
        self._say(f"{self._output.path}: going on after line {tally.lines}.")

    async def translate(self, translator: AnyTranslator, is_strict: bool) -> None:
        """Translates the rest. A failed line makes the status 1, and if `is_strict` any warning."""
        lines = LineTranslator(translator, self._request)
        await lines.check()
        # The reader holds one more while it waits for room, and the writer another.
        portions: asyncio.Queue[_Portion | None] = asyncio.Queue(REQUESTS_AT_ONCE - 2)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._read(lines, portions, tasks))
                await self._write(portions)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        if self._output:
            self._output.finish(self._tally)
        self._sum_up()
        if self._tally.failed or (is_strict and self._tally.warned):
            raise typer.Exit(1)

    async def _read(
        self,
        translator: LineTranslator,
        portions: asyncio.Queue[_Portion | None],
        tasks: asyncio.TaskGroup,
    ) -> None:
        source = self._source
        for turn in count(1):
            # Requests take turns in the batch. Equal ones would end together, and leave it empty.
            lines = await source.take(min(MOST_LINES, turn * MOST_LINES // REQUESTS_AT_ONCE))
            if not lines:
                break
            outcomes = tasks.create_task(translator.translate(lines))
            await portions.put(_Portion(outcomes, source.digest, source.position))
        await portions.put(None)

    async def _write(self, portions: asyncio.Queue[_Portion | None]) -> None:
        with self._progress_bar() as bars:
            [bar] = bars.task_ids
            while portion := await portions.get():
                text = "".join(map(self._line_of, await portion.outcomes))
                self._tally.source_digest = portion.source_digest
                if self._output:
                    self._output.append(text, self._tally)
                else:  # On a thread, as its reader may take any time.
                    await in_background(partial(write_all, sys.stdout.fileno(), text.encode()))
                bars.update(bar, completed=portion.position, lines=self._tally.lines)

    def _line_of(self, outcome: Outcome) -> str:
        """Counts and reports the next line, and returns what to write for it."""
        tally = self._tally
        tally.lines += 1
        if isinstance(outcome, TranslationError):
            tally.count_failure(tally.lines)
            self._say(f"line {tally.lines}: failed: {outcome}")
        if not isinstance(outcome, Translation):
            return "\n"
        for name, version in zip(outcome.models, outcome.model_versions, strict=False):
            tally.models.setdefault(f"{name} ({version})", tally.lines)
        tally.warned += bool(outcome.warnings)
        for warning in outcome.warnings:
            self._say(f"line {tally.lines}: warning: {warning.message}")
        return outcome.text.replace("\n", " ") + "\n"

    def _progress_bar(self) -> progress.Progress:
        """Returns a bar for a terminal, unless the translations are shown there."""
        is_shown = self._console.is_terminal and bool(self._output or not sys.stdout.isatty())
        bars = progress.Progress(
            progress.TextColumn("{task.fields[lines]:,} lines"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn() if self._source.size else progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            disable=not is_shown,
        )
        source = self._source
        bars.add_task("", total=source.size, completed=source.position, lines=self._tally.lines)
        return bars

    def _sum_up(self) -> None:
        tally = self._tally
        if len(tally.models) > 1:  # As after a reload, which could otherwise go unnoticed.
            firsts = (f"{model} from line {line}" for model, line in tally.models.items())
            self._say(f"Several models wrote this: {', '.join(firsts)}.")
        summary = f"{tally.lines} lines, {tally.warned} with warnings, {tally.failed} failed"
        if tally.failed:
            summary += f" and left empty: {', '.join(map(str, tally.first_failed))}"
            summary += " and more" if tally.failed > len(tally.first_failed) else ""
        self._say(f"{summary}.")

    def _say(self, line: str) -> None:
        print(printable(line), file=sys.stderr)  # The bar takes it from there, to show it above.
