"""DeepLX's protocol: one text a request, with DeepL's language codes."""

import random
from typing import Annotated, Any, ClassVar, Literal, Self

from fastapi import APIRouter, Response
from pydantic import BaseModel

from dragoman.service.api.bodies import KeyPlaces
from dragoman.service.api.errors import ErrorBody, ErrorFormat
from dragoman.service.api.fields import ANY_CASE, Fields, Text
from dragoman.service.api.responses import add_warnings
from dragoman.service.api.route_class import MeteredCall, ProtocolRoute, refuse_routes
from dragoman.service.languages.tags import language_of
from dragoman.service.schema.requests import build_request
from dragoman.service.schema.results import Problem


class DeepLXError(ErrorBody):
    code: int
    message: str

    @classmethod
    def of(cls, problem: Problem, status: int) -> Self:
        return cls(code=status, message=problem.detail)


class DeepLXRoute(ProtocolRoute):
    key_places = KeyPlaces(name="DeepLX key", schemes=("Bearer", "DeepL-Auth-Key"), field="token")
    errors = ErrorFormat(DeepLXError)


router = APIRouter(route_class=DeepLXRoute, prefix="/deeplx", tags=["DeepLX"])


class DeepLXFields(Fields):
    example: ClassVar[dict[str, Any]] = {"text": "Are you OK?", "target_lang": "DE"}
    may_be_blank = ("text",)

    text: Text
    target_lang: Text
    source_lang: Text = "auto"
    tag_handling: Annotated[Literal["", "html", "xml"], ANY_CASE] = ""


class DeepLXTranslation(BaseModel):
    code: int = 200
    id: int
    data: str
    alternatives: list[str] = []
    source_lang: str
    target_lang: str
    method: str = "Free"


@router.post("/translate/", include_in_schema=False)
@router.post("/translate")
async def translate(
    call: MeteredCall, fields: DeepLXFields, response: Response
) -> DeepLXTranslation:
    request = build_request(
        text=fields.text,
        source=fields.source_lang,
        target=fields.target_lang,
        format=fields.tag_handling or "text",
    )
    [found] = (await call.pipeline.translate(request, call.tenant)).translations
    add_warnings(response, found.warnings)
    return DeepLXTranslation(
        id=random.randrange(1, 2**31),
        data=found.text,
        source_lang=language_of(found.source).upper(),
        target_lang=fields.target_lang.upper(),
    )


refuse_routes(router, ["/{rest:path}"], "Of DeepLX's API we offer POST /deeplx/translate.")
