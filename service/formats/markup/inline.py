"""Takes the inline markup out of a paragraph, so that its sentences are translated whole.

Drop caps and the raised endings of ordinals hold part of a word, and alignment knows only whole
words. So their letters are sought in the translation itself, and are given origins within the
element, which no other letter then has.
"""

import re
from array import array
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import regex

from dragoman.service.errors import TranslationError
from dragoman.service.formats.skeleton import Parsing, Passage, Skeleton, Slot, Writing
from dragoman.service.text.traced import Traced

# What an element holds, and so is to hold in the translation.
Content: TypeAlias = Literal["words", "initial", "ending"]

_LEAD = r"[\p{Pi}\p{Pf}\p{Ps}\"'¿¡—\s]{0,3}"  # A quotation mark is set with the letter after it.
_INITIAL = regex.compile(rf"{_LEAD}[\p{{L}}\p{{N}}]\p{{M}}*")
_CASED_INITIAL = regex.compile(rf"{_LEAD}\p{{Lu}}\p{{M}}*")
_ENDING = r"(?i:st|nd|rd|th|(?:er|[eè]?re|i?[eè]me|e|nde?|d|o|a)s?|ste|te|[ºª])"
_ORDINAL = re.compile(rf"(?<!\d)(\d++)\.?({_ENDING})\b")
_NUMBER = re.compile(r"(?:(\d{1,9})\.?|\b[IVX]{1,6})\Z")
_LONGEST_NUMBER = 10

# Stand-ins for atoms. No model reads private-use characters, so they are protected like emoji.
STAND_INS = range(0xF0000, 0x10FFFE)
# Placing elements takes a hundred bytes for each character.
LONGEST_WITH_ELEMENTS = 1_000_000
LONGEST_INITIAL = 6  # Characters, with its accents and a quotation mark.
_COLLAPSIBLE = re.compile(r"[ \t\r\n\f]+")
_SYMBOL = re.compile(r"(?<![^\W\d])(?:[mckd]?m|ft|[CNS]O|[A-Zxyn])\Z")
_RAISING = re.compile(r"(?i)<sup\b")
_NAMES_DROP_CAP = re.compile(r"(?i)drop|initial|first-?(?:letter|char)|lettrine|\bcap\b")
_NEAR = 40  # Characters. An image with no word this near before it is no part of a sentence.


def is_initial(text: str) -> bool:
    """Tells whether the text is one capital, perhaps after a quotation mark."""
    return _CASED_INITIAL.fullmatch(text) is not None


def is_ordinal_ending(before: str, raised: str) -> bool:
    """Tells whether raised letters make an ordinal of the number before them."""
    has_number = _NUMBER.search(before, max(0, len(before) - _LONGEST_NUMBER)) is not None
    return has_number and re.fullmatch(_ENDING, raised) is not None


@dataclass(slots=True)
class Tag(Slot):
    """A tag whose attributes may change."""

    written: str
    parts: Skeleton

    def fill(self, writing: Writing) -> str:
        return writing.fill(self.parts)


class Atom(NamedTuple):
    """Markup that stands among the words and is not translated: code, an image, a line break."""

    markup: str | Tag
    is_word: bool = True
    breaks: bool = False


class OpeningTag(NamedTuple):
    markup: str | Tag
    content: Content = "words"


class ClosingTag(NamedTuple):
    markup: str | Tag


Piece: TypeAlias = str | Atom | OpeningTag | ClosingTag


class PlacedAtom(NamedTuple):
    markup: str | Tag
    position: int


class Element(NamedTuple):
    """An inline element's tags, and the range of its paragraph's text that they enclose."""

    opening: str | Tag
    closing: str | Tag
    start: int
    end: int
    parent: int | None  # An index: nested objects could be too deep to pickle.
    content: Content = "words"


class Paragraph(NamedTuple):
    """A passage, with the markup that was taken out of it."""

    passage: int
    text: str
    where: str
    atoms: dict[str, PlacedAtom]  # By their stand-ins.
    elements: list[Element]  # In the order of their openings.

    def is_changed(self, writing: Writing) -> bool:
        """Tells whether the translation changes its text, or that of any of its tags."""
        if writing.translations[self.passage].text != self.text:
            return True
        tags = [atom.markup for atom in self.atoms.values()]
        tags += [element.opening for element in self.elements]
        return any(isinstance(tag, Tag) and tag.fill(writing) != tag.written for tag in tags)


def trace_letters(translation: Traced, source: str, held: Iterable[Element]) -> Traced:
    """Returns the translation with its first letter and its ordinals' endings traced to the
    elements that held the source's. An element whose ordinal has no ending there gets no letter.
    """
    text = translation.text
    endings: dict[str, deque[tuple[int, int]]] = defaultdict(deque)  # By their numbers.
    for ordinal in _ORDINAL.finditer(text):
        endings[ordinal[1]].append(ordinal.span(2))
    outside: dict[int, int] = {}  # For each origin within an element, the rest of its word.
    letters: dict[int, tuple[int, int]] = {}  # By the start of their element.
    for _, _, start, end, _, content in held:
        outside |= dict.fromkeys(range(start, end), end if content == "initial" else start - 1)
        if content == "initial" and (initial := _INITIAL.match(text)):
            letters[start] = initial.span()
        elif content == "ending":
            number = _NUMBER.search(source, max(0, start - _LONGEST_NUMBER), start)
            if number and endings.get(number[1]):
                letters[start] = endings[number[1]].popleft()
    origins = array("i", (outside.get(origin, origin) for origin in translation.origins))
    for origin, (first, last) in letters.items():
        origins[first:last] = array("i", [origin]) * (last - first)
    return Traced(text, origins)


def parse_paragraph(
    pieces: Iterable[Piece], where: str, parsing: Parsing, collapses_spaces: bool = True
) -> Paragraph:
    """Adds the pieces' text as one passage, and returns it with their markup.

    Each opening among the pieces has its closing. Text that keeps its spaces has no tabs.
    """
    pieces = _with_raised_parts(pieces)
    taken = set("".join(piece for piece in pieces if isinstance(piece, str)))
    stand_ins = (chr(code) for code in STAND_INS if chr(code) not in taken)
    text = _ParagraphText()
    atoms: dict[str, PlacedAtom] = {}
    elements: list[Element] = []
    path: list[int] = []  # The open elements.
    marks = array("i")
    for piece in pieces:
        if isinstance(piece, str) and collapses_spaces:
            text.add_collapsed(piece)
        elif isinstance(piece, str):
            text.add(piece)
        elif isinstance(piece, Atom):
            if (stand_in := next(stand_ins, None)) is None:
                raise _too_large(where, f"{len(STAND_INS)} line breaks, images and pieces of code")
            atoms[stand_in] = PlacedAtom(piece.markup, text.length)
            # A tab ends a sentence, and none of the text's own is left.
            is_apart = piece.breaks or not (piece.is_word or text.ends_near_word())
            text.add(f"\t{stand_in}\t" if is_apart else stand_in)
        elif isinstance(piece, OpeningTag):
            marks.append(text.length)
            parent = path[-1] if path else None
            elements.append(Element(piece.markup, "", text.length, 0, parent, piece.content))
            path.append(len(elements) - 1)
            parsing.check_depth(len(path))
        else:
            marks.append(text.length)
            index = path.pop()
            elements[index] = elements[index]._replace(closing=piece.markup, end=text.length)
    if elements and text.length > LONGEST_WITH_ELEMENTS:
        raise _too_large(where, f"{LONGEST_WITH_ELEMENTS} characters with inline elements")
    whole = "".join(text.parts)
    passage = parsing.add(Passage(whole, where, marks if elements else None))
    elements = [
        element._replace(content="initial") if _is_drop_cap(whole, element) else element
        for element in elements
    ]
    return Paragraph(passage, whole, where, atoms, elements)


def _is_drop_cap(text: str, element: Element) -> bool:
    """Tells whether it holds only the first letter. For a word, as "I", its tag must say so."""
    if element.end > LONGEST_INITIAL or not is_initial(text[: element.end]):
        return False
    if not is_initial(text[element.start : element.end]):
        return False
    tag = element.opening if isinstance(element.opening, str) else element.opening.written
    following = text[element.end : element.end + 1]
    return following.isalpha() or (following != "" and _NAMES_DROP_CAP.search(tag) is not None)


def _with_raised_parts(pieces: Iterable[Piece]) -> list[Piece]:
    """Makes an atom of m<sup>2</sup> or CO<sub>2</sub>, which no translation changes, and marks
    the ending of 3<sup>rd</sup>. In Markdown the tags of that come as atoms.
    """
    result: list[Piece] = []
    for piece in pieces:
        result.append(piece)
        match None if isinstance(piece, str) else result[-4:]:
            case [
                str(text),
                OpeningTag(str(opening)) | Atom(str(opening)),
                str(ending),
                ClosingTag(str(end)) | Atom("</sup>" as end),
            ] if _RAISING.match(opening) and is_ordinal_ending(text, ending):
                result[-3:] = [OpeningTag(opening, "ending"), ending, ClosingTag(end)]
            case [
                str(text),
                OpeningTag("<sup>" | "<sub>" as opening),
                str(index),
                ClosingTag(str(end)),
            ]:
                if index.isdigit() and (symbol := _SYMBOL.search(text, len(text) - 2)):
                    whole = Atom(f"{symbol[0]}{opening}{index}{end}")
                    result[-4:] = [text[: symbol.start()], whole]
    return result


class _ParagraphText:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.length = 0
        self._tail = ""

    def add(self, part: str) -> None:
        self.parts.append(part)
        self.length += len(part)
        self._tail = (self._tail + part[-_NEAR:])[-_NEAR:]

    def add_collapsed(self, part: str) -> None:
        part = _COLLAPSIBLE.sub(" ", part)
        self.add(part.removeprefix(" ") if self._tail.endswith(" ") else part)

    def ends_near_word(self) -> bool:
        return any(map(str.isalnum, self._tail))


def _too_large(where: str, limit: str) -> TranslationError:
    return TranslationError("too_large", f"A paragraph holds at most {limit}; divide it ({where}).")
