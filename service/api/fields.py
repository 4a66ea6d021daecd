"""The fields of other servers' protocols. Their clients send JSON, forms and query strings."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    PlainValidator,
    RootModel,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from dragoman.service.api.bodies import UPLOAD_SCHEMA, request_body
from dragoman.service.api.call import Call
from dragoman.service.api.decoding import (
    MULTIPART,
    Values,
    body_kind,
    decode_form,
    decode_json,
    decode_multipart,
)
from dragoman.service.api.protocol import Body
from dragoman.service.errors import TranslationError
from dragoman.service.formats.format import File

_JsonObject = RootModel[dict[str, Any]]


def as_text(value: object) -> str:
    """A JSON number or boolean reads as it would in a form."""
    if not isinstance(value, str | int | float):
        raise ValueError("must be a single value")
    return str(int(value) if isinstance(value, bool) else value)


def _as_texts(value: object) -> object:
    if not all(isinstance(text, str) for text in (value if isinstance(value, list) else [value])):
        raise ValueError("must be text, or a list of texts")
    return value


def _as_file(value: object) -> File:
    if not isinstance(value, File):
        raise ValueError("must be a file, in multipart/form-data")
    return value


Text = Annotated[str, BeforeValidator(as_text)]
Texts = Annotated[str | list[str], BeforeValidator(_as_texts)]
UploadedFile = Annotated[File, PlainValidator(_as_file), WithJsonSchema(UPLOAD_SCHEMA)]
ANY_CASE = BeforeValidator(lambda value: as_text(value).lower())  # For a choice of words.


class Fields(BaseModel):
    """Unknown fields are ignored, and an empty one is as if it were left out."""

    may_be_blank: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _drop_empty(cls, values: object) -> Values:
        if not isinstance(values, dict):
            raise ValueError("must hold objects")
        return {
            name: value
            for name, value in values.items()
            if value not in (None, []) and (value != "" or name in cls.may_be_blank)
        }


F = TypeVar("F", bound=Fields)


@dataclass(frozen=True)
class FieldsAnywhere(Body[F]):
    """From the query string and from a body of any kind."""

    model: type[F]

    @property
    def takes_file(self) -> bool:
        return any(field.annotation is File for field in self.model.model_fields.values())

    async def read(self, call: Call, content: bytearray) -> F:
        request, slices = call.request, call.pipeline.slices
        max_texts = call.pipeline.settings.max_texts
        values = await slices.run(decode_form(request.scope["query_string"], max_texts))
        match body_kind(request, content):
            case "multipart":
                values |= await decode_multipart(request, content, call.pipeline.settings)
            case "json":
                values |= decode_json(content, _JsonObject, max_texts).root
            case "form":
                values |= await slices.run(decode_form(bytes(content), max_texts))
        try:
            return self.model.model_validate(values)
        except ValidationError as error:
            raise TranslationError("invalid_request", self._explain(error)) from None

    def describe(self, method: str) -> dict[str, Any]:
        schema = self.model.model_json_schema()
        fields, required = schema["properties"], schema.get("required", ())
        if method in ("GET", "DELETE"):
            parameters = [
                {"name": name, "in": "query", "required": name in required, "schema": field}
                for name, field in fields.items()
            ]
            return {"parameters": parameters}
        if any(field.get("format") == "binary" for field in fields.values()):
            return request_body(schema, MULTIPART)
        return request_body(schema, "application/json", "application/x-www-form-urlencoded")

    def _explain(self, error: ValidationError) -> str:
        finding = error.errors(include_input=False)[0]
        name = str(finding["loc"][0])
        if finding["type"] == "missing":
            return f"The field {finding['loc'][-1]} is missing or empty."
        if finding["type"] == "literal_error":
            allowed = filter(None, get_args(self.model.model_fields[name].annotation))
            return f"{name} must be one of: {', '.join(allowed)}."
        return f"{name} {finding['msg'].removeprefix('Value error, ')}."
