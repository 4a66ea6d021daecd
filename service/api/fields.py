"""Reads a route's fields from wherever its model says, and explains what is wrong with them.

Our own models are JSON, or else `UploadForm`. Other servers' clients send JSON, forms and query
strings, and their models derive from `Fields`.
"""

from typing import Annotated, Any, ClassVar, get_args

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from dragoman.service.api.bodies import (
    Values,
    body_kind,
    decode_any_json,
    decode_form,
    decode_json,
    decode_multipart,
)
from dragoman.service.errors import TranslationError
from dragoman.service.formats.format import File
from dragoman.service.formats.updating import UpdateRules
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.pipeline.request import Upload
from dragoman.service.schema.requests import (
    MAX_GLOSSARY_TERMS,
    Options,
    Strict,
    UpdateOptions,
    build_options,
    listed,
    refusal_of,
)

FILE_FIELDS = {"file", "existing", "record", "glossary"}
REPEATED_FIELDS = ("exclude", "anchors")
JSON_FIELDS = ("glossary", "logit_bias")
NOT_FOR_FILES = (
    "format",
    "alignment",
    "alternatives",
    "tokens",
    "whole_sentences",
    "previous",
    "unfinished",
)
JSON_MESSAGES = {  # In place of those that name Python's types.
    "list_type": "Input should be a valid array",
    "dict_type": "Input should be an object",
}
UPLOAD_SCHEMA = {"type": "string", "format": "binary"}


def as_text(value: object) -> str:
    """Returns a value as text. A JSON number or boolean reads as it would in a form."""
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
_FurtherFile = Annotated[File | None, PlainValidator(_as_file), WithJsonSchema(UPLOAD_SCHEMA)]
ANY_CASE = BeforeValidator(lambda value: as_text(value).lower())  # For a choice of words.


def _describe_form(schema: dict[str, Any], model: "type[Fields | UploadForm | FileOrJson]") -> None:
    """Gives a form its example, in which all else is empty, as /docs would invent values."""
    schema["examples"] = [model.example]
    for name, field in schema["properties"].items():
        if name in model.example or field.get("default") is None:
            field["example"] = model.example.get(name, "")


def _describe_upload(schema: dict[str, Any], model: "type[UploadForm]") -> None:
    glossary = {"description": "Terms and their translations, as a CSV or TSV file or as JSON."}
    fields = schema["properties"] | {"glossary": UPLOAD_SCHEMA | glossary}
    schema["properties"] = {name: one for name, one in fields.items() if name not in NOT_FOR_FILES}
    _describe_form(schema, model)


class Fields(BaseModel):
    """Unknown fields are ignored, and an empty one is as if it were left out."""

    model_config = ConfigDict(json_schema_extra=_describe_form)
    example: ClassVar[dict[str, Any]] = {}
    may_be_blank: ClassVar[tuple[str, ...]] = ()
    # A field that is the whole JSON body, as an array is. The others are in the query string.
    body_field: ClassVar[str | None] = None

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


class UploadForm(Options, UpdateOptions):
    """A file and its options, as a multipart form. `examples` and `logit_bias` are JSON."""

    model_config = ConfigDict(strict=False, json_schema_extra=_describe_upload)
    example: ClassVar[dict[str, Any]] = {"target": "de"}

    file: UploadedFile = Field(description="The file to translate. Its name gives its format.")
    existing: _FurtherFile = Field(
        default=None,
        description="A message file's current translation, which is then updated rather than "
        "replaced.",
    )
    record: _FurtherFile = Field(
        default=None, description="The record from the message file's last update."
    )
    glossary_file: SkipJsonSchema[_FurtherFile] = None  # Where `glossary` goes if it is a file.

    @model_validator(mode="before")
    @classmethod
    def _convert_form(cls, values: Values) -> Values:
        files = {name for name, value in values.items() if isinstance(value, File)}
        if "file" not in files or files - FILE_FIELDS:
            raise ValueError("Send file, and at most existing, record and glossary, as files")
        fields = {name: value for name, value in values.items() if value}
        if misplaced := [name for name in NOT_FOR_FILES if name in fields]:
            raise ValueError(f"{misplaced[0]} does not apply to a file")
        if "glossary_file" in fields:
            raise ValueError("'glossary_file' is not a known field")
        if "glossary" in files:
            fields["glossary_file"] = fields.pop("glossary")
        for name in JSON_FIELDS:
            if isinstance(written := fields.get(name), str):
                fields[name] = decode_json(written.encode(), MAX_GLOSSARY_TERMS)
        if isinstance(written := fields.get("examples"), str):  # An array, unlike the others.
            fields["examples"] = decode_any_json(written.encode(), MAX_GLOSSARY_TERMS)
        return fields | {name: listed(fields[name]) for name in REPEATED_FIELDS if name in fields}

    def as_upload(self) -> Upload:
        existing, record, glossary = (
            file and file.content for file in (self.existing, self.record, self.glossary_file)
        )
        rules = UpdateRules(record, **self.model_dump(include=set(UpdateOptions.model_fields)))
        given = self.model_dump(include=set(Options.model_fields), exclude_unset=True)
        file = self.file._replace(existing=existing, rules=rules)
        return Upload(file, build_options(**given), glossary)


class JsonBody(File):
    """A request's whole body, in a file's place."""


class FileOrJson(Strict):
    """A form with a file, or else JSON of `json_shape`, which may be too large to decode here."""

    model_config = ConfigDict(json_schema_extra=_describe_form)
    example: ClassVar[dict[str, Any]] = {}
    json_shape: ClassVar[type[BaseModel]]

    file: UploadedFile = Field(description="The file, whose name tells its format.")


def takes_file(model: type[BaseModel]) -> bool:
    return any(field.annotation is File for field in model.model_fields.values())


async def read_fields(
    request: Request, content: bytearray, model: type[BaseModel], pipeline: Pipeline
) -> Values:
    """Returns the request's fields, as yet unchecked."""
    settings = pipeline.settings
    if model is UploadForm:
        if body_kind(request, content) != "multipart":
            raise TranslationError("invalid_request", "Send multipart/form-data, as curl -F does.")
        return await decode_multipart(request, content, settings)
    if issubclass(model, FileOrJson):
        if body_kind(request, content) != "multipart":
            return {"file": JsonBody("", bytes(content))}
        return await decode_multipart(request, content, settings)
    if not issubclass(model, Fields):  # Any content type will do, as `curl -d` claims a form.
        return decode_json(content, getattr(model, "max_items", settings.max_texts))

    query = request.scope["query_string"]
    values = await pipeline.slices.run(decode_form(query, settings.max_texts))
    if model.body_field:
        return values | {model.body_field: decode_any_json(content, settings.max_texts)}
    match body_kind(request, content):
        case "multipart":
            return values | await decode_multipart(request, content, settings)
        case "json":
            return values | decode_json(content, settings.max_texts)
        case "form":
            form = decode_form(bytes(content), settings.max_texts)
            return values | await pipeline.slices.run(form)


def refuse_fields(error: RequestValidationError, model: type[BaseModel]) -> TranslationError:
    """Returns the refusal for FastAPI's findings. It names fields, and never repeats a value."""
    findings = [finding | {"loc": finding["loc"][1:]} for finding in error.errors()]  # Not "body".
    if not issubclass(model, Fields):
        for finding in findings:
            finding["msg"] = JSON_MESSAGES.get(finding["type"], finding["msg"])
        return refusal_of(findings)
    first = findings[0]
    name = str(first["loc"][0])
    if first["type"] == "missing":
        message = f"The field {first['loc'][-1]} is missing or empty."
    elif first["type"] == "literal_error":
        allowed = filter(None, get_args(model.model_fields[name].annotation))
        message = f"{name} must be one of: {', '.join(allowed)}."
    else:
        message = f"{name} {first['msg'].removeprefix('Value error, ')}."
    return TranslationError("invalid_request", message)
