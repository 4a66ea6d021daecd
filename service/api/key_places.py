"""Finds a request's key without parsing the rest of it, which is costly."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from urllib.parse import unquote_plus

from fastapi import Request

from dragoman.service.api.decoding import body_kind

# For each kind of body, the field and its value. The value is optional, so that every
# occurrence of the field counts, and a search soon ends.
MAX_OCCURRENCES = 4
_FORM = rb"(?:\A|\A\xef\xbb\xbf|&)%b=([^&]{0,4096})"
_JSON = rb'"%b"\s{0,99}+:\s{0,99}+("(?:[^"\\]|\\.){0,4096}+"|[-\d.]{1,99})?'
_MULTIPART = (
    rb'\r\n(?i:content-disposition:[^\r\n]{0,200}?[; ]name)="?%b"?(?=[;\r])'
    rb"(?:[^\r\n]{0,200}\r\n(?:[^\r\n]{1,200}\r\n){0,8}\r\n([^\r]{0,4096}))?"
)


@dataclass(frozen=True, kw_only=True)
class KeyPlaces:
    scheme: str | None = None  # Of the Authorization header.
    field: str | None = None  # In the query string or the body.

    @property
    def advice(self) -> str:
        if self.scheme:
            return f"as Authorization: {self.scheme} KEY"
        return f"in the field {self.field}"

    def find_before_body(self, request: Request) -> list[str]:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if key and self.scheme and scheme.lower() == self.scheme.lower():
            return [key]
        return self._find_in_form(request.scope["query_string"]) if self.field else []

    def find_in_body(self, request: Request, content: bytearray) -> list[str]:
        """What may be the key: in JSON, a nested object can have a field of the same name."""
        kind = body_kind(request, content)
        if kind == "form":
            return self._find_in_form(content)
        if kind == "multipart":
            return self._search(_MULTIPART, content)
        keys = []
        for value in self._search(_JSON, content):
            with suppress(ValueError):
                keys.append(str(json.loads(value)))
        return keys

    def _find_in_form(self, form: bytes | bytearray) -> list[str]:
        return [unquote_plus(value) for value in self._search(_FORM, form)]

    def _search(self, pattern: bytes, content: bytes | bytearray) -> list[str]:
        name = (self.field or "").encode().replace(b"_", rb"(?:_|%5[Ff])")  # Some escape it.
        found = islice(re.finditer(pattern % name, content), MAX_OCCURRENCES)
        return [one[1].decode(errors="replace") for one in found if one[1]]
