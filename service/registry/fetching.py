"""Reads a file from the web or the disk, unpacking it if it is gzipped."""

import gzip
import zlib
from collections.abc import Iterator
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

from dragoman.model.errors import ModelError

SILENT_SECONDS = 20
CHUNK_BYTES = 2**16
GZIP_START = b"\x1f\x8b"


def read_url(url: str, limit: int, what: str) -> Iterator[bytes]:
    """At most `limit` bytes. An error names `what`, and no address or path, as clients see it."""
    try:
        with urlopen(url, timeout=SILENT_SECONDS) as response:
            is_packed = response.peek(2).startswith(GZIP_START)
            content = gzip.GzipFile(fileobj=response) if is_packed else response
            while chunk := content.read(CHUNK_BYTES):
                if (limit := limit - len(chunk)) < 0:
                    raise ValueError("a file is larger than it should be")
                yield chunk
            if getattr(response, "length", 0):  # Bytes that were announced and never came.
                raise EOFError
    except (OSError, EOFError, HTTPException, ValueError, zlib.error) as error:
        raise ModelError(f"{what} could not be downloaded ({_cause_of(error)}).") from None


def _cause_of(error: Exception) -> object:
    if isinstance(error, HTTPError):
        return f"HTTP {error.code}"
    if isinstance(error, EOFError):
        return "it was cut short"
    cause = error.reason if isinstance(error, URLError) else error
    return getattr(cause, "strerror", None) or cause
