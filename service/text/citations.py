"""Recognises a list of references, whose entries stay as written so that the works can be found."""

from collections.abc import Iterable

import regex

_HEADING = regex.compile(
    r"(?i)[\W\d]*+(?:[ivx]++\.\s++)?(?:(?:selected?|cited) )?(?:"
    r"references?(?: list| cited)?|bibliography|(?:works|literature) cited|literature|sources"
    r"|further reading|publications|literatur(?:verzeichnis)?|quellen(?:verzeichnis)?|referenzen"
    r"|références(?: bibliographiques)?|bibliogra(?:ph|f)i[ea]|bibliografía|referências"
    r"|referencias(?: bibliográficas)?|riferimenti(?: bibliografici)?|referințe|referenties"
    r"|(?:список )?литератур[аы]|参考文献|參考文獻|참고 ?문헌"
    r")\W*+"
)
_NAME = r"\p{Lu}[\p{L}'’-]{1,30}+"
_SURNAME = rf"(?:\p{{Ll}}{{2,3}} ){{0,2}}{_NAME}(?: {_NAME})?"  # As in "van der Berg".
_YEAR = r"(?<!\d)(?:1[5-9]|20)\d\d(?!\d)|n\.d\."
_AUTHOR = regex.compile(
    r"[\W\d]*+(?:"
    rf"{_SURNAME}, (?:\p{{Lu}}\.|{_NAME}(?: \p{{Lu}}\p{{L}}*+)?[.,:])"  # APA, MLA and Chicago
    rf"|{_SURNAME} \p{{Lu}}{{1,3}}[.,]"  # Vancouver
    rf"|(?:\p{{Lu}}\.[ -]?){{1,3}}{_SURNAME}(?:[.,]| and | & )"  # IEEE
    rf"|{_SURNAME},? et al\b"
    rf"|{_NAME}(?: [\p{{L}}&]++){{0,6}}\.? \((?:{_YEAR})[^()]{{0,20}}\)[.:]"  # An organisation
    r")"
)
_DATED = regex.compile(_YEAR)
# What only a citation has, whoever wrote the work: pages, or a volume with its issue and pages.
_PAGES = regex.compile(r"\bpp\. ?\d++[-–]\d|\d ?\(\d{1,3}\)[,:] ?\d")
_LONGEST = 2000  # Characters of an entry.


def looks_like_citation(text: str) -> bool:
    """Whether a paragraph has a year, and either starts with an author or names pages."""
    if len(text) > _LONGEST or not _DATED.search(text):
        return False
    return bool(_AUTHOR.match(text) or _PAGES.search(text))


class ReferenceSections:
    """Follows a document's headings in order, to know when it is under one such as "References"."""

    def __init__(self) -> None:
        self._level: int | None = None  # Of that heading.

    def enter_heading(self, level: int, text: str) -> None:
        if self._level is None or level <= self._level:
            self._level = level if _HEADING.fullmatch(text) else None

    def has_entry(self, parts: Iterable[str]) -> bool:
        """Whether the next paragraph, given in parts, is a reference."""
        return self._level is not None and looks_like_citation(" ".join("".join(parts).split()))
