"""What the commands share: their flags, their translator, and how they print."""

import inspect
import io
import logging
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import regex
import typer

from dragoman.service.settings import Settings, group_of

if TYPE_CHECKING:
    from dragoman.service.cli.remote import RemoteTranslator
    from dragoman.service.pipeline.pipeline import Pipeline

AnyTranslator: TypeAlias = "RemoteTranslator | Pipeline"
Command: TypeAlias = Callable[..., None]

# The flags that several commands have.
Source = Annotated[
    str | None, typer.Option("--from", help="The source language. By default it is detected.")
]
Format = Annotated[
    str,
    typer.Option(
        help="How the text is read: `text`, `html`, `xml`, `markdown`, or `raw` for one model "
        "input as it is."
    ),
]
BeamSize = Annotated[
    int | None,
    typer.Option(help="The number of beams; 1 is the fastest. The default is the model's own."),
]
ApiKey = Annotated[
    str | None, typer.Option(envvar="DRAGOMAN_API_KEY", help="The key to send to the server.")
]

# What a terminal acts on, and what reorders a line. Joiners and other spaces are part of a text.
_UNPRINTABLE = regex.compile(r"[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]")


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Gives a command a flag for each of these fields of `Settings`.

    The command's `**given` receives only those that were typed; variables fill in the rest.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            command(**{k: v for k, v in arguments.items() if v is not None or k not in names})

        *own, _ = inspect.signature(command).parameters.values()
        signature = inspect.Signature([*own, *map(_flag, names)])
        run.__signature__ = signature  # type: ignore[attr-defined]
        run.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
        return run

    return decorate


def _flag(name: str) -> inspect.Parameter:
    field = Settings.model_fields[name]
    shown = ", ".join(field.default) if isinstance(field.default, list) else field.default
    option = typer.Option(
        help=field.description,
        show_default=str(shown) if shown else False,
        rich_help_panel=group_of(name),
    )
    kind: Any = field.annotation
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


def refuse_settings_for_a_server(given: dict[str, Any]) -> None:
    """Refuses any setting that was typed beside `--server`, where it would have no effect."""
    if given:
        flag = next(iter(given)).replace("_", "-")
        raise typer.BadParameter(f"--{flag} is the server's choice, not a client's.")


@asynccontextmanager
async def started(translator: AnyTranslator) -> AsyncIterator[None]:
    """Starts the translator, and closes it after the block or a failed start."""
    try:
        await translator.start()
        yield
    finally:
        await translator.close()


def describe(error: Exception) -> str:
    """Returns an error's message, with its file's name if it has one."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)


def printable(text: str) -> str:
    """Returns the text as one line, with control characters written as escapes."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def use_utf8_output() -> None:
    """Switches standard output to UTF-8: the locale's encoding may lack the target's letters."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")


class _DownloadLines(logging.Handler):
    """Prints the log's downloads, which the user would wait for in silence, and its warnings."""

    def emit(self, record: logging.LogRecord) -> None:
        line = record.getMessage()
        if record.levelno >= logging.WARNING or line.startswith("Download"):
            print(line, file=sys.stderr, flush=True)  # A progress bar replaces `sys.stderr`.


@contextmanager
def showing_downloads() -> Iterator[None]:
    """Prints downloads and warnings to standard error while the block runs."""
    log, handler = logging.getLogger("dragoman"), _DownloadLines()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
