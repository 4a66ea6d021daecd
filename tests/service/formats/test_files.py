"""Files through the route that takes them, and through `translate --file`."""

import json

import pytest

from tests.support.server import dragoman


def test_the_route(server):
    def post(name, content, **fields):
        files = {"file": (name, content), "glossary": ("terms.csv", "dibo;Wort")}
        return server.client.post("/v1/translate/file", files=files, data={"target": "de"} | fields)

    response = post("dir/ä b.json", '{"a": "Baba.", "b": "dibo"}', beam_size="1")
    expected = server.translate("Baba.", beam_size=1)["translations"][0]["text"]
    assert response.json() == {"a": expected, "b": "Wort"}
    assert response.headers["content-disposition"] == "attachment; filename*=UTF-8''%C3%A4%20b.json"
    assert isinstance(json.loads(response.headers["x-translation-warnings"]), list)
    assert post("a.pdf", "x").json()["code"] == "unsupported_format"
    assert "'beams'" in post("a.txt", "x", beams="1").json()["detail"]
    assert "multipart" in server.post("x", "/v1/translate/file").json()["detail"]


@pytest.mark.parametrize("remote", [False, True])
def test_a_folder_into_several_targets(server, folders, tmp_path, remote):
    source, output = tmp_path / "docs", tmp_path / "out"
    for name, text in {
        "docs/deep/a.md": "# 12",
        "docs/b.json": '{"old": "Baba.", "new": "{x}"}',
        "docs/c.txt": "Baba.",
        "docs/logo.png": "",
        "out/de/b.json": '{"old": "Mine"}',
        "out/fr/b.json": '{"old": "Mien"}',
        "out/de/c.txt": "Mine",
        "out/fr/c.txt": "Mien",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    where = ["--server", server.url] if remote else ["--model", folders["t5"], "--device", "cpu"]
    command = ["translate", "--to", "de,fr", "--file", source, "--output", output, *where]
    status, _, errors = dragoman(*command)
    assert (status, (output / "de/logo.png").exists()) == (0, True), errors
    assert errors.endswith("4 new, 0 changed, 4 kept, 0 stale. Other files copied: 2.\n")
    assert (output / "fr/deep/a.md").read_text() == "# 12"
    assert json.loads((output / "de/b.json").read_text()) == {"old": "Mine", "new": "{x}"}
    assert (output / "de/c.txt").read_text() == "Mine"

    (source / "a.json").write_text("{")
    (source / "z.md").write_text("1")
    status, _, errors = dragoman(*command)
    assert (status, "a.json: The file is not JSON" in errors) == (1, True)
    assert sorted(path.name for path in (output / "de").glob("[!.]*")) == [
        "b.json",
        "c.txt",
        "deep",
        "logo.png",
        "z.md",
    ]


def test_a_sentence_that_is_cut_short_fails_the_command(endless, tmp_path):
    (tmp_path / "a.txt").write_text("Baba.")
    status, _, errors = dragoman(
        "translate", "--to", "de", "--file", tmp_path / "a.txt", "--model", endless
    )
    assert (status, "may be incomplete" in errors, (tmp_path / "a.de.txt").exists()) == (
        1,
        True,
        True,
    )
