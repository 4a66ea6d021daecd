"""DeepL's protocol for text."""

import re
from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import Response
from pydantic import BaseModel, RootModel, model_validator
from pydantic.json_schema import SkipJsonSchema

from dragoman.service.api.call import Call
from dragoman.service.api.fields import ANY_CASE, Fields, FieldsAnywhere, Text, Texts
from dragoman.service.api.key_places import KeyPlaces
from dragoman.service.api.problems import ErrorFormat
from dragoman.service.api.protocol import Protocol
from dragoman.service.api.responses import as_foreign_json
from dragoman.service.coordinator.account import Account
from dragoman.service.errors import TranslationError
from dragoman.service.formats.skeleton import TagRules
from dragoman.service.languages.tags import language_of, name_of
from dragoman.service.schema import build_request, listed

NO_LIMIT = 10**12  # Clients read 0 and -1 as used up.
MAX_TAGS = 10_000  # In one of the lists of names.
TAG_FIELDS = ("ignore_tags", "splitting_tags", "non_splitting_tags", "outline_detection")
SPLITS = {"1": "sentences", "0": "lines", "nonewlines": "paragraphs"}
# DeepL's clients refuse a bare EN or PT as a target.
VARIANTS = {"en": ["en-GB", "en-US"], "pt": ["pt-BR", "pt-PT"], "zh": ["zh", "zh-Hans"]}
GLOSSARIES = "Stored glossaries are not offered; send glossary to /v1/translate instead."
DOCUMENTS = "Documents are not offered here; send files to /v1/translate/file instead."
# Fields that would change the translation. The others that we lack are hints, and are ignored.
REFUSED = {
    "glossary_id": GLOSSARIES,
    "glossary_ids": GLOSSARIES,
    "style_id": "Style rules are not offered; leave out style_id.",
    "translation_memory_id": "Translation memories are not offered; leave out that field.",
    "custom_instructions": "These models take no instructions; leave out custom_instructions.",
}

protocol = Protocol(
    "DeepL",
    KeyPlaces(scheme="DeepL-Auth-Key", field="auth_key"),
    ErrorFormat(field="message", statuses={401: 403}),
)


class TranslateFields(Fields, extra="allow"):
    may_be_blank = ("text",)

    text: Texts
    target_lang: Text
    source_lang: Text | SkipJsonSchema[None] = None
    split_sentences: Annotated[Literal["1", "0", "nonewlines"], ANY_CASE] = "1"
    formality: Annotated[
        Literal["default", "prefer_more", "prefer_less", "more", "less"], ANY_CASE
    ] = "default"
    tag_handling: Annotated[Literal["", "html", "xml"], ANY_CASE] = ""
    ignore_tags: Texts = ""
    splitting_tags: Texts = ""
    non_splitting_tags: Texts = ""
    outline_detection: Annotated[Literal["1", "0", "true", "false"], ANY_CASE] = "1"

    @model_validator(mode="before")
    @classmethod
    def _ignore_unused(cls, values: dict[str, Any]) -> dict[str, Any]:
        unused = () if values.get("tag_handling") else TAG_FIELDS
        return {name: value for name, value in values.items() if name not in unused}


class LanguagesFields(Fields):
    type: Annotated[Literal["source", "target"], ANY_CASE] = "source"


class SupportFields(Fields):
    resource: Annotated[Literal["translate_text"], ANY_CASE] = "translate_text"


class DeepLTranslation(BaseModel):
    text: str
    detected_source_language: str
    billed_characters: int


class DeepLTranslations(BaseModel):
    translations: list[DeepLTranslation]


class DeepLLanguage(BaseModel):
    language: str
    name: str
    supports_formality: bool | None = None  # For targets.


class LanguageSupport(BaseModel):
    lang: str
    name: str
    usable_as_source: bool
    usable_as_target: bool
    status: str = "stable"
    features: dict[str, Any] = {}


class DeepLUsage(BaseModel):
    character_count: int
    character_limit: int = NO_LIMIT


DeepLLanguages = RootModel[list[DeepLLanguage]]
LanguageSupports = RootModel[list[LanguageSupport]]


def _check_features(fields: TranslateFields) -> None:
    for name, message in REFUSED.items():
        if getattr(fields, name, None):
            raise TranslationError("invalid_request", message)
    if fields.formality in ("more", "less"):
        message = f"Formality is not offered; prefer_{fields.formality} is accepted as a hint."
        raise TranslationError("invalid_request", message)


def _tag_rules(fields: TranslateFields) -> TagRules:
    def names(lists: str | list[str]) -> frozenset[str]:
        text = ",".join(listed(lists))
        found = re.finditer(r"[^,\s]+", text.lower() if fields.tag_handling == "html" else text)
        own = [name[0] for name in islice(found, MAX_TAGS + 1)]
        if len(own) > MAX_TAGS:
            raise TranslationError("too_large", f"A list of tags holds at most {MAX_TAGS} names.")
        return frozenset(own)

    return TagRules(
        kept=names(fields.ignore_tags),
        blocks=names(fields.splitting_tags),
        inline=names(fields.non_splitting_tags),
        guesses_blocks=fields.outline_detection in ("1", "true"),
    )


def _sources_and_targets(call: Call) -> tuple[list[str], list[str]]:
    by_source = call.pipeline.router.targets
    targets = set().union(*by_source.values())
    variants = {variant for target in targets for variant in VARIANTS.get(target, [target])}
    return sorted(set(map(language_of, by_source))), sorted(variants)


@protocol.route(
    "/v2/translate",
    "GET",
    "POST",
    access="metered",
    takes=FieldsAnywhere(TranslateFields),
    gives=DeepLTranslations,
)
async def translate(call: Call, fields: TranslateFields) -> Response:
    _check_features(fields)
    texts, markup = listed(fields.text), fields.tag_handling
    request = build_request(
        text=texts,
        source=fields.source_lang,
        target=fields.target_lang,
        format=markup or "text",
        split="sentences" if markup else SPLITS[fields.split_sentences],
    )
    reply = await call.pipeline.translate(request, call.tenant, _tag_rules(fields))
    call.pipeline.link.tell(Account.bill, call.tenant, sum(map(len, texts)))
    translations = [
        DeepLTranslation(
            text=one.text,
            detected_source_language=language_of(one.source).upper(),
            billed_characters=len(text),
        )
        for one, text in zip(reply.translations, texts, strict=True)
    ]
    warnings = [warning for one in reply.translations for warning in one.warnings]
    return as_foreign_json(DeepLTranslations(translations=translations), warnings)


@protocol.route(
    "/v2/languages",
    "GET",
    "POST",
    access="key",
    takes=FieldsAnywhere(LanguagesFields),
    gives=DeepLLanguages,
)
async def languages(call: Call, fields: LanguagesFields) -> Response:
    sources, targets = _sources_and_targets(call)
    codes, formality = (targets, False) if fields.type == "target" else (sources, None)
    found = [
        DeepLLanguage(language=code.upper(), name=name_of(code), supports_formality=formality)
        for code in codes
    ]
    return as_foreign_json(DeepLLanguages(found))


@protocol.route(
    "/v3/languages",
    "GET",
    access="key",
    takes=FieldsAnywhere(SupportFields),
    gives=LanguageSupports,
)
async def language_support(call: Call, _: SupportFields) -> Response:
    sources, targets = _sources_and_targets(call)
    found = [
        LanguageSupport(
            lang=code,
            name=name_of(code),
            usable_as_source=code in sources,
            usable_as_target=code in targets,
        )
        for code in sorted({*sources, *targets})
    ]
    return as_foreign_json(LanguageSupports(found))


@protocol.route(
    "/v2/usage", "GET", "POST", access="key", takes=FieldsAnywhere(Fields), gives=DeepLUsage
)
async def usage(call: Call, _: Fields) -> Response:
    billed = await call.pipeline.link.ask(Account.billed, call.tenant)
    return as_foreign_json(DeepLUsage(character_count=billed))


@protocol.route("/v2/{rest:path}", "GET", "POST", "PUT", "PATCH", "DELETE", access="open")
@protocol.route("/v3/{rest:path}", "GET", "POST", "PUT", "PATCH", "DELETE", access="open")
async def not_offered(call: Call, _: None) -> Response:
    """With 400, as clients would retry a 501."""
    rest = call.request.path_params["rest"]
    if "glossar" in rest:
        raise TranslationError("invalid_request", GLOSSARIES)
    if "document" in rest:
        raise TranslationError("invalid_request", DOCUMENTS)
    message = "Of DeepL's API only translate, languages and usage are offered."
    raise TranslationError("invalid_request", message)
