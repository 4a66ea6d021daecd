"""A message that is the content of an XML element, and may have elements of its own."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from dragoman.service.formats.markup.inline import Atom, Paragraph, Piece, parse_paragraph
from dragoman.service.formats.markup.placement import write_paragraph
from dragoman.service.formats.messages.message import parse_message
from dragoman.service.formats.skeleton import Parsing, Rewritten, Slot, Writing

Escape = Callable[[str], str]
_BREAK = re.compile(r"((?<! ) *+[\n\t]\s*+)")


@dataclass(slots=True)
class MixedContent(Slot):
    written: str
    paragraph: Paragraph
    escape: Escape

    def fill(self, writing: Writing) -> str:
        if not self.paragraph.is_changed(writing):
            return self.written
        return write_paragraph(self.paragraph, writing, self.escape)


def parse_content(
    written: str, pieces: list[Piece], escape: Escape, where: str, parsing: Parsing
) -> Slot:
    """`pieces` are what is `written`, with its text unescaped."""
    texts = [piece for piece in pieces if isinstance(piece, str)]
    if len(texts) == len(pieces):
        value = "".join(texts)
        return Rewritten(written, value, parse_message(value, where, parsing), escape)
    paragraph = parse_paragraph(
        _with_breaks(pieces, escape), where, parsing, collapses_spaces=False
    )
    if counter := parsing.counter:  # An element may hold the count.
        holders = (
            stand_in
            for stand_in, atom in paragraph.atoms.items()
            if isinstance(atom.markup, str) and counter.placeholder in atom.markup
        )
        counter = counter._replace(placeholder=next(holders, counter.placeholder))
        passage = parsing.passages[paragraph.passage]
        parsing.passages[paragraph.passage] = passage._replace(counter=counter)
    return MixedContent(written, paragraph, escape)


def _with_breaks(pieces: Iterable[Piece], escape: Escape) -> Iterator[Piece]:
    for piece in pieces:
        if isinstance(piece, str):
            for index, part in enumerate(_BREAK.split(piece)):
                yield Atom(escape(part), breaks=True) if index % 2 else part
        else:
            yield piece
