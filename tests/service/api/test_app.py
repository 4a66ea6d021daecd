"""The OpenAPI document: schemas are shared, and its examples and a generated client work."""

import json
import os
import subprocess
from pathlib import Path

import pytest

GENERATED_CALLS = """
import io, json, sys
from client import AuthenticatedClient, models
from client.api.dragoman import translate_file_v1_translate_file_post as translate_file
from client.api.dragoman import translate_v1_translate_post as translate
from client.types import File

client, pair = AuthenticatedClient(sys.argv[1], "docs-key"), {"source": "en", "target": "de"}
reply = translate.sync(client=client, body=models.TranslateRequest(text="Baba dibo.", **pair))
refusal = translate.sync(client=client, body=models.TranslateRequest(text="Baba.", target="ja"))
form = models.UploadForm(file=File(io.BytesIO(b"Baba dibo."), "a.txt"), **pair)
file = translate_file.sync_detailed(client=client, body=form)
print(json.dumps([reply.translations[0].text, refusal.code, file.content.decode()]))
"""

TEXT_FILE = "a.txt", "Are you OK?"
CATALOGUE = "a.po", 'msgid ""\nmsgstr "Language: de"\n\nmsgid "Yes"\nmsgstr "Ja"\n'


@pytest.fixture(scope="module")
def document(stored):
    return stored.client.get("/openapi.json").json()


def operations_of(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield method.upper(), path, operation


def test_all_protocols_are_listed_with_their_keys_and_errors(document):
    def summary(path, method="post"):
        operation = document["paths"][path][method]
        [(media_type, content)] = operation["responses"]["400"]["content"].items()
        error = content["schema"]["$ref"].rpartition("/")[2]
        return operation.get("security"), media_type, error

    assert summary("/v1/translate") == ([{"API key": []}], "application/problem+json", "Problem")
    assert summary("/v2/translate") == ([{"DeepL key": []}], "application/json", "DeepLError")
    assert summary("/translate")[0] == [{"LibreTranslate key": []}]
    assert summary("/languages", "get") == (None, "application/json", "LibreTranslateError")
    assert "409" in document["paths"]["/v1/jobs/{id}/result"]["get"]["responses"]
    parameters = document["paths"]["/v2/translate"]["get"]["parameters"]
    assert {one["name"] for one in parameters if one.get("required")} == {"text", "target_lang"}


def test_no_object_s_schema_is_written_out_in_an_operation(document):
    inlined = [
        (path, media_type)
        for _, path, operation in operations_of(document)
        for part in (operation.get("requestBody", {}), *operation["responses"].values())
        for media_type, content in part.get("content", {}).items()
        if "properties" in content["schema"] and media_type != "text/event-stream"
    ]
    assert inlined == []


def test_every_example_works(stored, document):
    client, statuses = stored.client, {}

    def schema_of(content):
        return document["components"]["schemas"][content["schema"]["$ref"].rpartition("/")[2]]

    def example_of(content):
        [example] = schema_of(content)["examples"]
        return example

    def new_id(path):
        """Returns the id of something new that the path can name, and the fields that it needs."""
        if (kind := path.split("/")[2]) in ("glossaries", "translation-memories"):
            content = document["paths"][f"/v1/{kind}"]["post"]["requestBody"]["content"]
            made = client.post(f"/v1/{kind}", json=example_of(content["application/json"]))
            return made.json()["id"], {}
        file = {"file": ("a.txt", "1")}
        handle = client.post("/v2/document?target_lang=de", files=file, headers=deepl).json()
        stored.wait_for_job(f"/v1/jobs/{handle['document_id']}")
        return handle["document_id"], {"document_key": handle["document_key"]}

    def requests_for(operation):
        """Yields the operation's examples, as arguments for httpx."""
        parameters = operation.get("parameters", [])
        query = {one["name"]: one["example"] for one in parameters if "example" in one}
        if query and "requestBody" not in operation:
            yield "params", {"params": query}
        for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
            if media_type == "application/json":
                yield (
                    "json",
                    {"json": content.get("example") or example_of(content), "params": query},
                )
            else:  # /docs fills a form field by field.
                fields = schema_of(content)["properties"].items()
                form = {name: one.get("example", one.get("default")) for name, one in fields}
                yield "data", {"data": form}

    deepl = {"Authorization": "DeepL-Auth-Key docs-key"}
    for method, path, operation in operations_of(document):
        for place, example in requests_for(operation):
            own_id, fields = new_id(path) if "{id}" in path else ("", {})
            sent = {"params": {}} | example | ({place: example[place] | fields} if fields else {})
            sent["params"] |= {"api_key": "docs-key"}
            types = operation.get("requestBody", {}).get("content", {})
            if place == "data" and "multipart/form-data" in types:
                sent["files"] = {"file": CATALOGUE if "memories" in path else TEXT_FILE}
            headers = deepl if operation["tags"] == ["DeepL"] else None
            response = client.request(method, path.format(id=own_id), headers=headers, **sent)
            statuses[method, path, place] = response.status_code, min(operation["responses"])
    assert len(statuses) > 30
    assert {key: pair for key, pair in statuses.items() if str(pair[0]) != pair[1]} == {}


@pytest.mark.clients
def test_a_generated_client_translates(stored, tmp_path):
    programs = Path(__file__).parents[3] / "build/generator/bin"  # With ruff, which it runs.
    generate = f"generate --url {stored.url}/openapi.json --meta none --output-path client"
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": str(programs)}, "text": True}
    subprocess.run([programs / "openapi-python-client", *generate.split()], check=True, **options)
    output = subprocess.check_output(
        [programs / "python", "-c", GENERATED_CALLS, stored.url], **options
    )
    expected = stored.translate("Baba dibo.")["translations"][0]["text"]
    assert json.loads(output) == [expected, "unsupported_language", expected]
