"""The page as axe-core judges it, and on a small screen."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.service.api.playground.page import CORRECTED, PHONE, TEXT, with_alternatives

pytestmark = pytest.mark.clients

AXE = Path(__file__).parents[3] / "clients/node_modules/axe-core/axe.min.js"


def violations(ui):
    ui.page.evaluate(AXE.read_text())
    # Its preloading would fetch the style sheet in a way that the page's policy forbids.
    found = ui.page.evaluate("axe.run({ preload: false })")["violations"]
    return [
        (rule["id"], node["html"], node["failureSummary"])
        for rule in found
        for node in rule["nodes"]
    ]


@pytest.mark.parametrize(
    ("scheme", "size"), [("light", {"width": 1200, "height": 900}), ("dark", PHONE)]
)
def test_axe_finds_nothing_in_any_state(ui, served, scheme, size):
    ui.page.emulate_media(color_scheme=scheme)
    ui.page.set_viewport_size(size)
    assert violations(ui) == []

    ui.choose(ui.source, "English")
    ui.input.fill("Baba dibo.")
    ui.correct(CORRECTED)
    ui.button("Correct").click()
    ui.open_glossary()
    ui.terms.fill("no translation")
    ui.drop("app.json", '{"greeting": "Open {name} now."}')
    ui.drop("notes.exe", TEXT)
    ui.input.fill(f"{with_alternatives(served)[0]}\nOpen {{name}} now.")
    expect(ui.documents.get_by_role("link")).to_be_visible()
    ui("#output span").first.hover()
    expect(ui.versions.first).to_be_visible()
    assert violations(ui) == []
    assert ui.page.evaluate("document.documentElement.scrollWidth") == size["width"]

    ui.target.click()
    assert violations(ui) == []
    with ui.with_expired_key():
        ui.input.fill(TEXT)
        expect(ui.key).to_be_visible()
    assert violations(ui) == []


def test_right_to_left_text(ui):
    ui.choose(ui.target, "Arabic")
    ui.input.fill("أين تقع محطة القطار؟")
    ui.expect_result("أين تقع محطة القطار؟")
    expect(ui.notice).to_contain_text("This looks like Arabic already.")
    for pane in (ui.input, ui.output):
        expect(pane).to_have_css("direction", "rtl")
