"""With no model named: Firefox's from our own mirror or, without their list, the fallback."""

import logging
import shutil
import threading

import httpx
import pytest

from dragoman.service.library import ModelError, Options, Translator
from dragoman.service.registry import fetching, selection
from dragoman.service.registry.catalogue import FALLBACK_MODEL
from dragoman.service.registry.firefox import FirefoxList
from dragoman.service.registry.selection import FALLBACK_NOTICE, select_models
from dragoman.service.settings import Settings
from tests.support.command import run_command
from tests.support.firefox import UNREACHABLE_URL, Mirror
from tests.support.server import PAIR, LiveServer, dragoman, wait_until
from tests.support.stored_models import cache_as_fallback, model_bytes, vocabulary

RAW = {"format": "raw", "max_new_tokens": 6}
LIST = "db/models.json"
FIREFOX = ["firefox/de-en", "firefox/en-de"]


@pytest.fixture(autouse=True)
def home(folders, tmp_path, monkeypatch):
    """`HF_HOME`, for this process and those that it starts."""
    cache_as_fallback(folders["t5"], tmp_path)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path


@pytest.fixture(scope="module")
def shared_mirror():
    with Mirror() as server:
        model = model_bytes(0)
        server.paths = {p: server.add(p, model, [vocabulary()]) for p in ("en-de", "de-en")}
        yield server


@pytest.fixture
def mirror(shared_mirror):
    shared_mirror.faults.clear()
    shared_mirror.fetched.clear()
    return shared_mirror


def offered(**settings):
    return [offer.name for offer in select_models(Settings(**settings))[0]]


def test_the_default_is_all_languages_and_a_stored_list_needs_no_network(mirror):
    offers, _ = select_models(Settings(firefox_url=mirror.url))
    assert [(offer.name, offer.notices) for offer in offers] == [(name, ()) for name in FIREFOX]
    assert offers == select_models(Settings(firefox_url=mirror.url, languages="all"))[0]
    assert offered(firefox_url=mirror.url, offline=True) == FIREFOX
    assert mirror.fetched == {LIST: 1}


def test_a_named_model_needs_no_list(mirror):
    [offer], _ = select_models(Settings(model=FALLBACK_MODEL, firefox_url=mirror.url))
    assert (offer.name, offer.notices, mirror.fetched) == (FALLBACK_MODEL, (), {})


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("closed", "Connection refused"),
        ("missing", "HTTP 404"),
        ("cut", "cut short"),
        (b"<html>Log in to use this network.", "is not a list"),
        (b'{"baseUrl": "", "models": {}}', "no released model"),
    ],
)
def test_without_the_list_only_the_default_falls_back(mirror, caplog, fault, cause):
    url, mirror.faults[LIST] = UNREACHABLE_URL if fault == "closed" else mirror.url, fault
    [offer], _ = select_models(Settings(firefox_url=url))
    assert (offer.name, offer.notices) == (FALLBACK_MODEL, (FALLBACK_NOTICE,))
    why, notice = (one.getMessage() for one in caplog.records if one.levelno == logging.WARNING)
    assert (cause in why, notice) == (True, FALLBACK_NOTICE)
    with pytest.raises(ModelError, match=cause):
        offered(firefox_url=url, languages="all")
    mirror.faults.clear()
    assert offered(firefox_url=mirror.url) == FIREFOX


def test_a_refusal_names_the_address_and_a_way_out_but_no_secret():
    with pytest.raises(ModelError, match=f"at {UNREACHABLE_URL} could not .* --model") as refusal:
        offered(firefox_url=f"{UNREACHABLE_URL}?signature=secret", languages="de")
    assert "secret" not in str(refusal.value)


def test_a_late_list_is_not_waited_for_but_serves_the_next_start(mirror, home, monkeypatch):
    monkeypatch.setattr(selection, "LIST_SECONDS", 0.05)
    arrived = mirror.faults[LIST] = threading.Event()
    assert offered(firefox_url=mirror.url) == [FALLBACK_MODEL]
    arrived.set()
    wait_until(lambda: [*home.glob("assets/dragoman/firefox/models-*.json")])
    assert (offered(firefox_url=mirror.url), mirror.fetched) == (FIREFOX, {LIST: 1})


def test_a_damaged_list_is_fetched_again(mirror, home):
    offered(firefox_url=mirror.url)
    next(home.glob("assets/dragoman/firefox/models-*.json")).write_text('{"baseU')
    assert (offered(firefox_url=mirror.url), mirror.fetched) == (FIREFOX, {LIST: 2})


@pytest.mark.parametrize("by_variable", [False, True])
def test_offline_nothing_is_fetched(mirror, home, monkeypatch, by_variable):
    def go_offline(is_offline):
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", is_offline and by_variable)
        return Settings(firefox_url=mirror.url, offline=is_offline and not by_variable)

    assert [offer.name for offer in select_models(go_offline(True))[0]] == [FALLBACK_MODEL]
    shutil.rmtree(home / "hub")
    with pytest.raises(ModelError, match=r"Firefox's list .* Nor can .*t5-small is not on disk"):
        select_models(go_offline(True))
    assert not mirror.fetched
    [offer, _], _ = select_models(go_offline(False))
    with pytest.raises(ModelError, match="--offline forbids a download, as does HF_HUB_OFFLINE"):
        offer.fetch(go_offline(True).hub(), None)
    assert mirror.fetched == {LIST: 1}


def test_a_revision_that_pins_nothing_is_warned_of(mirror, caplog):
    assert offered(firefox_url=mirror.url, revision="df1b051") == FIREFOX
    assert "--revision is only for a --model" in caplog.text


def test_the_library_has_the_same_default(mirror):
    with Translator(firefox_url=mirror.url, threads=1) as translator:
        [translation] = translator.translate("Baba.", Options(**PAIR, **RAW)).translations
    assert translation.models == ["firefox/en-de"]


def test_a_server_that_fell_back_says_so_in_its_log_and_to_clients():
    with LiveServer(None, "--firefox-url", UNREACHABLE_URL, "--threads=1") as server:
        [model] = server.client.get("/v1/models").json()["models"]
        assert (model["name"], model["notices"][0]) == (FALLBACK_MODEL, FALLBACK_NOTICE)
        assert server.translate("Baba.", **RAW)["translations"][0]["models"] == [FALLBACK_MODEL]
        assert (server.log.count(FALLBACK_NOTICE), UNREACHABLE_URL in server.log) == (1, True)


def test_download_asks_what_to_fetch(mirror):
    status, output, errors = run_command("download", "--firefox-url", mirror.url)
    assert (status, output, mirror.fetched) == (2, "", {})
    assert ("--languages" in errors, "--model" in errors) == (True, True)


def test_a_download_shows_its_progress_and_stores_a_notice(mirror, home, monkeypatch):
    monkeypatch.setattr(fetching, "PROGRESS_SECONDS", 0)
    command = "download", "--languages=de", "--firefox-url", mirror.url
    status, _, errors = run_command(*command)
    assert (status, "MB, MPL-2.0) from 127.0.0.1." in errors) == (0, True)
    assert "Downloading firefox/en-de: 0.1 MB so far." in errors
    [notice] = home.glob("assets/dragoman/firefox/en-de-*/NOTICE.txt")
    text = notice.read_text()
    assert "https://mozilla.org/MPL/2.0/" in text
    assert f"{mirror.base_url}/{mirror.paths['en-de']}\n" in text
    notice.unlink()  # As the earlier release stored it.
    run_command(*command)
    assert (notice.read_text(), mirror.fetched[mirror.paths["en-de"]]) == (text, 1)


@pytest.mark.slow
def test_translate_says_what_it_downloads_or_that_it_fell_back(mirror):
    command = "translate", "--from=en", "--to=de", "--threads=1", "--firefox-url", mirror.url, "Ba."
    status, _, errors = dragoman(*command, HF_HUB_OFFLINE="1")
    assert (status, FALLBACK_NOTICE in errors, mirror.fetched) == (0, True, {})
    status, _, errors = dragoman(*command)
    assert (status, "Downloading firefox/en-de" in errors, "t5" in errors) == (0, True, False)


@pytest.mark.slow
def test_a_client_that_gave_up_finds_its_model_fetched_when_it_tries_again(mirror):
    path = mirror.paths["en-de"]
    arrived = mirror.faults[path] = threading.Event()
    fields = {"text": "Ba.", "source_lang": "EN", "target_lang": "DE"}
    with LiveServer(None, "--firefox-url", mirror.url, "--threads=1") as server:
        with pytest.raises(httpx.ReadTimeout):
            server.client.post("/v2/translate", data=fields, timeout=1)
        arrived.set()
        wait_until(lambda: server.metric("model_loads_total"))
        assert server.client.post("/v2/translate", data=fields).status_code == 200
    assert mirror.fetched[path] == 1


@pytest.mark.slow
def test_an_offline_start_says_how_many_models_it_lacks(mirror, caplog):
    FirefoxList(mirror.url, offline=False).read()["en", "de"].fetch()
    with Translator(firefox_url=mirror.url, offline=True, threads=1):
        assert "1 of 2 models are not on disk" in caplog.text
