"""Which checkpoint on the hub a pair gets."""

import json

import pytest

from dragoman.model.errors import ModelError
from dragoman.model.hub import Hub
from dragoman.service.languages.tags import is_one_language, parse_pairs
from dragoman.service.registry import catalogue
from dragoman.service.registry.selection import select_models
from dragoman.service.settings import Settings
from tests.support.command import run_command
from tests.support.stored_models import put_in_hub_cache

OPUS, M2M100 = "Helsinki-NLP/opus-mt", "facebook/m2m100_418M"
OLDER, BIG = f"{OPUS}-en-fr", f"{OPUS}-tc-big-en-fr"


@pytest.fixture(autouse=True)
def store(folders, tmp_path, monkeypatch):
    """Empties the hub's cache, and returns a function that puts a model of some name into it."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return lambda name: put_in_hub_cache(folders["marian"], tmp_path, name)


def picked(pairs):
    models = catalogue.pick_models(parse_pairs([pairs]), Hub(offline=True))
    return {model.location: " ".join(map(":".join, model.pairs)) for model in models}


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ("en:fr", {BIG: "en:fr"}),
        ("hi:en", {M2M100: "hi:en"}),
        ("en:zh en:zh-Hant", {f"{OPUS}-en-zh": "en:zh en:zh-Hant"}),
        ("en:ja de:nb pt-BR:en", {M2M100: "en:ja pt-BR:en", f"{OPUS}-de-no": "de:nb"}),
        ("eo:mt", {f"{OPUS}-eo-en": "eo:en", f"{OPUS}-en-mt": "en:mt"}),
        ("km:mt", {M2M100: "km:en", f"{OPUS}-en-mt": "en:mt"}),
    ],
)
def test_a_pair_gets_the_best_model_or_two_through_english(pairs, expected):
    assert picked(pairs) == expected


@pytest.mark.parametrize(
    ("pair", "on_disk", "expected"),
    [
        ("en:fr", [OLDER], OLDER),
        ("en:fr", [OLDER, BIG], BIG),
        ("en:fr", [M2M100], BIG),
        ("en:pt", [M2M100], M2M100),
        ("hi:en", [f"{OPUS}-hi-en"], f"{OPUS}-hi-en"),
    ],
)
def test_a_pair_keeps_its_model_on_disk_until_a_better_one_is_there(store, pair, on_disk, expected):
    for name in on_disk:
        store(name)
    assert picked(pair) == {expected: pair}


def test_a_server_without_a_network_starts_with_the_model_that_it_has(store):
    store(OLDER)
    [offer], _ = select_models(Settings(pair="en:fr", offline=True))
    assert offer.name == OLDER


def test_a_better_model_is_shown_only_beside_one_that_is_kept(store):
    def shown():
        [model] = json.loads(run_command("models", "--pair=en:fr", "--json")[1])
        return model["name"], model["better"]

    assert shown() == (BIG, [])
    store(OLDER)
    assert shown() == (OLDER, [f"{BIG};pairs=en:fr"])
    assert f"Better: --model '{BIG};pairs=en:fr'" in run_command("models", "--pair=en:fr")[1]


@pytest.mark.parametrize(
    ("pair", "cause"), [("en:bo", "nllb.*non-commercial"), ("de:de-AT", "needs no model")]
)
def test_a_pair_that_gets_no_model_is_told_why(pair, cause):
    with pytest.raises(ModelError, match=cause):
        picked(pair)


def test_the_catalogue_has_no_groups_of_languages_and_lists_licences():
    assert all(is_one_language(code) for pair in catalogue.opus_models() for code in pair)
    listed = {entry["name"]: entry for entry in json.loads(run_command("models", "--json")[1])}
    assert listed[catalogue.NON_COMMERCIAL]["licence"] == "CC-BY-NC-4.0 (non-commercial)"
    assert listed[f"{OPUS}-zh-en"]["licence"] == "CC-BY-4.0"
