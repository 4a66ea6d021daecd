"""EPUB 2 and 3: the chapters, both kinds of contents, and the book's title and language."""

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.markup.html import parse_xhtml
from dragoman.service.formats.markup.tokens import html_tokens
from dragoman.service.formats.markup.xml_tree import XmlNode, attributes_of, with_attributes
from dragoman.service.formats.office.archive import damaged
from dragoman.service.formats.office.package import Package, Part, is_not
from dragoman.service.formats.office.reader import LONGEST_PLACE, PartReader
from dragoman.service.formats.skeleton import Edit, edited_text

CHAPTER_TYPES = ("application/xhtml+xml", "text/html")
CONTENTS_TYPE = "application/x-dtbncx+xml"
LANGUAGE_ATTRIBUTES = ("lang", "xml:lang")


def read_epub(package: Package) -> None:
    book = _open_book(package)
    encrypted = _encrypted_parts(package)
    languages = (book.text_of(one) for one in book.root.descendants("dc:language"))
    source = _primary(next(languages, ""))
    is_version_3 = not book.get(book.root, "version").startswith(("1", "2"))
    for name, media_type in _text_parts(package, book).items():
        if name in encrypted:
            message = "The book is encrypted (DRM); only a copy without that can be translated."
            raise TranslationError("invalid_request", message)
        if media_type == CONTENTS_TYPE:
            _ContentsReader(package, package.open(name), "contents").read()
        else:
            _read_chapter(package, name, source, is_version_3)
    _BookReader(package, book, is_version_3).read()


def _open_book(package: Package) -> Part:
    """Opens the part that lists all others."""
    if name := package.archive.find("META-INF/container.xml"):
        container = package.open(name)
        for node in container.root.descendants():
            if book := package.archive.find(container.get(node, "full-path")):
                return package.open(book)
    raise is_not("an EPUB book")


def _encrypted_parts(package: Package) -> set[str | None]:
    """Returns the encrypted parts. Fonts often are, even in a book that is free to copy."""
    if not (name := package.archive.find("META-INF/encryption.xml")):
        return set()
    part = package.open(name)
    return {package.archive.find(part.get(node, "URI")) for node in part.root.descendants()}


def _text_parts(package: Package, book: Part) -> dict[str, str]:
    """Returns their media types by name, in the order of reading, which detection relies on."""
    nodes = list(book.root.descendants())
    spine = [book.get(node, "idref") for node in nodes if node.local_name == "itemref"]
    order = {identifier: index for index, identifier in enumerate(spine)}
    items = [book.attributes(node) for node in nodes if node.local_name == "item"]
    parts = {}
    for item in sorted(items, key=lambda item: order.get(item.get("id", ""), len(spine))):
        address, media_type = item.get("href", ""), item.get("media-type", "")
        if media_type not in (*CHAPTER_TYPES, CONTENTS_TYPE):
            continue
        if name := package.archive.find(address.partition("#")[0], book.name):
            parts[name] = media_type
        elif item.get("id") in order:
            raise damaged(f"its chapter {quoted(address)} is missing")
    return parts


def _read_chapter(package: Package, name: str, source: str, is_version_3: bool) -> None:
    parsing, text = package.parsing, package.read(name)
    parsing.count_tokens(text.count("<") + text.count("&"))
    before = len(parsing.passages)
    skeleton = parse_xhtml(
        _with_language(text, package, source, is_version_3), parsing, name[-LONGEST_PLACE:]
    )
    if len(parsing.passages) > before:
        package.skeletons[name] = skeleton


def _with_language(text: str, package: Package, source: str, is_version_3: bool) -> str:
    """Sets a chapter's language and direction. A quotation in a third language keeps its mark."""
    target, direction = package.parsing.target, package.direction
    edits = []
    for kind, start, end, name in html_tokens(text):
        if kind != "open":
            continue
        values = dict(attributes_of(tag := text[start:end]))
        is_whole = name in ("html", "body")
        changes = {
            key: target
            for key in LANGUAGE_ATTRIBUTES
            if key in values and (is_whole or _primary(values[key]) == source)
        }
        if name == "html":  # XHTML 1.1 has no `lang`.
            changes |= dict.fromkeys(LANGUAGE_ATTRIBUTES if is_version_3 else ["xml:lang"], target)
        if direction and (name == "html" or ("dir" in values and name != "bdo")):
            changes["dir"] = direction
        if changes:
            edits.append(Edit(start, end, [with_attributes(tag, changes)]))
    return edited_text(text, edits)


def _primary(language: str) -> str:
    return language.strip().lower().partition("-")[0]


class _ContentsReader(PartReader):
    """Reads the contents of EPUB 2. Those of EPUB 3 are a chapter."""

    def visit(self, node: XmlNode) -> None:
        if self.part.get(node, "xml:lang"):
            self.part.set_attributes(node, {"xml:lang": self.package.parsing.target})
        if node.local_name == "text":
            self.add_label(node)
        elif node.local_name not in ("docAuthor", "pageTarget"):
            super().visit(node)


class _BookReader(PartReader):
    def __init__(self, package: Package, part: Part, is_version_3: bool) -> None:
        super().__init__(package, part, "properties")
        self._is_version_3 = is_version_3
        self._has_set_language = False

    def read(self) -> None:
        self.visit(self.part.root)
        self.package.save(self.part)  # The language is set even if the title has no words.

    def visit(self, node: XmlNode) -> None:
        part, target, direction = self.part, self.package.parsing.target, self.package.direction
        is_text = node.name in ("dc:title", "dc:description")
        if (is_text or node is part.root) and part.get(node, "xml:lang"):
            part.set_attributes(node, {"xml:lang": target})
        if is_text:
            self.add_label(node)
        elif node.name == "dc:language" and part.text_of(node) and not self._has_set_language:
            part.replace(node.inner_start, node.inner_end, [target])
            self._has_set_language = True
        elif node.local_name == "reference":
            self.add_attributes(node, "title")
        elif node.local_name == "spine" and direction and self._is_version_3:
            part.set_attributes(node, {"page-progression-direction": direction})
        super().visit(node)
