"""OpenDocument's links. One may name a heading by its words, and must then follow that heading."""

import re
from functools import partial
from urllib.parse import quote, unquote

from dragoman.service.formats.markup.xml_tree import XmlNode
from dragoman.service.formats.office.items import has_words
from dragoman.service.formats.office.labels import Label, attribute_labels, set_slots
from dragoman.service.formats.office.part import Part
from dragoman.service.formats.skeleton import Parsing, Passage

_TO_HEADING = re.compile(r"#(?P<number>(?:\d++\.)*+)(?P<words>.+)\|outline")


def add_link(part: Part, link: XmlNode, where: str, parsing: Parsing) -> None:
    """Its tip and its address. Its own words are part of a paragraph."""
    slots = attribute_labels(part, link, ("office:title",), where, parsing)
    heading = _TO_HEADING.fullmatch(unquote(part.get(link, "xlink:href")))
    if heading and has_words(heading["words"]):
        # Equal passages get equal translations.
        passage = parsing.add(Passage(heading["words"], where))
        slots["xlink:href"] = Label(passage, partial(_address, heading["number"]))
    set_slots(part, link, slots)


def _address(number: str, words: str) -> str:
    return f"#{number}{quote(words)}|outline"
