"""`dragoman translate --file`: carries out a plan, tells what happened, and writes `--report`."""

import asyncio
import csv
import io
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import typer
from rich.console import Console
from rich.progress import Progress as ProgressBar

from dragoman.model.storage import write_file
from dragoman.service.cli import updating
from dragoman.service.cli.common import AnyTranslator, describe, printable
from dragoman.service.cli.folders import Remark, is_named
from dragoman.service.cli.planning import Plan, file_globs
from dragoman.service.cli.updating import FileTask
from dragoman.service.errors import TranslationError
from dragoman.service.formats.updating import WHOLE_FILE, UpdateRules
from dragoman.service.schema.results import UNFINISHED, Counts, FileReply, Progress, ReviewItem

COLUMNS = ("file", "place", "source", "translation", "score", "warnings", "state")
# What a spreadsheet would run: at a cell's start, or where one that splits at semicolons or tabs
# would begin a cell.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]{0,100}[=+\-@＝＋－＠])|^(?=[\t\r])")
_OUR_START = re.compile(rb'(?:\xef\xbb\xbf)?(?:file,place,source|\[\s*(?:\]|\{\s*"file":)|\Z)')
ADVICE = "This fails until the text in question is edited, made again, or accepted with --accept."
FILES_AT_ONCE = 4  # Small files fill a batch only together.
MOST_LISTED = 20  # Of a file's missing and stale messages.
PENDING = {"new": "Not translated yet.", "changed": "Our translation is out of date."}


class ReviewReport:
    """The file of `--report`: what needs review, worst first, as CSV or JSON."""

    def __init__(self, path: Path) -> None:
        """Checks the path, so that one that could not be written is refused before any work."""
        if path.suffix.lower() not in (".csv", ".json"):
            raise typer.BadParameter("--report is a .csv or a .json file.")
        self._path = path
        self._items: list[tuple[Path, ReviewItem]] = []
        self.refuse_to_overwrite()

    def refuse_to_overwrite(self, planned: Iterable[Path] = ()) -> None:
        """Refuses a path that holds something else, or is one of the files of the run."""
        path = self._path
        if (
            path.is_symlink()
            or (path.exists() and not _OUR_START.match(path.read_bytes()))
            or path.resolve() in map(Path.resolve, planned)
        ):
            raise typer.BadParameter(f"--report would overwrite {path}, which is no report.")

    def add(self, file: Path, items: list[ReviewItem]) -> None:
        self._items += ((file, item) for item in items)

    def write(self) -> None:
        ranked = sorted(self._items, key=lambda found: (_rank(found[1]), found[0]))
        rows = [
            (str(file), i.where, i.source, i.translation, i.score, i.warnings, i.state)
            for file, i in ranked
        ]
        if self._path.suffix.lower() == ".json":
            listed = [dict(zip(COLUMNS, row, strict=True)) for row in rows]
            content = json.dumps(listed, ensure_ascii=False, indent=1) + "\n"
        else:
            table = io.StringIO()
            csv.writer(table).writerows([COLUMNS, *(map(_cell, row) for row in rows)])
            content = "\ufeff" + table.getvalue()  # Excel reads UTF-8 only with this mark.
        self.refuse_to_overwrite()  # Something may have been saved there meanwhile.
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_file(self._path, content.encode(errors="replace"))


def _rank(item: ReviewItem) -> tuple[bool, bool, float]:
    is_up_to_date = item.state in ("translated", "kept")
    return is_up_to_date, not item.warnings, math.inf if item.score is None else item.score


def _cell(value: object) -> object:
    """Returns a CSV cell that no spreadsheet runs as a formula. A score stays a number."""
    text = " ".join(value) if isinstance(value, list) else value
    return _FORMULA.sub("'", text) if isinstance(text, str) else text


class FileRun:
    """Translates, checks or accepts the files of a plan.

    One bad file does not stop the others, but does make the exit status 1. If the run `is_strict`,
    so does any warning.
    """

    def __init__(
        self, plan: Plan, rules: UpdateRules, report: ReviewReport | None, is_strict: bool = False
    ) -> None:
        if report:
            report.refuse_to_overwrite(plan.outputs)
            report.refuse_to_overwrite(task.source for task in plan.tasks)
        self._is_strict = is_strict
        self._plan = plan
        self._rules = rules
        self._report = report
        self._console = Console(stderr=True)
        self._counts = Counter[str]()
        self._has_failed = False

    def accept(self, globs: Sequence[str]) -> None:
        """Records that the entries and files which the globs match are right as they stand."""
        for task in self._plan.tasks:
            paths = task.source, task.destination
            keys = ["*"] if any(is_named(path, file_globs(globs)) for path in paths) else globs
            with self._going_on(task.source):
                for key in updating.accept(task, self._rules, keys):
                    self._say(f"{task.destination}: accepted: {key}")
        for folder in self._plan.folders:
            with self._going_on(folder.source):
                for path in folder.accept(globs):
                    self._say(f"{path}: accepted")

    async def translate(self, translator: AnyTranslator) -> None:
        """Brings all copies and translations up to date."""
        self._name_left_out()
        # First, as our copy of a file that is no longer excluded must make way for its translation.
        copied = 0
        for folder in self._plan.folders:
            with self._going_on(folder.source):
                for remark in folder.update():
                    self._note_remark(remark)
                    copied += remark.state == "copied"

        # A file that holds several languages takes them in turn.
        by_output: dict[Path, list[FileTask]] = defaultdict(list)
        for task in self._plan.tasks:
            by_output[task.destination].append(task)
        pending, console = iter(by_output.values()), self._console
        bars = ProgressBar(console=console, transient=True, disable=not console.is_terminal)
        bar = bars.add_task("Translating", total=len(self._plan.tasks))

        async def run(task: FileTask) -> None:
            shown = 0.0  # Of this file's part of the bar.

            def show(progress: Progress) -> None:
                nonlocal shown
                share = progress.sentences_done / max(progress.sentences, 1)
                bars.advance(bar, share - shown)
                shown = share

            translate = partial(translator.translate_file, options=task.options, on_progress=show)
            with self._going_on(task.source):
                reply, is_written = await updating.update(task, self._rules, translate)
                if is_written:
                    self._say(f"{task.destination}: written")
                self._note(task, reply)
            bars.advance(bar, 1 - shown)

        async def work() -> None:
            for tasks in pending:
                for task in tasks:
                    await run(task)

        with bars:
            await asyncio.gather(*(work() for _ in range(FILES_AT_ONCE)))
        self._finish(f" Other files copied: {copied}." if copied else "")

    def check(self) -> None:
        """Tells what `translate` would change, and fails if that is anything."""
        self._name_left_out()
        for task in self._plan.tasks:
            with self._going_on(task.source):
                self._note(task, updating.check(task, self._rules))
        for folder in self._plan.folders:
            with self._going_on(folder.source):
                for remark in folder.check():
                    self._note_remark(remark)
                    self._has_failed = True
        if self._counts.total() > self._counts["kept"]:
            self._has_failed = True
        self._finish(" Nothing was written.")

    def _name_left_out(self) -> None:
        for path, reason in self._plan.left_out:
            self._say(f"{path}: left out: {reason}")

    def _note_remark(self, remark: Remark) -> None:
        path, state, reason = remark
        self._say(f"{path}: {state}: {reason}" if reason else f"{path}: {state}")
        self._has_failed |= state == "failed"
        if self._report and state == "stale":
            item = ReviewItem(
                where=WHOLE_FILE, source="", translation="", state="stale", warnings=[reason]
            )
            self._report.add(path, [item])

    def _note(self, task: FileTask, reply: FileReply) -> None:
        name = task.destination
        for warning in reply.warnings:
            self._say(f"{name}: warning: {warning.as_line()}")
        if any(self._is_strict or warning.code in UNFINISHED for warning in reply.warnings):
            self._say(f"{name}: {ADVICE}")
            self._has_failed = True
        outdated = [item for item in reply.review if item.state not in ("translated", "kept")]
        for item in outdated[:MOST_LISTED]:
            self._say(f"{name}: {_describe(item)}")
        if unlisted := len(outdated[MOST_LISTED:]):
            self._say(f"{name}: and {unlisted} more, which --report lists")
        self._counts.update(reply.counts.model_dump())
        if self._report:
            self._report.add(name, reply.review)

    def _finish(self, remark: str) -> None:
        if self._report:
            self._report.write()
        counts = ", ".join(f"{self._counts[name]} {name}" for name in Counts.model_fields)
        if self._counts or not self._has_failed:  # Or no file got as far as being counted.
            self._say(f"{counts}.{remark}")
        if self._has_failed:
            raise typer.Exit(1)

    @contextmanager
    def _going_on(self, source: Path) -> Iterator[None]:
        """Prints an error of the block and marks the run as failed, but lets it go on."""
        try:
            yield
        except (TranslationError, OSError) as error:
            names_a_file = isinstance(error, OSError) and error.filename
            self._say(f"dragoman: {'' if names_a_file else f'{source}: '}{describe(error)}")
            self._has_failed = True

    def _say(self, line: str) -> None:
        shown = printable(line)  # Keys and file names may hold what a terminal would act on.
        self._console.print(shown, markup=False, highlight=False, soft_wrap=True, emoji=False)


def _describe(item: ReviewItem) -> str:
    place = "" if item.where == WHOLE_FILE and not item.source else f"{item.where}: "
    return f"{item.state}: {place}{' '.join(item.warnings) or PENDING[item.state]}"
