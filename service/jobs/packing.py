"""A job's upload and result as the files that are stored. Later releases must read them."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from dragoman.service.formats.format import File
from dragoman.service.formats.updating import UpdateRules
from dragoman.service.pipeline.request import Upload
from dragoman.service.schema.requests import build_options
from dragoman.service.schema.results import FileReply

RESULT, REPORT = "result", "report"


class Unpacked(NamedTuple):
    upload: Upload
    trace: dict[str, str]  # The headers that continue the trace of the request that brought it.


def pack_upload(upload: Upload, trace: Mapping[str, str]) -> dict[str, bytes]:
    file, options, glossary_file = upload
    rules = file.rules._asdict()
    files = {
        "file": file.content,
        "existing": file.existing,
        "record": rules.pop("record"),
        "glossary": glossary_file,
    }
    given = options.model_dump(exclude_defaults=True)
    fields = {"name": file.name, "options": given, "rules": rules, "trace": trace}
    files["request"] = json.dumps(fields).encode()
    return {name: content for name, content in files.items() if content is not None}


def unpack_upload(files: Mapping[str, bytes]) -> Unpacked:
    fields = json.loads(files["request"])
    rules = UpdateRules(files.get("record"), **fields["rules"])
    file = File(fields["name"], files["file"], files.get("existing"), rules)
    upload = Upload(file, build_options(**fields["options"]), files.get("glossary"))
    return Unpacked(upload, fields["trace"])


def pack_reply(reply: FileReply) -> dict[str, bytes]:
    return {RESULT: reply.content, REPORT: reply.model_dump_json(exclude={"content"}).encode()}
