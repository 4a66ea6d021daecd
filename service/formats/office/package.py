"""What all formats of zipped XML share: a reader edits some parts, and the others are copied."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.charsets import (
    XML_DECLARATION,
    declared_in,
    encode_xml,
    read_declared,
)
from dragoman.service.formats.format import Source
from dragoman.service.formats.markup.xml_tree import with_valid_characters
from dragoman.service.formats.office.archive import Archive, damaged, repack
from dragoman.service.formats.office.language import Direction, Language, runs_right_to_left
from dragoman.service.formats.office.part import Part
from dragoman.service.formats.skeleton import Parsing, Skeleton, Writing

# Passages go to the HTTP process, whose memory has no cap. This is what a request's body holds.
MAX_CHARACTERS = 10_000_000
_SIGNATURES = re.compile(r"_xmlsignatures/[^/]+\.xml|meta-inf/(?:document)?signatures\.xml")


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
        self.language = Language.of(parsing.target)
        self.skeletons: dict[str, Skeleton] = {}  # Of the parts that change.
        self.embedded: dict[str, EditedArchive] = {}  # Likewise, of those that are documents.
        # The direction to state, or None if both languages run from left to right.
        self.direction: Direction | None = "rtl" if self.language.is_right_to_left else None
        if self.direction is None and parsing.source:
            self.direction = "ltr" if Language.of(parsing.source).is_right_to_left else None

    def read(self, name: str) -> str:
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
        """LibreOffice leaves an empty list behind when a signature is removed."""
        names = self.archive.matching(_SIGNATURES)
        return any(b"SignatureValue" in self.archive.read(name) for name in names)

    def save(self, part: Part) -> None:
        if part.is_edited:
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
    message = f"The file is a zip archive, but not {kind}; check its extension."
    return TranslationError("invalid_request", message)
