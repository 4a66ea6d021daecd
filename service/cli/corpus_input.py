"""Reads a corpus line by line, from a file or a pipe of any size."""

import codecs
import hashlib
import os
import stat
from collections import deque
from functools import partial

from dragoman.service.concurrency import in_background
from dragoman.service.errors import TranslationError

CHUNK = 2**16
MOST_LINE = 2**20  # Bytes. Of a longer line only enough is kept to show that.
WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


class LineReader:
    """The lines behind a file descriptor. Only a line feed ends one, as for `wc -l`."""

    def __init__(self, descriptor: int, name: str) -> None:
        self.name = name
        self.count = 0  # Of the lines that were taken.
        self.position = 0  # About how many bytes they had.
        status = os.fstat(descriptor)
        is_file = stat.S_ISREG(status.st_mode)
        self.size = status.st_size if is_file else None
        self.mode = status.st_mode & 0o666 if is_file else 0o666
        self._descriptor = descriptor
        self._lines: deque[bytes] = deque()
        self._begun = b""  # A line whose end has not come yet.
        self._has_ended = False
        self._hash = hashlib.sha256()

    @property
    def digest(self) -> str:
        """The digest of the lines that were taken."""
        return self._hash.hexdigest()

    async def take(self, most: int) -> list[bytes]:
        """Returns up to so many lines, without their ends, and none once the input is over.

        It waits only for the first, so that a slow pipe is answered line by line.
        """
        while not self._lines and not self._has_ended:
            self._add(await in_background(partial(os.read, self._descriptor, CHUNK)))
        lines = [self._lines.popleft() for _ in range(min(most, len(self._lines)))]
        if lines and not self.count:
            if lines[0].startswith(WIDE_MARKS):
                raise TranslationError(
                    "invalid_request",
                    f"{self.name} is UTF-16 or UTF-32; convert it to UTF-8, as with iconv.",
                )
            lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
        self.count += len(lines)
        self.position += sum(map(len, lines)) + len(lines)
        lines = [line.removesuffix(b"\r") for line in lines]
        self._hash.update(b"".join(line + b"\n" for line in lines))
        return lines

    def _add(self, chunk: bytes) -> None:
        if not chunk:
            self._has_ended = True
            self._lines.extend([self._begun] if self._begun else [])
            return
        first, *others = chunk.split(b"\n")
        *whole, self._begun = (self._begun + first)[: MOST_LINE + 8], *others
        self._lines.extend(whole)


def text_of(line: bytes) -> str:
    """Decodes a line, or raises the reason why it cannot be translated."""
    if len(line) > MOST_LINE:
        raise TranslationError("too_large", "It has over 1 MB; split it.")
    if b"\0" in line:
        raise TranslationError("invalid_request", "It has zero bytes, as UTF-16 does.")
    try:
        return line.decode()
    except UnicodeDecodeError:
        raise TranslationError("invalid_request", "It is not UTF-8.") from None
