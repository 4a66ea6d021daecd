"""Keeps a cell's text wherever its translation would change one of the workbook's results."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from babel import Locale, localedata

from dragoman.service.formats.markup.xml_tree import escape, escape_value, read_text, without_tags
from dragoman.service.formats.office.items import Style
from dragoman.service.formats.office.sheet_formulas import TextUse, is_ordering
from dragoman.service.formats.skeleton import Parsing, Passage, Skeleton, Slot, Text, Writing
from dragoman.service.languages.tags import language_of

# In cells, rules for validation and formatting, defined names and tables' columns.
_FORMULA = re.compile(
    r"<(?:\w++:)?(?:f|formula[12]?|definedName|\w+Formula)(?:\s[^<>]*+)?>([^<]++)"
)
# What filters and pivot tables select, and the text of a rule for formatting.
_SELECTED = re.compile(
    r"""<(?:\w++:)?(?:filter|customFilter|cacheField|cfRule)\b[^<>]*?\s(?:val|name|text)="([^"<]*+)"""
)
_NAMED = re.compile(r"""<(?:\w++:)?(?:sheet|definedName|table)\s(?:[^<>]*?\s)?name="([^"<]*+)""")
_STRING_OR_COLUMN = re.compile(r""""((?:[^"]|"")*+)"|\[@?((?:[^\[\]']|'.){1,999}+)\]""")
_ESCAPED_CHARACTER = re.compile(r"_x([0-9A-Fa-f]{4})_")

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

LONGEST_COLUMN_NAME = 250  # Excel allows 255, and a number may be added.


def as_name(text: str) -> str:
    """Decodes characters that Excel writes as `_x000a_` in one place and plainly in another."""
    return _ESCAPED_CHARACTER.sub(lambda found: chr(int(found[1], 16)), text).replace("\r", "")


class NamedTexts:
    """The texts that formulas and filters name. Those stay as they are, so the cells must too."""

    def __init__(self) -> None:
        self._texts: set[str] = set()
        # Of sheets, ranges and tables. INDIRECT finds one by a cell's text.
        self._names: set[str] = set()
        self._has_indirect = False

    def collect(self, xml: str) -> None:
        self._texts.update(read_text(found[1]).casefold() for found in _SELECTED.finditer(xml))
        self._names.update(_as_key(read_text(found[1])) for found in _NAMED.finditer(xml))
        for formula in _FORMULA.finditer(xml):
            self._has_indirect |= "INDIRECT(" in formula[1]
            if not any(mark in formula[1] for mark in '"[&'):
                continue
            for string, column in _STRING_OR_COLUMN.findall(read_text(formula[1])):
                string = string.replace('""', '"')
                # A list of choices is one string, and a criterion may start with an operator.
                texts = [string, *string.split(","), re.sub("'(.)", r"\1", column)]
                self._texts.update(as_name(text).lstrip("<>=").strip().casefold() for text in texts)

    def __contains__(self, text: str) -> bool:
        if self._has_indirect and _as_key(text) in self._names:
            return True
        return as_name(text).strip().casefold() in self._texts


def _as_key(text: str) -> str:
    """Drops spaces and underscores, as formulas do to make a range's name from a text."""
    return as_name(text).casefold().replace(" ", "").replace("_", "")


def _key(text: str) -> str:
    """Returns the text as Excel compares it: in any letter case."""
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
        """Notes one of a text's translations, which is XML as a cell holds it."""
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
    """A cell's translation, or its source if the guard keeps that."""

    guard: ResultGuard
    text: str
    written: str
    translated: Skeleton
    where: str

    def fill(self, writing: Writing) -> str:
        if self.guard.keeps(self.text, self.where, writing):
            return self.written
        return writing.fill(self.translated)


@dataclass
class ColumnNames:
    """Translates columns' names. Excel needs them distinct, and equal to their header cells."""

    guard: ResultGuard
    passages: dict[str, int | None] = field(default_factory=dict)  # By name; None if it stays.

    def add(self, name: str, where: str, parsing: Parsing) -> None:
        if self.passages[name] is None:
            passage = self.passages[name] = parsing.add(Passage(name, where))
            self.guard.add_translation(name, [Text(passage, escape)])

    def translated(self, name: str, writing: Writing) -> str:
        return writing.once(self._translate_all)[name]

    def _translate_all(self, writing: Writing) -> dict[str, str]:
        results = {name: name for name in self.passages}
        changing = {
            name: passage
            for name, passage in self.passages.items()
            if passage is not None and not self.guard.keeps(name, f"column {name}", writing)
        }
        taken = {name.casefold() for name in self.passages if name not in changing}
        numbers: dict[str, int] = {}  # The last one that each translation was given.
        for name, passage in changing.items():
            result = text = writing.translations[passage].text
            if len(text) > LONGEST_COLUMN_NAME:
                result = text = name
                message = (
                    "The column's name stays, as Excel allows none as long as its translation."
                )
                writing.warn("text_kept", message, f"column {name}")
            while result.casefold() in taken:
                numbers[text] = numbers.get(text, 1) + 1
                result = f"{text} {numbers[text]}"
            taken.add(result.casefold())
            results[name] = result
        return results


@dataclass(slots=True)
class ColumnName(Slot):
    name: str
    names: ColumnNames
    style: Style | None  # In a cell; None in the table's attribute.
    written: str

    def fill(self, writing: Writing) -> str:
        text = self.names.translated(self.name, writing)
        if text == self.name:
            return self.written
        return self.style.write(text) if self.style else escape_value(text.replace("\n", "_x000a_"))
