"""The default prompts of translation tools: where each has its languages and its texts.

They are for `openai.py`. Tools reword their prompts, so only what is stable in each is matched.
"""

import csv
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import BaseModel, Field, ValidationError

from dragoman.service.api.bodies import decode_json
from dragoman.service.errors import TranslationError
from dragoman.service.formats.subtitles import join_wrapped_lines
from dragoman.service.languages.tags import tag_of_name
from dragoman.service.schema.requests import MAX_GLOSSARY_TERMS, refusal


class ChatTask(NamedTuple):
    """What a chat asks to have translated. Languages are English names or tags."""

    texts: list[str]
    source: str | None = None
    target: str | None = None
    terms: Sequence[tuple[str, str]] = ()
    is_partial: bool = False  # A text that is refused comes back as it is, with a warning.
    # Makes the reply's content from the translations. If the content is streamed, it is also called
    # for each piece of the first.
    join: Callable[[list[str]], str] = "".join
    is_streamed: bool = True


class Chat(NamedTuple):
    system: str
    user: str  # The last such message. Earlier ones are history or examples.
    max_texts: int


class TextPair(BaseModel):
    source: str
    target: str


_NAME = r"[^\n:,]{1,60}?"
_IMMERSIVE = re.compile(rf"\s*Translate to ({_NAME})(?: \(output translation only\))?: ?\r?\n\r?\n")
_SUBTITLE_EDIT = re.compile(
    rf"Translate from ({_NAME}) to ({_NAME}), keep punctuation as input,[^\n]{{0,300}}:\r?\n\r?\n"
)
_WEBLATE = re.compile(r"from language '([^'\n]{1,64})'\sto language '([^'\n]{1,64})'")
_WEBLATE_GLOSSARY = "Use the following glossary during the translation:\n"
WEBLATE_SCRIPTS = {"latin": "-Latn", "cyrillic": "-Cyrl"}
LONGEST_SUBTITLE = 100_000  # Characters, which are read without a pause.
WEBLATE_SEPARATOR = "\n==WEBLATE_PART==\n"


def _read_immersive(chat: Chat) -> ChatTask | None:
    if not (prompt := _IMMERSIVE.match(chat.user)):
        return None
    text = chat.user[prompt.end() :]
    if text.startswith(("<yaml>", "```yaml")):  # Its keys would be translated.
        return None
    # Texts and separators by turns. One text too many is enough for the request to be refused.
    parts = re.split(r"((?:\r?\n){1,2}%% ?(?:\r?\n){1,2})", text, maxsplit=chat.max_texts)

    def join(texts: list[str]) -> str:
        return "".join(map(str.__add__, ["", *parts[1::2]], texts))

    # A page's paragraphs can be in any languages, as those of its language menu are.
    return ChatTask(parts[::2], target=prompt[1], is_partial=len(parts) > 1, join=join)


def _read_subtitle_edit(chat: Chat) -> ChatTask | None:
    if not (prompt := _SUBTITLE_EDIT.match(chat.user)):
        return None
    text = chat.user[prompt.end() :]
    if len(text) > LONGEST_SUBTITLE:
        message = f"This prompt's text is at most {LONGEST_SUBTITLE} characters; split it."
        raise TranslationError("too_large", message)
    line_break = "<br />" if "<br />" in text else "\n"
    return ChatTask(
        [join_wrapped_lines(text.replace(line_break, "\n"))],
        source=prompt[1],
        target=prompt[2],
        join=lambda texts: texts[0].replace("\n", line_break),
    )


def _from_weblate(code: str) -> str:
    """Returns a tag for a code with gettext's variant, as `sr@latin` or `de@formal`."""
    language, _, variant = code.partition("@")
    return language + WEBLATE_SCRIPTS.get(variant, "")


def _read_weblate_parts(chat: Chat) -> ChatTask | None:
    """Reads the prompt of Weblate 5.14, whose system message has the languages and a glossary."""
    if not (prompt := _WEBLATE.search(chat.system, 0, 1000)):
        return None
    instructions, _, table = chat.system.partition(_WEBLATE_GLOSSARY)
    texts = chat.user.split(WEBLATE_SEPARATOR, chat.max_texts)
    if "three rephrased translation" in instructions:  # A source, and its present translation.
        del texts[1:]
    # One term too many is enough for the request to be refused.
    lines = table.split("\n", MAX_GLOSSARY_TERMS + 1)[: MAX_GLOSSARY_TERMS + 1]
    with suppress(csv.Error):
        terms = [(row[0], row[1]) for row in csv.reader(lines, "excel-tab") if len(row) == 2]
        source, target = map(_from_weblate, prompt.groups())
        return ChatTask(texts, source, target, terms, join=WEBLATE_SEPARATOR.join)
    raise TranslationError("invalid_request", "The prompt's glossary is not a table with tabs.")


class WeblateString(BaseModel):
    source: str


class WeblateBatch(BaseModel):
    source_language: str
    target_language: str
    glossary: list[TextPair] = Field(default=[], fail_fast=True)
    strings: list[WeblateString] = Field(fail_fast=True)


def _read_weblate_json(chat: Chat) -> ChatTask | None:
    """Reads the prompt of later Weblates, which send JSON and expect a JSON list."""
    if not (re.match(r'\s*\{\s*"source_language"', chat.user) and '"strings"' in chat.user):
        return None
    try:
        batch = WeblateBatch.model_validate(decode_json(chat.user.encode(), chat.max_texts))
    except ValidationError as error:
        raise refusal(error) from None
    return ChatTask(
        [one.source for one in batch.strings],
        _from_weblate(batch.source_language),
        _from_weblate(batch.target_language),
        [(term.source, term.target) for term in batch.glossary],
        join=lambda texts: json.dumps(texts, ensure_ascii=False),
        is_streamed=False,
    )


PROMPTS = [_read_weblate_json, _read_weblate_parts, _read_immersive, _read_subtitle_edit]

# What other tools' prompts hold, and what people write to a chat model.
_INSTRUCTION = re.compile(
    r"""\btranslate\ (?:this|these|the\ (?:following|above|text|source)|each|below)\b
    | \b(?:you\ are|act\ as)\ an?\ [\w\ ,-]{0,80}?\btranslat(?:or|ion)\b
    | \btarget[_\ ]?lang(?:uage)?"?\s*:
    | ^\W*(?:bitte\ )?(?:übersetze|tradui(?:s|sez)|traduce|traduci|traduza|переведи(?:те)?)\b
    | 翻[译譯][成为為] | [请請][^\n。]{0,40}翻[译譯] | 翻訳(?:して(?:ください|[:：\n])|せよ)""",
    re.IGNORECASE | re.VERBOSE,
)
_ORDER = re.compile(r"(?i)\btranslat(?:e\b[^\n.]{0,100}|ion [^\n.:]{0,60}(?=:))")
_INTO = re.compile(r"(?i)\b(?:in)?to (?:(?:simplified|traditional|brazilian) )?([\w-]+)")
REACH = 2000  # Characters, at each end of a text, in which an instruction is looked for.


def read_prompt(chat: Chat) -> ChatTask | None:
    """Returns what a known prompt asks for, or None if the chat has none of them."""
    return next(filter(None, (read(chat) for read in PROMPTS)), None)


def holds_instruction(text: str) -> bool:
    """Whether a text seems to hold an order to translate, so that not all of it is to be."""
    ends = text if len(text) <= 2 * REACH else f"{text[:REACH]}\n{text[-REACH:]}"
    named = (name for order in _ORDER.findall(ends) for name in _INTO.findall(order))
    return bool(_INSTRUCTION.search(ends)) or any(map(_is_language, named))


def _is_language(word: str) -> bool:
    """Whether a word is a language's name, or a tag that is no English word, as "the" could be."""
    with suppress(TranslationError):
        return tag_of_name(word) != word or len(word.partition("-")[0]) == 2
    return False
