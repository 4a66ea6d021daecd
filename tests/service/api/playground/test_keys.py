"""Named keys, each with its own files, glossaries and quota."""

import pytest
from playwright.sync_api import expect

from tests.service.api.playground.page import CORRECTED, GUEST_KEY, KEY, TEAM_KEY, TEXT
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
    job = f"/v1/jobs/{created.value.json()['id']}"
    expect(ui.documents).to_contain_text("Done")

    ui.page.once("dialog", lambda dialog: dialog.accept())
    ui.button("Forget key").click()
    expect(ui.key).to_be_visible()
    expect(ui.documents).to_have_count(0)
    expect(ui.terms).to_have_value("")
    expect(ui("#stored-glossary")).to_be_hidden()
    wait_until(lambda: served.status(job) == 404)
    served.client.delete(f"/v1/glossaries/{glossary['id']}")


def test_a_quota_is_shown_and_not_spent_at_every_letter(visit, address):
    ui = visit(address)
    ui.enter_key(GUEST_KEY)
    expect(ui("#quota")).to_have_text("50 of 50 characters left this month")
    ui.choose(ui.source, "English")
    ui.input.press_sequentially("Baba dibo.", delay=150)
    expect(ui("#heat-map")).to_be_visible()
    expect(ui("#quota")).to_have_text("40 of 50 characters left this month")
    expect(ui("#count")).to_have_text("10 characters, charged again after each change")
    ui.input.fill(TEXT * 2)
    expect(ui.notice).to_contain_text("40 of its 50 characters left")


def test_the_quota_follows_what_other_clients_spend(visit, address, served):
    ui = visit(address)
    ui.page.clock.install()
    ui.page.reload()
    ui.enter_key(TEAM_KEY)
    headers = {"Authorization": f"Bearer {TEAM_KEY}"}
    left = 900 - served.client.get("/v1/usage", headers=headers).json()["characters"]
    for prompt in (
        lambda: ui.page.evaluate("dispatchEvent(new Event('focus'))"),
        lambda: ui.page.clock.fast_forward(20_000),
    ):
        expect(ui("#quota")).to_contain_text(f"{left} of 900")
        served.post(TEXT, headers=headers)
        left -= len(TEXT)
        prompt()
        expect(ui("#quota")).to_contain_text(f"{left} of 900", timeout=10_000)


def leave_work(ui):
    ui.open_glossary()
    ui.terms.fill("station = Haltepunkt")
    ui("#glossary-name").fill("Rail")
    ui.input.fill(TEXT)
    ui.drop("notes.txt", TEXT)
    expect(ui.documents).to_contain_text("Done")
    expect(ui.output).to_contain_text("Haltepunkt")
    ui.correct(CORRECTED)
    expect(ui.examples).to_have_count(1)
    ui.button("Correct").click()
    ui.correction.fill("Wo ist die Wache?")


def expect_nothing_to_undo(ui, focused):
    """The browser has one history for all fields, and can go both ways in it."""
    values = "[...document.querySelectorAll('#key, #glossary-name, textarea')].map(f => f.value)"
    for keys in ["Control+z"] * 12 + ["Control+Shift+z"] * 12:
        focused.press(keys)
        assert not any(ui.page.evaluate(values))


def expect_no_work(ui):
    expect(ui("#quota")).to_be_visible()
    expect_nothing_to_undo(ui, ui.input)
    expect(ui.documents).to_have_count(0)
    expect(ui.correction).to_be_hidden()
    expect(ui.correction).to_have_value("")
    kept = ui.page.content() + ui.page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    words = "station", "Haltepunkt", "notes", "Bahnhof", "Wache"
    assert not [word for word in words if word in kept]
    with ui.page.expect_request("**/translate/stream") as asked:
        ui.input.fill(TEXT)
    assert not asked.value.post_data_json.keys() & {"examples", "glossary", "previous"}


def test_the_next_key_finds_nothing_of_a_forgotten_one(ui):
    leave_work(ui)
    ui.button("Clear").click()  # The browser could undo this.
    ui.input.fill(TEXT)
    questions = []
    ui.page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    ui.button("Forget key").click()
    expect(ui.input).to_have_value("")
    assert questions == ["Forget the key, and remove its 1 file, 1 example, and 1 open correction?"]
    expect_nothing_to_undo(ui, ui.key)
    ui.enter_key(TEAM_KEY)
    expect_no_work(ui)


def test_the_next_key_finds_nothing_of_a_revoked_one(ui):
    leave_work(ui)
    with ui.with_expired_key():
        ui.input.press("x")
        expect(ui.key).to_be_visible()
        expect(ui.button("Forget key")).to_be_visible()
    ui.enter_key(f"{KEY}-mistyped")
    expect(ui("#key-problem")).to_contain_text("does not accept")
    ui.page.reload()
    expect(ui.documents).to_have_count(1)
    ui.enter_key(TEAM_KEY)
    expect_no_work(ui)


def test_forgetting_a_key_tells_of_files_that_stay_on_the_server(ui):
    ui.drop("notes.txt", TEXT)
    expect(ui.documents).to_contain_text("Done")
    ui.page.route("**/v1/jobs/*", lambda route: route.abort())
    ui.page.once("dialog", lambda dialog: dialog.accept())
    ui.button("Forget key").click()
    expect(ui("#key-problem")).to_contain_text("keeps 1 file that could not be removed")
