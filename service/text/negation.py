"""Counts a sentence's negations, in the languages whose words for them are listed here."""

import re

from dragoman.service.languages.tags import language_of

_WORDS = {
    "cs": "ne není nelze nikdy žádn[ýáé] bez",
    "da": "ikke ingen intet aldrig uden",
    "de": "nicht nichts kein(?:e[mnrs]?)? nie niemals niemand ohne weder",
    "en": r"not no none never nothing nobody neither nor without cannot unable \w+n['’]t",
    "es": "no nunca nada nadie ningún ningun[oa] sin ni",
    "fr": "ne n(?=['’]) non sans",
    "it": "non nessun[oa]? mai niente senza",
    "nb": "ikke ingen intet aldri uten",
    "nl": "niet niets geen nooit niemand zonder",
    "pl": "nie nigdy żaden żadn[ae] bez brak",
    "pt": "não nunca nada ninguém nenhuma? sem nem",
    "ro": "nu niciun nicio niciodată nimic fără",
    "ru": "не нет ни нельзя никогда без",
    "sv": "inte ej ingen inget inga aldrig utan",
    "uk": "не ні немає ніколи без",
}
_NEGATIONS = {
    **{code: re.compile(rf"(?i)\b(?:{'|'.join(own.split())})\b") for code, own in _WORDS.items()},
    "ja": re.compile("ない|ません|なかった"),
    "ko": re.compile("않|없|못"),
    "zh": re.compile("[不没沒未无無勿]"),
}


def adds_negation(source: str, translation: str, languages: tuple[str, str]) -> bool:
    """Whether a translation has a negation, though its source is known to have none."""
    own, other = map(language_of, languages)
    lacks_any = own in _NEGATIONS and not count_negations(source, own)
    return lacks_any and count_negations(translation, other) > 0


def count_negations(sentence: str, language: str) -> int:
    """Counts the words that negate; 0 in a language that is not listed."""
    return len(find_negations(sentence, language))


def find_negations(sentence: str, language: str) -> list[tuple[int, int]]:
    """Returns where the words that negate are."""
    pattern = _NEGATIONS.get(language)
    return [found.span() for found in pattern.finditer(sentence)] if pattern else []
