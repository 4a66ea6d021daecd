"""The content of an XLIFF source, with the inline elements of versions 1.2 and 2."""

import re
from collections.abc import Iterator

from dragoman.service.formats.markup.inline import Atom, Closing, Opening, Piece
from dragoman.service.formats.markup.xml_tree import XmlNode, escape, with_valid_characters
from dragoman.service.formats.resources.xml_file import XmlFile
from dragoman.service.formats.resources.xml_message import parse_content
from dragoman.service.formats.skeleton import Parsing, Skeleton
from dragoman.service.text.patterns import has_choice
from dragoman.service.text.placeholders import placeholders_in

AROUND_TEXT = ("g", "pc", "mrk")  # Any other element holds the original's code, or nothing.
# Pairs that stand before and after their text, and the name of each one's partner.
OPENINGS = {"bpt": "ept", "bx": "ex", "sc": "ec", "sm": "em"}
_ANGULAR_PAIR = re.compile(r"(START|CLOSE)_(.*?)(?:_\d+)?")
_CODE = re.compile(r"""<(?:\w+:)?(?:x|ph)\s[^<>]*?\bid=["']([^"'<>]*+)""")
_TAG = re.compile(r"""<(?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+>""")
_LINE_BREAK = re.compile(r"(?<! ) *+\n\s*+")


def parse_source(
    file: XmlFile, source: XmlNode, keeps_space: bool, where: str, parsing: Parsing
) -> Skeleton:
    written = file.content(source)
    # A branch of a choice may be repeated for the target, and so its marks cannot be aligned.
    pieces = [*_pieces(file, source, finds_pairs=not has_choice(written))]
    if not keeps_space and source.children:  # Then its lines are a template's, not sentences.
        pieces = [_LINE_BREAK.sub(" ", one) if isinstance(one, str) else one for one in pieces]
    return [parse_content(written, pieces, _escape, where, parsing)]


def placeholders_of(written: str) -> set[str]:
    codes = {f"<{name}>" for name in _CODE.findall(written)}
    return codes | placeholders_in(_TAG.sub(" ", written))


def _pieces(file: XmlFile, node: XmlNode, finds_pairs: bool) -> Iterator[Piece]:
    pairs = _pairs(file, node)
    closings, protected_until = set(pairs.values()), 0
    for part in file.texts_and_nodes(node):
        if isinstance(part, str):
            if not protected_until:
                yield part
        elif protected_until:
            protected_until = 0 if part.end == protected_until else protected_until
        elif part in pairs and _is_protected(file, part):
            protected_until = pairs[part].end
            yield Atom(file.text[part.start : protected_until])
        elif finds_pairs and (part in pairs or part in closings):
            yield (Opening if part in pairs else Closing)(file.written(part))
        elif part.name in AROUND_TEXT and file.content(part) and not _is_protected(file, part):
            yield Opening(file.tag(part))
            yield from _pieces(file, part, finds_pairs)
            yield Closing(file.end_tag(part))
        else:
            attributes = file.attributes(part)
            kinds = {attributes.get(name) for name in ("ctype", "subType")}
            is_break = not kinds.isdisjoint({"lb", "xlf:lb"})
            yield Atom(file.written(part), part.name not in ("#other", "it"), is_break)


def _is_protected(file: XmlFile, node: XmlNode) -> bool:
    attributes = file.attributes(node)
    return attributes.get("translate") == "no" or attributes.get("mtype") == "protected"


def _pairs(file: XmlFile, parent: XmlNode) -> dict[XmlNode, XmlNode]:
    """Each opening's closing, among those that nest."""
    pairs: dict[XmlNode, XmlNode] = {}
    unclosed: list[tuple[XmlNode, tuple[str, str]]] = []  # With the name and id of their closings.
    for node in parent.children:
        attributes = file.attributes(node)
        own = attributes.get("startRef") or attributes.get("rid") or attributes.get("id", "")
        name, is_opening = OPENINGS.get(node.name, node.name), node.name in OPENINGS
        if angular := _ANGULAR_PAIR.fullmatch(own) if node.name == "x" else None:
            own, is_opening = angular[2], angular[1] == "START"
        if is_opening:
            unclosed.append((node, (name, own)))
        elif unclosed and unclosed[-1][1] == (name, own):
            pairs[unclosed.pop()[0]] = node
    return pairs


def _escape(text: str) -> str:
    return escape(with_valid_characters(text))
