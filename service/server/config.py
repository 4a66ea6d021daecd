"""The settings file of `--config`, which gives what flags and variables leave open."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from dragoman.service.errors import quoted
from dragoman.service.schema.requests import explain
from dragoman.service.settings import Settings, is_service_link

NAMES = Settings.model_fields.keys() - {"config"}


def read_settings(flags: Mapping[str, Any]) -> Settings:
    """Returns a server's settings: its flags, then the variables, then the settings file."""
    variables = {name.upper(): value for name, value in os.environ.items() if value}
    if is_service_link(variables.get("DRAGOMAN_PORT")):
        del variables["DRAGOMAN_PORT"]
    if not (path := flags.get("config") or variables.get("DRAGOMAN_CONFIG")):
        return Settings(**flags)
    from_file = {
        name: value
        for name, value in _read_file(Path(path)).items()
        if name not in flags and f"DRAGOMAN_{name.upper()}" not in variables
    }
    try:
        return Settings(**from_file, **flags)
    except ValidationError as error:
        if any(one["loc"] and one["loc"][0] in from_file for one in error.errors()):
            raise SettingsError(f"{path}: {explain(error)}") from None
        raise


def _read_file(path: Path) -> dict[str, Any]:
    """Returns the file's values by the names of `Settings`. No error repeats a value."""
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.") from None
    values = {}
    for key, value in table.items():
        if (name := key.replace("-", "_")) not in NAMES:
            close = difflib.get_close_matches(name, NAMES, n=1)
            advice = f"did you mean {close[0].replace('_', '-')}?" if close else "see serve --help."
            raise SettingsError(f"{path}: {quoted(key)} is not a setting; {advice}")
        if name in values:
            raise SettingsError(f"{path}: {key} is given twice.")
        default = Settings.model_fields[name].default
        if isinstance(value, bool) and not isinstance(default, bool):  # It would count as 1 or 0.
            raise SettingsError(f"{path}: {key} is not a switch.")
        # A string is one value, as after a flag. Only a variable is split at its commas.
        values[name] = [value] if isinstance(default, list) and isinstance(value, str) else value
    return values
