"""Typed and stored glossaries."""

import re

import pytest
from playwright.sync_api import expect

from tests.service.api.playground.page import KEY, TEXT, translated

pytestmark = pytest.mark.clients

FRENCH = "Bonjour, où se trouve la station la plus proche de chez vous ?"


def stored(server):
    return server.client.get("/v1/glossaries").json()["glossaries"]


def test_typed_terms_follow_their_pair(ui, served):
    ui.open_glossary()
    ui.terms.fill("station = Haltepunkt\nstation = Wache")
    expect(ui("#glossary-problem")).to_contain_text("Line 2 is not used")
    ui.terms.fill("station = Haltepunkt")
    ui.input.fill(TEXT)
    expect(ui.output).to_contain_text("Haltepunkt")
    ui.choose(ui.target, "French")
    expect(ui.terms).to_have_value("")
    expect(ui("#unused-terms")).to_contain_text("not used for English to French")
    ui.expect_result(translated(served, target="fr")["text"])
    ui.choose(ui.target, "German")
    expect(ui.terms).to_have_value("station = Haltepunkt")
    ui.input.fill(FRENCH)
    expect(ui("#glossary-summary")).to_have_text("French to German")
    ui.expect_result(translated(served, FRENCH, source="fr")["text"])


def test_a_glossary_is_stored_used_for_its_pair_and_deleted(ui, served):
    ui.open_glossary()
    ui.terms.fill("station = Haltepunkt")
    ui.page.get_by_label("Name of the glossary").fill("<b>Rail</b>")
    with ui.holding("**/v1/glossaries"):
        ui.button("Store on the server").dblclick()
    expect(ui("#stored-glossary option:checked")).to_have_text("<b>Rail</b> (1 term)")
    [glossary] = stored(served)
    assert (glossary["source"], glossary["target"]) == ("en", "de")
    expect(ui.source).to_have_value("English")

    ui.page.reload()
    expect(ui("#curl")).to_contain_text(glossary["id"])
    expect(ui.terms).to_have_value("station = Haltepunkt")
    ui.drop("notes.txt", TEXT)
    assert b"Haltepunkt" in ui.save("notes.de.txt")
    ui.choose(ui.source, "Detect language")
    expect(ui("#unused-terms")).to_contain_text("not used while the language is detected")
    ui.input.fill(FRENCH)
    ui.expect_result(translated(served, FRENCH, source="fr")["text"])
    expect(ui("#unused-terms")).to_contain_text("“<b>Rail</b>” is not used for French to German")
    ui.input.fill(TEXT)
    ui.choose(ui.source, "English")
    expect(ui("#curl")).to_contain_text(glossary["id"])
    expect(ui.output).to_contain_text("Haltepunkt")

    ui.page.once("dialog", lambda dialog: dialog.accept())
    ui.button("Delete").click()
    ui.expect_result(translated(served)["text"])
    expect(ui.terms).to_have_value("")
    expect(ui("#unused-terms")).to_be_empty()
    assert stored(served) == []


def test_a_glossary_that_someone_else_deletes_is_let_go(ui, served):
    fields = {"name": "Rail", "source": "en-GB", "target": "de", "entries": {"station": "Halt"}}
    glossary = served.client.post("/v1/glossaries", json=fields).json()
    ui.open_glossary()
    ui.page.get_by_label("Glossary to use").select_option(glossary["id"])
    expect(ui.terms).to_have_value("station = Halt")
    served.client.delete(f"/v1/glossaries/{glossary['id']}")
    ui.input.fill(TEXT)
    ui.expect_result(translated(served)["text"])
    expect(ui.terms).to_have_value("")
    expect(ui("#unused-terms")).to_contain_text("no longer found on the server")
    ui.button("Dismiss").click()
    expect(ui("#unused-terms")).to_be_empty()


def test_a_stored_glossary_is_edited(ui, served):
    entries = {"station": "Halt", "a = b": "c -> d", "sum": "=SUMME"}
    fields = {"name": "Rail", "source": "en-GB", "target": "de", "entries": entries}
    route = f"/v1/glossaries/{served.client.post('/v1/glossaries', json=fields).json()['id']}"
    ui.open_glossary()
    ui.page.get_by_label("Glossary to use").select_option(label="Rail (3 terms)")
    ui.input.fill(TEXT)
    expect(ui.output).to_contain_text("Halt")
    ui.terms.fill(ui.terms.input_value().replace("Halt", "Wache"))
    ui.page.reload()
    expect(ui("#unsaved")).to_be_visible()
    expect(ui.output).to_contain_text("Halt")
    ui.page.get_by_label("Name of the glossary").fill("Police")
    ui.button("Save changes").click()
    expect(ui.output).to_contain_text("Wache")
    expect(ui("#unsaved")).to_be_hidden()
    expect(ui("#stored-glossary option:checked")).to_have_text("Police (3 terms)")
    assert served.client.get(route).json()["entries"] == entries | {"station": "Wache"}
    served.client.delete(route)


def test_pasted_terms_are_read_rightly_or_warned_of(ui):
    ui.open_glossary()
    for sign in (" => ", "=>", " -> ", " → ", "\t", "\t=\t", " =\t", "=", " == "):
        ui.terms.fill(f"e-mail{sign}E-Post")
        assert '"glossary":{"e-mail":"E-Post"}' in ui("#curl").text_content(), sign
    for line in ("ticket\tVorgang\tnoun", "ticket\t\tnoun", "ticket = Vorgang = Fall"):
        ui.terms.fill(line)
        expect(ui("#glossary-problem")).to_contain_text("more than a term and its translation")
        expect(ui("#curl")).not_to_contain_text("ticket")


def test_each_pair_of_a_glossary_from_deepl_s_api_is_offered(ui, served):
    dictionaries = [
        {"source_lang": "en", "target_lang": target, "entries": entries, "entries_format": "csv"}
        for target, entries in {"fr": "station,gare", "de": "station,Halt\ndoor,Tor"}.items()
    ]
    made = served.client.post(
        "/v3/glossaries",
        json={"name": "Rail", "dictionaries": dictionaries},
        headers={"Authorization": f"DeepL-Auth-Key {KEY}"},
    )
    first = {"de": "German", "fr": "French"}[stored(served)[-1]["target"]]
    ui.open_glossary()
    ui.input.fill(TEXT)
    for target, label, term in [("German", "2 terms", "Halt"), ("French", "1 term", "gare")]:
        ui.choose(ui.target, target)
        ui.page.get_by_label("Glossary to use").select_option(label=f"Rail ({label})")
        expect(ui.output).to_contain_text(term)
        if target == first:
            expect(ui.terms).to_have_value(re.compile(f"station = {term}"))
        else:
            expect(ui.terms).to_have_value("")
            expect(ui.terms).to_have_attribute("placeholder", re.compile("cannot be shown"))
    served.client.delete(f"/v1/glossaries/{made.json()['glossary_id']}")
