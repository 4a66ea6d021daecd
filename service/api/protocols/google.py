"""Google's Cloud Translation, version 2: translate, detect and languages."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from dragoman.service.api.bodies import KeyPlaces
from dragoman.service.api.errors import ErrorBody, ErrorFormat
from dragoman.service.api.fields import ANY_CASE, Fields, Text, Texts
from dragoman.service.api.responses import add_warnings, warnings_in
from dragoman.service.api.route_class import KeyedCall, MeteredCall, ProtocolRoute, refuse_routes
from dragoman.service.errors import TranslationError
from dragoman.service.languages.tags import name_of, named_language, standard_tag
from dragoman.service.schema.requests import build_request, listed
from dragoman.service.schema.results import Problem

T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[..., Any])

OWN_CODES = {"zh": "zh-CN", "zh-Hant": "zh-TW", "nb": "no"}  # By ours.
GENERAL_MODELS = ("nmt", "base")


class GoogleCause(BaseModel):
    message: str
    domain: str = "global"
    reason: str


class GoogleFailure(BaseModel):
    code: int
    message: str
    errors: list[GoogleCause]


class GoogleError(ErrorBody):
    error: GoogleFailure

    @classmethod
    def of(cls, problem: Problem, status: int) -> Self:
        cause = GoogleCause(message=problem.detail, reason=problem.code)
        return cls(error=GoogleFailure(code=status, message=problem.detail, errors=[cause]))


class GoogleRoute(ProtocolRoute):
    key_places = KeyPlaces(
        name="Google key", header="x-goog-api-key", schemes=("Bearer",), field="key"
    )
    # After a 401 its client renews the credentials, and sends the request twice more.
    errors = ErrorFormat(GoogleError, statuses={401: 403}, code_statuses={"quota_exceeded": 403})
    omits_nulls = True


router = APIRouter(route_class=GoogleRoute, prefix="/language/translate", tags=["Google"])


def _route(path: str) -> Callable[[Handler], Handler]:
    """Serves a path by GET and by POST, with or without a final slash."""

    def add(handler: Handler) -> Handler:
        for method in ("GET", "POST"):
            router.add_api_route(path, handler, methods=[method])
            router.add_api_route(f"{path}/", handler, methods=[method], include_in_schema=False)
        return handler

    return add


class GoogleDetectFields(Fields):
    example: ClassVar[dict[str, Any]] = {"q": ["Are you OK?"]}
    may_be_blank = ("q",)

    q: Texts


class GoogleTranslateFields(GoogleDetectFields, extra="allow"):
    example: ClassVar[dict[str, Any]] = {"q": ["Are you OK?"], "target": "de"}

    target: Text
    source: Text = "auto"
    format: Annotated[Literal["html", "text"], ANY_CASE] = "html"
    model: Text = Field(default="nmt", description="`nmt`, `base`, or a name in `/v1/models`.")


class GoogleLanguagesFields(Fields):
    target: Text = Field(default="", max_length=64, description="The language of the names.")


class GoogleTranslation(BaseModel):
    translatedText: str
    detectedSourceLanguage: str | None


class GoogleTranslations(BaseModel):
    translations: list[GoogleTranslation]


class GoogleDetection(BaseModel):
    language: str
    confidence: float
    isReliable: bool = False  # Google has deprecated it, and never sets it.


class GoogleDetections(BaseModel):
    detections: list[list[GoogleDetection]] = Field(description="Exactly one for each text.")


class GoogleLanguage(BaseModel):
    language: str
    name: str | None


class GoogleLanguages(BaseModel):
    languages: list[GoogleLanguage]


class GoogleReply(BaseModel, Generic[T]):
    data: T


def _own_code(code: str) -> str:
    return OWN_CODES.get(code, code)


@_route("/v2")
async def translate(
    call: MeteredCall, fields: GoogleTranslateFields, response: Response
) -> GoogleReply[GoogleTranslations]:
    if getattr(fields, "cid", None):
        raise TranslationError("invalid_request", "Customizations are not offered; leave out cid.")
    request = build_request(
        text=listed(fields.q),
        source=fields.source,
        target=fields.target,
        format=fields.format,
        model=None if fields.model in GENERAL_MODELS else fields.model,
    )
    found = (await call.pipeline.translate(request, call.tenant)).translations
    add_warnings(response, warnings_in(found))
    is_detected = not named_language(fields.source)
    translations = [
        GoogleTranslation(
            translatedText=one.text,
            detectedSourceLanguage=_own_code(one.source) if is_detected else None,
        )
        for one in found
    ]
    return GoogleReply(data=GoogleTranslations(translations=translations))


@_route("/v2/detect")
async def detect(call: MeteredCall, fields: GoogleDetectFields) -> GoogleReply[GoogleDetections]:
    found = await call.pipeline.detect_languages(listed(fields.q), tenant=call.tenant)
    detections = [
        [GoogleDetection(language=_own_code(best.language), confidence=best.confidence)]
        for [best] in found
    ]
    return GoogleReply(data=GoogleDetections(detections=detections))


@_route("/v2/languages")
async def languages(call: KeyedCall, fields: GoogleLanguagesFields) -> GoogleReply[GoogleLanguages]:
    spoken = standard_tag(fields.target) if fields.target else None
    served = [
        GoogleLanguage(language=_own_code(one.code), name=spoken and name_of(one.code, spoken))
        for one in call.pipeline.router.languages
    ]
    return GoogleReply(data=GoogleLanguages(languages=served))


refuse_routes(
    router, ["/{rest:path}"], "Of Google's API we offer v2, with translate, detect and languages."
)
