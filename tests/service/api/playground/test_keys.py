"""Named keys, each with its own files, glossaries and quota."""

import pytest
from playwright.sync_api import expect

from tests.service.api.playground.page import GUEST_KEY, TEXT
from tests.support.server import wait_until

pytestmark = pytest.mark.clients


def test_a_forgotten_key_leaves_neither_files_nor_glossaries(ui, served):
    fields = {"name": "Rail", "source": "en", "target": "de", "entries": {"station": "Halt"}}
    glossary = served.client.post("/v1/glossaries", json=fields).json()
    ui.open_glossary()
    ui.page.get_by_label("Glossary to use").select_option(glossary["id"])
    expect(ui.terms).to_have_value("station = Halt")
    with ui.page.expect_response("**/v1/jobs") as created:
        ui.drop("notes.txt", TEXT)
    expect(ui.documents).to_contain_text("Done")

    ui.page.once("dialog", lambda dialog: dialog.accept())
    ui.button("Forget key").click()
    expect(ui.key).to_be_visible()
    expect(ui.documents).to_have_count(0)
    expect(ui.terms).to_have_value("")
    expect(ui("#stored-glossary")).to_be_hidden()
    wait_until(lambda: served.status(f"/v1/jobs/{created.value.json()['id']}") == 404)
    served.client.delete(f"/v1/glossaries/{glossary['id']}")


def test_a_quota_is_shown_and_not_spent_at_every_letter(visit, address):
    ui = visit(address)
    ui.key.fill(GUEST_KEY)
    ui.key.press("Enter")
    expect(ui("#quota")).to_have_text("50 of 50 characters left this month")
    ui.choose(ui.source, "English")
    ui.input.press_sequentially("Baba dibo.", delay=150)
    expect(ui("#heat-map")).to_be_visible()
    # The map and the alternatives take a second request.
    expect(ui("#quota")).to_have_text("30 of 50 characters left this month")
    ui.input.fill(TEXT * 2)
    expect(ui.notice).to_contain_text("30 of its 50 characters left")
