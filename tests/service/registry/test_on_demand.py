"""`--languages`: Firefox's models, fetched from our own mirror and loaded at their first use."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dragoman.service.library import ModelError, Options, TranslationError, Translator
from dragoman.service.registry.router import Router
from dragoman.service.registry.selection import for_languages, select_models
from dragoman.service.settings import Settings
from tests.support.firefox import Mirror
from tests.support.server import LiveServer, dragoman, wait_until
from tests.support.stored_models import model_bytes, vocabulary

PAIRS = [
    f"{a}-{b}" for x in ("de", "fr", "ja", "es", "it", "zh_hant") for a, b in ((x, "en"), ("en", x))
]
LIMIT = 70  # Two of these models, each with its tokenizers and its part of the memory cache.
RAW = {"format": "raw", "max_new_tokens": 6}


@pytest.fixture(scope="module")
def mirror():
    with Mirror() as server:
        server.paths = {}
        for seed, pair in enumerate(PAIRS):
            count = 2 if pair == "en-ja" else 1
            server.add(pair, b"larger", [b""], "Release Desktop", "base")
            server.paths[pair] = server.add(pair, model_bytes(seed, count), [vocabulary()] * count)
            server.add(pair, b"smaller", [b""], architecture="tiny")
        server.add("en-nl", b"unreleased", [b""], "Nightly")
        server.add("nl-en", b"unreleased", [b""], None)
        yield server


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def polyglot(mirror, home):
    flags = f"--languages all --max-models-mb {LIMIT} --model-timeout 2 --workers 2"
    flags += f" --threads 1 --firefox-url {mirror.url}"
    with LiveServer(None, *flags.split(), env={"HF_HOME": str(home)}) as server:
        yield server


def states(server):
    models = server.client.get("/v1/models").json()["models"]
    return {model["name"].removeprefix("firefox/"): model["state"] for model in models}


def stored(home):
    return sorted(path.name[:5] for path in home.glob("assets/dragoman/firefox/*") if path.is_dir())


def test_all_released_directions_are_offered_and_nothing_is_fetched_yet(polyglot, mirror):
    assert states(polyglot) == {pair.replace("_hant", "-Hant"): "available" for pair in PAIRS}
    languages = polyglot.client.get("/v1/languages").json()["languages"]
    assert [len(language["targets"]) for language in languages] == [6] * 7
    assert list(mirror.fetched) == ["db/models.json"]
    assert polyglot.post("Baba.", target="nl").json()["code"] == "unsupported_language"


def test_a_model_is_fetched_once_however_many_ask_and_gives_what_its_file_gives(
    polyglot, mirror, tmp_path
):
    with ThreadPoolExecutor(6) as clients:
        replies = [
            *clients.map(lambda _: polyglot.translate("Baba dibo.", target="ja", **RAW), range(6))
        ]
    assert mirror.fetched[mirror.paths["en-ja"]] == polyglot.metric("model_loads_total") == 1
    assert polyglot.metric("model_state", model="firefox/en-ja", state="loaded") == 1
    for path, content in mirror.files.items():
        if "en-ja/base-memory" in path:
            (tmp_path / path.rpartition("/")[2]).write_bytes(content)
    with Translator(tmp_path) as translator:
        [expected] = translator.translate("Baba dibo.", Options(target="ja", **RAW)).translations
    assert {reply["translations"][0]["text"] for reply in replies} == {expected.text}


def test_a_slow_download_holds_up_only_its_own_requests(polyglot, mirror):
    arrived = mirror.faults[mirror.paths["en-fr"]] = threading.Event()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(polyglot.post, "Baba.", target="fr", **RAW)
        wait_until(lambda: states(polyglot)["en-fr"] == "loading")
        assert list(polyglot.stream("Baba.", target="ja", **RAW))[-1][0] == "done"
        refused = waiting.result()
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
    assert "firefox/en-fr is still being downloaded" in refused.json()["detail"]
    arrived.set()
    assert polyglot.translate("Baba.", target="fr", **RAW)["translations"][0]["models"] == [
        "firefox/en-fr"
    ]
    assert mirror.fetched[mirror.paths["en-fr"]] == 1


@pytest.mark.parametrize(
    ("pair", "file", "fault", "cause"),
    [
        ("en-es", "model", "cut", "it was cut short"),
        ("es-en", "model", b"tampered", "does not match its hash"),
        ("en-it", "vocab", "missing", "HTTP 404"),
        ("it-en", "vocab", b"not a vocabulary", "vocab.spm cannot be read"),
    ],
)
def test_a_failed_download_names_its_cause_and_leaves_nothing(
    polyglot, mirror, home, pair, file, fault, cause
):
    [path] = [path for path in mirror.files if f"{pair}/base-memory/exported/{file}" in path]
    mirror.faults[path], before = fault, stored(home)
    for _ in range(2):
        refused = polyglot.post(
            "Baba.", **dict(zip(("source", "target"), pair.split("-"), strict=True))
        )
        assert (refused.status_code, refused.headers["retry-after"] in ("1", "2")) == (503, True)
        assert cause in refused.json()["detail"]
        assert str(home) not in refused.text
    assert (mirror.fetched[path], stored(home), states(polyglot)[pair]) == (1, before, "available")
    del mirror.faults[path]


def test_it_is_tried_again_later(polyglot):
    wait_until(lambda: polyglot.post("Baba.", source="it", target="es", **RAW).status_code == 200)
    assert polyglot.metric("model_load_failures_total") == 4


def test_the_least_recently_used_goes_and_comes_back_from_disk(polyglot, mirror):
    def use(target):
        return polyglot.translate("Baba.", target=target, **RAW)["translations"]

    def loaded():
        return {pair for pair, state in states(polyglot).items() if state == "loaded"}

    first, evictions = use("de"), polyglot.metric("model_evictions_total", model="firefox/en-de")
    for target in ("fr", "de", "ja"):
        use(target)
    assert (loaded(), states(polyglot)["en-fr"]) == ({"en-de", "en-ja"}, "on_disk")
    use("fr")
    assert polyglot.metric("model_evictions_total", model="firefox/en-de") == evictions + 1
    assert (use("de"), mirror.fetched[mirror.paths["en-de"]]) == (first, 1)
    assert polyglot.metric("model_bytes") <= LIMIT * 2**20


def test_pivots_that_need_more_than_the_limit_all_finish_while_a_stream_goes_on(polyglot):
    routes = [("de", "fr"), ("fr", "ja"), ("ja", "zh-TW"), ("zh-TW", "de")] * 3
    events = polyglot.stream(["Baba."] * 2000, target="ja", format="raw", max_new_tokens=200)
    assert next(events)[0] == "delta"

    def translate(route):
        fields = {"source": route[0], "target": route[1]} | RAW
        return wait_until(lambda: polyglot.post("Baba.", **fields).json().get("translations"))

    with ThreadPoolExecutor(6) as clients:
        assert [len(one["models"]) for [one] in clients.map(translate, routes)] == [2] * 12
    assert (next(events)[0], states(polyglot)["en-ja"]) == ("delta", "loaded")
    events.close()
    wait_until(lambda: polyglot.metric("model_bytes") <= LIMIT * 2**20)


@pytest.mark.parametrize(("source", "model"), [("zh-TW", "zh-Hant-en"), ("zh-CN", "zh-en")])
def test_a_source_s_script_picks_its_model(mirror, tmp_path, source, model):
    listed = json.loads(mirror.listing())
    listed["models"]["zh-en"] = [
        own | {"sourceLanguage": "zh"} for own in listed["models"]["de-en"]
    ]
    (tmp_path / "models.json").write_text(json.dumps(listed))
    _, models = select_models(Settings(languages="all", firefox_url=str(tmp_path)))
    for ordered in (models, models[::-1]):
        [leg] = Router(ordered, 1).legs(source, "en")
        assert leg.model.name == f"firefox/{model}"


@pytest.mark.parametrize("damage", ["model.bin", "vocab.spm"])
def test_a_damaged_copy_is_fetched_again(polyglot, mirror, home, damage):
    def use(target):
        return polyglot.translate("Baba.", target=target, **RAW)["translations"]

    expected, [path] = use("de"), home.glob(f"assets/dragoman/firefox/en-de-*/{damage}")
    for other in ("fr", "ja"):  # Which unloads it.
        use(other)
    content = path.read_bytes()
    path.write_bytes(content[:-9000] + bytes(500) + content[-8500:])
    assert (use("de"), path.read_bytes()) == (expected, content)


@pytest.mark.slow
def test_downloading_one_language_keeps_another_working(tmp_path):
    with Mirror() as own:
        flags, home = f"--firefox-url={own.url}", {"HF_HOME": str(tmp_path)}
        for version, language in enumerate(["fr", "de"]):
            own.models.clear()
            for pair in PAIRS[:4]:
                own.add(pair, model_bytes(version), [vocabulary()])
            assert dragoman("download", f"--languages={language}", flags, **home)[0] == 0
    arguments = "translate", "--languages=fr", flags, "--offline", "--from=en", "--to=fr", "Baba."
    assert dragoman(*arguments, **home)[0] == 0


def test_scoring_loads_its_model_too_and_a_new_engine_gets_the_loaded_ones(polyglot):
    def score():
        return polyglot.post("Baba.", "/v1/score", source="es", target="en", translation="Dibo.")

    expected = wait_until(lambda: score().json().get("scores"))
    polyglot.processes[1].kill()
    wait_until(lambda: polyglot.metric("engine_restarts_total") == 1)
    assert wait_until(lambda: score().json().get("scores")) == expected


@pytest.mark.parametrize("into_folder", [False, True])
@pytest.mark.slow
def test_download_prepares_a_machine_with_no_network(tmp_path, into_folder):
    home, languages = {"HF_HOME": str(tmp_path / "home")}, "--languages=de,fr"
    with Mirror() as own:
        for seed, pair in enumerate(PAIRS[:6]):
            own.add(pair, model_bytes(seed), [vocabulary()])
        output = [f"--output={tmp_path}/out"] * into_folder
        status, folders, _ = dragoman(
            "download", languages, f"--firefox-url={own.url}", *output, **home
        )
    assert (status, len(folders.splitlines())) == (0, 4)
    if into_folder:
        home = {"HF_HOME": "/proc/nothing/is/writable"}
    listing = f"--firefox-url={tmp_path / 'out/models.json' if into_folder else own.url}"
    status, text, errors = dragoman(
        "translate", languages, listing, "--from=de", "--to=fr", "Baba.", **home
    )
    assert (status, bool(text)) == (0, True), errors


def test_a_named_model_comes_first_and_the_limit_holds_for_it_too(
    mirror, folders, tmp_path, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path)
    settings = {"languages": "de", "firefox_url": mirror.url, "max_models_mb": 1}
    with Translator(folders["t5"], **settings) as translator:
        for source, target, model in [("en", "de", "t5"), ("de", "en", "firefox/de-en")] * 2:
            reply = translator.translate("Baba.", Options(source=source, target=target, **RAW))
            assert (reply.translations[0].models, reply.usage.cached_input_tokens) == ([model], 0)
        with pytest.raises(TranslationError, match="max_new_tokens is at most 256"):
            translator.translate("Baba.", Options(source="de", target="en", max_new_tokens=300))


@pytest.mark.parametrize(
    ("languages", "expected"),
    [
        ("en,de", {"firefox/de-en": "de:en", "firefox/en-de": "en:de"}),
        ("fi", {"tc-big-fi-en": "fi:en", "tc-big-en-fi": "en:fi"}),
        ("hi", {"m2m100_418M": "hi:en", "en-hi": "en:hi"}),
        ("km,lo", {"m2m100_418M": "km:en en:km lo:en en:lo km:lo lo:km"}),
    ],
)
def test_what_firefox_lacks_comes_from_the_catalogue(mirror, tmp_path, languages, expected):
    (tmp_path / "models.json").write_bytes(mirror.listing())
    offers = for_languages(Settings(languages=languages, firefox_url=str(tmp_path / "models.json")))
    assert expected == {
        offer.name.removeprefix("Helsinki-NLP/opus-mt-").removeprefix("facebook/"): " ".join(
            map(":".join, offer.settings.pairs)
        )
        for offer in offers
    }


@pytest.mark.parametrize(
    ("languages", "listing", "message"),
    [
        ("bo", '{"baseUrl": "", "models": {}}', "No freely usable model is known for Tibetan"),
        ("all", '{"baseUrl": "", "models": {}}', "has no released model"),
        ("en", "", "needs a language beside English"),
        ("de", "<html>", "not a list in the format"),
        ("de", None, "could not be downloaded (No such file"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, languages, listing, message):
    if listing is not None:
        (tmp_path / "models.json").write_text(listing)
    with pytest.raises(ModelError, match=re.escape(message)):
        for_languages(Settings(languages=languages, firefox_url=str(tmp_path / "models.json")))


@pytest.mark.slow
def test_a_job_says_why_it_waits_for_its_model(tmp_path):
    with Mirror() as mirror:
        path = mirror.add("en-de", model_bytes(0), [vocabulary()])
        mirror.faults[path] = "missing"
        flags = "--languages=all", "--firefox-url", mirror.url
        with LiveServer(None, *flags, env={"HF_HOME": str(tmp_path)}) as server:
            route = server.start_job("Baba.", max_new_tokens=3)
            error = wait_until(lambda: server.client.get(route).json()["error"])
            assert (error["code"], "HTTP 404" in error["message"]) == ("not_ready", True)
            assert server.client.get(f"{route}/result").json()["code"] == "not_finished"
            del mirror.faults[path]
            job = server.wait_for_job(route)
            assert (job["state"], job["error"]) == ("done", None)
