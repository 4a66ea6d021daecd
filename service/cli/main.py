"""The `dragoman` command. Each subcommand imports what it needs, so that `--help` is quick."""

import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer
from pydantic import ValidationError
from pydantic_settings import SettingsError

from dragoman.model.errors import ModelError, lacking_package
from dragoman.service.cli.bench import bench
from dragoman.service.cli.common import describe, printable
from dragoman.service.cli.evaluate import evaluate
from dragoman.service.cli.importing import import_state_dict
from dragoman.service.cli.models import download, models
from dragoman.service.cli.serve import serve
from dragoman.service.cli.train import train
from dragoman.service.cli.translate import translate
from dragoman.service.errors import TranslationError
from dragoman.service.schema.requests import explain

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dragoman {version('dragoman')}")
        raise typer.Exit


@app.callback()
def options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A fast self-hosted translation server."""


app.command()(serve)
app.command()(translate)
app.command()(models)
app.command()(download)
app.command()(train)
app.command("import")(import_state_dict)
app.command("eval")(evaluate)
app.command()(bench)


def main() -> None:
    """Runs the command. A mistake gets one line and a non-zero status, never a traceback."""
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False))
    except typer.Abort:
        sys.exit(130)
    except BrokenPipeError:  # As after `| head`; the interpreter's last flush must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except typer.TyperException as error:
        message, status = f"{error.format_message()} See --help.", 2
    except ValidationError as error:
        message, status = explain(error), 2
    except ModuleNotFoundError as error:
        message, status = lacking_package(error), 1
    except (ModelError, TranslationError, SettingsError, OSError) as error:
        message, status = describe(error), 1
    print(f"dragoman: {printable(message)}", file=sys.stderr)
    sys.exit(status)


if __name__ == "__main__":
    main()
