"""Azure's Translator, version 3.0: translate, detect and languages.

Its paths are LibreTranslate's too, so here they start with /azure.
"""

from typing import Annotated, Any, ClassVar, Literal, Self

from fastapi import APIRouter, Response
from pydantic import AfterValidator, BaseModel, Field, model_validator

from dragoman.service.api.bodies import KeyPlaces, Values
from dragoman.service.api.errors import ErrorBody, ErrorFormat
from dragoman.service.api.fields import ANY_CASE, Fields, Text, Texts
from dragoman.service.api.responses import add_warnings, warnings_in
from dragoman.service.api.route_class import MeteredCall, OpenCall, ProtocolRoute, refuse_routes
from dragoman.service.errors import Code, TranslationError
from dragoman.service.languages.tags import is_right_to_left, name_of, named_language
from dragoman.service.schema.requests import build_request, listed
from dragoman.service.schema.results import Problem, Translation

OWN_CODES = {"zh": "zh-Hans", "sr": "sr-Cyrl"}  # By ours.
GENERAL_CATEGORIES = ("general", "generalnn")
MAX_TARGETS = 200
# An error's number is its status and three digits. These are the digits, where they are not 000.
ERROR_DIGITS: dict[Code, int] = {
    "unsupported_language": 19,
    "unknown_model": 2,
    "quota_exceeded": 1,
}
# Parameters that would change the reply, with the value that leaves each off. Others are hints.
NOT_OFFERED = {
    "profanityAction": "NoAction",
    "includeAlignment": "false",
    "includeSentenceLength": "false",
    "fromScript": "",
    "toScript": "",
}


class AzureFailure(BaseModel):
    code: int
    message: str


class AzureError(ErrorBody):
    error: AzureFailure

    @classmethod
    def of(cls, problem: Problem, status: int) -> Self:
        code = 1000 * status + ERROR_DIGITS.get(problem.code, 0)
        return cls(error=AzureFailure(code=code, message=problem.detail))


class AzureRoute(ProtocolRoute):
    key_places = KeyPlaces(
        name="Azure key",
        header="Ocp-Apim-Subscription-Key",
        schemes=("Bearer",),
        field="Subscription-Key",
    )
    # After a 429 its client would sleep until the next month.
    errors = ErrorFormat(AzureError, code_statuses={"quota_exceeded": 403})
    omits_nulls = True


router = APIRouter(route_class=AzureRoute, prefix="/azure", tags=["Azure"])


def _check_version(version: str) -> str:
    if version != "3.0":
        raise ValueError("must be 3.0; the Python client speaks it below its version 2")
    return version


class AzureFields(Fields):
    api_version: Annotated[Text, AfterValidator(_check_version), Field(alias="api-version")] = "3.0"

    @model_validator(mode="before")
    @classmethod
    def _take_any_case(cls, values: Values) -> Values:
        known = [*NOT_OFFERED, *(field.alias or name for name, field in cls.model_fields.items())]
        spellings = {name.lower(): name for name in known}
        return {spellings.get(name.lower(), name): value for name, value in values.items()}


class AzureLanguagesFields(AzureFields):
    scope: Annotated[str, ANY_CASE] = "translation"


class AzureText(BaseModel):
    text: str

    @model_validator(mode="before")
    @classmethod
    def _take_any_case(cls, values: object) -> Values:
        given = values.items() if isinstance(values, dict) else ()
        fields = {name.lower(): value for name, value in given}
        if not isinstance(fields.get("text"), str):
            raise ValueError('must be a list of objects, as [{"text": "Hello"}]')
        return fields


class AzureDetectFields(AzureFields):
    example: ClassVar[dict[str, Any]] = {"body": [{"text": "Are you OK?"}]}
    body_field = "body"

    body: list[AzureText] = Field(fail_fast=True)

    @property
    def texts(self) -> list[str]:
        return [one.text for one in self.body]


class AzureTranslateFields(AzureDetectFields, extra="allow"):
    example: ClassVar[dict[str, Any]] = AzureDetectFields.example | {"to": ["de"]}

    to: Texts = Field(description="Repeated, or with commas between.")
    source: Annotated[Text, Field(alias="from")] = "auto"
    textType: Annotated[Literal["plain", "html"], ANY_CASE] = "plain"
    category: Text = Field(default="general", description="`general`, or a name in `/v1/models`.")


class AzureDetected(BaseModel):
    language: str
    score: float


class AzureTranslation(BaseModel):
    text: str
    to: str


class AzureTranslations(BaseModel):
    detectedLanguage: AzureDetected | None
    translations: list[AzureTranslation]


class AzureDetection(AzureDetected):
    isTranslationSupported: bool
    isTransliterationSupported: bool = False


class AzureLanguage(BaseModel):
    name: str
    nativeName: str
    dir: Literal["ltr", "rtl"]


class AzureLanguages(BaseModel):
    translation: dict[str, AzureLanguage]


def _own_code(code: str) -> str:
    return OWN_CODES.get(code, code)


def _targets_of(fields: AzureTranslateFields) -> list[str]:
    targets = ",".join(listed(fields.to)).split(",", MAX_TARGETS)
    if len(targets) > MAX_TARGETS:
        raise TranslationError("too_large", f"A request has at most {MAX_TARGETS} targets.")
    return [target.strip() for target in targets]


def _detected(found: Translation) -> AzureDetected:
    return AzureDetected(language=_own_code(found.source), score=found.source_confidence or 0)


@router.post("/translate")
async def translate(
    call: MeteredCall, fields: AzureTranslateFields, response: Response
) -> list[AzureTranslations]:
    for name, off in NOT_OFFERED.items():
        if str(getattr(fields, name, off)).lower() != off.lower():
            raise TranslationError("invalid_request", f"{name} is not offered; leave it out.")
    if any("<mstrans:dictionary" in text for text in fields.texts):
        raise TranslationError("invalid_request", "The markup mstrans:dictionary is not offered.")
    targets = _targets_of(fields)
    shared = {
        "text": fields.texts,
        "source": fields.source,
        "format": "html" if fields.textType == "html" else "text",
        "model": None if fields.category.lower() in GENERAL_CATEGORIES else fields.category,
    }
    requests = [build_request(target=target, **shared) for target in targets]
    replies = await call.pipeline.translate_together(requests, call.tenant)
    by_text = list(zip(*(reply.translations for reply in replies), strict=True))
    add_warnings(response, warnings_in(one for own in by_text for one in own))
    return [
        AzureTranslations(
            detectedLanguage=None if named_language(fields.source) else _detected(own[0]),
            translations=[
                AzureTranslation(text=one.text, to=target)
                for one, target in zip(own, targets, strict=True)
            ],
        )
        for own in by_text
    ]


@router.post("/detect")
async def detect(call: MeteredCall, fields: AzureDetectFields) -> list[AzureDetection]:
    found = await call.pipeline.detect_languages(fields.texts, tenant=call.tenant)
    return [
        AzureDetection(
            language=_own_code(best.language),
            score=best.confidence,
            isTranslationSupported=best.language in call.pipeline.router.targets,
        )
        for [best] in found
    ]


@router.get("/languages")
async def languages(call: OpenCall, fields: AzureLanguagesFields) -> AzureLanguages:
    if "translation" not in fields.scope:
        raise TranslationError("invalid_request", "Only the scope translation is offered.")
    return AzureLanguages(
        translation={
            _own_code(one.code): AzureLanguage(
                name=one.name,
                nativeName=name_of(one.code, one.code),
                dir="rtl" if is_right_to_left(one.code) else "ltr",
            )
            for one in call.pipeline.router.languages
        }
    )


refuse_routes(router, ["/{rest:path}"], "Of Azure's API we offer translate, detect and languages.")
