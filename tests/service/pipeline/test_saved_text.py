"""Text as macOS and terminals leave it."""

import unicodedata

import pytest

from dragoman.service.text.patterns import find_patterns


@pytest.mark.parametrize("text", ["Baba café dibo.", "Kelo Tür mura.", "Baba 닫기 dibo."])
def test_accents_that_are_saved_apart_change_nothing(server, text):
    texts = [text, unicodedata.normalize("NFD", text)]
    whole, apart = server.translate(texts, max_new_tokens=20)["translations"]
    assert apart["text"] == whole["text"]


def test_an_address_keeps_its_accents_apart(server):
    address = unicodedata.normalize("NFD", "https://example.org/café")
    assert address in server.translate(f"Baba {address} dibo.")["translations"][0]["text"]


def test_a_terminal_s_colour_codes_are_protected():
    text = "\x1b[1;31mStop now.\x1b[0m"
    assert [text[a:b] for a, b in find_patterns(text)] == ["\x1b[1;31m", "\x1b[0m"]
