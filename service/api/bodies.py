"""The bodies of the native routes."""

from dataclasses import dataclass
from typing import Any

from pydantic import RootModel, ValidationError

from dragoman.service.api.call import Call
from dragoman.service.api.decoding import MULTIPART, M, body_kind, decode_json, decode_multipart
from dragoman.service.api.protocol import Body
from dragoman.service.errors import TranslationError
from dragoman.service.formats.format import File
from dragoman.service.formats.updating import UpdateRules
from dragoman.service.pipeline.request import Upload
from dragoman.service.schema.requests import Options, UpdateOptions, listed, refusal

FILE_FIELDS = ("file", "existing", "record", "glossary")
REPEATED_FIELDS = ("exclude", "anchors")
NOT_FOR_FILES = ("format", "alignment", "alternatives", "tokens")
UPLOAD_SCHEMA = {"type": "string", "format": "binary"}
_Terms = RootModel[dict[str, str]]


def request_body(schema: dict[str, Any], *media_types: str) -> dict[str, Any]:
    content = {media_type: {"schema": schema} for media_type in media_types}
    return {"requestBody": {"required": True, "content": content}}


@dataclass(frozen=True)
class Json(Body[M]):
    """Any content type will do, as `curl -d` claims a form."""

    model: type[M]
    max_items: int | None = None  # In its lists and objects; by default --max-texts.

    async def read(self, call: Call, content: bytearray) -> M:
        return decode_json(content, self.model, self.max_items or call.pipeline.settings.max_texts)

    def describe(self, method: str) -> dict[str, Any]:
        return request_body(self.model.model_json_schema(), "application/json")


class UploadForm(Body[Upload]):
    """Each field is an option's value; `glossary` is JSON, or a CSV or TSV file."""

    takes_file = True

    async def read(self, call: Call, content: bytearray) -> Upload:
        if body_kind(call.request, content) != "multipart":
            raise TranslationError("invalid_request", "Send multipart/form-data, as curl -F does.")
        max_texts = call.pipeline.settings.max_texts
        values = await decode_multipart(call.request, content, call.pipeline.settings)
        files = {name: value for name, value in values.items() if isinstance(value, File)}
        fields = {name: value for name, value in values.items() if value and name not in files}
        if "file" not in files or not files.keys() <= set(FILE_FIELDS):
            message = "Send file, and at most existing, record and glossary, as files."
            raise TranslationError("invalid_request", message)
        if misplaced := [name for name in NOT_FOR_FILES if name in fields]:
            raise TranslationError("invalid_request", f"{misplaced[0]} does not apply to a file.")
        if isinstance(terms := fields.get("glossary"), str):
            fields["glossary"] = decode_json(terms.encode(), _Terms, max_texts).root
        given = {name: fields.pop(name) for name in UpdateOptions.model_fields if name in fields}
        given |= {name: listed(given[name]) for name in REPEATED_FIELDS if name in given}
        try:
            update = UpdateOptions.model_validate(given, strict=False)
            options = Options.model_validate(fields, strict=False)
        except ValidationError as error:
            raise refusal(error) from None
        contents = {name: file.content for name, file in files.items()}
        rules = UpdateRules(contents.get("record"), **update.model_dump())
        file = files["file"]._replace(existing=contents.get("existing"), rules=rules)
        return Upload(file, options, contents.get("glossary"))

    def describe(self, method: str) -> dict[str, Any]:
        schema = Options.model_json_schema()
        fields = {
            name: one for name, one in schema["properties"].items() if name not in NOT_FOR_FILES
        }
        fields |= UpdateOptions.model_json_schema()["properties"]
        fields |= dict.fromkeys(FILE_FIELDS, UPLOAD_SCHEMA)
        return request_body(
            schema | {"properties": fields, "required": ["file", "target"]}, MULTIPART
        )
