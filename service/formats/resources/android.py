"""Android's strings.xml. A translation holds only what is translatable, as Android's lint asks."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.markup.inline import Atom, ClosingTag, OpeningTag, Piece
from dragoman.service.formats.markup.xml_tree import XmlNode, escape, with_attributes
from dragoman.service.formats.messages.message import (
    Message,
    place_of,
    state_source,
    target_forms,
    update_message,
    whole_characters,
)
from dragoman.service.formats.resources.xml_file import XmlFile, parse_content
from dragoman.service.formats.skeleton import Edit, Parsing, Rewritten, Skeleton, edited
from dragoman.service.formats.updating import Existing

# A string may also be written as <item type="string">.
KINDS = ("string", "plurals", "string-array")
_OWN_ENTITY = re.compile(r"<!ENTITY\s++([\w.-]++)")

_SPACE = " \t\n\r"
_ESCAPE_OR_SPACE = re.compile(r'(?s)\\u([0-9a-fA-F]{4})|\\(.?)|(")|([ \t\n\r]++)')
_CONTROLS = {"n": "\n", "t": "\t"}
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", '"': r"\"", "\n": r"\n", "\t": r"\t"})
# The compiler joins spaces, and XML has no place for control characters.
_IN_HEXADECIMAL = re.compile(r"(?<= ) |[\0-\x1f\ufffe\uffff]")
_AT_EDGES = re.compile(r"\A[ @?]| \Z")
REFERENCE = re.compile(r"\s*+[@?]\*?[\w:./+-]++\s*+")


class _Item(NamedTuple):
    """A string, or an item of a plural or an array, that the target needs."""

    slot: str | int | None  # Its quantity or index.
    node: XmlNode  # The source's.
    message: Message


def parse_android(text: str, parsing: Parsing) -> Skeleton:
    source = _AndroidSource(XmlFile(text, "The file", "resources", parsing), parsing)
    state_source(source.file.get(source.file.root, "tools:locale"), parsing)
    if parsing.existing.strip():
        existing = XmlFile(parsing.existing, "The existing translation", "resources", parsing)
        return edited(existing.text, _update(source, existing, parsing))
    file, edits = source.file, list[Edit]()
    for node in file.root.children:
        if source.is_wanted(node):
            edits += source.translated(node)
        else:
            edits.append(Edit(node.start - len(file.space_before(node)), node.end, []))
    return edited(text, edits)


class _AndroidSource:
    def __init__(self, file: XmlFile, parsing: Parsing) -> None:
        self.file = file
        self._parsing = parsing
        self._is_translatable = file.get(file.root, "translatable") != "false"

    def is_wanted(self, node: XmlNode) -> bool:
        """Tells whether a resource is translated. For others Android falls back to the source."""
        file = self.file
        if _kind(file, node) not in KINDS or file.get(node, "translatable") == "false":
            return False
        if self._parsing.updating.excludes(file.get(node, "name")):
            return False
        strings = _strings(file, node)
        is_own = (not REFERENCE.fullmatch(file.content(string)) for string in strings)
        return self._is_translatable and any(is_own)

    def items(self, node: XmlNode) -> list[_Item]:
        file, (kind, name, product) = self.file, _identity(self.file, node)
        key = place_of("", f"{name}@{product}" if product else name)
        if kind == "string":
            return [_Item(None, node, Message(key, file.content(node)))]
        given = _slots(file, node)
        if "other" not in given:
            return [
                _Item(slot, item, Message(place_of(key, slot), file.content(item)))
                for slot, item in given.items()
            ]
        texts = {str(quantity): file.content(item) for quantity, item in given.items()}
        return [
            _Item(quantity, given[own], Message(place_of(key, quantity), texts[own], plural))
            for quantity, own, plural in target_forms(texts, self._parsing)
        ]

    def content(self, item: _Item, existing: Existing | None = None) -> Skeleton | None:
        def parse(_: str, where: str, parsing: Parsing) -> Skeleton:
            return parse_string(self.file, item.node, where, parsing)

        if not item.message.text:
            return None
        return update_message(item.message, existing, self._parsing, parse)

    def element(self, item: _Item) -> Skeleton:
        tag = self.file.tag(item.node)
        if isinstance(item.slot, str):
            tag = with_attributes(tag, {"quantity": item.slot})
        return [tag, *(self.content(item) or []), self.file.end_tag(item.node)]

    def translated(self, node: XmlNode) -> Iterator[Edit]:
        """Yields the edits by which the target's items take the source's places, in turn."""
        places = _strings(self.file, node)
        elements = [self.element(item) for item in self.items(node)]
        for place, element in zip(places, elements, strict=False):
            yield Edit(place.start, place.end, element)
        for place in places[len(elements) :]:
            yield Edit(place.start - len(self.file.space_before(place)), place.end, [])
        for element in elements[len(places) :]:
            yield self.file.after(places[-1], element)

    def copy(self, node: XmlNode) -> Skeleton:
        """Returns a child of the root, translated, with the comment right above it."""
        return edited(self.file.text, self.translated(node), self._starts[node], node.end)

    @cached_property
    def _starts(self) -> dict[XmlNode, int]:
        """Where each of the root's children starts, or the comment that has the line above it."""
        file, starts = self.file, {}
        nodes = [one for one in file.texts_and_nodes(file.root) if isinstance(one, XmlNode)]
        for before, node in pairwise([file.root, *nodes]):
            is_above = (
                before.name == "#other" and file.text.count("\n", before.end, node.start) == 1
            )
            starts[node] = before.start if is_above and file.space_before(before) else node.start
        return starts


def _update(source: _AndroidSource, existing: XmlFile, parsing: Parsing) -> list[Edit]:
    file, edits = source.file, list[Edit]()
    counterparts = {_identity(existing, node): node for node in existing.root.children}
    previous, unplaced, space = None, [], ""
    for node in file.root.children:
        if not source.is_wanted(node):
            continue
        space = file.space_before(node)
        if own := counterparts.get(_identity(file, node)):
            edits += _update_items(source, node, existing, own, parsing)
            previous = own
        elif previous:
            edits.append(existing.after(previous, source.copy(node)))
        else:
            unplaced.append(source.copy(node))
    if not (edits or unplaced):
        return []
    if lacking := {*_OWN_ENTITY.findall(file.text)} - {*_OWN_ENTITY.findall(existing.text)}:
        message = f"The existing translation lacks the entity {quoted(min(lacking))}; declare it."
        raise TranslationError("invalid_request", message)

    # What is copied may use the source's prefixes, as <xliff:g> does.
    root, known = existing.root, existing.attributes(existing.root)
    prefixes = {n: v for n, v in file.attributes(file.root).items() if n.startswith("xmlns:")}
    tag = existing.changed_tag(root, {n: v for n, v in prefixes.items() if n not in known})
    edits += existing.appended(root, unplaced, space, tag)
    return edits


def _update_items(
    source: _AndroidSource, node: XmlNode, existing: XmlFile, own: XmlNode, parsing: Parsing
) -> Iterator[Edit]:
    counterparts = _slots(existing, own)
    missing = []
    for item in source.items(node):
        counterpart = own if item.slot is None else counterparts.get(item.slot)
        if counterpart is None:
            missing.append(source.element(item))
            continue
        text = existing.content(counterpart)
        if content := source.content(item, Existing(text) if text else None):
            yield existing.filled(counterpart, content)
    if (length := len(node.all("item"))) in counterparts:  # Only an array has numbers.
        parsing.updating.report_surplus(place_of(existing.get(own, "name"), length))
    elif missing and node.name == "string-array":
        parsing.updating.shorter_lists.add(existing.get(own, "name"))
    if missing:
        space = source.file.space_before(node.all("item")[0])
        yield from existing.appended(own, missing, space)


def _kind(file: XmlFile, node: XmlNode) -> str:
    return "string" if node.name == "item" and file.get(node, "type") == "string" else node.name


def _strings(file: XmlFile, node: XmlNode) -> list[XmlNode]:
    return [node] if _kind(file, node) == "string" else node.all("item")


def _identity(file: XmlFile, node: XmlNode) -> tuple[str, str, str]:
    attributes = file.attributes(node)
    return _kind(file, node), attributes.get("name", ""), attributes.get("product", "")


def _slots(file: XmlFile, node: XmlNode) -> dict[str | int, XmlNode]:
    items = enumerate(node.all("item"))
    return {file.get(item, "quantity") or index: item for index, item in items}


def parse_string(file: XmlFile, node: XmlNode, where: str, parsing: Parsing) -> Skeleton:
    """Parses a string's content: XML, and within its text the platform's own escapes."""
    written = file.content(node)
    if REFERENCE.fullmatch(written):
        return [written]
    pieces = [*_pieces(file, node, is_outermost=True)]
    is_cdata = written.lstrip().startswith("<![CDATA[") and len(pieces) == 1
    content = parse_content(written, pieces, _in_cdata if is_cdata else _in_xml, where, parsing)
    return [Rewritten(written, written, [content], _at_edges)]


def _pieces(file: XmlFile, node: XmlNode, is_outermost: bool = False) -> Iterator[Piece]:
    parts = [*file.texts_and_nodes(node)]
    for index, part in enumerate(parts):
        if isinstance(part, str):
            part = part.lstrip(_SPACE) if is_outermost and index == 0 else part
            is_last = is_outermost and index == len(parts) - 1
            # An escaped space at the end stays.
            yield _unescape(re.sub(r"(?<![\s\\])[ \t\n\r]++\Z", "", part) if is_last else part)
        elif part.name == "g" or not file.content(part):  # <xliff:g> holds what is not translated.
            is_word = part.name in ("g", "#entity")
            yield Atom(file.written(part), is_word, breaks=part.name == "br")
        else:
            yield OpeningTag(file.tag(part))
            yield from _pieces(file, part)
            yield ClosingTag(file.end_tag(part))


def _unescape(text: str) -> str:
    is_quoted = False

    def meaning(token: re.Match[str]) -> str:
        nonlocal is_quoted
        code, escaped, quote, spaces = token.groups()
        if quote:
            is_quoted = not is_quoted
            return ""
        if spaces:
            return spaces if is_quoted else " "
        return chr(int(code, 16)) if code else _CONTROLS.get(escaped, escaped)

    return whole_characters(_ESCAPE_OR_SPACE.sub(meaning, text))


def _escape(text: str) -> str:
    return _IN_HEXADECIMAL.sub(lambda found: f"\\u{ord(found[0]):04x}", text.translate(_ESCAPES))


def _in_xml(text: str) -> str:
    return escape(_escape(text))


def _in_cdata(text: str) -> str:
    return f"<![CDATA[{_at_edges(_escape(text)).replace(']]>', ']]]]><![CDATA[>')}]]>"


def _at_edges(text: str) -> str:
    """Escapes a string's edges: the compiler drops spaces, and reads @ or ? as a reference."""
    return _AT_EDGES.sub(lambda edge: r"\u0020" if edge[0] == " " else f"\\{edge[0]}", text)
