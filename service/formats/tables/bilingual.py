"""Reads the translations in TMX and XLIFF files, as CAT tools save them.

A memory is mostly tags, and its tree would take ten times the file's size. So these files are read
a unit at a time, and not into an `XmlTree`.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter
from typing import cast
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from dragoman.service.errors import TranslationError
from dragoman.service.languages.tags import code_of, is_one_language, regional_code

UNAPPROVED = "not translated, or not approved"
UNKNOWN_CODE = "an inline code or a character whose text the file does not give"

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
CHUNK = 2**16  # Characters that are parsed at a time.
LOST = "\ufffd"  # Marks where a segment's text is not known.
# XML forbids control characters, yet Trados and Wordfast write Word's special hyphens as such.
_CONTROL = re.compile(
    r"(?i)[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(?:x0*(?:[0-8bcef]|1[0-9a-f])"
    r"|0*(?:[0-8]|1[124-9]|2[0-9]|3[01]));"
)

# Inline codes that start or end formatting, and those that stand for a part of the sentence.
FORMATTING = {"bpt", "ept", "it", "bx", "ex", "sc", "ec", "sm", "em"}
PLACEHOLDERS = {"ph", "x", "ut", "cp"}
_IN_MEMOQ = re.compile(r'<mq:(?:rxt|ch)(?:-req)? [^<]*?\bval="([^"]*)"\s*/>')
_PHRASE_FORMATTING = re.compile(r"\{[\w^]{1,4}>|<[\w^]{1,4}\}")  # As in "{b>Save<b}".
PHRASE_STATE = "{http://www.memsource.com/mxlf/2.0}confirmed"

# For each attribute that tells a translation's state, how its values for an unapproved one start.
UNAPPROVED_STATES = {
    "state": ("new", "initial", "needs-", "x-rejected", "rejected"),
    "{MQXliff}status": ("NotStarted", "Pre", "Partially", "Machine", "Assembled", "Rejected"),
    PHRASE_STATE: ("0",),
}
APPROVED_IN_TRADOS = ("Translated", "ApprovedTranslation", "ApprovedSignOff")


@dataclass
class Translations:
    """What a file holds for one pair. A language is None if neither it nor the caller says."""

    source: str | None
    target: str | None
    pairs: list[tuple[str, str]] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # By reason.

    def add(self, source: str, target: str) -> None:
        """Adds a pair, or counts why it cannot serve."""
        if not (source.strip() and target.strip()):
            self.skipped[UNAPPROVED] += 1
        elif LOST in source or LOST in target:
            self.skipped[UNKNOWN_CODE] += 1
        else:
            self.pairs.append((source, target))

    def declare(self, name: str, source: str | None, target: str | None) -> None:
        """Takes up the languages that a file names, and refuses others than those asked for."""
        if source and is_one_language(source):
            self.source = self.source or source
            if not _is_in(source, self.source):
                raise _refusal(f"{name} has translations from {code_of(source)}, not {self.source}")
        if target and is_one_language(target):
            self.target = self.target or target
            if not _is_in(target, self.target):
                raise _refusal(f"{name} has translations into {code_of(target)}, not {self.target}")


def read_tmx(text: str, name: str, found: Translations) -> None:
    """Adds a TMX file's units. By default they are from the header's language into the other."""
    units, dates = [], []
    for event, element in _events(text, name):
        if event == "start" and _name(element) == "header" and not found.source:
            found.declare(name, element.get("srclang"), None)
        elif event == "end" and _name(element) == "tu":
            variants = element.iterfind("{*}tuv")
            units.append({_language(one): _text(one.find("{*}seg")) for one in variants})
            dates.append(element.get("changedate") or element.get("creationdate", ""))
            element.clear()
    if not found.source:
        raise _refusal(f"{name} names no source language; give one")
    if not found.target:
        tags = {tag for unit in units for tag in unit if is_one_language(tag)}
        others = sorted({regional_code(tag) for tag in tags if not _is_in(tag, found.source)})
        if len(others) != 1:
            raise _refusal(f"{name} has {', '.join(others) or 'no translations'}; give a target")
        [found.target] = others
    for _, unit in sorted(zip(dates, units, strict=True), key=itemgetter(0)):  # The newest last.
        found.add(_closest(unit, found.source), _closest(unit, found.target))


def read_xliff(text: str, name: str, found: Translations) -> None:
    """Adds the approved translations of an XLIFF file, in version 1 or 2."""
    for event, element in _events(text, name):
        get = element.get
        if event == "start" and _name(element) in ("xliff", "file"):
            source = get("srcLang") or get("source-language")
            found.declare(name, source, get("trgLang") or get("target-language"))
        elif event == "end" and _name(element) in ("trans-unit", "segment"):
            if get("translate") != "no":
                _add_unit(element, found)
            element.clear()


def _add_unit(unit: Element, found: Translations) -> None:
    """Adds a unit's translation, or that of each of its segments if it is divided."""
    target = unit.find("{*}target")
    if target is None or not _is_approved(unit, target):
        found.skipped[UNAPPROVED] += 1
    elif not (sources := _segments(unit.find("{*}seg-source"))):
        sides = [_text(unit.find("{*}source")), _text(target)]
        if PHRASE_STATE in unit.attrib:
            sides = [_PHRASE_FORMATTING.sub("", side) for side in sides]
        found.add(*sides)
    else:
        targets = _segments(target)
        # Trados keeps a state for each segment, and spells the id of a split one in two ways.
        states = {one.get("id"): one.get("conf") for one in unit.iterfind("{*}seg-defs/{*}seg")}
        for id, source in sources.items():
            is_approved = not states or states.get(id.replace("_x0020_", " ")) in APPROVED_IN_TRADOS
            found.add(_text(source), _text(targets.get(id)) if is_approved else "")


def _is_approved(unit: Element, target: Element) -> bool:
    given = unit.attrib | target.attrib
    if given.get("approved") == "yes" or given.get("state") in ("final", "signed-off"):
        return True
    is_suggested = given.get("state-qualifier") == "mt-suggestion" and "state" not in given
    if given.get("approved") == "no" or is_suggested:
        return False
    # XLIFF 2 has no state for a machine's suggestion, so we mark ours in a part of "translated".
    if given.get("state") == "translated" and given.get("subState", "").endswith("needs-review"):
        return False
    return not any(given.get(name, "").startswith(own) for name, own in UNAPPROVED_STATES.items())


def _segments(holder: Element | None) -> dict[str, Element]:
    marks = () if holder is None else holder.iterfind(".//{*}mrk[@mtype='seg']")
    return {mark.get("mid", ""): mark for mark in marks}


def _text(segment: Element | None) -> str:
    """Returns a segment's text without its formatting, and with its placeholders as written."""
    if segment is None:
        return ""
    for code in [*segment.iter()]:
        if _name(code) in FORMATTING or code.get("mtype") == "x-sdl-deleted":
            code.text, code[:] = "", []
        elif _name(code) in PLACEHOLDERS and not code.text:
            code.text = code.get("equiv-text") or code.get("disp") or LOST
        elif _name(code) in PLACEHOLDERS and (wrapped := _IN_MEMOQ.fullmatch(code.text or "")):
            code.text = html.unescape(wrapped[1])
    return "".join(segment.itertext())


def _events(text: str, name: str) -> Iterator[tuple[str, Element]]:
    """Yields the start and the end of each element."""
    if "<!ENTITY" in text:  # Neither format uses any, and a few can expand to gigabytes.
        raise _refusal(f"{name} declares entities, which are not read")
    parser: ElementTree.XMLPullParser[Element] = ElementTree.XMLPullParser(["start", "end"])
    start = max(text.find("<"), 0)
    try:
        while start < len(text):
            end = text.find(">", start + CHUNK) + 1 or len(text)  # Never within a reference.
            parser.feed(_CONTROL.sub(LOST, text[start:end]))
            yield from cast(Iterator[tuple[str, Element]], parser.read_events())
            start = end
        parser.close()
        yield from cast(Iterator[tuple[str, Element]], parser.read_events())
    except ElementTree.ParseError as error:
        raise _refusal(f"{name} is not well-formed XML: {error}") from None


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _language(variant: Element) -> str:
    return variant.get(XML_LANG) or variant.get("lang", "")


def _closest(texts: dict[str, str], language: str) -> str:
    """Returns the text in a language, for its very region if there is one."""
    tags = _by_closeness(tuple(texts), language)
    return texts[tags[0]] if tags else ""


@lru_cache
def _by_closeness(tags: tuple[str, ...], language: str) -> list[str]:
    own = [tag for tag in tags if is_one_language(tag) and _is_in(tag, language)]
    return sorted(own, key=lambda tag: regional_code(tag) != regional_code(language))


def _is_in(tag: str, language: str) -> bool:
    return code_of(tag) == code_of(language)


def _refusal(cause: str) -> TranslationError:
    return TranslationError("invalid_request", f"{cause}.")
