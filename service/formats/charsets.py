"""Bytes to text."""

from pathlib import Path

import chardet

from dragoman.service.errors import TranslationError


def decode(content: bytes, name: str) -> str:
    found = chardet.detect(
        content, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(content) + 1
    )
    try:
        return content.decode(found["encoding"] or "utf-8")
    except (UnicodeDecodeError, LookupError):
        raise TranslationError(
            "invalid_request", f"{name} is not text; save it as UTF-8."
        ) from None


def read_text(path: Path) -> str:
    return decode(path.read_bytes(), str(path))
