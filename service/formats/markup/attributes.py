"""A tag's attributes: those that people read, and those that say what is to be translated."""

import html
import re
from collections.abc import Iterator
from functools import partial

from dragoman.service.formats.markup.inline import Tag
from dragoman.service.formats.markup.tokens import unescape
from dragoman.service.formats.skeleton import (
    Edit,
    Parsing,
    Passage,
    Rewritten,
    Text,
    edited,
    has_letters,
)

READ_BY_PEOPLE = {"alt", "aria-label", "placeholder", "title"}
BUTTONS = {"submit", "button", "reset"}
ICON_FONTS = ("material-icons", "material-symbols")
# By attribute: as ARIA, EPUB and the processors of citation styles mark one.
BIBLIOGRAPHY = {
    "role": {"doc-bibliography", "doc-biblioentry"},
    "epub:type": {"bibliography", "biblioentry"},
    "class": {"csl-bib-body", "csl-entry"},
}

_NAME = re.compile(r"<([^\s/>]*+)", re.ASCII)
_ATTRIBUTE = re.compile(
    r"""([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?""", re.ASCII
)
_CHARSET = re.compile(r"(?i)(charset=)\S+")


def asks_for_translation(tag: str) -> bool | None:
    """Tells whether the tag asks for translation or forbids it; None if it says neither."""
    if "translate" not in tag.lower():
        return None
    given = _values(tag)
    said = given.get("translate", given.get("its:translate", "inherit")).lower()
    by_class = False if "notranslate" in given.get("class", "").split() else None
    return {"yes": True, "": True, "no": False}.get(said, by_class)


def is_icon(tag: str) -> bool:
    """Tells whether the element's text is the name of a picture in an icon font."""
    if "mat" not in tag:
        return False
    classes = _values(tag).get("class", "").split()
    return _element(tag) == "mat-icon" or any(name.startswith(ICON_FONTS) for name in classes)


def is_bibliography(tag: str) -> bool:
    """Tells whether the element says that it is a list of references, or one of them."""
    if "biblio" not in tag and "csl-" not in tag:
        return False
    given = _values(tag)
    return any(
        not values.isdisjoint(given.get(name, "").split()) for name, values in BIBLIOGRAPHY.items()
    )


def parse_tag(tag: str, where: str, parsing: Parsing) -> str | Tag:
    """Parses an HTML start tag: adds its text as passages, and sets its language."""
    if "=" not in tag:
        return tag
    element, given = _element(tag).lower(), _values(tag)
    translated = set(READ_BY_PEOPLE)
    if element == "input" and given.get("type", "").lower() in BUTTONS:
        translated.add("value")
    if element == "meta" and given.get("name", "").lower() == "description":
        translated.add("content")

    edits = []
    for found in _attributes(tag):
        name, value = found[1], _value(found)
        if name.lower() in translated and has_letters(value):
            text = Text(parsing.add(Passage(value, where)))
            slot = Rewritten(found[0], value, [text], partial(_write, name))
            edits.append(Edit(*found.span(), [slot]))
        elif (setting := _setting(element, name.lower(), value, parsing)) != value:
            edits.append(Edit(*found.span(), [_write(name, setting)]))
    return Tag(tag, edited(tag, edits)) if edits else tag


def _setting(element: str, name: str, value: str, parsing: Parsing) -> str:
    """Returns the attribute's value as it must be in the result: its language or encoding."""
    if (element, name) == ("html", "lang"):
        return parsing.target
    if parsing.is_file and element == "meta" and name in ("charset", "content"):
        # The file is written as UTF-8, whatever it was read as.
        changed = "utf-8" if name == "charset" else _CHARSET.sub(r"\1utf-8", value)
        return value if changed.lower() == value.lower() else changed
    return value


def _element(tag: str) -> str:
    found = _NAME.match(tag)
    return found[1] if found else ""


def _attributes(tag: str) -> Iterator[re.Match[str]]:
    return _ATTRIBUTE.finditer(tag, 1 + len(_element(tag)))


def _value(attribute: re.Match[str]) -> str:
    return unescape(attribute[2] or attribute[3] or attribute[4] or "")


def _values(tag: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for found in _attributes(tag):
        values.setdefault(found[1].lower(), _value(found))  # Of a repeated one the first counts.
    return values


def _write(name: str, value: str) -> str:
    return f'{name}="{html.escape(value)}"'
