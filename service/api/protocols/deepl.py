"""DeepL's protocol: text, languages and usage."""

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
from dragoman.service.errors import TranslationError
from dragoman.service.formats.skeleton import TagRules
from dragoman.service.languages.tags import language_of, name_of
from dragoman.service.schema.requests import MAX_GLOSSARY_IDS, build_request, listed
from dragoman.service.tenants.account import Account

NO_LIMIT = 10**12  # Clients read 0 and -1 as used up.
MAX_TAGS = 10_000  # In one of the lists of names.
TAG_FIELDS = ("ignore_tags", "splitting_tags", "non_splitting_tags", "outline_detection")
SPLITS = {"1": "sentences", "0": "lines", "nonewlines": "paragraphs"}
# DeepL's clients refuse a bare EN or PT as a target.
VARIANTS = {"en": ["en-GB", "en-US"], "pt": ["pt-BR", "pt-PT"], "zh": ["zh", "zh-Hans"]}
# The resources that are offered, with what each can do.
FEATURES = {
    "translate_text": ["auto_detection", "glossary", "tag_handling"],
    "translate_document": ["auto_detection", "glossary"],
    "glossary": [],
}
# Fields that would change the translation. The others that we lack are hints, and are ignored.
REFUSED = {
    "style_id": "Style rules are not offered; leave out style_id.",
    "translation_memory_id": "Translation memories are not offered; leave out that field.",
    "custom_instructions": "These models take no instructions; leave out custom_instructions.",
}

protocol = Protocol(
    "DeepL",
    KeyPlaces(scheme="DeepL-Auth-Key", field="auth_key"),
    ErrorFormat(
        field="message",
        statuses={401: 403},
        code_statuses={"quota_exceeded": 456, "not_finished": 503},
    ),
)


class OptionFields(Fields, extra="allow"):
    """Those that texts and documents share."""

    target_lang: Text
    source_lang: Text | SkipJsonSchema[None] = None
    formality: Annotated[
        Literal["default", "prefer_more", "prefer_less", "more", "less"], ANY_CASE
    ] = "default"
    glossary_id: Text = ""
    glossary_ids: Texts = ""


class TranslateFields(OptionFields):
    may_be_blank = ("text",)

    text: Texts
    split_sentences: Annotated[Literal["1", "0", "nonewlines"], ANY_CASE] = "1"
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
    resource: Annotated[str, ANY_CASE] = "translate_text"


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
    character_limit: int


DeepLLanguages = RootModel[list[DeepLLanguage]]
LanguageSupports = RootModel[list[LanguageSupport]]


def options_of(fields: OptionFields) -> dict[str, Any]:
    """By our own names. A field that would change the translation and is not offered is refused."""
    for name, message in REFUSED.items():
        if getattr(fields, name, None):
            raise TranslationError("invalid_request", message)
    if fields.formality in ("more", "less"):
        message = f"Formality is not offered; prefer_{fields.formality} is accepted as a hint."
        raise TranslationError("invalid_request", message)
    given = ",".join([fields.glossary_id, *listed(fields.glossary_ids)])
    ids = given.replace(",", " ").split(maxsplit=MAX_GLOSSARY_IDS)
    return {"source": fields.source_lang, "target": fields.target_lang, "glossary_id": ids or None}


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
        keeps_lines=fields.tag_handling == "xml" and fields.split_sentences != "nonewlines",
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
    texts, markup = listed(fields.text), fields.tag_handling
    request = build_request(
        text=texts,
        **options_of(fields),
        format=markup or "text",
        split="sentences" if markup else SPLITS[fields.split_sentences],
    )
    reply = await call.pipeline.translate(request, call.tenant, _tag_rules(fields))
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
async def language_support(call: Call, fields: SupportFields) -> Response:
    """For a resource that is not offered, there are no languages."""
    sources, targets = _sources_and_targets(call) if fields.resource in FEATURES else ([], [])
    if fields.resource == "glossary":  # DeepL's glossaries know no regions.
        targets = [*map(language_of, targets)]
    found = [
        LanguageSupport(
            lang=code,
            name=name_of(code),
            usable_as_source=code in sources,
            usable_as_target=code in targets,
            features={name: {"status": "stable"} for name in FEATURES[fields.resource]},
        )
        for code in sorted({*sources, *targets})
    ]
    return as_foreign_json(LanguageSupports(found))


@protocol.route(
    "/v2/usage", "GET", "POST", access="key", takes=FieldsAnywhere(Fields), gives=DeepLUsage
)
async def usage(call: Call, _: Fields) -> Response:
    used = await call.pipeline.link.wait_for(Account.usage_of, call.tenant)
    limit = NO_LIMIT if used.monthly_characters is None else used.monthly_characters
    return as_foreign_json(DeepLUsage(character_count=used.characters, character_limit=limit))


@protocol.route("/v2/{rest:path}", "GET", "POST", "PUT", "PATCH", "DELETE", access="open")
@protocol.route("/v3/{rest:path}", "GET", "POST", "PUT", "PATCH", "DELETE", access="open")
async def not_offered(call: Call, _: None) -> Response:
    """With 400, as clients would retry a 501."""
    message = "Of DeepL's API we offer translate, document, glossaries, languages and usage."
    raise TranslationError("invalid_request", message)
