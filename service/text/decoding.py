"""Bytes to text."""

from charset_normalizer import from_bytes

from dragoman.service.errors import TranslationError


def decode(content: bytes, name: str) -> str:
    best = from_bytes(content).best()
    if best is None:
        raise TranslationError("invalid_request", f"{name} is not text; save it as UTF-8.")
    return str(best)
