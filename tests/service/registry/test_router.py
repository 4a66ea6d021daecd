"""Routes among several models."""

import pytest

from dragoman.service.engine.scheduler import ModelScheduler
from tests.support.checkpoints import sentences
from tests.support.server import LiveServer, wait_until

SHORT = {"beam_size": 1, "max_new_tokens": 5}


@pytest.fixture(scope="module")
def several(folders, endless):
    models = [f"{folders['marian-fr-en']};name=french", f"{endless};pairs=en:es en:it"]
    flags = [f"--model={model}" for model in models]
    with LiveServer(folders["t5"], *flags, "--pair", "en:DEU", "--threads", 1) as server:
        yield server


def test_the_pair_decides_the_model_and_english_is_the_pivot(several):
    def translate(text, source, target):
        reply = several.translate(text, source=source, target=target, format="raw", **SHORT)
        return reply["translations"][0]

    [text] = sentences(1)
    english, pivoted = translate(text, "fr", "en"), translate(text, "fr", "de")
    assert (english["models"], pivoted["models"]) == (["french"], ["french", "t5"])
    assert pivoted["text"] == translate(english["text"], "en", "de")["text"]
    languages = several.client.get("/v1/languages").json()["languages"]
    assert {"code": "fr", "name": "French", "targets": ["de", "en", "es", "it"]} in languages
    assert several.metric("output_tokens_total", model="french") > 0


def test_a_pivot_streams_and_keeps_placeholders_and_terms(several):
    fields = {"source": "fr", "glossary": {"dibo": "Haus"}, **SHORT}
    *deltas, (_, reply) = several.stream("Baba {name} dibo fulo. Fulo baba.", **fields)
    text = reply["translations"][0]["text"]
    assert (text.count("{name}"), text.count("Haus")) == (1, 1)
    assert "".join(delta["text"] for _, delta in deltas) == text


def test_a_named_model_is_the_only_one_used(several):
    problem = several.post("Baba.", source="fr", model="t5").json()
    assert problem["detail"] == "fr to de is not served, only en to de, en to fr."


def test_a_model_with_a_book_does_not_hold_up_another(several):
    book = several.stream(sentences(3000), source="en", target="es", format="raw")
    next(book)
    several.translate("Baba dibo.", source="en", **SHORT)
    assert several.metric("sentences_waiting", model="endless") > 0
    book.close()
    wait_until(lambda: several.metric("sentences_in_flight") == 0)


def test_busy_models_get_equal_time_and_an_idle_one_saves_none():
    scheduler, spent = ModelScheduler(), {"quick": 0, "slow": 0}
    for busy in [["quick"]] * 500 + [["quick", "slow"]] * 110:
        model = scheduler.next(busy)
        seconds = {"quick": 1, "slow": 10}[model]
        scheduler.charge(model, seconds)
        spent[model] += seconds * (len(busy) > 1)
    assert spent == pytest.approx({"quick": 100, "slow": 100}, abs=10)


def test_each_text_is_detected_and_the_target_language_is_left_alone(several):
    texts = ["Where is the station?", "Où est la gare ?", "Wo ist der Bahnhof?", "OK", "42"]
    found = several.translate(texts, source=None, **SHORT)["translations"]
    assert [translation["source"] for translation in found] == ["en", "fr", "de", "en", "en"]
    assert [len(translation["models"]) for translation in found] == [1, 2, 0, 1, 0]
    assert found[2]["text"] == texts[2]
    page = '<div class="the content of the page"><p>Où est la gare ?</p></div>'
    reply = several.translate(page, source="auto", format="html", **SHORT)
    assert reply["translations"][0]["source"] == "fr"


def test_a_close_call_between_served_sources_is_warned_of(several):
    [found] = several.translate("Taxi", source=None, **SHORT)["translations"]
    assert found["warnings"][0]["code"] == "source_uncertain"
    assert "endless does not name es as a target" in several.log
