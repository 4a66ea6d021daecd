"""Reads a document's zip archive within limits, and packs it again with some parts replaced."""

import io
import posixpath
import re
import shutil
import struct
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from dragoman.service.errors import TranslationError, quoted

MAX_PARTS = 10_000
MAX_UNPACKED_MB = 500  # Of all parts. Pictures are copied in chunks, so they take time only.
MAX_READ_MB = 40  # Of the parts that are searched for text, which takes memory.
CHUNK = 2**20
PDF_ADVICE = (
    "A PDF holds placed letters and no paragraphs; translate the document that it was made from, "
    "or open it in Word and save it as .docx."
)

_DIRECTORY_ENTRY = b"PK\x01\x02"
_ENCRYPTED = 0x1  # Among an entry's flags.
# Office's container before 2007. Newer files use it to hold an encrypted archive.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")
# All that `zipfile` raises for bad bytes.
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    NotImplementedError,
    OverflowError,
    ValueError,
)


@dataclass
class _ArchiveTotals:
    """What counts towards the limits."""

    parts: int = 0
    unpacked: int = 0
    read: int = 0


class Archive:
    def __init__(self, content: bytes, totals: _ArchiveTotals | None = None) -> None:
        self.content = content
        # All the archives within this one share one more set of limits.
        self._totals, self._inner_totals = totals or _ArchiveTotals(), _ArchiveTotals()
        _check_kind(content)
        # Counted in the bytes, as listing a million parts would itself take seconds.
        self._totals.parts += content.count(_DIRECTORY_ENTRY)
        if self._totals.parts > MAX_PARTS:
            raise _too_large(f"{MAX_PARTS} parts")
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(content))
            self._check_entries(len(content))
        except _ZIP_ERRORS:
            raise damaged("its zip archive is cut short or has wrong bytes") from None
        # Some writers use another letter case for a part than for references to it, or backslashes.
        self._names = {name.lower().replace("\\", "/"): name for name in self._zip.namelist()}

    def find(self, address: str, base: str = "") -> str | None:
        """Finds the part that an address within the part `base` names; None for anything else."""
        path = posixpath.normpath(posixpath.join("/", posixpath.dirname(base), address))
        for name in (path.lstrip("/"), unquote(path).lstrip("/")):
            if name in self._zip.NameToInfo:
                return name
            if name.lower() in self._names:
                return self._names[name.lower()]
        return None

    def matching(self, pattern: re.Pattern[str]) -> list[str]:
        """Returns the names of the parts that match the pattern when in lower case."""
        return [name for key, name in self._names.items() if pattern.fullmatch(key)]

    def read(self, name: str) -> bytes:
        return self._read(name, self._totals)

    def inner(self, name: str) -> "Archive":
        """Opens a part that is an archive itself."""
        return Archive(self._read(name, self._inner_totals), self._inner_totals)

    def _read(self, name: str, totals: _ArchiveTotals) -> bytes:
        entry = self._zip.getinfo(name)
        totals.read += entry.file_size
        if totals.read > MAX_READ_MB * 2**20:
            raise _too_large(f"{MAX_READ_MB} MB of XML when unpacked")
        with self._zip.open(entry) as part:
            return part.read(entry.file_size)  # Without a size, it would unpack any surplus too.

    def _check_entries(self, size: int) -> None:
        entries = self._zip.infolist()
        if any(entry.flag_bits & _ENCRYPTED for entry in entries):
            raise has_password()
        self._totals.unpacked += sum(entry.file_size for entry in entries)
        if self._totals.unpacked > MAX_UNPACKED_MB * 2**20:
            raise _too_large(f"{MAX_UNPACKED_MB} MB when unpacked")
        names = {entry.filename for entry in entries} - {""}
        if len(names) < len(entries) or sum(entry.compress_size for entry in entries) > size:
            raise damaged("its parts overlap, or lack names of their own")
        for entry in entries:
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise damaged(f"{quoted(entry.filename)} is packed in a way that no editor uses")
            # Reading checks the checksum, so damage shows before any time goes into translating.
            with self._zip.open(entry) as part:
                while part.read(CHUNK):
                    pass


def repack(content: bytes, replaced: Mapping[str, bytes]) -> bytes:
    """Packs the archive again with some parts replaced.

    Parts keep their order and compression: ODF and EPUB need `mimetype` first and stored.
    """
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed, "w") as new:
        for entry in old.infolist():
            copy = zipfile.ZipInfo(entry.filename, entry.date_time)
            copy.compress_type = entry.compress_type
            copy.create_system, copy.external_attr = entry.create_system, entry.external_attr
            if entry.filename in replaced:
                new.writestr(copy, replaced[entry.filename])
                continue
            with old.open(entry) as source, new.open(copy, "w") as destination:
                shutil.copyfileobj(source, destination, CHUNK)
    return packed.getvalue()


def _check_kind(content: bytes) -> None:
    if content.startswith(_COMPOUND_FILE):
        if _ENCRYPTED_STREAM in content:
            raise has_password()
        message = (
            "This is an old .doc, .xls or .ppt file under a newer name; open it and save it as "
            ".docx, .xlsx or .pptx."
        )
        raise TranslationError("unsupported_format", message)
    if content.startswith(b"%PDF-"):
        raise TranslationError("unsupported_format", f"This is a PDF by another name. {PDF_ADVICE}")
    if not content.startswith(b"PK"):
        raise damaged("it is no zip archive" if content else "it is empty")


def damaged(cause: str) -> TranslationError:
    message = f"The document is damaged: {cause}. Open it in its editor and save it again."
    return TranslationError("invalid_request", message)


def has_password() -> TranslationError:
    message = "The document is protected by a password; save a copy without one."
    return TranslationError("invalid_request", message)


def _too_large(limit: str) -> TranslationError:
    return TranslationError("too_large", f"A document holds at most {limit}; split it.")
