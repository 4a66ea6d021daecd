"""What is made of Mozilla's list: which models are taken, and for which languages."""

import logging

import pytest

from dragoman.service.errors import TranslationError
from dragoman.service.pipeline.route import RouteFinder
from dragoman.service.registry.firefox import FirefoxList
from dragoman.service.registry.router import Router
from dragoman.service.registry.selection import select_models
from dragoman.service.schema.requests import Options
from dragoman.service.settings import Settings
from tests.support.firefox import Mirror
from tests.support.stored_models import model_bytes, vocabulary

# Named as in Mozilla's list.
PAIRS = "hbs-en en-hr en-bs en-sr zh-en en-zh zh_hant-en en-zh_hant en-ta sq-en"
SIMPLIFIED, TRADITIONAL = "这个问题很难。", "這個問題很難。"


@pytest.fixture(scope="module")
def mirror():
    with Mirror() as server:
        for pair in PAIRS.split():
            server.add(pair, pair.encode(), [b""])
        yield server


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path)


def router_for(mirror, languages):
    return Router(select_models(Settings(languages=languages, firefox_url=mirror.url))[1], 4)


def names(legs):
    return " ".join(leg.model.name.removeprefix("firefox/") for leg in legs)


@pytest.mark.parametrize("source", ["hr", "bs", "sr", "sr-Latn"])
def test_one_model_reads_bosnian_croatian_and_serbian(mirror, source):
    for languages in ("all", f"en,{source}"):
        router = router_for(mirror, languages)
        assert names(router.legs(source, "en")) == "sr-Latn-en"
        assert "en" in router.targets[source]
        assert all(model.offer.firefox for model in router.models)


@pytest.mark.parametrize(
    ("languages", "expected"),
    [
        ("en,zh", "en-zh en-zh-Hant zh-en zh-Hant-en"),
        ("zh-Hans", "en-zh zh-en"),
        ("zh-TW", "en-zh-Hant zh-Hant-en"),
    ],
)
def test_a_language_stands_for_all_its_scripts(mirror, languages, expected):
    offered = [model.name for model in router_for(mirror, languages).models]
    assert offered == [f"firefox/{pair}" for pair in expected.split()]


@pytest.mark.parametrize(
    ("source", "target", "text", "models", "warning"),
    [
        ("ZH", "en", TRADITIONAL, "zh-Hant-en", None),
        ("zh", "en", SIMPLIFIED, "zh-en", None),
        ("zh-Hans", "en", TRADITIONAL, "zh-en", None),
        ("zh", "zh-Hant", TRADITIONAL, "", None),
        ("zh", "zh", TRADITIONAL, "", None),
        ("zh", "zh-Hant", SIMPLIFIED, "zh-en en-zh-Hant", "reworded"),
        ("zh-TW", "zh", TRADITIONAL, "zh-Hant-en en-zh", "reworded"),
        ("hr", "zh", "Dobar dan.", "sr-Latn-en en-zh", None),
    ],
)
def test_a_text_s_script_picks_its_model(mirror, source, target, text, models, warning):
    finder = RouteFinder(router_for(mirror, "all"), None, Options(source=source, target=target))
    route, _, doubt = finder.find([text], 0)
    assert (names(route.legs), doubt and doubt.code) == (models, warning)


def test_one_way_languages_are_named_with_the_way_to_get_the_other(mirror, caplog):
    with caplog.at_level(logging.INFO, "dragoman"):
        router = router_for(mirror, "all")
    assert "Served only as sources: sq." in caplog.text
    assert "Served only as targets: ta. --languages all,ta" in caplog.text
    with pytest.raises(TranslationError, match=r"can add it with --languages all,ta,sq\.$"):
        router.route("ta", Options(target="sq"))
    assert router_for(mirror, "all,ta,sq").route("ta", Options(target="sq")).legs
    assert "--languages" not in str(router.refusal("bo", "en"))  # No free model is known.


def test_the_smaller_of_two_equals_is_taken_unless_the_other_is_stored(caplog):
    with Mirror() as own:
        own.add("en-ko", model_bytes(1), [vocabulary()], "Release Desktop", "base")
        listing = FirefoxList(own.url, offline=False)
        with caplog.at_level(logging.INFO, "dragoman"):
            folder = listing.read()["en", "ko"].fetch().path
        assert "Downloading firefox/en-ko (" in caplog.text
        own.add("en-ko", b"smaller", [b""], "Release Android", "base-memory")
        assert listing.read(refresh=True)["en", "ko"].entry.architecture == "base-memory"
    assert listing.read()["en", "ko"].find_whole().path == folder
