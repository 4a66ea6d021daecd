"""DeepL's protocol: text, languages, usage, documents (which are jobs) and glossaries.

Of glossaries, its version 2 knows those of one pair, and version 3 all.
"""

import asyncio
import hashlib
import re
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from dragoman.service.api.bodies import KeyPlaces
from dragoman.service.api.errors import ErrorBody, ErrorFormat
from dragoman.service.api.fields import ANY_CASE, Fields, Text, Texts, UploadedFile
from dragoman.service.api.responses import (
    GIVES_FILE,
    TEXT,
    add_warnings,
    documented_as,
    find_done_job,
    find_job,
    result_of,
    warnings_in,
)
from dragoman.service.api.route_class import KeyedCall, MeteredCall, ProtocolRoute, refuse_routes
from dragoman.service.core import ReadUsage
from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.skeleton import TagRules
from dragoman.service.formats.table import SUFFIXES, suffix_of
from dragoman.service.formats.tables.rows import read_csv, read_tsv
from dragoman.service.jobs.storing import accept
from dragoman.service.languages.tags import language_of, name_of, regional_code
from dragoman.service.pipeline.glossaries import checked_dictionary, checked_name, dictionary_for
from dragoman.service.pipeline.request import Upload
from dragoman.service.schema.requests import MAX_GLOSSARY_IDS, build_options, build_request, listed
from dragoman.service.schema.results import JobState, Problem
from dragoman.service.store.failures import StoreFullError
from dragoman.service.store.records import (
    Dictionary,
    DictionaryInfo,
    GlossaryInfo,
    check_id,
    check_term_count,
)

if TYPE_CHECKING:
    from dragoman.service.store.database import Transaction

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
    "custom_instructions": "These models take no instructions; leave out custom_instructions.",
}


class DeepLError(ErrorBody):
    message: str

    @classmethod
    def of(cls, problem: Problem, status: int) -> Self:
        return cls(message=problem.detail)


class DeepLRoute(ProtocolRoute):
    key_places = KeyPlaces(name="DeepL key", schemes=("DeepL-Auth-Key",), field="auth_key")
    errors = ErrorFormat(
        DeepLError, statuses={401: 403}, code_statuses={"quota_exceeded": 456, "not_finished": 503}
    )
    omits_nulls = True


router = APIRouter(route_class=DeepLRoute, tags=["DeepL"])


class OptionFields(Fields, extra="allow"):
    """Those that texts and documents share."""

    target_lang: Text
    source_lang: Text | SkipJsonSchema[None] = None
    formality: Annotated[
        Literal["default", "prefer_more", "prefer_less", "more", "less"], ANY_CASE
    ] = "default"
    glossary_id: Text = ""
    glossary_ids: Texts = ""
    translation_memory_id: Text = ""


class TranslateFields(OptionFields):
    example: ClassVar[dict[str, Any]] = {"text": ["Are you OK?"], "target_lang": "DE"}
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


def options_of(fields: OptionFields) -> dict[str, Any]:
    """Returns the options by our own names, and refuses those that matter and are not offered."""
    for name, message in REFUSED.items():
        if getattr(fields, name, None):
            raise TranslationError("invalid_request", message)
    if fields.formality in ("more", "less"):
        message = f"Formality is not offered; prefer_{fields.formality} is accepted as a hint."
        raise TranslationError("invalid_request", message)
    given = ",".join([fields.glossary_id, *listed(fields.glossary_ids)])
    ids = given.replace(",", " ").split(maxsplit=MAX_GLOSSARY_IDS)
    return {
        "source": fields.source_lang,
        "target": fields.target_lang,
        "glossary_id": ids or None,
        "translation_memory_id": fields.translation_memory_id or None,
    }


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


def _sources_and_targets(call: KeyedCall) -> tuple[list[str], list[str]]:
    by_source = call.pipeline.router.targets
    targets = set().union(*by_source.values())
    variants = {variant for target in targets for variant in VARIANTS.get(target, [target])}
    return sorted(set(map(language_of, by_source))), sorted(variants)


@router.post("/v2/translate")
@router.get("/v2/translate")
async def translate(
    call: MeteredCall, fields: TranslateFields, response: Response
) -> DeepLTranslations:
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
    add_warnings(response, warnings_in(reply.translations))
    return DeepLTranslations(translations=translations)


@router.post("/v2/languages")
@router.get("/v2/languages")
async def languages(call: KeyedCall, fields: LanguagesFields) -> list[DeepLLanguage]:
    sources, targets = _sources_and_targets(call)
    codes, formality = (targets, False) if fields.type == "target" else (sources, None)
    return [
        DeepLLanguage(language=code.upper(), name=name_of(code), supports_formality=formality)
        for code in codes
    ]


@router.get("/v3/languages")
async def language_support(call: KeyedCall, fields: SupportFields) -> list[LanguageSupport]:
    """For a resource that is not offered, there are no languages."""
    sources, targets = _sources_and_targets(call) if fields.resource in FEATURES else ([], [])
    if fields.resource == "glossary":  # DeepL's glossaries know no regions.
        targets = [*map(language_of, targets)]
    return [
        LanguageSupport(
            lang=code,
            name=name_of(code),
            usable_as_source=code in sources,
            usable_as_target=code in targets,
            features={name: {"status": "stable"} for name in FEATURES[fields.resource]},
        )
        for code in sorted({*sources, *targets})
    ]


@router.post("/v2/usage")
@router.get("/v2/usage")
async def usage(call: KeyedCall, fields: Fields) -> DeepLUsage:
    used = await call.pipeline.core.ask(ReadUsage(call.tenant))
    limit = NO_LIMIT if used.monthly_characters is None else used.monthly_characters
    return DeepLUsage(character_count=used.characters, character_limit=limit)


# Documents.

Status = Literal["queued", "translating", "done", "error"]
STATUSES: dict[JobState, Status] = {
    "queued": "queued",
    "running": "translating",
    "done": "done",
    "failed": "error",
}
# These clients never delete a job, as DeepL does that at the download. This leaves time to retry.
KEPT_AFTER_DOWNLOAD_SECONDS = 600


class DocumentFields(OptionFields):
    example: ClassVar[dict[str, Any]] = {"target_lang": "DE"}

    file: UploadedFile
    filename: Text = ""
    output_format: Text = ""


class HandleFields(Fields):
    example: ClassVar[dict[str, Any]] = {"document_key": "0CB0054F"}

    document_key: Text


class DocumentHandle(BaseModel):
    document_id: str
    document_key: str


class DocumentStatus(BaseModel):
    document_id: str
    status: Status
    billed_characters: int | None
    error_message: str | None


def _key_of(job: str) -> str:
    """Returns the key that the protocol wants. A job is protected by its id and its owner's key."""
    return hashlib.sha256(job.encode(errors="replace")).hexdigest().upper()


def _check_key(id: str, fields: HandleFields) -> None:
    if fields.document_key != _key_of(id):
        raise TranslationError("not_found", "There is no document of that id and document_key.")


@router.post("/v2/document")
async def upload_document(call: MeteredCall, fields: DocumentFields) -> DocumentHandle:
    file = fields.file._replace(name=fields.filename[-200:] or fields.file.name)
    wanted = f".{fields.output_format.lower()}"
    if fields.output_format and SUFFIXES.get(wanted) != SUFFIXES.get(suffix_of(file.name)):
        message = f"A file keeps its format, and cannot become {quoted(wanted)}."
        raise TranslationError("unsupported_format", message)
    upload = Upload(file, build_options(**options_of(fields)))
    job = await accept(call.pipeline, upload, call.tenant)
    return DocumentHandle(document_id=job.id, document_key=_key_of(job.id))


@router.post("/v2/document/{id}")
@router.get("/v2/document/{id}")
async def document_status(
    call: KeyedCall, id: str, fields: HandleFields, response: Response
) -> DocumentStatus:
    _check_key(id, fields)
    job = await find_job(call, id)
    status = DocumentStatus(
        document_id=job.id,
        status=STATUSES[job.state],
        billed_characters=job.characters if job.state == "done" else None,
        error_message=job.error.message if job.state == "failed" and job.error else None,
    )
    add_warnings(response, job.warnings)
    return status


@router.post("/v2/document/{id}/result", **GIVES_FILE)
@router.get("/v2/document/{id}/result", **GIVES_FILE)
async def download_document(call: KeyedCall, id: str, fields: HandleFields) -> Response:
    _check_key(id, fields)
    job = await find_done_job(call, id)
    with suppress(StoreFullError):  # Then it is kept until it expires as usual.
        await call.store.change(
            lambda db: db.jobs.expire_within(call.tenant, job.id, KEPT_AFTER_DOWNLOAD_SECONDS)
        )
    return result_of(job, call.store)


# Glossaries.

TSV = "text/tab-separated-values"
MAX_DICTIONARIES = 100  # In one request.
_TWO_LETTER_CODE = re.compile(r"[a-z]{2}(-\w+)?", re.IGNORECASE)
_IN_A_FORM = re.compile(r"dictionaries\[(\d{1,9})\]\.(\w+)")


class PairFields(Fields):
    example: ClassVar[dict[str, Any]] = {"source_lang": "en", "target_lang": "de"}

    source_lang: Text
    target_lang: Text


class DictionaryFields(PairFields):
    example: ClassVar[dict[str, Any]] = PairFields.example | {
        "entries": "ticket,Fall",
        "entries_format": "csv",
    }

    entries: Text
    entries_format: Annotated[str, ANY_CASE, Field(description="`tsv` or `csv`.")] = "tsv"

    def read(self) -> Dictionary:
        """Parses the entries. That takes up to a second, so call it on a thread."""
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
        """Whether a row is for this pair. It may end with its two languages, as with DeepL."""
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
        """Gathers `dictionaries[0].entries` and so on, as the client for Node.js sends them."""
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


class SingleFields(DictionaryFields):
    example: ClassVar[dict[str, Any]] = {"name": "Help"} | DictionaryFields.example

    name: Text


class MultilingualFields(DictionariesFields):
    example: ClassVar[dict[str, Any]] = {"name": "Help", "dictionaries": [DictionaryFields.example]}

    name: Text


class ChangeFields(DictionariesFields):
    example: ClassVar[dict[str, Any]] = {"name": "Support"}

    name: Text = ""


class LanguagePair(BaseModel):
    source_lang: str
    target_lang: str


class LanguagePairs(BaseModel):
    supported_languages: list[LanguagePair]


class DictionarySummary(LanguagePair):
    entry_count: int


class DictionaryEntries(LanguagePair):
    entries: str
    entries_format: str = "tsv"


class Entries(BaseModel):
    dictionaries: list[DictionaryEntries]


class Heading(BaseModel):
    glossary_id: str
    name: str
    creation_time: str


class SingleGlossary(Heading, DictionarySummary):
    ready: bool = True


class MultilingualGlossary(Heading):
    dictionaries: list[DictionarySummary]


class SingleGlossaries(BaseModel):
    glossaries: list[SingleGlossary]


class MultilingualGlossaries(BaseModel):
    glossaries: list[MultilingualGlossary]


def _summary(one: DictionaryInfo) -> DictionarySummary:
    source, target = language_of(one.source), language_of(one.target)
    return DictionarySummary(source_lang=source, target_lang=target, entry_count=one.term_count)


def _heading(info: GlossaryInfo) -> dict[str, str]:
    # The client for Python insists on a fraction of a second.
    time = info.created.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {"glossary_id": info.id, "name": info.name, "creation_time": time}


def _only_dictionary(info: GlossaryInfo) -> DictionaryInfo:
    if len(info.dictionaries) != 1:
        message = f"This glossary has {len(info.dictionaries)} language pairs; use /v3/glossaries."
        raise TranslationError("invalid_request", message)
    return info.dictionaries[0]


def _single(info: GlossaryInfo) -> SingleGlossary:
    return SingleGlossary.model_validate(_heading(info) | dict(_summary(_only_dictionary(info))))


def _multilingual(info: GlossaryInfo) -> MultilingualGlossary:
    return MultilingualGlossary(**_heading(info), dictionaries=[*map(_summary, info.dictionaries)])


def _checked(id: str) -> str:
    """Returns a glossary's id. The protocol tells a malformed one from an unknown one."""
    check_id(id, TranslationError("invalid_request", "A glossary's id is a UUID."))
    return id


async def _find(call: KeyedCall, id: str) -> GlossaryInfo:
    return await call.store.read(lambda db: db.glossaries.find(call.tenant, _checked(id)))


async def _find_pair(call: KeyedCall, id: str, fields: PairFields) -> DictionaryInfo:
    info = await _find(call, id)
    source, target = regional_code(fields.source_lang), regional_code(fields.target_lang)
    try:
        return dictionary_for(info, source, target)
    except TranslationError as error:
        raise TranslationError("not_found", str(error)) from None


async def _entries(call: KeyedCall, id: str, one: DictionaryInfo) -> str:
    return await call.store.read(
        lambda db: as_tsv(db.glossaries.terms(_checked(id), one.source, one.target))
    )


@router.get("/v2/glossary-language-pairs")
async def glossary_language_pairs(call: KeyedCall) -> LanguagePairs:
    served = call.pipeline.router.targets
    pairs = {(language_of(one), language_of(other)) for one in served for other in served[one]}
    found = [LanguagePair(source_lang=a, target_lang=b) for a, b in sorted(pairs) if a != b]
    return LanguagePairs(supported_languages=found)


@router.post("/v2/glossaries", status_code=201)
async def create_single(call: KeyedCall, fields: SingleFields) -> SingleGlossary:
    name, own = checked_name(fields.name), await asyncio.to_thread(fields.read)
    info = await call.store.add(lambda db: db.glossaries.add(call.tenant, name, [own]))
    return _single(info)


@router.get("/v2/glossaries")
async def list_single(call: KeyedCall) -> SingleGlossaries:
    infos = await call.store.read(lambda db: db.glossaries.all(call.tenant))
    found = [_single(info) for info in infos if len(info.dictionaries) == 1]
    return SingleGlossaries(glossaries=found)


@router.get("/v2/glossaries/{id}")
async def get_single(call: KeyedCall, id: str) -> SingleGlossary:
    return _single(await _find(call, id))


@router.get("/v2/glossaries/{id}/entries", **documented_as({TSV: TEXT}))
async def get_single_entries(call: KeyedCall, id: str) -> Response:
    entries = await _entries(call, id, _only_dictionary(await _find(call, id)))
    return Response(entries, headers={"X-Content-Type-Options": "nosniff"}, media_type=TSV)


@router.delete("/v2/glossaries/{id}", status_code=204)
@router.delete("/v3/glossaries/{id}", status_code=204)
async def delete_glossary(call: KeyedCall, id: str) -> None:
    await call.store.remove(lambda db: db.glossaries.remove(call.tenant, _checked(id)))


@router.post("/v3/glossaries", status_code=201)
async def create_multilingual(call: KeyedCall, fields: MultilingualFields) -> MultilingualGlossary:
    name, own = checked_name(fields.name), await asyncio.to_thread(fields.read)
    if not own:
        raise TranslationError("invalid_request", "The field dictionaries is missing or empty.")
    info = await call.store.add(lambda db: db.glossaries.add(call.tenant, name, own))
    return _multilingual(info)


@router.get("/v3/glossaries")
async def list_multilingual(call: KeyedCall) -> MultilingualGlossaries:
    infos = await call.store.read(lambda db: db.glossaries.all(call.tenant))
    return MultilingualGlossaries(glossaries=[*map(_multilingual, infos)])


@router.get("/v3/glossaries/{id}")
async def get_multilingual(call: KeyedCall, id: str) -> MultilingualGlossary:
    return _multilingual(await _find(call, id))


@router.patch("/v3/glossaries/{id}")
async def change_multilingual(
    call: KeyedCall, id: str, fields: ChangeFields
) -> MultilingualGlossary:
    """Renames it, or adds entries to its dictionaries."""
    name = checked_name(fields.name) if fields.name else None
    own = await asyncio.to_thread(fields.read)

    def change(db: "Transaction") -> GlossaryInfo:
        if name:
            db.glossaries.rename(call.tenant, _checked(id), name)
        return db.glossaries.put(call.tenant, _checked(id), own, merges=True)

    return _multilingual(await call.store.change(change))


@router.get("/v3/glossaries/{id}/entries")
async def get_dictionary(call: KeyedCall, id: str, fields: PairFields) -> Entries:
    one = await _find_pair(call, id, fields)
    source, target = language_of(one.source), language_of(one.target)
    entries = await _entries(call, id, one)
    found = DictionaryEntries(source_lang=source, target_lang=target, entries=entries)
    return Entries(dictionaries=[found])


@router.put("/v3/glossaries/{id}/dictionaries")
async def replace_dictionary(
    call: KeyedCall, id: str, fields: DictionaryFields
) -> DictionarySummary:
    own = await asyncio.to_thread(fields.read)
    info = await call.store.change(lambda db: db.glossaries.put(call.tenant, _checked(id), [own]))
    return _summary(dictionary_for(info, own.source, own.target))


@router.delete("/v3/glossaries/{id}/dictionaries", status_code=204)
async def delete_dictionary(call: KeyedCall, id: str, fields: PairFields) -> None:
    one = await _find_pair(call, id, fields)
    await call.store.remove(
        lambda db: db.glossaries.remove_pair(call.tenant, _checked(id), one.source, one.target)
    )


refuse_routes(
    router,
    ["/v2/{rest:path}", "/v3/{rest:path}"],
    "Of DeepL's API we offer translate, document, glossaries, languages and usage.",
)
