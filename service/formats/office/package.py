"""What all formats of zipped XML share: a reader edits some parts, and the others are copied."""

import re
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import ClassVar, Literal, NamedTuple, Self, TypeAlias
from xml.parsers import expat

import langcodes

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.charsets import (
    XML_DECLARATION,
    declared_in,
    encode_xml,
    read_declared,
)
from dragoman.service.formats.format import Source
from dragoman.service.formats.markup.xml_tree import (
    XmlNode,
    XmlTree,
    enclose,
    split_end,
    with_valid_characters,
    without_tags,
)
from dragoman.service.formats.office.archive import Archive, damaged, repack
from dragoman.service.formats.skeleton import Edit, Parsing, Skeleton, Slot, Writing, edited

_TRANSITIONAL = "http://schemas.openxmlformats.org"
_STRICT = "http://purl.oclc.org/ooxml"
_MICROSOFT = "http://schemas.microsoft.com/office"
_ODF = "urn:oasis:names:tc:opendocument:xmlns"

# Office Open XML has two addresses for each of these.
_OOXML = {
    "a": ("drawingml", "main"),
    "c": ("drawingml", "chart"),
    "p": ("presentationml", "main"),
    "r": ("officeDocument", "relationships"),
    "w": ("wordprocessingml", "main"),
    "x": ("spreadsheetml", "main"),
}
ADDRESSES = {
    **{prefix: f"{_TRANSITIONAL}/{area}/2006/{name}" for prefix, (area, name) in _OOXML.items()},
    **{
        name: f"{_ODF}:{name}:1.0"
        for name in ("manifest", "office", "presentation", "style", "table", "text")
    },
    "dc": "http://purl.org/dc/elements/1.1/",
    "draw": f"{_ODF}:drawing:1.0",
    "fo": f"{_ODF}:xsl-fo-compatible:1.0",
    "svg": f"{_ODF}:svg-compatible:1.0",
    "threads": f"{_MICROSOFT}/spreadsheetml/2018/threadedcomments",
    "v": "urn:schemas-microsoft-com:vml",
    "xlink": "http://www.w3.org/1999/xlink",
}
# The prefix by which our code names each namespace.
PREFIXES = {address: prefix for prefix, address in ADDRESSES.items()} | {
    f"{_STRICT}/{area}/{name}": prefix for prefix, (area, name) in _OOXML.items()
}


RIGHT_TO_LEFT_SCRIPTS = {"Adlm", "Arab", "Hebr", "Nkoo", "Rohg", "Syrc", "Thaa"}
EAST_ASIAN_SCRIPTS = {"Hans", "Hant", "Jpan", "Kore"}
COMPLEX_SCRIPTS = RIGHT_TO_LEFT_SCRIPTS | {
    *("Beng", "Deva", "Gujr", "Guru", "Khmr", "Knda", "Laoo", "Mlym"),
    *("Mymr", "Orya", "Sinh", "Taml", "Telu", "Thai", "Tibt"),
}
# The blocks of those scripts.
_RIGHT_TO_LEFT_WORD = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U0001e900-\U0001e95f]+")

TextDirection: TypeAlias = Literal["rtl", "ltr"]

# Editors write about ten tags around each stretch of text, and most are only passed over.
TAGS_PER_TOKEN = 3

# Passages go to the HTTP process, whose memory has no cap. This is what a request's body holds.
MAX_CHARACTERS = 10_000_000
_SIGNATURES = re.compile(r"_xmlsignatures/[^/]+\.xml|meta-inf/(?:document)?signatures\.xml")


class DocumentLanguage(NamedTuple):
    """A language, in the terms in which documents state one."""

    code: str
    script: str | None  # Only if the code and the region do not imply it.
    region: str | None
    # Editors keep a language, a font and a size for each of these kinds of script.
    kind: Literal["western", "asian", "complex"]
    is_right_to_left: bool

    @classmethod
    def of(cls, tag: str) -> Self:
        """Reads a tag, and fills in the likeliest region, which spelling checkers need."""
        full = langcodes.Language.get(tag).maximize()
        code, script = full.language or tag, full.script
        region = full.territory if (full.territory or "").isalpha() else None
        usual_script = langcodes.Language.make(code, territory=region).maximize().script
        kind: Literal["western", "asian", "complex"] = "western"
        if script in EAST_ASIAN_SCRIPTS:
            kind = "asian"
        elif script in COMPLEX_SCRIPTS:
            kind = "complex"
        own_script = None if script == usual_script else script
        return cls(code, own_script, region, kind, script in RIGHT_TO_LEFT_SCRIPTS)

    @property
    def tag(self) -> str:
        return "-".join(filter(None, (self.code, self.script, self.region)))


def runs_right_to_left(xml: str) -> bool:
    """Tells whether most of the text in this XML runs from right to left."""
    if not _RIGHT_TO_LEFT_WORD.search(xml):
        return False
    text = without_tags(xml)
    others = _RIGHT_TO_LEFT_WORD.sub("", text)
    return len(text) - len(others) > sum(map(str.isalpha, others))


class Part(XmlTree):
    """An XML file within a document's archive, and the edits that have been made to it."""

    PREFIXES = PREFIXES

    def __init__(
        self, name: str, text: str, parsing: Parsing, unparsed: tuple[int, int] = (0, 0)
    ) -> None:
        parsing.count_tokens((text.count("<") - text.count("<", *unparsed)) // TAGS_PER_TOKEN)
        super().__init__(name, text, parsing, unparsed)
        self.edits: list[Edit] = []  # In order, and none within another.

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
        """Puts markup first within the element, whose own tag must have no other edit."""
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
        """Replaces a range, which must not be empty, and any earlier edits within it."""
        self.edits[self._edits_within(start, end)] = [Edit(start, end, replacement)]

    def edited(self, start: int, end: int) -> Skeleton:
        """Returns a range with the edits that have been made within it."""
        return edited(self.text, self.edits[self._edits_within(start, end)], start, end)

    def markup(self, node: XmlNode) -> Skeleton:
        """Returns a whole element with the edits that have been made within it."""
        return self.edited(node.start, node.end)

    def _edits_within(self, start: int, end: int) -> slice:
        key = attrgetter("start")
        return slice(*(bisect_left(self.edits, edge, key=key) for edge in (start, end)))


class EditedArchive(NamedTuple):
    content: bytes
    skeletons: dict[str, Skeleton]
    embedded: dict[str, "EditedArchive"]

    def write(self, writing: Writing) -> bytes:
        parts = {
            name: encode_xml(with_valid_characters(writing.fill(skeleton)))
            for name, skeleton in self.skeletons.items()
        }
        parts |= {name: archive.write(writing) for name, archive in self.embedded.items()}
        return repack(self.content, parts) if parts else self.content


class Package:
    """A document while it is read."""

    def __init__(self, archive: Archive, parsing: Parsing) -> None:
        self.archive = archive
        self.parsing = parsing
        self.language = DocumentLanguage.of(parsing.target)
        self.skeletons: dict[str, Skeleton] = {}  # Of the parts that change.
        self.embedded: dict[str, EditedArchive] = {}  # Likewise, of those that are documents.
        # The direction to state, or None if both languages run from left to right.
        self.direction: TextDirection | None = "rtl" if self.language.is_right_to_left else None
        if self.direction is None and parsing.source:
            self.direction = "ltr" if DocumentLanguage.of(parsing.source).is_right_to_left else None

    def read(self, name: str) -> str:
        """Returns a part's text, and notes its direction if the source's language is unknown."""
        content = self.archive.read(name)
        encoding = declared_in(content, XML_DECLARATION) or "utf-8"
        try:
            text = read_declared(content, name, encoding).text
        except TranslationError:
            raise damaged(f"{quoted(name)} is not in the encoding {quoted(encoding)}") from None
        if self.direction is None and not self.parsing.source and runs_right_to_left(text):
            self.direction = "ltr"  # The source's language is detected only after parsing.
        return text

    def open(self, name: str) -> Part:
        return Part(name, self.read(name), self.parsing)

    def is_signed(self) -> bool:
        """Tells whether it has a signature. LibreOffice leaves an empty list of removed ones."""
        names = self.archive.matching(_SIGNATURES)
        return any(b"SignatureValue" in self.archive.read(name) for name in names)

    def save(self, part: Part) -> None:
        """Keeps the part's edits, if it has any, for writing."""
        if part.edits:
            self.skeletons[part.name] = part.edited(0, len(part.text))

    @property
    def edited(self) -> EditedArchive:
        return EditedArchive(self.archive.content, self.skeletons, self.embedded)


class _ParsedPackage(NamedTuple):
    archive: EditedArchive
    texts: list[str]  # Of the passages.


@dataclass(frozen=True)
class ZippedFormat:
    read: Callable[[Package], None]
    media_type: str
    takes_existing: ClassVar[bool] = False

    def parse(self, source: Source, parsing: Parsing) -> _ParsedPackage:
        assert isinstance(source.content, bytes)
        package = Package(Archive(source.content), parsing)
        self.read(package)
        texts = [passage.text for passage in parsing.passages]
        if sum(map(len, texts)) > MAX_CHARACTERS:
            message = f"A document holds at most {MAX_CHARACTERS} characters of text; split it."
            raise TranslationError("too_large", message)
        if texts and package.is_signed():
            message = "The digital signature does not hold for the translation; remove or renew it."
            parsing.warn("signature_invalid", message, "signature")
        return _ParsedPackage(package.edited, texts)

    def write(self, parsed: _ParsedPackage, writing: Writing) -> bytes:
        if [translation.text for translation in writing.translations] == parsed.texts:
            return parsed.archive.content
        return parsed.archive.write(writing)


def is_not(kind: str) -> TranslationError:
    """Returns the refusal of an archive that is another kind of document."""
    message = f"The file is a zip archive, but not {kind}; check its extension."
    return TranslationError("invalid_request", message)
