"""Glossaries, from tables as people save them."""

import pytest

from dragoman.service.errors import TranslationError
from dragoman.service.formats.tables.glossary import read_glossary


@pytest.mark.parametrize(
    "table",
    [
        'door,Tür\n"red, dark",dunkelrot',
        "Our terms;;\n;en;de\n;door;Tür\n;red, dark;dunkelrot",
        "door;;Tür\nred, dark;;dunkelrot",
        "English;German;Note\r\n\r\ndoor;Tür;x\r\nred, dark;dunkelrot;\r\n;;",
        "source\ttarget\ndoor \t Tür\nred, dark\tdunkelrot\n",
        'target,source\nTür,door\ndunkelrot,"red, dark"',
        "en;fr;de\ndoor;porte;Tür\nred, dark;rouge;dunkelrot",
        'Terms\nAs of May\nde,fr,en\nTür,porte,door\n,clé,key\ndunkelrot,,"red, dark"',
        "Note;English;German\nx;door;Tür\n;red, dark;dunkelrot",
        'Term [en],Description [en],Term [de]\ndoor,x,Tür\n"red, dark",,dunkelrot',
        "Glossary;\ndoor;Tür\nred, dark;dunkelrot",
        "sep=;\nen;de\ndoor;Tür\nred, dark;dunkelrot",
    ],
)
def test_glossaries(table):
    assert read_glossary(table, "terms.csv", "de") == {"door": "Tür", "red, dark": "dunkelrot"}


@pytest.mark.parametrize(
    ("table", "is_shared"),
    [("en,fr,es\na,b,c", False), ("a,b", True), ("source,target\na,b", True)],
)
def test_a_glossary_for_other_languages_is_refused(table, is_shared):
    with pytest.raises(TranslationError, match="no column for de"):
        read_glossary(table, "terms.csv", "de", is_shared=is_shared)


def test_a_glossary_s_columns_are_those_of_the_pair():
    table = "en,fr,pt,pt_BR\ntrain,rame,comboio,trem"
    assert read_glossary(table, "terms.csv", "pt-BR", "fr") == {"rame": "trem"}


@pytest.mark.parametrize("table", ["a,b\nc", "a,b\na,c"])
def test_a_bad_glossary_names_the_line(table):
    with pytest.raises(TranslationError, match="line 2"):
        read_glossary(table, "terms.csv", "de")
