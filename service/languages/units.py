"""How a language names and writes units, currencies and large numbers, by CLDR."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal, localcontext
from functools import lru_cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.numbers import (
    format_compact_decimal,
    format_decimal,
    get_currency_name,
    get_decimal_symbol,
)
from babel.units import format_unit

from dragoman.service.languages.tags import code_of, language_of

# CLDR's units, but for those whose names mostly mean something else: point, stone, cup, drop.
_UNITS_BY_KIND = {
    "length": "millimeter centimeter meter kilometer inch foot yard mile nautical-mile",
    "area": "square-meter square-kilometer square-inch square-foot square-yard square-mile acre "
    "hectare",
    "mass": "milligram gram kilogram tonne ounce pound ton",
    "volume": "milliliter centiliter liter cubic-meter cubic-foot fluid-ounce pint quart gallon "
    "teaspoon tablespoon",
    "speed": "kilometer-per-hour mile-per-hour",
    "temperature": "celsius fahrenheit",
    "digital": "kilobyte megabyte gigabyte terabyte",
}
UNITS = [f"{kind}-{unit}" for kind, units in _UNITS_BY_KIND.items() for unit in units.split()]
TONS = frozenset({"mass-ton", "mass-tonne"})  # Few writers keep them apart.
# Currencies that share a noun, which is then the word that their names have in common.
NAMESAKES = [("USD", "CAD", "AUD"), ("GBP", "EGP"), ("INR", "PKR"), ("CHF", "DJF"), ("MXN", "ARS")]
# After a number these are seldom units: "2 in stock", "£5m", "3 pt". Nor are these codes money.
AMBIGUOUS = {"in", "pt", "ac", "ha", "mi", "all", "top", "cup", "try", "mad", "pen", "gel", "bob"}
# These are ordinary words too, so a translation may rightly have no unit: "25 livres", "25 books".
HOMONYMS = {"foot", "feet", "yard", "yards", "livre", "livres", "pied", "pieds", "pie", "pies"}
# Spellings that CLDR has only in its regional locales, or not at all.
_REGIONS = {"en": ["en_GB"], "fr": ["fr_CA"], "pt": ["pt_PT"], "es": ["es_419"]}
_COLLOQUIAL = {"en": {"lbs": "mass-pound", "kilos": "mass-kilogram", "quid": "GBP", "bucks": "USD"}}
_ENGLISH_SCALES = {"mn": 10**6, "bn": 10**9, "tn": 10**12, "lakh crore": 10**12}
_ENGLISH_SCALES |= {"lakh": 10**5, "lakhs": 10**5, "crore": 10**7, "crores": 10**7}
_WORD = re.compile(r"[^\W\d_]{3,}")
_PLAIN = dict(zip("şţ\u00a0\u202f’", "șț  '", strict=True))
_VARIANT = re.compile(f"[{''.join(_PLAIN)}]")


class UnitNames(NamedTuple):
    """One language's names of units, folded. A unit is CLDR's id or a currency's ISO code."""

    locale: Locale
    point: str  # Its decimal mark.
    units: dict[str, frozenset[str]]  # By name or symbol.
    names: dict[str, set[str]]  # By unit.
    words: dict[str, frozenset[str]]  # Like `units`, but only measures that are spelt out.
    scales: dict[str, int]  # "million", and the like.


def folded(text: str) -> str:
    """Returns the text in small letters and with plain spaces, each character in its old place."""
    return _VARIANT.sub(lambda found: _PLAIN[found[0]], text.replace("İ", "i").lower())


def is_currency(unit: str) -> bool:
    return unit.isupper()


def kind_of(unit: str) -> str:
    """Returns what a unit measures, such as `length` or `currency`."""
    return "currency" if is_currency(unit) else unit.partition("-")[0]


@lru_cache(maxsize=256)
def unit_names(language: str) -> UnitNames | None:
    """Gathers a language's names of units, currencies and scales; None if CLDR lacks it."""
    try:
        locale = Locale.parse(code_of(language), sep="-")
    except (UnknownLocaleError, ValueError):
        return None
    units: dict[str, set[str]] = defaultdict(set)
    names: dict[str, set[str]] = defaultdict(set)
    words = {}
    regions = map(Locale.parse, _REGIONS.get(language_of(language), ()))
    for variety in (locale, *regions):
        for unit, name, is_spelt_out in _measures(variety):
            units[name] |= TONS if unit in TONS else {unit}
            if is_spelt_out:
                words[name] = units[name]
    for name, unit in [*_currencies(locale), *_COLLOQUIAL.get(locale.language, {}).items()]:
        units[name].add(unit)
    for name, meanings in units.items():
        for unit in meanings:
            names[unit].add(name)
    return UnitNames(
        locale,
        get_decimal_symbol(locale),
        {name: frozenset(meanings) for name, meanings in units.items()},
        dict(names),
        {name: frozenset(meanings) for name, meanings in words.items()},
        dict(_scales(locale)),
    )


def _measures(locale: Locale) -> Iterator[tuple[str, str, bool]]:
    """Yields each unit with each of its names, and whether that is spelt out."""
    for unit in UNITS:
        for count in (1, 2, 5, 21, 100, Decimal("1.5")):  # Of all plural categories.
            number = format_decimal(count, locale=locale)
            short, long = (
                folded(format_unit(count, unit, length, locale=locale).replace(number, "")).strip()
                for length in ("short", "long")
            )
            yield unit, short, False
            yield unit, short.replace("²", "2").replace("³", "3"), False
            yield unit, long, long != short


def _currencies(locale: Locale) -> Iterator[tuple[str, str]]:
    """Yields names and symbols, each with its currency."""

    def names_of(code: str) -> set[str]:
        return {folded(get_currency_name(code, count, locale)) for count in (1, 2, 5, 100)}

    for code, symbol in Locale("en").currency_symbols.items():
        own = locale.currency_symbols.get(code, symbol)
        signs = {code, own, symbol, symbol.lstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ")} - {""}
        yield from ((name, code) for name in {*map(folded, signs), *names_of(code)})
    for codes in NAMESAKES:
        nouns = set.intersection(*({*_WORD.findall(" ".join(names_of(code)))} for code in codes))
        endings = {name[-2:] for code in codes for name in names_of(code)}
        if not nouns and len(endings) == 1 and not min(endings).isascii():  # ドル, 달러
            nouns = endings
        yield from ((noun, codes[0]) for noun in nouns)


def _scales(locale: Locale) -> Iterator[tuple[str, int]]:
    """Yields each word or letter for a large number, with its value."""
    for scale in (10**3, 10**4, 10**6, 10**8, 10**9, 10**12):
        for count in (1, 2, 5, 25):  # Romanian has "25 de milioane".
            for length in ("short", "long"):
                text = format_compact_decimal(count * scale, format_type=length, locale=locale)
                if found := re.fullmatch(rf"{count}\s?(\D+?)\.?", folded(text)):
                    yield found[1], scale
    if locale.language == "en":
        yield from _ENGLISH_SCALES.items()


def write_number(value: Decimal, locale: Locale) -> str:
    """Writes a number with the language's separators, and as many decimals as it has."""
    decimals = "0" * -min(0, int(value.as_tuple().exponent))
    with localcontext(prec=64):  # Babel fails on more digits than the context has.
        return format_decimal(value, f"#,##0.{decimals}".rstrip("."), locale)


def write_amount(number: str, value: Decimal, unit: str, sign: str, locale: Locale) -> str:
    """Puts a number with its unit. `sign` is the source's symbol for that, if it has one."""
    count = min(value, Decimal(10**9))  # It only picks the plural form.
    if unit in TONS:
        unit = "mass-tonne"  # The other is written "short ton".
    if not is_currency(unit):
        written = format_unit(count, unit, "short" if sign else "long", format="0", locale=locale)
        return re.sub(r"\d+", lambda _: number, written, count=1)
    if not sign:
        return f"{number} {get_currency_name(unit, count, locale)}"
    if locale.currency_formats["standard"].pattern.startswith("¤") and not sign.isalpha():
        return f"-{sign}{number[1:]}" if number.startswith("-") else f"{sign}{number}"
    return f"{number}\u00a0{sign}"
