"""Language tags: one spelling for each language, whatever a checkpoint or a client writes."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import langcodes

from dragoman.service.errors import TranslationError, quoted

PIVOT = "en"  # The language through which two models are joined.
# Scripts that put no space between sentences.
UNSPACED_SCRIPTS = {"Hans", "Hant", "Jpan"}
RIGHT_TO_LEFT_SCRIPTS = {"Adlm", "Arab", "Hebr", "Mand", "Nkoo", "Rohg", "Syrc", "Thaa"}
# What checkpoints and clients mean by codes that the standard keeps apart or does not know.
ALIASES = {"no": "nb", "ns": "nso", "pbt": "ps", "pob": "pt-BR", "ko-Hang": "ko"}
ALIASES |= {"quy": "qu", "fuv": "ff"}  # NLLB's one variety of each.


@lru_cache(maxsize=4096)
def _parse(tag: str) -> langcodes.Language:
    try:
        parsed = langcodes.Language.get(tag.strip()).prefer_macrolanguage()
    except ValueError:
        parsed = None
    if parsed is None or parsed.language is None:
        raise TranslationError(
            "unsupported_language", f"{quoted(tag)} is not a language tag, such as en or de."
        )
    if alias := ALIASES.get(str(parsed)):
        return langcodes.Language.get(alias)
    return parsed.update(langcodes.Language.get(ALIASES.get(parsed.language, "und")))


def named_language(tag: str | None) -> str | None:
    """Returns the tag, or None if it asks for detection: by being empty, or `auto`."""
    return tag if tag and tag.strip().lower() != "auto" else None


@lru_cache(maxsize=4096)
def language_of(tag: str) -> str:
    """Returns a tag's language alone: `eng`, `EN` and `en-GB` are all `en`."""
    return str(_parse(tag).language)


@lru_cache(maxsize=4096)
def code_of(tag: str) -> str:
    """Returns a tag's language, and its script if that is not the usual one.

    `zh-CN` is `zh`, and `zh-TW` is `zh-Hant`. Texts with equal codes need no translation.
    """
    language, script = language_of(tag), _parse(tag).maximize().script
    return language if script == _parse(language).maximize().script else f"{language}-{script}"


def regional_code(tag: str) -> str:
    """Returns a tag's code, with its region if it has one: `pt_br` is `pt-BR`."""
    region = _parse(tag).territory
    return f"{code_of(tag)}-{region}" if region else code_of(tag)


def standard_tag(tag: str) -> str:
    """Returns a tag in its standard spelling, with all that it gives: `ZH_hans` is `zh-Hans`."""
    parsed = _parse(tag)
    return "-".join(filter(None, [parsed.language, parsed.script, parsed.territory]))


def names_variety(tag: str) -> bool:
    """Whether a tag has a script or a region."""
    return bool(_parse(tag).script or _parse(tag).territory)


def is_own_code(tag: str) -> bool:
    """Whether a tag has its language's own code, as `ro` and `ron` do, and no alias, as `mol`."""
    language = _parse(language_of(tag))
    written = tag.strip().lower().replace("_", "-").partition("-")[0]
    return written == language.language or (language.is_valid() and written == language.to_alpha3())


def is_one_language(tag: str) -> bool:
    """Whether a text is the tag of a single language, and not of a family such as `roa`."""
    try:
        return not name_of(language_of(tag)).endswith("languages")
    except TranslationError:
        return False


def parse_pair(pair: str) -> tuple[str, str]:
    """Returns the regional codes of a pair such as `en:de`."""
    source, colon, target = pair.partition(":")
    if not colon:
        raise TranslationError("unsupported_language", f"{quoted(pair)} is no pair; write en:de.")
    return regional_code(source), regional_code(target)


def parse_pairs(lists: Iterable[str]) -> list[tuple[str, str]]:
    """Parses lists of pairs, which stand between commas or spaces."""
    return [parse_pair(pair) for text in lists for pair in text.replace(",", " ").split()]


@lru_cache(maxsize=1024)
def name_of(language: str, spoken: str = "en") -> str:
    """Returns a language's name in the `spoken` one."""
    return langcodes.Language.get(language).display_name(spoken)


def tag_of_name(name: str) -> str:
    """Returns the tag for a language's English name, as "Chinese (Traditional)". A tag stays."""
    if not named_language(name) or (len(name) <= 64 and langcodes.tag_is_valid(name.strip())):
        return name
    with suppress(LookupError):
        return _find_name(re.sub(r"(?i) language$", "", name.strip()[:100]))
    message = f"{quoted(name)} is neither a language's English name nor a tag, such as de."
    raise TranslationError("unsupported_language", message)


def _find_name(name: str) -> str:
    """Returns the tag for a name of which every word counts, or raises `LookupError`."""
    found = langcodes.find(name, "en")
    base, _, variety = name.rstrip(")").partition(" (") if "(" in name else name.rpartition(" ")
    # langcodes takes the longest name that the text starts with, and ignores what follows.
    if (
        found.display_name("en").casefold() == name.casefold()
        or _look_up("language", base) != found
    ):
        return str(found)
    language = _parse(_find_name(base))
    if langcodes.tag_is_valid(variety) and language_of(variety) == language.language:
        return variety
    if addition := _look_up("script", variety) or _look_up("territory", variety):
        return str(language.update(addition))
    raise LookupError(name)


def _look_up(kind: str, name: str) -> langcodes.Language | None:
    try:
        return langcodes.find_name(kind, name, "en") if name else None
    except LookupError:
        return None


@lru_cache(maxsize=1024)
def is_right_to_left(language: str) -> bool:
    return _parse(language).maximize().script in RIGHT_TO_LEFT_SCRIPTS


@lru_cache(maxsize=1024)
def uses_spaces(language: str) -> bool:
    return _parse(language).maximize().script not in UNSPACED_SCRIPTS


@lru_cache(maxsize=1024)
def uses_latin(language: str) -> bool:
    return _parse(language).maximize().script in ("Latn", None)
