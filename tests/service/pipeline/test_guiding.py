"""Requests that steer the search."""

import json
import math

import pytest

from dragoman.service.library import Options, Translator
from dragoman.service.pipeline import guiding, weighing
from dragoman.service.registry.catalogue import FALLBACK_MODEL
from dragoman.service.text import misleading
from tests.support.checkpoints import sentences
from tests.support.server import PAIR, start

RAW = {"format": "raw", "max_new_tokens": 6}


def token_ids(server, **fields):
    events = server.stream("Baba dibo.", tokens=True, **RAW, **fields)
    return [data["id"] for name, data in events if name == "token"]


@pytest.mark.parametrize("search", [{"beam_size": 1}, {"beam_size": 3}, {"temperature": 1}])
def test_logit_bias_forces_a_token(server, search):
    assert token_ids(server, logit_bias={"20": 100}, **search) == [20] * 6


@pytest.mark.parametrize("search", [{"beam_size": 1}, {"temperature": 100, "seed": 1}])
def test_logit_bias_bans_tokens(server, search):
    usual = token_ids(server, **search)
    others = token_ids(server, logit_bias=dict.fromkeys(usual, -100), **search)
    assert others
    assert not set(others) & set(usual)


@pytest.mark.parametrize(
    ("bias", "cause"),
    [
        ({"999999": 1}, "are from 0 to"),
        ({"-1": 1}, "a token's id"),
        ({"the": 1}, "a token's id"),
        ({"5": 101}, "100"),
        (dict.fromkeys(range(301), 1), "300"),
    ],
)
def test_a_bad_logit_bias_is_refused_with_its_cause(server, bias, cause):
    response = server.post("Baba.", logit_bias=bias)
    assert response.json()["code"] == "invalid_request"
    assert "logit_bias" in response.text
    assert cause in response.text


def test_a_form_takes_logit_bias_as_json(server):
    fields = PAIR | {"logit_bias": json.dumps({"999999": 1})}
    response = server.client.post(
        "/v1/translate/file", data=fields, files={"file": ("a.txt", "Ba.")}
    )
    assert "are from 0 to" in response.text


def translated(server, text, **fields):
    return server.translate(text, **fields)["translations"][0]


def pairs(*sides):
    return [{"source": a, "target": b} for a, b in zip(sides[::2], sides[1::2], strict=True)]


EXAMPLES = pairs("Baba. Dibo.", "Beide.", "Baba.", "Eins & zwei.", "Open the door", "Tor auf")


@pytest.mark.parametrize(
    ("text", "format", "expected"),
    [
        (" Baba. Dibo.\n", "text", " Beide.\n"),
        ("Baba.\n\nOpen the door", "text", "Eins & zwei.\n\nTor auf"),
        ("<p><b>Baba.</b></p>", "html", "<p><b>Eins &amp; zwei.</b></p>"),
    ],
)
def test_an_exact_match_is_returned_without_the_model(server, text, format, expected):
    reply = server.translate(text, examples=EXAMPLES, format=format)
    [found] = reply["translations"]
    assert (found["text"], found["exact_match"], found["score"]) == (expected, True, None)
    assert reply["usage"]["output_tokens"] == 0
    events = server.stream(text, examples=EXAMPLES, format=format, tokens=True)
    assert "".join(data["text"] for name, data in events if name == "delta") == expected


def test_a_text_is_no_exact_match_if_a_model_or_a_glossary_had_a_say(server):
    partly = translated(server, "Baba.\nKelo.", examples=EXAMPLES)
    assert (partly["text"].split("\n")[0], partly["exact_match"]) == ("Eins & zwei.", False)
    termed = translated(server, "Open the door", examples=EXAMPLES, glossary={"door": "Pforte"})
    assert ("Pforte" in termed["text"], termed["exact_match"]) == (True, False)


def test_a_form_takes_examples_as_json(server):
    fields, files = PAIR | {"examples": json.dumps(EXAMPLES)}, {"file": ("a.txt", "Baba.")}
    assert server.client.post("/v1/translate/file", data=fields, files=files).text == "Eins & zwei."


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"examples": [{"source": "a"}]}, "a source and a target"),
        ({"examples": pairs("a", " ")}, "not blank"),
        ({"examples": pairs("a", "b" * 2001)}, "2000"),
        ({"examples": pairs("a", "b") * 5001}, "5000"),
        ({"previous": "a", "format": "html"}, "the format text"),
        ({"unfinished": True, "alternatives": 1}, "no alternatives"),
        ({"previous": "a", "text": ["a", "b"]}, "one text"),
    ],
)
def test_bad_examples_and_live_fields_are_refused_with_their_cause(server, fields, cause):
    response = server.client.post("/v1/translate", json={"text": "Baba."} | PAIR | fields)
    assert response.json()["code"] == "invalid_request"
    assert cause in response.text


def test_only_the_growing_sentence_is_held_back_on_a_stream_too(server):
    text, fields = "Baba.\nDibo kelo", {"examples": EXAMPLES, "max_new_tokens": 2}
    assert translated(server, text, **fields)["text"] != "Eins & zwei.\n"
    assert translated(server, text, unfinished=True, **fields)["text"] == "Eins & zwei.\n"
    events = server.stream(text, unfinished=True, **fields)
    assert "".join(data["text"] for name, data in events if name == "delta") == "Eins & zwei.\n"


@pytest.fixture
def persuaded(monkeypatch):
    """A model with random weights takes far more persuading, and finds every word unlikely."""
    monkeypatch.setattr(guiding, "EXAMPLE_WEIGHT", 50)
    monkeypatch.setattr(guiding, "PREVIOUS_BONUS", 50)
    for limit in ("STRAY_SCORE", "EARLY_END"):
        monkeypatch.setattr(weighing, limit, -math.inf)
    monkeypatch.setattr(misleading, "SHORTEST", 0)


def test_near_examples_and_previous_steer_the_search(folders, persuaded):
    with Translator(folders["t5"], device="cpu", threads=1) as translator:

        def translate(**fields):
            options = Options(max_new_tokens=12, **PAIR, **fields)
            return translator.translate("Baba dibo", options).translations[0].text

        plain, target = translate(), sentences(1)[0][:9].strip()
        assert not plain.startswith(target)
        assert translate(examples=pairs("Open the door", target)) == plain
        assert translate(examples=pairs("Baba  dibo", target)) == target
        assert translate(previous=target).startswith(target)


@pytest.mark.slow
def test_examples_are_followed_through_a_pivot(folders, persuaded):
    target = sentences(1)[0][:9].strip()
    examples = pairs("Baba  dibo", target)
    options = Options(source="fr", target="de", max_new_tokens=12, examples=examples)
    with Translator([folders["marian-fr-en"], folders["t5"]], device="cpu", threads=1) as both:
        [found] = both.translate("Baba dibo", options).translations
    assert (found.text, len(found.models), found.exact_match) == (target, 2, False)


@pytest.fixture(scope="module")
def real():
    with start(FALLBACK_MODEL) as running:
        yield running


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "example", "wanted", "unwanted"),
    [
        (
            "You can now remove the selected folder from the list.",
            (
                "You can now remove the selected file from the list.",
                "Du kannst jetzt die markierte Datei aus der Liste entfernen.",
            ),
            "Du kannst jetzt",
            "Datei",
        ),
        (
            "Anna has sent 12 messages to the group.",
            (
                "Peter has sent 7 messages to the group.",
                "Peter hat 7 Nachrichten an die Runde geschickt.",
            ),
            "Anna hat 12 Nachrichten an die Runde",
            "Peter",
        ),
        (
            "The meeting starts on Monday at the main office.",
            (
                "The meeting starts on Friday at the main office.",
                "Die Besprechung beginnt am Freitag in der Zentrale.",
            ),
            "Besprechung beginnt am Montag in der Zentrale",
            "Freitag",
        ),
        (
            "The flight arrives at 7 am.",
            ("The flight leaves at 7 am.", "Der Abflug erfolgt um 7 Uhr morgens."),
            "Flug",
            "Abflug",
        ),
        (
            "The file could be saved.",
            ("The file could not be saved.", "Die Datei konnte nicht gespeichert werden."),
            "gespeichert",
            "nicht",
        ),
        (
            "Disable the automatic update of the list.",
            (
                "Enable the automatic update of the list.",
                "Automatische Aktualisierung der Liste aktivieren.",
            ),
            "eaktivieren",
            " aktivieren",
        ),
        (
            "Disable the SELinux context support",
            ("Enable the SELinux context support", "Unterstützung für SELinux-Kontext ermöglichen"),
            "Deaktivieren",
            "ermöglichen",
        ),
        (
            "Child internal height padding",
            ("Child internal width padding", "Interne Breitenauffüllung des Kindes"),
            "höhe",
            "Breite",
        ),
        (
            "Prices exclude tax.",
            ("Prices include tax.", "Preise inklusive Steuern."),
            " aus",
            "inkl",
        ),
        (
            "Illegal configuration parameter for remote KADM5 client",
            (
                "Illegal configuration parameter for local KADM5 client",
                "Illegaler Konfigurationsparameter für lokalen KADM5-Client",
            ),
            "Remote",
            "lokal",
        ),
        (
            "Could not open the file {name}.",
            ("Could not open the file {path} here.", "Kann die Datei {path} hier nicht öffnen."),
            "{name}",
            "{path}",
        ),
    ],
)
def test_a_real_model_takes_an_examples_words_but_not_its_facts(
    real, text, example, wanted, unwanted
):
    found = translated(real, text, examples=pairs(*example))["text"]
    assert wanted in found
    assert unwanted not in found


@pytest.mark.slow
def test_a_real_model_keeps_to_what_was_shown(real):
    text, previous = "The train to Berlin is late again today.", "Die Bahn nach Berlin"
    assert not translated(real, text)["text"].startswith(previous)
    assert translated(real, text, previous=previous)["text"].startswith(previous)


@pytest.mark.slow
def test_a_caption_in_capitals_keeps_to_what_was_shown(real):
    text = "THE TRAIN TO BERLIN IS LATE AGAIN TODAY AND WE WILL MISS THE MEETING."
    for shown in ("DER ZUG NACH BERLIN IST", "HEUTE IST DER ZUG NACH"):
        assert translated(real, text, previous=shown)["text"].startswith(shown)
