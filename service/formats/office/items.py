"""What a paragraph of any office format consists of, once its reader has named the elements."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

from dragoman.service.formats.markup.inline import Content
from dragoman.service.formats.markup.xml_tree import escape
from dragoman.service.formats.skeleton import Skeleton

_LATIN_PHRASE = re.compile(r"([A-Za-zÀ-ɏ](?:[ -~À-ɏ]*[0-9A-Za-zÀ-ɏ])?)")
_SYMBOL_FONT = re.compile(r"(?i)(?:symbol|wingdings|webdings|zapf ?dingbats|marlett)[ \d]*")


class Style(NamedTuple):
    """The markup around a run's text. Runs that look alike must have equal styles."""

    before: str
    after: str
    is_shifted: bool = False  # Superscript or subscript.
    font: str = ""  # The one that the run itself names for Latin letters.
    escape: Callable[[str], str] = escape
    # Word would reverse the words of a Latin name in a run that is marked as right to left.
    before_latin: str | None = None
    is_large: bool = False  # The run itself asks for letters of a headline's size.

    def write(self, text: str) -> str:
        stretches = [text] if self.before_latin is None else _LATIN_PHRASE.split(text)
        return "".join(
            f"{self.before_latin if index % 2 else self.before}{self.escape(stretch)}{self.after}"
            for index, stretch in enumerate(stretches)
            if stretch
        )


class TextRun(NamedTuple):
    text: str
    style: Style


class Fixed(NamedTuple):
    """An item that takes room and is not translated: a page number, a picture, a tab."""

    markup: Skeleton
    kind: Literal["word", "picture", "break"]


class Anchor(NamedTuple):
    """An item that is no part of the sentence, but belongs beside a word: a note's mark, say."""

    markup: Skeleton


class RangeEdge(NamedTuple):
    """The start or end of a bookmark, say. Ranges may overlap, and may span paragraphs."""

    markup: Skeleton
    key: tuple[str, str]  # The range's kind and id.
    is_start: bool


@dataclass(slots=True)
class ItemGroup:
    """Markup around words: a link, a field, an insertion."""

    opening: Skeleton
    items: list["Item"]
    closing: Skeleton
    style: Style | None = None  # Of the runs directly within it, once they all have the same.
    content: Content = "words"


Item: TypeAlias = TextRun | Fixed | Anchor | RangeEdge | ItemGroup


def run_or_symbols(text: str, style: Style) -> TextRun | Fixed:
    """Makes a run, or a fixed item if its font draws letters as symbols: m as μ, J as a face."""
    if style.font and text.strip() and _SYMBOL_FONT.fullmatch(style.font):
        return Fixed([style.write(text)], "word")
    return TextRun(text, style)


def has_words(text: str) -> bool:
    """Tells whether a text has two letters, or one of a script without capitals.

    A lone letter is a grade, a column or a bullet, and a model would take "A" for an article.
    """
    letters = "".join(islice(filter(str.isalpha, text), 2))
    return len(letters) == 2 or (len(letters) == 1 and letters.lower() == letters.upper())


def markup_of(items: Iterable[Item]) -> Skeleton:
    """Writes the items untranslated."""
    markup: Skeleton = []
    for item in items:
        if isinstance(item, TextRun):
            markup.append(item.style.write(item.text))
        elif isinstance(item, ItemGroup):
            markup += [*item.opening, *markup_of(item.items), *item.closing]
        else:
            markup += item.markup
    return markup


def runs_in(items: Iterable[Item]) -> Iterator[TextRun]:
    pending = [*items][::-1]
    while pending:
        item = pending.pop()
        if isinstance(item, TextRun):
            yield item
        elif isinstance(item, ItemGroup):
            pending += reversed(item.items)


def text_in(items: Iterable[Item]) -> str:
    return "".join(run.text for run in runs_in(items))
