"""Keeps a cell's text wherever its translation would change one of the workbook's results."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from babel import Locale, localedata

from dragoman.service.formats.markup.xml_tree import read_text, without_tags
from dragoman.service.formats.office.sheet_formulas import TextUse, is_ordering
from dragoman.service.formats.office.sheet_names import NamedTexts, as_name
from dragoman.service.formats.skeleton import Skeleton, Slot, Writing
from dragoman.service.languages.tags import language_of

MAX_PATTERNS = 100  # Each is tried on every text. With more, all the texts that they meet stay.
NAMED = "The text stays, as a formula, a filter or a pivot table refers to it."
INSPECTED = "The text stays, as a formula or a rule depends on its very letters."
MATCHED = "The text stays, as a formula, a rule or a filter would treat its translation otherwise."
CONVERTED = "The text stays, as a formula may take it or its translation for a date or a number."
_WORD = re.compile(r"[^\W\d]+")
_OPERATOR = re.compile(r"\A(?:<>|=)")
_SPECIAL = re.compile(r"~([*?~])|(\[)")
_WILDCARD = re.compile(r"[*?~]")
_WILDCARD_OR_OPERATOR = re.compile(r"[*?~]|\A[<>=]")


def _key(text: str) -> str:
    """Excel compares texts in any letter case."""
    return as_name(text).casefold()


def _as_glob(criterion: str) -> str:
    pattern = _OPERATOR.sub("", _key(criterion))
    return _SPECIAL.sub(lambda found: f"[{found[1] or found[2]}]", pattern)


def _month_words(*tags: str) -> set[str]:
    """Returns the words in the months' names in these languages, and the ways to shorten them."""
    locales = map(Locale, filter(localedata.exists, map(language_of, tags)))
    names = (
        name
        for locale in locales
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for name in locale.months[context][width].values()
    )
    words = _WORD.findall(" ".join(names).casefold())
    return {word[:end] for word in words for end in range(3, len(word) + 1)}


def _may_convert(key: str, months: set[str]) -> bool:
    """Tells whether a spreadsheet in some locale may read it as a date, number or truth value."""
    if not any(map(str.isdigit, key)):
        return key.strip() in ("true", "false")
    words = _WORD.findall(key)
    # Short ones may be a currency, "PM" or "年".
    return all(len(word) <= 3 for word in words) or not months.isdisjoint(words)


@dataclass
class ResultGuard:
    """Learns how each text is used and translated, and judges them all when they are written."""

    named: NamedTexts
    criteria: set[str]
    compares_computed_text: bool
    # Both by keys, as the cells that Excel takes for equal must stay equal.
    _uses: dict[str, TextUse] = field(default_factory=dict)
    _translations: dict[str, list[Skeleton]] = field(default_factory=lambda: defaultdict(list))

    def add_use(self, text: str, use: TextUse) -> None:
        if use:
            self._uses[_key(text)] = use | self._uses.get(_key(text), TextUse.NONE)

    def add_translation(self, text: str, translation: Skeleton) -> None:
        """The translation is XML, as a cell holds it."""
        self._translations[_key(text)].append(translation)

    def keeps(self, text: str, where: str, writing: Writing) -> bool:
        """Tells whether the text must stay, and warns if so."""
        if reason := writing.once(self._judge).get(_key(text)):
            writing.warn("text_kept", reason, where)
        return bool(reason)

    def _judge(self, writing: Writing) -> dict[str, str]:
        """Returns why each text that stays does so."""
        # Cells that serve as criteria and are more than a plain text, such as "<>Paid" or "Ye*".
        criteria = {
            key
            for key, use in self._uses.items()
            if TextUse.CRITERION in use and _WILDCARD_OR_OPERATOR.search(key)
        }
        patterns = {_as_glob(one) for one in self.criteria | criteria if _WILDCARD.search(one)}
        unpredictable = TextUse.INSPECTED
        if self.compares_computed_text or any(map(is_ordering, criteria)):
            unpredictable |= TextUse.COMPARED
        if len(patterns) > MAX_PATTERNS:
            unpredictable = ~TextUse.NONE
        fixed = criteria | {_OPERATOR.sub("", one) for one in criteria}
        taken = {*self._uses, *fixed}  # No compared text may come to equal another.

        def behaves_alike(key: str, result: str, use: TextUse) -> bool:
            return not (
                key in fixed
                or result in self.named
                or (TextUse.COMPARED in use and result in taken)
                or (TextUse.CRITERION in use and _WILDCARD_OR_OPERATOR.search(result))
                or any(fnmatchcase(key, one) != fnmatchcase(result, one) for one in patterns)
            )

        reasons, months = {}, _month_words("en", writing.source, writing.target)
        for key, use in self._uses.items():
            if use & unpredictable:
                reasons[key] = INSPECTED
                continue
            filled = (writing.fill(one) for one in self._translations.get(key, ()))
            results = {_key(read_text(without_tags(one))) for one in filled}
            has_parted = TextUse.COMPARED in use and len(results) > 1  # As "Pear" and "PEAR" may.
            if (
                TextUse.CONVERTED in use
                and results - {key}
                and any(_may_convert(one, months) for one in (key, *results))
            ):
                reasons[key] = CONVERTED
            elif has_parted or not all(behaves_alike(key, one, use) for one in results - {key}):
                reasons[key] = MATCHED
            elif TextUse.COMPARED in use:
                taken |= results
        return reasons


@dataclass(slots=True)
class Guarded(Slot):
    guard: ResultGuard
    text: str
    written: str
    translated: Skeleton
    where: str

    def fill(self, writing: Writing) -> str:
        if self.guard.keeps(self.text, self.where, writing):
            return self.written
        return writing.fill(self.translated)
