"""Glossaries' entries as DeepL's clients send and read them: TSV or CSV within a field."""

import re
from collections import defaultdict
from typing import Annotated, Any

from pydantic import Field, model_validator

from dragoman.service.api.fields import ANY_CASE, Fields, Text
from dragoman.service.api.terms import checked_dictionary
from dragoman.service.errors import TranslationError
from dragoman.service.formats.tables.rows import read_csv, read_tsv
from dragoman.service.languages.tags import language_of
from dragoman.service.store.records import Dictionary, check_term_count

MAX_DICTIONARIES = 100  # In one request.
_TWO_LETTER_CODE = re.compile(r"[a-z]{2}(-\w+)?", re.IGNORECASE)
_IN_A_FORM = re.compile(r"dictionaries\[(\d{1,9})\]\.(\w+)")


class PairFields(Fields):
    source_lang: Text
    target_lang: Text


class DictionaryFields(PairFields):
    entries: Text
    entries_format: Annotated[str, ANY_CASE, Field(description="`tsv` or `csv`.")] = "tsv"

    def read(self) -> Dictionary:
        """It takes up to a second, so call it on a thread."""
        text = self.entries.removeprefix("\ufeff").strip("\r\n")
        check_term_count(max(text.count("\n"), text.count("\r")) // 2)  # Before the work.
        if self.entries_format == "tsv":
            rows = [row if any(row[2:]) else row[:2] for _, row in read_tsv(text, "entries")]
        elif self.entries_format == "csv":
            table = list(read_csv(text, "entries", ","))
            if table and all(row and ";" in row[0] for _, row in table):
                message = "The entries seem to be separated by semicolons; use commas, or TSV."
                raise TranslationError("invalid_request", message)
            rows = [row[:2] for line, row in table if self._is_ours(line, row)]
        else:
            raise TranslationError("invalid_request", "entries_format must be tsv or csv.")
        return checked_dictionary(self.source_lang, self.target_lang, rows)

    def _is_ours(self, line: int, row: list[str]) -> bool:
        """A row may end with its two languages. As with DeepL, another pair's is passed over."""
        languages = [cell.strip() for cell in row[2:] if cell.strip()]
        own = [self.source_lang, self.target_lang]
        if not languages or [*map(language_of, languages)] == [*map(language_of, own)]:
            return True
        # Most words of three letters are some language's code, so a stray comma must not pass.
        if len(languages) != 2 or not all(map(_TWO_LETTER_CODE.fullmatch, languages)):
            message = (
                f"Line {line}: a row has a term, its translation, and at most their two "
                "languages. Put a term with a comma in quotes."
            )
            raise TranslationError("invalid_request", message)
        return False


class DictionariesFields(Fields):
    dictionaries: list[DictionaryFields] = Field(default=[], max_length=MAX_DICTIONARIES)

    @model_validator(mode="before")
    @classmethod
    def _gather_from_form(cls, values: dict[str, Any]) -> dict[str, Any]:
        """The client for Node.js sends dictionaries[0].entries and so on."""
        found: dict[int, dict[str, Any]] = defaultdict(dict)
        for name, value in values.items():
            if match := _IN_A_FORM.fullmatch(name):
                found[int(match[1])][match[2]] = value
        return values | {"dictionaries": [found[i] for i in sorted(found)]} if found else values

    def read(self) -> list[Dictionary]:
        found = [one.read() for one in self.dictionaries]
        if len({(one.source, one.target) for one in found}) < len(found):
            raise TranslationError("invalid_request", "Two dictionaries are for the same pair.")
        return found


def as_tsv(terms: dict[str, str]) -> str:
    return "\n".join(f"{term}\t{translation}" for term, translation in terms.items())
