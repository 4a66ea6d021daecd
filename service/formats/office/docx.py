"""Word's documents."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import PurePosixPath

from dragoman.service.formats.markup.xml_tree import XmlNode
from dragoman.service.formats.office.chart_data import drawings_with_data
from dragoman.service.formats.office.drawing import DrawingReader
from dragoman.service.formats.office.items import (
    Anchor,
    Fixed,
    Group,
    Item,
    RangeEdge,
    Run,
    has_words,
    run_or_symbols,
    text_in,
)
from dragoman.service.formats.office.package import Package
from dragoman.service.formats.office.part import Part
from dragoman.service.formats.office.relationships import Relationships
from dragoman.service.formats.office.word_fields import FieldPart, as_item, join_fields
from dragoman.service.formats.office.word_properties import RunStyles, set_direction
from dragoman.service.formats.skeleton import Skeleton, has_letters
from dragoman.service.text.citations import ReferenceSections


def _names(listed: str) -> frozenset[str]:
    return frozenset(f"w:{name}" for name in listed.split())


TEXT_PARTS = ("header", "footer", "footnotes", "endnotes", "comments", "numbering")
LABELS = _names("tblCaption tblDescription lvlText")  # The last is a list's, as "Article %1".
DELETIONS = _names("del moveFrom")
CONTAINERS = _names("hyperlink ins moveTo smartTag customXml dir bdo sdt sdtContent fldSimple")
CONTAINER_PROPERTIES = _names("pPr smartTagPr customXmlPr sdtPr sdtEndPr fldData")
# Content controls that show a value, which must match a list or a format.
VALUE_CONTROLS = {"checkbox", "citation", "comboBox", "date", "dropDownList", "equation"}
# The document's own properties. Their title and subject are translated, and the others are names.
PROPERTY_STORES = (
    "{6C3C8BC8-F283-45AE-878A-BAB7291924A1}",
    "{6668398D-A668-4E3E-A5EB-62B293D839F1}",
)
BREAKS = _names("br cr tab ptab")
SYMBOLS = _names("sym pgNum object dayShort dayLong monthShort monthLong yearShort yearLong")
# What Word works out again, and what has no place within a translated word.
DROPPED = _names("proofErr lastRenderedPageBreak softHyphen")
# Styles by their names, which are English in every edition of Word. Their ids are not.
_BIBLIOGRAPHY_STYLE = re.compile(r"(?i)(?:endnote ?)?bibliography")
_HEADING_STYLE = re.compile(r"(?i)heading ?([1-9])")


def read_docx(package: Package) -> None:
    related = Relationships(package)
    drawings = drawings_with_data(related)
    main = related.open_main("w:document", "a Word document")
    style_names = {
        id_: name
        for _, _, styles in related.of(main.name, "styles")[:1]
        for id_, name in _style_names(package.open(styles))
    }
    _WordReader(package, main, "", style_names).read()
    related.read_related(main.name, drawings, "a chart or diagram")
    for _, _, name in related.of(main.name, *TEXT_PARTS):
        if related.is_first_visit(name):
            place = PurePosixPath(name).stem  # As "header2" or "footnotes".
            _WordReader(package, package.open(name), place, style_names).read()
            related.read_related(name, drawings, place)
    related.read_properties()


def _style_names(styles: Part) -> Iterator[tuple[str, str]]:
    """Yields each style's id and name."""
    for style in styles.root.children:
        yield styles.get(style, "w:styleId"), styles.get(style.child("w:name"), "w:val")


class _WordReader(DrawingReader):
    def __init__(
        self, package: Package, part: Part, place: str, style_names: Mapping[str, str]
    ) -> None:
        super().__init__(package, part, place)
        self._styles = RunStyles(part, package.language)
        self._style_names = style_names
        self._references = ReferenceSections()
        self._drop_caps: dict[XmlNode, XmlNode] = {}  # Each frame by the paragraph that it begins.
        self.numbers_paragraphs = part.root.name != "w:numbering"

    def visit(self, node: XmlNode) -> None:
        if node.name == "w:p":
            self._read_paragraph(node)
            return
        for frame, following in pairwise(node.children):
            if frame.name == following.name == "w:p" and self._is_drop_cap(frame):
                self._drop_caps[following] = frame
        if node.name in LABELS:
            self.add_attributes(node, "w:val")
        elif node.name == "w:hyperlink":
            self.add_attributes(node, "w:tooltip")
        elif node.name == "v:textpath":  # A watermark.
            self.add_attributes(node, "string")
        elif node.name == "w:sdt" and not _shows_value(node):
            self._unbind(node)
        elif node.name == "w:altChunk":
            message = "An inserted file was not translated; save the document in Word first."
            self.package.parsing.warn("markup_misplaced", message, self.where)
        is_kept = node.name in DELETIONS or (node.name == "w:sdt" and _shows_value(node))
        if not is_kept and node.name != "w:rPr":
            super().visit(node)
        if node.name == "w:tbl" and node.children and self.package.direction:
            set_direction(self.part, node, self.package.direction)

    def _unbind(self, control: XmlNode) -> None:
        """Cuts a control with words off from its custom XML, from which Word would refill it."""
        part, properties = self.part, control.child("w:sdtPr")
        binding = properties and properties.child("w:dataBinding")
        if not (properties and binding) or properties.child("w:showingPlcHdr"):
            return
        texts = (part.text_of(node) for node in control.descendants() if node.name == "w:t")
        if part.get(binding, "w:storeItemID") not in PROPERTY_STORES and has_words("".join(texts)):
            part.replace(binding.start, binding.end, [])

    def _read_paragraph(self, paragraph: XmlNode) -> None:
        self.enter_paragraph(paragraph)
        if not (content := _content_of(paragraph)):
            return
        items = self._items(content)
        if self._is_reference(paragraph, text_in(items)):
            return
        if self.package.direction:
            set_direction(self.part, paragraph, self.package.direction)
        start, frame = content[0].start, self._drop_caps.pop(paragraph, None)
        if frame and has_words(text_in(items)) and not self._is_drop_cap(paragraph):
            # The two are one text. What ends the frame and starts the paragraph follows its letter.
            letter = _content_of(frame)
            between = self.part.edited(letter[-1].end, start)
            items.insert(0, Group([], self._items(letter), between, content="initial"))
            start = letter[0].start
        self.add_paragraph(start, content[-1].end, items)

    def _is_drop_cap(self, paragraph: XmlNode) -> bool:
        """Whether it is a frame that holds only the next paragraph's first letter."""
        properties = paragraph.child("w:pPr")
        frame = properties and properties.child("w:framePr")
        if self.part.get(frame, "w:dropCap") not in ("drop", "margin"):
            return False
        text = text_in(self._items(_content_of(paragraph)))
        return has_letters(text) and not has_words(text)

    def _is_reference(self, paragraph: XmlNode, text: str) -> bool:
        """Whether it is an entry in a list of references. It must be asked of each in turn."""
        properties = paragraph.child("w:pPr")
        style = self.part.get(properties and properties.child("w:pStyle"), "w:val")
        name = self._style_names.get(style, style)
        if heading := _HEADING_STYLE.fullmatch(name):
            self._references.enter_heading(int(heading[1]), text)
            return False
        return bool(_BIBLIOGRAPHY_STYLE.fullmatch(name)) or self._references.has_entry([text])

    def _items(self, nodes: list[XmlNode]) -> list[Item]:
        return join_fields(item for node in nodes for item in self._items_of(node))

    def _items_of(self, node: XmlNode) -> Iterator[Item | FieldPart]:
        part = self.part
        if node.name == "w:r":
            yield from self._items_of_run(node)
        elif node.name == "w:sdt" and _shows_value(node):
            yield Fixed(part.markup(node), "word")
        elif node.name in CONTAINERS and (content := _content_of(node)):
            opening = part.edited(node.start, content[0].start)
            closing = part.edited(content[-1].end, node.end)
            if node.name == "w:fldSimple":
                yield as_item(part.get(node, "w:instr"), opening, self._items(content), closing)
            else:
                yield Group(opening, self._items(content), closing)
        elif node.name.startswith("w:") and node.name.endswith(("Start", "End")):
            kind = node.name.removesuffix("Start").removesuffix("End")
            key = kind, part.get(node, "w:id")
            yield RangeEdge(part.markup(node), key, is_start=node.name.endswith("Start"))
        elif node.local_name in ("oMath", "oMathPara", "fldSimple"):
            yield Fixed(part.markup(node), "word")
        elif node.name not in DROPPED:
            yield Anchor(part.markup(node))

    def _items_of_run(self, run: XmlNode) -> Iterator[Item | FieldPart]:
        part, style, properties = self.part, self._styles.of(run), run.child("w:rPr")
        # All but text gets a run of its own, with these properties as they are.
        start = part.tag(run) + (part.written(properties) if properties else "")
        for node in run.children:
            if node.name == "w:t":
                # Word shows a line feed here as a space.
                yield run_or_symbols(part.text_of(node).replace("\n", " "), style)
            elif node.name == "w:noBreakHyphen":
                yield Run("-", style)
            elif node.name == "w:ruby" and (base := node.child("w:rubyBase")):
                yield from self._items(base.children)  # The reading is that of the source's word.
            elif node.name != "w:rPr" and node.name not in DROPPED:
                yield self._other_item(node, [start, *part.markup(node), part.end_tag(run)])

    def _other_item(self, node: XmlNode, markup: Skeleton) -> Item | FieldPart:
        if node.name == "w:fldChar":
            return FieldPart(markup, self.part.get(node, "w:fldCharType"))
        if node.name == "w:instrText":
            return FieldPart(markup, "code", self.part.text_of(node))
        if node.name in BREAKS:
            return Fixed(markup, "break")
        if node.name in SYMBOLS:
            return Fixed(markup, "word")
        if node.name == "w:drawing" and any(one.local_name == "inline" for one in node.children):
            return Fixed(markup, "picture")
        return Anchor(markup)  # The mark of a note or a comment, or a floating shape.


def _content_of(container: XmlNode) -> list[XmlNode]:
    return [node for node in container.children if node.name not in CONTAINER_PROPERTIES]


def _shows_value(control: XmlNode) -> bool:
    properties = control.child("w:sdtPr")
    return properties is not None and any(
        node.local_name in VALUE_CONTROLS for node in properties.children
    )
