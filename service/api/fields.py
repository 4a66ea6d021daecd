"""A request's fields, whether they came as JSON or as a form's strings."""

from dataclasses import dataclass, field
from typing import Any

from dragoman.service.errors import TranslationError
from dragoman.service.formats import File


def missing(name: str) -> TranslationError:
    return TranslationError("invalid_request", f"The field {name} is missing or empty.")


@dataclass
class Fields:
    values: dict[str, Any]  # A form's repeated field is a list.
    files: dict[str, File] = field(default_factory=dict)

    def text(self, name: str, required: bool = False) -> str:
        """A JSON number or boolean reads as it would in a form; "" stands for none."""
        value = self.values.get(name)
        if isinstance(value, list | dict):
            raise TranslationError("invalid_request", f"{name} must be a single value.")
        text = "" if value is None else str(int(value) if isinstance(value, bool) else value)
        if required and not text:
            raise missing(name)
        return text

    def texts(self, name: str, required: bool = False) -> list[str]:
        value = self.values.get(name)
        texts = [] if value is None else value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) for text in texts):
            raise TranslationError("invalid_request", f"{name} must be text, or a list of texts.")
        if required and not texts:
            raise missing(name)
        return texts

    def choice(self, name: str, *allowed: str) -> str:
        """The first is the default."""
        value = self.text(name).lower() or allowed[0]
        if value not in allowed:
            listed = ", ".join(filter(None, allowed))
            raise TranslationError("invalid_request", f"{name} must be one of: {listed}.")
        return value
