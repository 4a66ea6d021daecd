"""API keys."""

import hashlib
import hmac
from collections.abc import Sequence

from dragoman.service.errors import MissingKeyError, TranslationError
from dragoman.service.formats.charsets import read_text
from dragoman.service.settings import Settings


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


class Keys:
    def __init__(self, settings: Settings) -> None:
        keys = list(settings.api_key)
        if path := settings.api_key_file:
            lines = (line.strip() for line in read_text(path).splitlines())
            if not (listed := [line for line in lines if line and not line.startswith("#")]):
                raise TranslationError("invalid_request", f"{path} holds no key; add one.")
            keys += listed
        if not all(key and key.isascii() and key.isprintable() and " " not in key for key in keys):
            raise TranslationError(
                "invalid_request", "An API key must be printable ASCII, not empty, without spaces."
            )
        # Digests are equally long, so comparing them does not even tell a key's length.
        self._digests = [_digest(key) for key in keys]

    @property
    def required(self) -> bool:
        return bool(self._digests)

    def identify(self, sent: Sequence[str], how: str) -> str:
        """The caller's tenant: a name for its key that is safe to keep."""
        if not any(sent):
            raise MissingKeyError("unauthorized", f"Send an API key {how}.")
        for key in sent:
            own = _digest(key.strip())
            matches = [hmac.compare_digest(own, digest) for digest in self._digests]
            if any(matches):
                return str(matches.index(True))
        raise TranslationError("unauthorized", "This API key is not known.")
