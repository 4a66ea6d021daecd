"""Turns fields of `Settings` into flags, so that neither list can fall behind the other."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from dragoman.service.settings import Settings

Command = Callable[..., None]


def with_settings(*names: str) -> Callable[[Command], Command]:
    """The command's `**given` receives only those that were typed; variables fill in the rest."""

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
    option = typer.Option(help=field.description, show_default=str(shown) if shown else False)
    kind: Any = field.annotation
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )
