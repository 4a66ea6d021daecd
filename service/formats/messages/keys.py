"""What message files share: the places of nested values, escapes, and their language."""

from dragoman.service.errors import TranslationError
from dragoman.service.formats.skeleton import Parsing
from dragoman.service.languages.tags import code_of, is_one_language

LONGEST_PLACE = 200


def place_of(parent: str, key: str | int) -> str:
    """As `menu.items[2].label`. A very long one keeps its end."""
    if isinstance(key, int):
        return f"{parent}[{key}]"[-LONGEST_PLACE:]
    return (f"{parent}.{key}" if parent else key)[-LONGEST_PLACE:]


def warn_of_other_shape(parsing: Parsing, where: str) -> None:
    message = "The existing translation has another kind of value here, so nothing was added."
    parsing.warn("existing_kept", message, where)
    parsing.updating.report(where, "Delete it, as the source has another kind of value now.")


def check_language(tag: str | None, parsing: Parsing) -> None:
    """Of the translations that a file already holds."""
    if tag and is_one_language(tag) and code_of(tag) != code_of(parsing.target):
        message = f"The existing translation is in {code_of(tag)}; choose another output."
        raise TranslationError("invalid_request", message)


def state_source(tag: str | None, parsing: Parsing) -> None:
    if tag and is_one_language(tag):
        parsing.stated_source = code_of(tag)


def whole_characters(value: str) -> str:
    """Joins the surrogate pairs that two escapes make."""
    try:
        return value.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise TranslationError("invalid_request", "A value escapes half a character.") from None
