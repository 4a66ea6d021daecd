"""Named keys, their limits and their usage."""

import hashlib
import json
import os
from pathlib import Path
from unittest.mock import Mock

import deepl
import pytest

from dragoman.service.errors import TranslationError
from dragoman.service.settings import Settings
from dragoman.service.tenants.keys import Keys
from tests.support.databases import GLOSSARY, bearer
from tests.support.server import PAIR, LiveServer, wait_until


def used(server, name="docs"):
    found = server.client.get("/v1/usage", headers=bearer(name)).json()
    return found["characters"], found["requests"]


def keys_of(tmp_path, content, **settings):
    path = tmp_path / "keys.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Keys(Settings(keys=path, **settings)), path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_is_known_by_its_name_or_else_its_digest(tmp_path, encoding):
    digest = hashlib.sha256(b"hashed").hexdigest()
    content = f'[a]\r\nkey = ["old", "new"]\r\n["b c"]\r\nkey_sha256 = "{digest.upper()}"\r\n'
    keys, _ = keys_of(tmp_path, content.encode(encoding), api_key=["new", "hashed!"])
    assert [keys.identify([key], "") for key in ("old", "new", "hashed")] == ["a", "a", "b c"]
    alone = Keys(Settings(api_key=["hashed!"]))
    assert keys.identify(["hashed!"], "") == alone.identify(["hashed!"], "")
    with pytest.raises(TranslationError, match="not known"):
        keys.identify([digest], "")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no key"),
        ("secret", "not TOML"),
        ("[a]\nkey = secret", "line 2"),
        ('key = "secret"', "needs a name"),
        ("[a]\nrate_limit = '1/day'", "Give key"),
        ('[a]\nkey = "a secret"', "without spaces"),
        ('[a]\nkey_sha256 = "secret"', "key_sha256"),
        ('[a]\nkey = "secret"\nmonthly_character = 5', "may be .* monthly_characters"),
        ('[a]\nsecret = "b"', "may be key"),
        ('[jane.doe]\nkey = "secret"', "needs quotes"),
        ('[a]\nkey = "secret"\n[a]', "twice"),
        ('[a]\nkey = "secret"\nmonthly_characters = -1', "monthly_characters"),
        ('[a]\nkey = "secret"\nrate_limit = "often"', "no rate"),
        ('[a]\nkey = "secret"\n[b]\nkey = "secret"', "also that of 'a'"),
        ('["sha256:1"]\nkey = "secret"', "no colon"),
    ],
)
def test_a_mistake_is_named_and_no_key_is(tmp_path, content, cause):
    with pytest.raises(TranslationError, match=cause) as refused:
        keys_of(tmp_path, content)
    assert "secret" not in str(refused.value).replace(str(tmp_path), "")


def test_named_keys_are_not_taken_for_a_list_of_keys(tmp_path):
    _, path = keys_of(tmp_path, '[docs]\nkey="secret"')
    with pytest.raises(TranslationError, match="with --keys"):
        Keys(Settings(api_key_file=path))


def known(keys, *candidates):
    def knows(key):
        try:
            return bool(keys.identify([key], ""))
        except TranslationError:
            return False

    return [key for key in candidates if knows(key)]


def test_the_file_is_read_again_unless_it_is_no_key_file(tmp_path, caplog):
    keys, path = keys_of(tmp_path, '[a]\nkey = "1"', rate_limit="5/day")
    assert keys.limits_of("a") == ("5/day", None)
    path.write_text('[a]\nkey = "2"\nrate_limit = "9/day"\nmonthly_characters = 0')
    assert (known(keys, "1", "2"), keys.limits_of("a")) == (["2"], ("9/day", 0))
    path.write_text("[a")
    assert known(keys, "1", "2") == ["2"]
    path.unlink()
    assert known(keys, "1", "2") == ["2"]
    assert caplog.text.count("The keys stay as they were") == 2


@pytest.mark.parametrize("emptied", [b"", b" \r\n", b"\xef\xbb\xbf", b"\xff\xfe", b"# Nobody."])
@pytest.mark.parametrize(("flag", "content"), [("keys", '[a]\nkey = "1"'), ("api_key_file", "1")])
def test_an_emptied_file_admits_nobody(tmp_path, flag, content, emptied):
    (path := tmp_path / "keys").write_text(content)
    keys = Keys(Settings(**{flag: path}))
    path.write_bytes(emptied)
    assert (known(keys, "1"), keys.required) == ([], True)
    with pytest.raises(TranslationError, match="holds no key"):
        Keys(Settings(**{flag: path}))
    path.write_text(content)
    assert known(keys, "1") == ["1"]


@pytest.mark.parametrize(
    "mistake",
    [
        "[b]",
        "[b]\nkey =",
        '[b]\n# key = "gone"',
        '[b]\nkey = [] # "gone"',
        '[b\nkey = "gone-for-new"',
        '[b]\nkey = "new"\nrate_limit = "often"',
    ],
)
def test_a_mistake_keeps_the_keys_that_are_left_and_no_others(tmp_path, mistake):
    digest = hashlib.sha256(b"hashed").hexdigest().upper()
    others = f"""[a]\nkey = ["x#\\"y", 'z']\nkey_sha256 = "{digest}"\nmonthly_characters = 5\n"""
    keys, path = keys_of(tmp_path, others + '[b]\nkey = "gone"')
    path.write_text(others + mistake)
    assert known(keys, 'x#"y', "z", "hashed", "gone", "new") == ['x#"y', "z", "hashed"]
    assert keys.limits_of("a").monthly_characters == 5


def test_a_list_of_keys_is_read_again(tmp_path):
    (path := tmp_path / "keys.txt").write_text("1\n2\n3\n")
    keys = Keys(Settings(api_key_file=path, api_key=["0"]))
    path.write_text("2\r\n3\r\n4\r\n")
    assert known(keys, *"012345") == [*"0234"]
    path.write_text("#2\n3\n5\nnot a key")
    assert known(keys, *"012345") == [*"03"]


def test_a_key_is_revoked_even_if_the_first_reading_fails(tmp_path, monkeypatch):
    keys, path = keys_of(tmp_path, '[a]\nkey = "1"')
    path.write_text('[a]\nkey = "22"')
    with monkeypatch.context() as patched:
        patched.setattr(Path, "read_bytes", Mock(side_effect=OSError("Too many open files")))
        assert known(keys, "1", "22") == ["1"]
    assert known(keys, "1", "22") == ["22"]


def test_keys_from_a_pipe_are_read_once():
    reading, writing = os.pipe()
    os.write(writing, b"1\n")
    os.close(writing)
    keys = Keys(Settings(api_key_file=f"/dev/fd/{reading}"))
    keys.reload()
    os.close(reading)
    assert known(keys, "1") == ["1"]


def test_usage_counts_every_route_under_the_key_s_name(stored):
    text, client = "Baba dibo.", stored.client
    before, other = used(stored), used(stored, "support")
    metric = stored.metric("key_characters_total", key="docs")
    file, libre = {"file": ("a.html", f"<p>{text}</p>")}, PAIR | {"api_key": "docs-key"}
    stored.translate(text)
    list(stored.stream(text))
    stored.post(text, "/v1/score", translation="Fulo.")
    client.post("/v1/translate/file", data=PAIR, files=file)
    client.post("/v1/translate/file/stream", data=PAIR, files=file)
    client.post("/translate", json=libre | {"q": text})
    client.post("/translate_file", data=libre, files=file)
    deepl_client = deepl.DeepLClient("docs-key", server_url=stored.url)
    deepl_client.translate_text(text, source_lang="EN", target_lang="DE")
    client.post("/v1/detect", json={"text": text})
    client.post("/detect", json=libre | {"q": text})
    assert stored.post(text, target="ja").status_code == 400

    assert used(stored) == (before[0] + 8 * len(text), before[1] + 10)
    assert used(stored, "support") == other
    assert deepl_client.get_usage().character.count == used(stored)[0]
    assert stored.metric("key_characters_total", key="docs") == metric + 8 * len(text)
    assert stored.metric("key_requests_total", key="docs", outcome="unsupported_language")
    lines = [json.loads(line) for line in stored.log.splitlines()]
    assert {"docs"} == {line["key"] for line in lines if line.get("route") == "/v2/translate"}
    assert "docs-key" not in stored.log + client.get("/metrics").text


@pytest.mark.slow
def test_quotas_rates_and_stored_things_follow_the_name(folders, new_database, tmp_path):
    path = tmp_path / "keys.toml"
    template = '[docs]\nkey = "{}-key"\nmonthly_characters = 20\n'
    template += '[slow]\nkey = "slow-key"\nrate_limit = "1/hour"'
    path.write_text(template.format("old"))
    flags = "--threads=1", "--database", new_database(), "--keys", path

    def post(server, length, name="docs"):
        return server.post("1" * length, headers=bearer(name))

    with (
        LiveServer(folders["marian"], *flags, "--workers=2") as one,
        LiveServer(folders["marian"], *flags) as other,
    ):
        path.write_text("[broken")
        wait_until(lambda: "The keys stay as they were" in other.log)
        path.write_text(template.format("old"))
        assert [post(one, 1, "slow").status_code for _ in range(2)] == [200, 429]
        own = one.client.post("/v1/glossaries", json=GLOSSARY, headers=bearer("old")).json()["id"]
        assert post(one, 8, "old").status_code == 200
        path.write_text(template.format("docs"))
        assert post(one, 1, "old").status_code == 401
        assert other.post("dibo", glossary_id=own, headers=bearer("docs")).status_code == 200
        wait_until(lambda: used(one) == used(other) == (12, 2))

        refused = post(other, 9)
        assert (refused.status_code, refused.json()["code"]) == (429, "quota_exceeded")
        assert "needs at least 9" in refused.json()["detail"]
        assert 0 < int(refused.headers["retry-after"]) <= 31 * 86400
        route = other.start_job("Baba dibo fulo.", headers=bearer("docs"))
        assert (
            other.wait_for_job(route, headers=bearer("docs"))["error"]["code"] == "quota_exceeded"
        )
        assert post(one, 8).status_code == 200
    with LiveServer(folders["marian"], *flags) as again:
        client = deepl.DeepLClient("docs-key", server_url=again.url)
        with pytest.raises(deepl.QuotaExceededException):
            client.translate_text("1", source_lang="EN", target_lang="DE")
        with pytest.raises(deepl.QuotaExceededException):
            client.translate_document_upload(b"1", target_lang="DE", filename="a.txt")
        assert (client.get_usage().character.limit, used(again)) == (20, (20, 3))
        assert post(again, 1, "slow").status_code == 429
        path.write_text(path.read_text().replace("[docs]", "[renamed]"))
        assert post(again, 1).json()["code"] == "quota_exceeded"
