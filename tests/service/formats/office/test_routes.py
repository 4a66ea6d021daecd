"""Documents over HTTP."""

import asyncio
import io
import json
import random

import docx
import pytest

from dragoman.service.concurrency import Slices
from dragoman.service.formats import documents
from dragoman.service.formats.format import Source
from dragoman.service.formats.table import ZIPPED
from dragoman.service.pipeline.parse import SMALL_DOCUMENT, DocumentWorkers
from dragoman.service.settings import Settings
from tests.support.formats import shout
from tests.support.office import bare_docx, pack, run, saved, unpack
from tests.support.server import PAIR, sending

ROUTES = ["/v1/translate/file", "/translate_file"]
WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


def upload(server, route, name, content, **fields):
    response = server.client.post(route, data=PAIR | fields, files={"file": (name, content)})
    if route == "/translate_file" and response.is_success:
        return server.client.get(response.json()["translatedFileUrl"])
    return response


@pytest.mark.parametrize("route", [ROUTES[0], pytest.param(ROUTES[1], marks=pytest.mark.slow)])
def test_a_document_may_be_larger_than_any_other_body(server, route):
    (document := docx.Document()).add_paragraph("Baba.")
    pictures = {"word/media/a.jpg": random.Random(0).randbytes(11 * 2**20)}
    content = pack(unpack(saved(document)) | pictures)
    response = upload(server, route, "a.docx", content)
    expected = server.translate("Baba.")["translations"][0]["text"]
    assert docx.Document(io.BytesIO(response.content)).paragraphs[0].text == expected
    assert pictures.items() < unpack(response.content).items()
    assert response.headers["content-type"] == WORD
    assert response.headers["content-disposition"].startswith("attachment")
    assert response.headers["x-content-type-options"] == "nosniff"
    assert "any other upload at most 10 MB" in upload(server, route, "a.txt", content).text


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("content_type", "megabytes", "limit"),
    [("multipart/form-data; boundary=b", 52, b"50 MB"), ("application/json", 11, b"10 MB")],
)
def test_a_larger_one_is_refused_before_it_is_sent(server, route, content_type, megabytes, limit):
    headers = f"Content-Type: {content_type}\r\nContent-Length: {megabytes * 2**20}"
    with sending(server, b"", route, headers) as connection:
        received = b""
        while not received.endswith(b"}"):
            received += connection.recv(999)
    assert b"at most " + limit in received


def test_a_warning_names_the_paragraph(server):
    content = bare_docx(run("1"), run("Baba."))
    response = upload(server, ROUTES[0], "a.docx", content, beam_size=1, max_new_tokens=1)
    assert json.loads(response.headers["x-translation-warnings"])[0]["where"] == "paragraph 2"


def test_clients_learn_of_the_formats(server):
    listed = server.client.get("/frontend/settings").json()["supportedFilesFormat"]
    assert {".docx", ".pptx", ".xlsx", ".odt", ".odp", ".epub"} == ZIPPED.keys() < set(listed)


def test_a_small_archive_is_never_opened_on_the_event_loop(monkeypatch):
    content = bare_docx(*[run("Baba")] * 1000)
    assert len(content) < SMALL_DOCUMENT
    for name in ("parse_document", "write_document"):  # A worker imports its own.
        monkeypatch.delattr(documents, name)

    async def convert():
        workers = DocumentWorkers(Settings(), Slices())
        try:
            [parsed] = await workers.parse([Source(".docx", content)], "en", "de", "")
            translations = [shout(passage.text) for passage in parsed.passages]
            return await workers.write(
                [documents.Draft(parsed.template, translations, "en", "de")], ""
            )
        finally:
            await workers.close()

    assert unpack(asyncio.run(convert())[0].content)["word/document.xml"].count(b"BABA") == 1000
