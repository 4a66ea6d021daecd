"""What JSON and YAML share: the places of nested values, and the escapes of their strings."""

from dragoman.service.errors import TranslationError
from dragoman.service.formats.skeleton import Parsing

LONGEST_PLACE = 200


def place_of(parent: str, key: str | int) -> str:
    """As `menu.items[2].label`. A very long one keeps its end."""
    if isinstance(key, int):
        return f"{parent}[{key}]"[-LONGEST_PLACE:]
    return (f"{parent}.{key}" if parent else key)[-LONGEST_PLACE:]


def warn_of_other_shape(parsing: Parsing, where: str) -> None:
    message = "The existing translation has another kind of value here, so nothing was added."
    parsing.warn("existing_kept", message, where)


def whole_characters(value: str) -> str:
    """Joins the surrogate pairs that two escapes make."""
    try:
        return value.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise TranslationError("invalid_request", "A value escapes half a character.") from None
