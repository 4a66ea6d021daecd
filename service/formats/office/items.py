"""What a paragraph of any office format consists of, once its reader has named the elements."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

from dragoman.service.formats.markup.typography import Content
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


class Run(NamedTuple):
    text: str
    style: Style


class Fixed(NamedTuple):
    """It takes room and is not translated: a page number, a picture, a tab."""

    markup: Skeleton
    kind: Literal["word", "picture", "break"]


class Anchor(NamedTuple):
    """It is no part of the sentence, but belongs beside a word: a footnote mark, a deletion."""

    markup: Skeleton


class RangeEdge(NamedTuple):
    """The start or end of a bookmark, say. Ranges may overlap, and may span paragraphs."""

    markup: Skeleton
    key: tuple[str, str]  # The range's kind and id.
    is_start: bool


@dataclass(slots=True)
class Group:
    """Markup around words: a link, a field, an insertion."""

    opening: Skeleton
    items: list["Item"]
    closing: Skeleton
    style: Style | None = None  # Of the runs directly within it, once they all have the same.
    content: Content = "words"


Item: TypeAlias = Run | Fixed | Anchor | RangeEdge | Group


def run_or_symbols(text: str, style: Style) -> Run | Fixed:
    """Some fonts draw letters as symbols: m as μ, or J as a smiling face."""
    if style.font and text.strip() and _SYMBOL_FONT.fullmatch(style.font):
        return Fixed([style.write(text)], "word")
    return Run(text, style)


def has_words(text: str) -> bool:
    """A lone letter is a grade, a column or a bullet, and a model would take "A" for an article.
    Scripts without capitals have words of one character.
    """
    letters = "".join(islice(filter(str.isalpha, text), 2))
    return len(letters) == 2 or (len(letters) == 1 and letters.lower() == letters.upper())


def markup_of(items: Iterable[Item]) -> Skeleton:
    """The items untranslated."""
    markup: Skeleton = []
    for item in items:
        if isinstance(item, Run):
            markup.append(item.style.write(item.text))
        elif isinstance(item, Group):
            markup += [*item.opening, *markup_of(item.items), *item.closing]
        else:
            markup += item.markup
    return markup


def runs_in(items: Iterable[Item]) -> Iterator[Run]:
    pending = [*items][::-1]
    while pending:
        item = pending.pop()
        if isinstance(item, Run):
            yield item
        elif isinstance(item, Group):
            pending += reversed(item.items)


def text_in(items: Iterable[Item]) -> str:
    return "".join(run.text for run in runs_in(items))
