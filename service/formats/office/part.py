"""An XML part as a tree that knows its positions, so that all but the edits stay as written."""

from bisect import bisect_left
from collections.abc import Mapping
from operator import attrgetter
from xml.parsers import expat

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.markup.xml_tree import (
    XmlNode,
    XmlTree,
    enclose,
    split_end,
)
from dragoman.service.formats.office.archive import damaged
from dragoman.service.formats.office.namespaces import PREFIXES
from dragoman.service.formats.skeleton import Edit, Parsing, Skeleton, Slot, edited

# Editors write about ten tags around each stretch of text, and most are only passed over.
TAGS_PER_TOKEN = 3


class Part(XmlTree):
    """An XML file within a document's archive, and the edits that have been made to it."""

    PREFIXES = PREFIXES

    def __init__(
        self, name: str, text: str, parsing: Parsing, unparsed: tuple[int, int] = (0, 0)
    ) -> None:
        parsing.count_tokens((text.count("<") - text.count("<", *unparsed)) // TAGS_PER_TOKEN)
        super().__init__(name, text, parsing, unparsed)
        self._edits: list[Edit] = []  # In order, and none within another.

    def _handle_entities(self, parser: expat.XMLParserType) -> None:
        """Refuses a part that could declare entities, as no editor writes one."""

        def refuse_own_dtd(_: str, __: str | None, ___: str | None, has_own: bool) -> None:
            if has_own:
                cause = "has a DTD of its own, and entities are never resolved"
                raise TranslationError("invalid_request", f"{quoted(self.name)} {cause}.")

        parser.StartDoctypeDeclHandler = refuse_own_dtd

    def _malformed(self, cause: str) -> TranslationError:
        return damaged(f"{quoted(self.name)} is not well-formed XML ({cause})")

    def prepend(self, node: XmlNode, markup: str) -> None:
        """Puts it first within the element, whose own tag must have no other edit."""
        tag = self.tag(node)
        is_empty_tag = node.inner_start == node.end
        edit = enclose(tag, markup) if is_empty_tag else tag + markup
        self.replace(node.start, node.inner_start, [edit])

    def set_attributes(self, node: XmlNode, changes: Mapping[str, str | None]) -> None:
        self.replace(node.start, node.inner_start, [self.changed_tag(node, changes)])

    def set_slots(
        self, node: XmlNode, slots: Mapping[str, Slot], without: tuple[str, ...] = ()
    ) -> None:
        """Makes slots the values of attributes. If there are any, those in `without` go."""
        if not slots:
            return
        start, end = split_end(self.changed_tag(node, dict.fromkeys([*slots, *without])))
        tag: Skeleton = [start]
        for name, slot in slots.items():
            tag += [f' {self.spelled(name)}="', slot, '"']
        self.replace(node.start, node.inner_start, [*tag, end])

    def replace(self, start: int, end: int, replacement: Skeleton) -> None:
        """This takes the place of earlier edits within the range, which must not be empty."""
        self._edits[self._edits_within(start, end)] = [Edit(start, end, replacement)]

    def edited(self, start: int, end: int) -> Skeleton:
        """A range with the edits that have been made within it."""
        return edited(self.text, self._edits[self._edits_within(start, end)], start, end)

    def markup(self, node: XmlNode) -> Skeleton:
        return self.edited(node.start, node.end)

    @property
    def is_edited(self) -> bool:
        return bool(self._edits)

    def _edits_within(self, start: int, end: int) -> slice:
        key = attrgetter("start")
        return slice(*(bisect_left(self._edits, edge, key=key) for edge in (start, end)))
