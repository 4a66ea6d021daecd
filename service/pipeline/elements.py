"""Takes a sentence's paired marks out, and puts them back around the translation's words."""

from dragoman.service.formats.markup.inline import Element, Paragraph
from dragoman.service.formats.markup.placement import write_paragraph
from dragoman.service.formats.skeleton import Writing
from dragoman.service.text.pairs import Pair
from dragoman.service.text.traced import Traced


def take_out(text: str, pairs: list[Pair]) -> Paragraph:
    parts, position, length = [], 0, 0
    places = {}  # Where each mark stands in the text without any.
    for start, end in sorted(mark for pair in pairs for mark in pair):
        parts.append(text[position:start])
        places[start, end] = length = length + start - position
        position = end
    elements, around = [], list[int]()
    for index, (opening, closing) in enumerate(pairs):
        while around and pairs[around[-1]].closing < opening:
            around.pop()
        marks = text[slice(*opening)], text[slice(*closing)]
        elements.append(
            Element(*marks, places[opening], places[closing], around[-1] if around else None)
        )
        around.append(index)
    return Paragraph(0, "".join([*parts, text[position:]]), "", {}, elements)


def put_back(paragraph: Paragraph, translation: Traced) -> str | None:
    """None if an element would be empty."""
    writing = Writing(translations=[translation], source="", target="")
    text = write_paragraph(paragraph, writing, escape=str)
    return None if writing.warnings else text
