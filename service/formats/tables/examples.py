"""Reads approved translations from TMX, XLIFF, gettext or a table."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import polib

from dragoman.service.errors import TranslationError
from dragoman.service.formats.charsets import read_text
from dragoman.service.formats.tables.pairs import Skips, read_pairs
from dragoman.service.languages.tags import code_of, is_one_language, regional_code

Pairs: TypeAlias = Iterable[tuple[str, str]]

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
UNAPPROVED = ("new", "initial", "needs-")  # How XLIFF's states start.


def read_examples(path: Path, source: str | None, target: str) -> dict[str, str]:
    """Returns a file's translations into the target, by their sources. It must have some."""
    suffix = path.suffix.lower()
    pairs: Pairs
    if suffix == ".tmx":
        pairs = _tmx(_root(path, [source, target]), source, target)
    elif suffix in (".xlf", ".xliff", ".sdlxliff", ".mxliff"):
        pairs = _xliff(_root(path, [source, target]), path, target)
    elif suffix == ".po":
        pairs = _gettext(path, target)
    else:
        pairs = [pair[1:] for pair in read_pairs([path], (source or "en", target), Skips())]
    found = {own: translation for own, translation in pairs if own.strip() and translation.strip()}
    if not found:
        raise _refusal(f"{path} has no approved translations into {target}.")
    return found


def _refusal(message: str) -> TranslationError:
    return TranslationError("invalid_request", message)


def _root(path: Path, languages: list[str | None]) -> Element:
    try:
        return ElementTree.fromstring(read_text(path, languages))
    except ElementTree.ParseError as error:
        raise _refusal(f"{path} is not well-formed XML: {error}.") from None


def _text(element: Element | None) -> str:
    """Returns a segment's text with its inline codes; nothing if a code is only referred to."""
    if element is None or any(not (len(one) or one.text) for one in element.iter()):
        return ""
    return "".join(element.itertext())


def _is_in(tag: str, language: str) -> bool:
    return is_one_language(tag) and code_of(tag) == code_of(language)


def _check_language(tag: str | None, target: str, path: Path) -> None:
    if tag and is_one_language(tag) and not _is_in(tag, target):
        raise _refusal(f"{path} has translations into {code_of(tag)}, not {target}.")


def _tmx(root: Element, source: str | None, target: str) -> Iterator[tuple[str, str]]:
    header = root.find("{*}header")
    source = source or ("" if header is None else header.get("srclang", ""))
    if not is_one_language(source):
        raise _refusal("The translation memory names no source language; give --from.")
    for unit in root.iterfind(".//{*}tu"):
        texts = {
            variant.get(XML_LANG) or variant.get("lang", ""): _text(variant.find("{*}seg"))
            for variant in unit.iterfind("{*}tuv")
        }
        yield _closest(texts, source), _closest(texts, target)


def _closest(texts: dict[str, str], language: str) -> str:
    """Returns the text in a language, for its very region if there is one."""
    tags = [tag for tag in texts if _is_in(tag, language)]
    tags.sort(key=lambda tag: regional_code(tag) != regional_code(language))
    return texts[tags[0]] if tags else ""


def _xliff(root: Element, path: Path, target: str) -> Iterator[tuple[str, str]]:
    for holder in [root, *root.iterfind("{*}file")]:
        _check_language(holder.get("trgLang") or holder.get("target-language"), target, path)
    for unit in [*root.iterfind(".//{*}trans-unit"), *root.iterfind(".//{*}segment")]:
        translation = unit.find("{*}target")
        if translation is None:
            continue
        state = translation.get("state") or unit.get("state", "")
        if unit.get("approved") == "yes" or not state.startswith(UNAPPROVED):
            yield _text(unit.find("{*}source")), _text(translation)


def _gettext(path: Path, target: str) -> Pairs:
    try:
        catalogue = polib.pofile(f"{read_text(path, [target])}\n", encoding="utf-8")
    except (OSError, ValueError):
        raise _refusal(f"{path} is not a gettext catalogue.") from None
    _check_language(catalogue.metadata.get("Language"), target, path)
    return [(entry.msgid, entry.msgstr) for entry in catalogue.translated_entries()]
