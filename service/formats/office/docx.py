"""Word's documents: their paragraphs, their fields, and the properties that state a language.

Word refuses a file whose properties are not in the order of its schema.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from dragoman.service.formats.markup.xml_tree import XmlNode, enclose
from dragoman.service.formats.office.chart_data import drawings_with_data
from dragoman.service.formats.office.drawing import DrawingReader
from dragoman.service.formats.office.items import (
    Anchor,
    Fixed,
    Item,
    ItemGroup,
    RangeEdge,
    Style,
    TextRun,
    has_words,
    markup_of,
    run_or_symbols,
    runs_in,
    text_in,
)
from dragoman.service.formats.office.package import DocumentLanguage, Package, Part, TextDirection
from dragoman.service.formats.office.reader import Relationships
from dragoman.service.formats.skeleton import Skeleton, has_letters
from dragoman.service.text.citations import ReferenceSections


def _names(listed: str) -> frozenset[str]:
    return frozenset(f"w:{name}" for name in listed.split())


TEXT_PARTS = ("header", "footer", "footnotes", "endnotes", "comments", "numbering")
LABELS = _names("tblCaption tblDescription lvlText")  # The last is a list's, as "Article %1".
DELETIONS = _names("del moveFrom")
CONTAINERS = _names("hyperlink ins moveTo smartTag customXml dir bdo sdt sdtContent fldSimple")
CONTAINER_PROPERTIES = _names("pPr smartTagPr customXmlPr sdtPr sdtEndPr fldData")
BREAKS = _names("br cr tab ptab")
SYMBOLS = _names("sym pgNum object dayShort dayLong monthShort monthLong yearShort yearLong")
# What Word works out again, and what has no place within a translated word.
DROPPED = _names("proofErr lastRenderedPageBreak softHyphen")
# Content controls that show a value, which must match a list or a format.
VALUE_CONTROLS = {"checkbox", "citation", "comboBox", "date", "dropDownList", "equation"}
# The document's own properties. Their title and subject are translated, and the others are names.
PROPERTY_STORES = (
    "{6C3C8BC8-F283-45AE-878A-BAB7291924A1}",
    "{6668398D-A668-4E3E-A5EB-62B293D839F1}",
)
# Styles by their names, which are English in every edition of Word. Their ids are not.
_BIBLIOGRAPHY_STYLE = re.compile(r"(?i)(?:endnote ?)?bibliography")
_HEADING_STYLE = re.compile(r"(?i)heading ?([1-9])")

# Fields whose results are the document's own words. Others show numbers, dates or names.
FIELDS_WITH_PROSE = {"HYPERLINK", "REF", "STYLEREF", "TOC", "INDEX", "TITLE", "SUBJECT", "FORMTEXT"}
INVISIBLE_FIELDS = {"XE", "TC", "TA", "RD", "SET", "PRIVATE"}  # Such as an entry for the index.

# For each kind of properties, the schema's order up to the last one that is set here.
_ORDERS = {
    "rPr": "rStyle rFonts b bCs i iCs caps smallCaps strike dstrike outline shadow emboss imprint "
    "noProof snapToGrid vanish webHidden color spacing w kern position sz szCs highlight u effect "
    "bdr shd fitText vertAlign rtl cs em lang",
    "pPr": "pStyle keepNext keepLines pageBreakBefore framePr widowControl numPr "
    "suppressLineNumbers pBdr shd tabs suppressAutoHyphens kinsoku wordWrap overflowPunct "
    "topLinePunct autoSpaceDE autoSpaceDN bidi",
    "tblPr": "tblStyle tblpPr tblOverlap bidiVisual",
}
RANKS = {
    kind: {f"w:{name}": rank for rank, name in enumerate(order.split())}
    for kind, order in _ORDERS.items()
}
LANGUAGE_ATTRIBUTES = {"western": "w:val", "asian": "w:eastAsia", "complex": "w:bidi"}
FOR_COMPLEX_SCRIPTS = {"w:b": "bCs", "w:i": "iCs", "w:sz": "szCs"}
# These say which script the source was in, or hold the spelling checker back.
SOURCE_PROPERTIES = dict.fromkeys(("rtl", "cs", "noProof"), "")
_LARGE_SIZE = re.compile(r"4[89]|[5-9]\d|\d{3,}")  # In half points, so from 24 pt.
_REVISION_ID = re.compile(r"""\s[^\s=:]++:rsid\w*+=(?:"[^"]*+"|'[^']*+')""")


class FieldPart(NamedTuple):
    """A run that is a field's beginning, code, separator or end. Its result precedes the end."""

    markup: Skeleton
    kind: str  # "begin", "code", "separate" or "end".
    code: str = ""


@dataclass
class _OpenField:
    opening: Skeleton  # Up to its result.
    code: list[str] = field(default_factory=list)
    result: list[Item] | None = None  # None before the separator.


def join_fields(found: Iterable[Item | FieldPart]) -> list[Item]:
    """Makes one item of each field's runs. Fields nest, and some span many paragraphs.

    A part whose field begins or ends elsewhere becomes a break, which no word crosses.
    """
    items: list[Item] = []
    path: list[_OpenField] = []

    def add(item: Item) -> None:
        if not path:
            items.append(item)
        elif path[-1].result is None:
            path[-1].opening += markup_of([item])
        else:
            path[-1].result.append(item)

    for item in found:
        if not isinstance(item, FieldPart):
            add(item)
        elif item.kind == "begin":
            path.append(_OpenField([*item.markup]))
        elif path and item.kind == "end":
            ended = path.pop()
            add(as_item("".join(ended.code), ended.opening, ended.result or [], item.markup))
        elif path and path[-1].result is None:
            path[-1].opening += item.markup
            path[-1].code.append(item.code)
            path[-1].result = [] if item.kind == "separate" else None
        else:
            add(Fixed(item.markup, "break"))
    for unended in path:
        items += [Fixed(unended.opening, "break"), *(unended.result or ())]
    return items


def as_item(code: str, opening: Skeleton, result: list[Item], closing: Skeleton) -> Item:
    """Makes an item of a whole field. Its code says whether its result is translated."""
    name = "".join(code.upper().split()[:1])
    if name in FIELDS_WITH_PROSE and any(has_letters(run.text) for run in runs_in(result)):
        return ItemGroup(opening, result, closing)
    markup = [*opening, *markup_of(result), *closing]
    return Fixed(markup, "word") if result or name not in INVISIBLE_FIELDS else Anchor(markup)


class RunStyles:
    """The styles of one part's runs, in the target's language. Thousands of runs have few."""

    def __init__(self, part: Part, language: DocumentLanguage) -> None:
        self._part = part
        self._language = language
        self._known: dict[tuple[str, str], Style] = {}

    def of(self, run: XmlNode) -> Style:
        properties = run.child("w:rPr")
        tag = _REVISION_ID.sub("", self._part.tag(run))
        key = tag, self._part.written(properties) if properties else ""
        if key not in self._known:
            self._known[key] = self._build(run, tag, properties)
        return self._known[key]

    def _build(self, run: XmlNode, tag: str, properties: XmlNode | None) -> Style:
        part, language = self._part, self._language
        own = {node.name: node for node in properties.children} if properties else {}
        stated = {LANGUAGE_ATTRIBUTES[language.kind]: language.tag}
        changes = SOURCE_PROPERTIES | {"lang": part.new_tag(run, "lang", stated)}
        if (fonts := own.get("w:rFonts")) and part.attributes(fonts).keys() <= {"w:hint"}:
            changes["rFonts"] = ""
        for name, twin in FOR_COMPLEX_SCRIPTS.items():
            if name in own and language.kind == "complex":
                value = part.get(own[name], "w:val") or None
                changes[twin] = part.new_tag(run, twin, {"w:val": value})
        text = part.name_beside(run, "t")

        def before(changes: dict[str, str]) -> str:
            return f'{tag}{_changed(part, run, changes)}<{text} xml:space="preserve">'

        is_shifted = part.get(own.get("w:vertAlign"), "w:val") in ("superscript", "subscript")
        font = part.get(fonts, "w:ascii")
        style = Style(before(changes), f"</{text}>{part.end_tag(run)}", is_shifted, font)
        size = part.get(own.get("w:sz"), "w:val")
        style = style._replace(is_large=_LARGE_SIZE.fullmatch(size) is not None)
        if not language.is_right_to_left:
            return style
        marked = before(changes | {"rtl": part.new_tag(run, "rtl", {})})
        return style._replace(before=marked, before_latin=style.before)


def set_direction(part: Part, owner: XmlNode, direction: TextDirection) -> None:
    """Sets a paragraph's or table's direction; left to right too, as a style may differ."""
    kind, switch = ("pPr", "bidi") if owner.name == "w:p" else ("tblPr", "bidiVisual")
    element = part.new_tag(owner, switch, {"w:val": None if direction == "rtl" else "0"})
    properties = owner.child(f"w:{kind}")
    if properties is None:
        part.prepend(owner, enclose(part.new_tag(owner, kind, {}), element))
        return
    # Only this one element is put in, as others, such as a table's caption, have edits.
    ranks = RANKS[kind]
    earlier = properties.all(*ranks)
    if own := properties.child(f"w:{switch}"):
        part.replace(own.start, own.end, [element])
    elif earlier:
        part.replace(earlier[-1].start, earlier[-1].end, [part.written(earlier[-1]), element])
    else:
        part.prepend(properties, element)


def _changed(part: Part, run: XmlNode, changes: dict[str, str]) -> str:
    """Writes the run's properties with these elements, by local name, in place of its own."""
    properties, ranks = run.child("w:rPr"), RANKS["rPr"]
    changes = {f"w:{name}": element for name, element in changes.items()}
    elements = [
        (node.name, part.written(node))
        for node in (properties.children if properties else ())
        if node.name not in changes
    ]
    elements = sorted([*elements, *changes.items()], key=lambda one: ranks.get(one[0], len(ranks)))
    tag = part.tag(properties) if properties else part.new_tag(run, "rPr", {})
    return enclose(tag, "".join(element for _, element in elements))


def read_docx(package: Package) -> None:
    related = Relationships(package)
    drawings = drawings_with_data(related)
    main = related.open_main("w:document", "a Word document")
    styles = related.of(main.name, "styles")
    style_names = _style_names(package.open(styles[0].target)) if styles else {}
    _WordReader(package, main, "", style_names).read()
    related.read_related(main.name, drawings, "a chart or diagram")
    for _, _, name in related.of(main.name, *TEXT_PARTS):
        if related.is_first_visit(name):
            place = PurePosixPath(name).stem  # As "header2" or "footnotes".
            _WordReader(package, package.open(name), place, style_names).read()
            related.read_related(name, drawings, place)
    related.read_properties()


def _style_names(styles: Part) -> dict[str, str]:
    nodes = styles.root.children
    return {styles.get(one, "w:styleId"): styles.get(one.child("w:name"), "w:val") for one in nodes}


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
        texts = (part.text_of(node) for node in control.descendants("w:t"))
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
            items.insert(0, ItemGroup([], self._items(letter), between, content="initial"))
            start = letter[0].start
        self.add_paragraph(start, content[-1].end, items)

    def _is_drop_cap(self, paragraph: XmlNode) -> bool:
        """Tells whether it is a frame that holds only the next paragraph's first letter."""
        properties = paragraph.child("w:pPr")
        frame = properties and properties.child("w:framePr")
        if self.part.get(frame, "w:dropCap") not in ("drop", "margin"):
            return False
        text = text_in(self._items(_content_of(paragraph)))
        return has_letters(text) and not has_words(text)

    def _is_reference(self, paragraph: XmlNode, text: str) -> bool:
        """Tells whether it is an entry in a list of references. Each must be asked in turn."""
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
                yield ItemGroup(opening, self._items(content), closing)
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
                yield TextRun("-", style)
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
