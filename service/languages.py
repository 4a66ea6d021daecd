"""Language tags: one spelling for each language, whatever a checkpoint or a client writes."""

from functools import lru_cache

import langcodes

from dragoman.service.errors import TranslationError, quoted

# Scripts that put no space between sentences.
UNSPACED_SCRIPTS = {"Hans", "Hant", "Jpan"}


@lru_cache(maxsize=1024)
def language_of(tag: str) -> str:
    """`eng`, `EN` and `en-GB` are all `en`."""
    try:
        language = langcodes.Language.get(tag.strip()).prefer_macrolanguage().language
    except ValueError:
        language = None
    if language is None:
        raise TranslationError(
            "unsupported_language", f"{quoted(tag)} is not a language tag, such as en or de."
        )
    return language


@lru_cache(maxsize=1024)
def name_of(language: str, spoken: str = "en") -> str:
    return langcodes.Language.get(language).display_name(spoken)


@lru_cache(maxsize=1024)
def uses_spaces(language: str) -> bool:
    return langcodes.Language.get(language).maximize().script not in UNSPACED_SCRIPTS
