"""A value of `--model`: where the model is, then perhaps `;key=value` for how to serve it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from dragoman.model.errors import ModelError
from dragoman.model.hub import Hub
from dragoman.service.errors import quoted
from dragoman.service.languages.tags import parse_pairs

KEYS = ("name", "pairs", "prefix", "revision")


@dataclass(frozen=True)
class ModelSettings:
    """A value of `--model`: where the model is, then perhaps `;key=value` for how to serve it."""

    location: str
    name: str | None = None
    pairs: tuple[tuple[str, str], ...] = ()
    prefix: str | None = None
    revision: str | None = None

    @classmethod
    def parse(cls, value: str) -> "ModelSettings":
        location, *settings = value.split(";")
        given = {}
        for setting in filter(str.strip, settings):
            key, equals, text = setting.partition("=")
            if not equals or key.strip() not in KEYS:
                raise ModelError(
                    f"{quoted(setting)} in --model is not understood; after a semicolon give one "
                    f"of {', '.join(KEYS)}, as in ;name=mine."
                )
            given[key.strip()] = unquote(text.strip())
        if set(re.findall(r"{(\w*)}", given.get("prefix", ""))) - {"source", "target"}:
            raise ModelError("A prefix in --model knows only {source} and {target}.")
        pairs = tuple(parse_pairs([given.get("pairs", "")]))
        return cls(location, given.get("name"), pairs, given.get("prefix"), given.get("revision"))

    @property
    def served_name(self) -> str:
        """Returns the name that clients see. That of a folder or file leaves out its path."""
        path = Path(self.location)
        # A link keeps its name when it is turned to another version. "." has none of its own.
        named = path if path.is_symlink() else path.resolve()
        return self.name or (named.name if path.exists() else self.location)

    def hub(self, default: Hub) -> Hub:
        """Returns the hub with this model's own revision, if it has one."""
        return replace(default, revision=self.revision or default.revision)
