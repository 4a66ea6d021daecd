"""Flutter's bundles: JSON whose messages have ICU's syntax, and whose keys with @ are metadata."""

import json

from dragoman.service.formats.messages.json import parse_json
from dragoman.service.formats.messages.json_tree import read_json
from dragoman.service.formats.messages.keys import check_language, state_source
from dragoman.service.formats.skeleton import Parsing, Skeleton

LOCALE = "@@locale"


def parse_arb(text: str, parsing: Parsing) -> Skeleton:
    if parsing.existing.strip():
        existing = read_json(parsing.existing, "The existing translation", parsing)
        check_language(existing.string(existing.root.by_key().get(LOCALE)), parsing)
    source = read_json(text, "The file", parsing)
    if locale := source.root.by_key().get(LOCALE):
        state_source(source.string(locale), parsing)
        # Flutter wants the very tag that the file's name has.
        tag = json.dumps(parsing.target_tag.replace("-", "_"))
        text = text[: locale.start] + tag + text[locale.end :]
    return parse_json(text, parsing, is_metadata=lambda where: where.startswith("@"))
