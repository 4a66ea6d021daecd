"""Documents that repeat one piece of syntax, for which a parser's work must grow in proportion."""

import random
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import product
from typing import NamedTuple

from dragoman.service.errors import TranslationError
from dragoman.service.formats.format import Source
from dragoman.service.text.splitting import find_sentences
from tests.support.formats import convert, shout
from tests.support.office import bare_docx, field, odf, run
from tests.support.syntax import SYNTAXES

GROWTH = 10  # From the smaller input to the larger.
KINDS = [*SYNTAXES, ".docx", ".odt"]
CHARACTERS_PER_UNIT = 10  # What one of an Office document's repeated units counts as.
WORD_UNITS = {
    "paragraphs": run("Baba dibo.") + "</w:p><w:p>",
    "styles": run("Baba ") + run("dibo ", "<w:b/>"),
    "one word": run("a") + run("b", "<w:b/>"),
    "notes": run("Baba ") + '<w:r><w:footnoteReference w:id="2"/></w:r>',
    "bookmarks": '<w:bookmarkStart w:id="1"/>' + run("a ") + '<w:bookmarkEnd w:id="1"/>',
    "unended ranges": '<w:bookmarkStart w:id="1"/>' + run("a"),
    "fields": run("a ") + field("REF a", run("b")),
    "unended fields": '<w:r><w:fldChar w:fldCharType="begin"/></w:r>',
}


class GrowingDocument(NamedTuple):
    name: str
    of_size: Callable[[int], Source]  # In characters.


def source_in(kind, text, existing=None):
    """XML comes as a request's markup, which may be a fragment, and the rest as files."""
    return Source(kind, text if kind == "xml" else text.encode(), existing)


def process(source):
    """Parses, splits and writes a document. A text file may be refused; an archive is valid."""

    def model(passage):
        for _ in find_sentences(passage, "en", "paragraphs"):
            pass
        return shout(passage)

    if source.format in SYNTAXES:
        with suppress(TranslationError):
            convert(source, model)
    else:
        convert(source, model, target="ar")  # A change of direction makes the most edits.


def growing_documents(kind):
    if kind == ".odt":
        return [GrowingDocument("a style for each paragraph", _with_many_styles)]
    if kind == ".docx":
        units = [GrowingDocument(name, partial(_word, unit)) for name, unit in WORD_UNITS.items()]
        return [*units, GrowingDocument("one run of many lines", _one_run)]
    tokens, frames = SYNTAXES[kind]
    chance = random.Random(0)
    pairs = ["".join(chance.choices(tokens, k=2)) for _ in range(20)]
    return [
        GrowingDocument(f"{unit!r} after {frame[0][:40]!r}", partial(_text, kind, frame, unit))
        for frame, unit in product(frames, [*tokens, *pairs])
    ]


def _text(kind, frame, unit, size):
    return source_in(kind, frame[0] + unit * (size // len(unit)) + frame[1])


def _word(unit, size):
    return Source(".docx", bare_docx(unit * (size // CHARACTERS_PER_UNIT) + run("a")))


def _one_run(size):
    lines = "<w:t>a</w:t><w:br/>" * (size // CHARACTERS_PER_UNIT)
    return Source(".docx", bare_docx(f"<w:r>{lines}</w:r>"))


def _with_many_styles(size):
    count = size // CHARACTERS_PER_UNIT
    body = "".join(f'<text:p text:style-name="{n}">Baba</text:p>' for n in range(count))
    style = '<style:style style:name="{}" style:family="paragraph"/>'
    return Source(".odt", odf("text", body, "".join(map(style.format, range(0, count, 2)))))
