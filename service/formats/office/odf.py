"""OpenDocument's texts and presentations."""

import re
from collections.abc import Iterator
from functools import partial
from urllib.parse import quote, unquote

from dragoman.service.formats.markup.xml_tree import XmlNode, escape, read_text
from dragoman.service.formats.office.archive import has_password
from dragoman.service.formats.office.items import (
    Anchor,
    Fixed,
    Item,
    ItemGroup,
    RangeEdge,
    Style,
    TextRun,
    has_words,
    run_or_symbols,
)
from dragoman.service.formats.office.odf_styles import Alignments, AutomaticStyles, StyleName
from dragoman.service.formats.office.package import Package, Part, is_not
from dragoman.service.formats.office.reader import PartReader, PropertiesReader

LABELS = {
    *("svg:title", "svg:desc", "text:index-title-template"),
    *("presentation:header-decl", "presentation:footer-decl"),
}
NUMBERINGS = {"text:outline-level-style", "text:list-level-style-number"}  # As "Chapter 1".
CONTAINERS = {"text:a", "text:meta"}
# Fields whose results are the document's own words, if they are not set to show a number.
FIELDS_WITH_PROSE = {
    *("text:bookmark-ref", "text:reference-ref", "text:sequence-ref"),
    *("text:chapter", "text:title", "text:subject", "text:text-input", "text:placeholder"),
}
ANCHORS = {
    *("text:note", "text:bookmark", "text:reference-mark", "text:change", "text:number"),
    *("text:toc-mark", "text:alphabetical-index-mark", "text:user-index-mark"),
}
RANGE_NAMES = ("text:name", "text:id", "text:change-id", "office:name")
CHART_TYPE = "application/vnd.oasis.opendocument.chart"
MOST_SPACES = 100  # More in one element are not spelled out.
_TO_HEADING = re.compile(r"#(?P<number>(?:\d++\.)*+)(?P<words>.+)\|outline")
_WHITESPACE = re.compile(r"[ \t\r\n]+")
_FURTHER_SPACES = re.compile(r"(?<= ) +")


def read_odf(package: Package) -> None:
    archive = package.archive
    charts = _read_manifest(package)
    content = archive.find("content.xml")
    if not content or not (part := package.open(content)).root.child("office:body"):
        raise is_not("an OpenDocument file")
    if name := archive.find("styles.xml"):
        styles = package.open(name)
        _OdfReader(package, part, "", Alignments(styles, part)).read()
        _OdfReader(package, styles, "page styles", Alignments(styles)).read()
    else:
        _OdfReader(package, part, "", Alignments(part)).read()
    for name in charts:
        chart = package.open(name)
        _OdfReader(package, chart, "a chart", Alignments(chart)).read()
    if properties := archive.find("meta.xml"):
        PropertiesReader(package, package.open(properties), "properties").read()


def _read_manifest(package: Package) -> list[str]:
    """Returns the parts that hold charts. Refuses an encrypted document."""
    if not (name := package.archive.find("META-INF/manifest.xml")):
        return []
    manifest = package.open(name)
    if any(manifest.root.descendants("manifest:encryption-data")):
        raise has_password()
    folders = (
        manifest.get(entry, "manifest:full-path")
        for entry in manifest.root.children
        if manifest.get(entry, "manifest:media-type") == CHART_TYPE
    )
    names = {package.archive.find(f"{folder}/content.xml") for folder in folders}
    return sorted(name for name in names if name and name != "content.xml")


class _OdfReader(PartReader):
    numbers_paragraphs = True

    def __init__(self, package: Package, part: Part, place: str, alignments: Alignments) -> None:
        super().__init__(package, part, place)
        self._alignments = alignments
        self._shape_style: StyleName = "", ""
        self._styles = AutomaticStyles(part, package.language, package.direction)
        self._plain = Style(
            "", "", escape=partial(_escape, part.spelled("text:s"), part.spelled("text:c"))
        )
        self._slides = 0
        # Where the paragraph that is being read has got to, which decides whether a space counts.
        self._is_after_space = self._is_at_start = True

    def finish(self) -> None:
        self._styles.write()

    def visit(self, node: XmlNode) -> None:
        if node.name == "draw:page":
            self._slides += 1
            self.place, self.numbers_paragraphs = f"slide {self._slides}", False
        elif node.name == "presentation:notes" and self._slides:
            self.place = f"slide {self._slides}, notes"
        elif node.name in ("text:a", "draw:a"):
            self._read_link(node)
        if node.name in ("text:p", "text:h"):
            self._read_paragraph(node)
        elif node.name in LABELS:
            self.add_label(node)
        elif node.name in NUMBERINGS:
            # LibreOffice states both again in an attribute of its own, which it would prefer.
            names = "style:num-prefix", "style:num-suffix"
            self.add_attributes(node, *names, without=("loext:num-list-format",))
        elif not self._is_kept(node):
            outer = self._shape_style
            self._shape_style = self._style_of_shape(node) or outer
            super().visit(node)
            self._shape_style = outer

    def _read_link(self, link: XmlNode) -> None:
        """Has its tip translated, and its address if that names a heading by its words."""
        slots = self.attribute_labels(link, "office:title")
        heading = _TO_HEADING.fullmatch(unquote(self.part.get(link, "xlink:href")))
        if heading and has_words(heading["words"]):
            # Equal passages get equal translations, so the link follows its heading.
            slots["xlink:href"] = self.label(heading["words"], partial(_address, heading["number"]))
        self.part.set_slots(link, slots)

    def _style_of_shape(self, node: XmlNode) -> StyleName | None:
        values = self.part.attributes(node) if node.name.startswith("draw:") else {}
        if name := values.get("presentation:style-name"):
            return "presentation", name
        return ("graphic", name) if (name := values.get("draw:style-name")) else None

    def _is_kept(self, node: XmlNode) -> bool:
        if node.name == "table:table-cell":
            values = self.part.attributes(node)
            return (
                "table:formula" in values or values.get("office:value-type", "string") != "string"
            )
        if node.name == "draw:frame":  # An empty one holds a prompt, which no slide shows.
            return self.part.get(node, "presentation:placeholder") == "true"
        return node.name == "text:tracked-changes"  # It holds the deleted text.

    def _read_paragraph(self, paragraph: XmlNode) -> None:
        part = self.part
        self.enter_paragraph(paragraph)
        if paragraph.inner_start == paragraph.inner_end:
            return
        self._is_after_space = self._is_at_start = True
        items = list(self._items(paragraph, self._plain))
        self.add_paragraph(paragraph.inner_start, paragraph.inner_end, items)
        style = part.get(paragraph, "text:style-name")
        alignment = self._alignments.mirrored(style, self._shape_style, self.package.direction)
        style = self._styles.for_paragraph(style, alignment)
        part.set_attributes(paragraph, {"text:style-name": style})

    def _items(self, parent: XmlNode, style: Style) -> Iterator[Item]:
        position = parent.inner_start
        for node in parent.children:
            yield from self._text(position, node.start, style)
            yield from self._items_of(node, style)
            position = node.end
        yield from self._text(position, parent.inner_end, style)

    def _text(self, start: int, end: int, style: Style) -> Iterator[Item]:
        """Yields the text between two tags. Whitespace collapses, even across tags."""
        text = _WHITESPACE.sub(" ", read_text(self.part.text[start:end]))
        if text := text.removeprefix(" ") if self._is_after_space else text:
            self._is_after_space, self._is_at_start = text.endswith(" "), False
            yield run_or_symbols(text, style)

    def _items_of(self, node: XmlNode, style: Style) -> Iterator[Item]:
        part, name = self.part, node.name
        if name == "text:span":
            yield from self._items(node, self._within_span(node, style))
        elif name in CONTAINERS or (name in FIELDS_WITH_PROSE and self._shows_words(node)):
            # Spans stay outside: a field may hold none, and on a slide a link is a field.
            opening = [style.before, *part.edited(node.start, node.inner_start)]
            closing = part.end_tag(node) + style.after
            yield ItemGroup(opening, list(self._items(node, self._plain)), [closing])
        elif name == "text:ruby" and (base := node.child("text:ruby-base")):
            yield from self._items(base, style)  # The reading is that of the source's word.
        elif name.endswith(("-start", "-end")) or name == "office:annotation":
            values = part.attributes(node)
            key = re.sub("-(start|end)$", "", name), "".join(values.get(n, "") for n in RANGE_NAMES)
            yield RangeEdge(part.markup(node), key, is_start=not name.endswith("-end"))
        elif name != "text:soft-page-break":  # The editor works these out again.
            yield self._other_item(node, style)

    def _other_item(self, node: XmlNode, style: Style) -> Item:
        part, name = self.part, node.name
        markup = [style.before, *part.markup(node), style.after]
        is_shape = name.startswith("draw:")
        if name in ANCHORS or (is_shape and part.get(node, "text:anchor-type") != "as-char"):
            return Anchor(markup)
        was_at_start = self._is_at_start
        self._is_after_space = self._is_at_start = False
        if name == "text:s":
            count = part.get(node, "text:c") or "1"
            is_few = count.isdecimal() and len(count) < 4 and int(count) <= MOST_SPACES
            # As plain text, a space that starts a paragraph would not count.
            if is_few and not was_at_start:
                return TextRun(" " * int(count), style)
        if name in ("text:s", "text:tab", "text:line-break"):
            return Fixed(markup, "break")
        return Fixed(markup, "picture" if is_shape else "word")

    def _shows_words(self, node: XmlNode) -> bool:
        shown = self.part.get(node, "text:reference-format") or self.part.get(node, "text:display")
        return shown in ("", "text", "name", "caption")

    def _within_span(self, span: XmlNode, outer: Style) -> Style:
        name = self._styles.for_span(self.part.get(span, "text:style-name"))
        if name is None or span.inner_start == span.end:
            return outer
        return outer._replace(
            before=outer.before + self.part.changed_tag(span, {"text:style-name": name or None}),
            after=self.part.end_tag(span) + outer.after,
            is_shifted=outer.is_shifted or self._styles.is_shifted(name),
            font=self._styles.font(name) or outer.font,
        )


def _escape(element: str, attribute: str, text: str) -> str:
    """Escapes a text. Of several spaces in a row, all but the first need an element."""
    return _FURTHER_SPACES.sub(
        lambda spaces: f'<{element} {attribute}="{len(spaces[0])}"/>', escape(text)
    )


def _address(number: str, words: str) -> str:
    return f"#{number}{quote(words)}|outline"
