"""What must not change survives any model: the live server's has random weights and loses all."""

import json
import re
import unicodedata
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.service.text.glossary import Glossary, TermIndex
from dragoman.service.text.syntaxes import PROSE
from tests.support.text import PATTERNS, SHORT, found_in

UNREADABLE = ["🎉", "👩🏽‍🚀", "🇳🇴", "1️⃣", "Kraków", "大阪", "≤", "™", "²", "\x00"]


def translate(server, text, **fields):
    return server.translate(text, beam_size=1, max_new_tokens=6, **fields)["translations"][0]


@settings(max_examples=120)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([*PATTERNS, *UNREADABLE])
            | st.sampled_from(["baba", "DIBO FULO", "Baba."]),
            st.sampled_from([" ", " ", " ", ", ", "\n", "\r\n\r\n", " \t"]),
        ),
        max_size=12,
    )
)
def test_protected_spans_and_layout_always_survive(server, pieces):
    text = "".join(piece + space for piece, space in pieces)
    result = translate(server, text)["text"]
    for span in {piece for piece, _ in pieces} & {*PATTERNS, *UNREADABLE}:
        assert result.count(span) == text.count(span)
    layout = re.compile(r"\s*[\n\t]\s*|\s+\Z")
    assert layout.findall(result) == layout.findall(text)
    *deltas, _ = server.stream(text, beam_size=1, max_new_tokens=6)
    assert "".join(delta["text"] for _, delta in deltas) == result


def test_the_last_resort_says_so(server):
    result = translate(server, "Baba {name} dibo fulo.")
    assert "{name}" in result["text"]
    assert "translated_around" in [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize("text", ["https://example.org/green", "{name}", "🎉 12", "%s: %d"])
def test_nothing_is_invented_around_protected_spans(server, text):
    reply = server.translate(text)
    assert (reply["translations"][0]["text"], reply["usage"]["input_tokens"]) == (text, 0)


def test_only_the_messages_of_an_icu_choice_are_translated(server):
    baba, dibo = (translate(server, text)["text"] for text in ("Baba.", "Dibo."))
    shape = "{{n, plural,\n one {{{}}}\n other {{{{g, select, x {{{} {}}} other {{#}}}}}}}}"
    assert translate(server, shape.format("Baba.", "Dibo.", "Baba."))["text"] == shape.format(
        baba, dibo, baba
    )


def test_glossary_terms_are_placed(server):
    glossary = {"red door": "Rottür", "red": "ROT", "猫": "Katze"}
    words = Counter(
        re.findall(
            r"\w+", translate(server, "Baba Red Door, red, bored 猫.", glossary=glossary)["text"]
        )
    )
    assert (words["Rottür"], words["ROT"], words["Katze"]) == (1, 1, 1)
    assert [kept.text for kept in Glossary(TermIndex({"C++": "x"})).find("Use C++ or C.")] == ["x"]


def test_capitals_are_translated_in_sentence_case(server):
    assert (
        translate(server, "BABA DIBO FULO")["text"]
        == translate(server, "Baba dibo fulo")["text"].upper()
    )


def test_a_long_run_of_data_is_carried_over(server):
    data = "QUJD" * 3000
    assert f" {data} " in translate(server, f"Baba {data} dibo")["text"]


@pytest.mark.parametrize("text", ["Baba café dibo.", "Kelo Tür mura.", "Baba 닫기 dibo."])
def test_accents_that_are_saved_apart_change_nothing(server, text):
    texts = [text, unicodedata.normalize("NFD", text)]
    whole, apart = server.translate(texts, max_new_tokens=20)["translations"]
    assert apart["text"] == whole["text"]


def test_an_address_keeps_its_accents_apart(server):
    address = unicodedata.normalize("NFD", "https://example.org/café")
    assert address in server.translate(f"Baba {address} dibo.")["translations"][0]["text"]


def test_a_dollar_and_a_digit_are_money_in_prose_alone(server):
    assert found_in("It costs $5.", PROSE) == []
    upload = {"file": ("en.json", json.dumps({"a": "Baba $1 dibo :days §cbaba."}).encode())}
    result = server.client.post(
        "/v1/translate/file", data={"source": "en", "target": "de"} | SHORT, files=upload
    )
    assert sorted(re.findall(r"\$1|:days|§c", result.json()["a"])) == ["$1", ":days", "§c"]


def test_a_number_that_the_model_loses_comes_back_with_a_warning_also_in_a_stream(server):
    *deltas, (_, reply) = server.stream("Baba 20481 dibo 5 m² baba.", **SHORT)
    [translation] = reply["translations"]
    assert "".join(delta["text"] for _, delta in deltas) == translation["text"]
    assert re.search(r"20481.*m²", translation["text"])
    assert "translated_around" in [warning["code"] for warning in translation["warnings"]]


def test_a_specifier_comes_back(server):
    reply = server.translate("Baba %,.2f dibo %1$tY baba.", **SHORT)
    assert sorted(found_in(reply["translations"][0]["text"], PROSE)) == ["%,.2f", "%1$tY"]


@pytest.mark.parametrize(
    ("text", "text_format"),
    [("Da ba\u00adba di\u00adbo.", "text"), ("<p>Da ba&shy;ba di&shy;bo.</p>", "html")],
)
def test_soft_hyphens_change_nothing(server, text, text_format):
    plain = text.replace("\u00ad", "").replace("&shy;", "")
    ours, expected = (
        server.translate(one, format=text_format)["translations"] for one in (text, plain)
    )
    assert ours == expected


def test_a_placeholder_keeps_its_soft_hyphen(server):
    assert "{na\u00adme}" in server.translate("Baba {na\u00adme} dibo.")["translations"][0]["text"]
