"""Bytes to text, by one call to chardet. What could be read in several ways is refused."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import chardet
from chardet import EncodingEra
from chardet.registry import REGISTRY, lookup_encoding

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.languages.tags import language_of, named_language

Languages = Sequence[str | None]  # The tags of all that a file is in; None for an unknown one.

# A byte-order mark or their structure tells these from any encoding that a file declares.
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")
# What editors really save under these names, by chardet's name for each.
_SUPERSETS = {
    "ascii": "utf-8",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "shift_jis_2004": "cp932",
    "euc_kr": "cp949",
}
_IN_USE = EncodingEra.MODERN_WEB | EncodingEra.LEGACY_ISO

# How formats declare an encoding. The group is its name.
XML_DECLARATION = re.compile(rb"""\A\s{0,99}<\?xml[^>]{0,99}?encoding\s*=\s*["']([\w.:-]{1,40})""")
HTML_DECLARATION = re.compile(
    rb"(?is)\A(?><!--.*?(?:-->|\Z)|.){0,4096}?"  # Near the start, and in no comment.
    rb"""<meta\s[^<>]{0,200}?charset\s*=\s*["']?([\w.:-]{1,40})"""
)
GETTEXT_DECLARATION = re.compile(rb"Content-Type:[^\n]{0,99}?charset=([\w.:-]{1,40})")
_OTHER_XML_ENCODING = re.compile(
    r"""(?i)\A(\s{0,99}<\?xml[^>]{0,99}?encoding\s*=\s*["'])(?!utf-8["'])[\w.:-]+"""
)

# chardet's confidence in a code page counts this many times if it is made for the file's language.
# One that then comes within the margin of the best is plausible too. Both were chosen on Django's
# catalogues, from one line to a hundred, to misread next to none and refuse few.
_LANGUAGE_WEIGHT, _MARGIN = 8, 0.06
# Without the language, a few words prove little: the margin grows by this over the file's size.
_MARGIN_BYTES = 2
# Languages that chardet does not list, by one with the same code pages.
_WRITTEN_LIKE = {"af": "nl", "bs": "hr", "ca": "es", "eu": "es", "gl": "es", "nn": "nb"}
# Windows' code pages have displaced ISO's, except for Latin-2, whose letters lie elsewhere.
_DISPLACED_WEIGHT = 0.6
# No one types control characters of the upper half, or those for private use.
_NOT_TEXT = re.compile("[\x80-\x9f\ue000-\uf8ff]")
# Words of another code page amid English, which outweighs them in chardet's statistics:
# "Ìîñêâà" for "Москва", and "Wa³êsa" for "Wałęsa".
_GARBLED = re.compile(r"(?!(.)\1{3})[¡-ÿ]{4}|[ƒ†‡ˆŒ˜‹›]{2}|[A-Za-z][¡-¨¬¯±³¶¸¹¼-¿]{1,3}[a-zà-ÿ]")


class Decoded(NamedTuple):
    text: str
    encoding: str  # By Python's name for it.


def declared_in(content: bytes, declaration: re.Pattern[bytes]) -> str | None:
    """Returns the encoding that a file names, as it spells it."""
    found = declaration.search(content)
    return found[1].decode() if found and found[1] != b"CHARSET" else None  # A template's blank.


def read_declared(
    content: bytes, name: str, declared: str | None, is_literal: bool = False
) -> Decoded:
    """Decodes a file that is in Unicode or the `declared` encoding, or refuses it by its `name`.

    Unless it `is_literal`, that stands for the superset that editors save under its name.
    """
    codec = declared if is_literal else _codec(declared)
    encoding = _candidates(content, codec or "utf-8")[0]["encoding"] or codec or "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        if declared is None:
            cause = f"declares no encoding and is not UTF-8 at line {_line_of(error)}"
        elif codec is None:
            cause = f"declares the encoding {quoted(declared)}, which is not supported"
        else:
            cause = f"is not in the encoding {quoted(declared)} at line {_line_of(error)}"
        raise _refusal(name, cause) from None
    if "\0" in text:
        raise _refusal(name, "has zero bytes, as UTF-16 without a byte-order mark")
    return Decoded(text, encoding)


def read_exactly(content: bytes, name: str, declared: str | None) -> Decoded:
    """Decodes a file that will be written anew, where a wrong guess would destroy its text."""
    decoded, codec = read_declared(content, name, declared), _codec(declared)
    # A few words in a code page can be valid UTF-8, and a declaration can be out of date.
    if declared and decoded.encoding == "utf-8" and not (codec or "").startswith("utf"):
        with suppress(UnicodeDecodeError):
            if content.decode(codec or "iso8859-1") != decoded.text:
                cause = f"declares the encoding {quoted(declared)} but also reads as UTF-8"
                raise _refusal(name, cause, ", and declare that")
    return decoded


def read_undeclared(content: bytes, name: str, languages: Languages = ()) -> Decoded:
    """Decodes a file if all of its plausible encodings give one text, or else refuses it."""
    readings = _plausible_readings(content, languages)
    if (best := next(readings, None)) is None:
        raise _refusal(name, "is not text, or too short to tell its encoding")
    if best.encoding.startswith(("ascii", "utf", "iso2022")):  # Told by their structure.
        return best
    if line := _stray_line_in_utf_8(content):
        raise _refusal(name, f"looks like UTF-8, but has bytes of another encoding at line {line}")
    if garbled := _GARBLED.search(best.text):
        line = best.text.count("\n", 0, garbled.start()) + 1
        raise _refusal(name, f"is not UTF-8, and line {line} makes no sense in {best.encoding}")
    if rival := next((one for one in readings if one.text != best.text), None):
        cause = f"is not UTF-8, and could be in {best.encoding} or {rival.encoding}"
        is_unnamed = not all(map(named_language, languages))
        raise _refusal(name, cause, ", or name the source language" if is_unnamed else "")
    return best


def decode(content: bytes, name: str, languages: Languages = ()) -> str:
    """Returns the text of a file that declares no encoding."""
    return read_undeclared(content, name, languages).text


def read_text(path: Path, languages: Languages = ()) -> str:
    return decode(path.read_bytes(), str(path), languages)


def skim(content: bytes) -> str:
    """Decodes by the likeliest encoding, to look for markup, which is the same in any code page."""
    return content.decode(_candidates(content, None)[0]["encoding"] or "utf-8", errors="replace")


def encode_xml(text: str) -> bytes:
    """Encodes XML as UTF-8, and makes any declaration say so."""
    return _OTHER_XML_ENCODING.sub(r"\1UTF-8", text).encode()


def _codec(declared: str | None) -> str | None:
    name = lookup_encoding(declared) if declared else None
    return name and _SUPERSETS.get(name, name)


def _candidates(content: bytes, codec: str | None) -> list[chardet.DetectionDict]:
    """Ranks Unicode and the `codec`, or without one all encodings that are in use."""
    return chardet.detect_all(
        content,
        ignore_threshold=True,
        encoding_era=EncodingEra.ALL if codec else _IN_USE,
        include_encodings=(*UNICODE, codec) if codec else None,
        no_match_encoding=codec or "utf-8",
        max_bytes=len(content) + 1,
        compat_names=False,
    )


def _plausible_readings(content: bytes, languages: Languages) -> Iterator[Decoded]:
    """Yields the likeliest first."""
    scores = {
        encoding: found["confidence"] * _weight(encoding, languages)
        for found in _candidates(content, None)
        if (encoding := found["encoding"])
    }
    least = 0.0
    for encoding in sorted(scores, key=lambda one: -scores[one]):
        if scores[encoding] < least:
            return
        with suppress(UnicodeDecodeError):
            text = content.decode(encoding)
            if encoding.startswith("utf") or not _NOT_TEXT.search(text):
                is_expected = _weight(encoding, languages) > 1
                margin = _MARGIN + (0 if is_expected else _MARGIN_BYTES / (len(content) + 1))
                least = max(least, scores[encoding] - margin)
                yield Decoded(text, encoding)


def _weight(encoding: str, languages: Languages) -> float:
    """Tells how much likelier an encoding is than its bytes alone suggest."""
    known = REGISTRY[lookup_encoding(encoding) or "utf-8"]
    is_displaced = known.era is EncodingEra.LEGACY_ISO and encoding != "iso8859-2"
    weight = _DISPLACED_WEIGHT if is_displaced else 1
    tags = [tag for tag in languages if tag and named_language(tag)]
    if not tags or len(tags) < len(languages):
        return weight
    # Any code page can write English, so beside another language it tells nothing.
    needed = {_WRITTEN_LIKE.get(one, one) for one in map(language_of, tags)} - {"en"} or {"en"}
    return weight * (_LANGUAGE_WEIGHT if needed <= {*map(language_of, known.languages)} else 1)


def _stray_line_in_utf_8(content: bytes) -> int | None:
    """Finds the first line that is not UTF-8, in a file that has too much of it for chance."""
    try:
        content.decode()
    except UnicodeDecodeError as error:
        valid = content.decode(errors="ignore")
        characters = len(valid) - len(valid.encode("ascii", errors="ignore"))
        stray_bytes = len(content) - len(valid.encode())
        # Chance makes about one character for five stray bytes in GBK, and fewer in the others.
        return _line_of(error) if characters >= stray_bytes * 0.6 else None
    return None


def _line_of(error: UnicodeDecodeError) -> int:
    return error.object.count(b"\n", 0, error.start) + 1


def _refusal(name: str, cause: str, more_advice: str = "") -> TranslationError:
    return TranslationError("invalid_request", f"{name} {cause}; save it as UTF-8{more_advice}.")
