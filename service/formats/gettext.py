"""gettext catalogues. New translations are marked fuzzy; existing ones are left alone."""

import re

import polib
from babel import localedata
from babel.messages.plurals import get_plural

from dragoman.service.errors import TranslationError
from dragoman.service.formats.messages import translate_message
from dragoman.service.languages import code_of, is_one_language, language_of
from dragoman.service.text.rendering import Rendering

_ACCESS_KEY = re.compile(r"(?<!\S)[&_](?=[a-zA-Z]+(?![\w;(]))|(?<=[a-zA-Z])&(?=[a-z]+(?![\w;=]))")


def _parse(text: str, what: str) -> polib.POFile:
    try:
        # polib reads a file if the string is its path. The padding makes it too long to be one.
        return polib.pofile(text + "\n" * 4096, encoding="utf-8")
    except (OSError, ValueError, IndexError) as error:
        line = re.search(r"line \d+", str(error))
        where = f" at {line[0]}" if line else ""
        raise TranslationError(
            "invalid_request", f"{what} has a gettext syntax error{where}."
        ) from None


def _is_translated(entry: polib.POEntry) -> bool:
    return bool(entry.msgstr or any(entry.msgstr_plural.values()))


def _translate(message: str, rendering: Rendering) -> str:
    """A menu's access key (&Open, _Open) is taken out, and put back on the same letter if there is
    one. Left in, it makes a word that no model knows.
    """
    marks = list(_ACCESS_KEY.finditer(message)) if len(message) < 60 else []
    if len(marks) != 1:
        return translate_message(message, rendering)
    [mark] = marks
    letter = message[mark.end()]
    result = translate_message(message[: mark.start()] + message[mark.end() :], rendering)
    words = (word for word in re.finditer(r"\S+", result) if word[0].rstrip(".:…").isalpha())
    places = [
        i
        for word in words
        for i in range(*word.span())
        if result[i].isascii() and result[i].isalpha()
    ]
    if not places:
        return f"{result}({mark[0]}{letter.upper()})"
    place = next((i for i in places if result[i].lower() == letter.lower()), places[0])
    return result[:place] + mark[0] + result[place:]


def render_po(text: str, existing: str | None, rendering: Rendering) -> str:
    catalogue = _parse(text, "The file")
    language = catalogue.metadata.get("Language", "").partition("@")[0]
    if (
        any(map(_is_translated, catalogue))
        and language
        and code_of(language) != code_of(rendering.target)
    ):
        if rendering.source not in (None, code_of(language)):
            raise TranslationError(
                "invalid_request",
                f"The catalogue holds {code_of(language)} translations; give its template.",
            )
        for entry in catalogue:  # The source language's own catalogue serves as a template.
            entry.msgstr, entry.msgstr_plural = "", dict.fromkeys(entry.msgstr_plural, "")
    if existing:
        earlier = _parse(existing, "The existing translation")
        earlier.merge(catalogue)
        catalogue = earlier

    header = catalogue.metadata
    language = header.get("Language", "").partition("@")[0]
    if not is_one_language(language) or code_of(language) != code_of(rendering.target):
        header["Language"] = rendering.target.replace("-", "_")
        header.pop("Plural-Forms", None)
    header["Content-Type"] = "text/plain; charset=UTF-8"
    if not re.search(r"nplurals=\d", header.get("Plural-Forms", "")):
        plain = language_of(rendering.target)
        header["Plural-Forms"] = get_plural(
            plain if localedata.exists(plain) else "en"
        ).plural_forms
    forms = int(re.findall(r"nplurals=(\d)", header["Plural-Forms"])[0])

    for entry in catalogue:
        if entry.obsolete or _is_translated(entry):
            continue
        singular = _translate(entry.msgid, rendering)
        if entry.msgid_plural:
            # The first form is the singular, unless it is the only one. Where a language has
            # several plurals all get the same text, which is why the entry is fuzzy.
            plural = _translate(entry.msgid_plural, rendering)
            entry.msgstr_plural = {
                n: singular if n == 0 and forms > 1 else plural for n in range(forms)
            }
        else:
            entry.msgstr = singular
        entry.flags = list(dict.fromkeys(["fuzzy", *entry.flags]))
    return str(catalogue)
