"""Typing, formats, swapping and copying."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from tests.service.api.playground.page import HOST, KEY, LONG_TEXT, TEXT, translated
from tests.support.server import wait_until

pytestmark = pytest.mark.clients


def test_typing_gives_a_translation_with_its_figures(ui, served):
    ui.input.press_sequentially(TEXT)
    ui.expect_result(translated(served, previous=ui.last_wording())["text"])
    expect(ui.source).to_have_value("English (detected)")
    expect(ui("#total")).to_contain_text("s")
    ui.page.reload()
    expect(ui("#cached")).to_have_text("100% of the text")


def test_text_streams_in_and_new_text_cancels_it(ui, served):
    def cancelled():
        return served.metric("requests_total", route="/v1/translate/stream", outcome="cancelled")

    before = cancelled()
    ui.start_long_translation()
    ui.input.fill("42")
    ui.expect_result("42")
    wait_until(lambda: cancelled() > before)


@pytest.mark.parametrize(
    ("name", "text", "kept"),
    [
        ("HTML", "<p>Hello <b>my friend</b>.</p>", "<script>alert(1)</script>"),
        ("Markdown", "Run this.\n\n", "```\nprint the station <b>now</b>\n```"),
    ],
)
def test_markup_is_detected_or_else_suggested(ui, served, name, text, kept):
    ui.choose(ui.source, "English")
    ui.input.fill(text + kept)
    translation = translated(served, text + kept, format=name.lower())["text"]
    assert kept in translation
    ui.expect_result(translation)
    expect(ui("#format option:checked")).to_have_text(f"{name} (detected)")

    ui.format.select_option("Plain text")
    ui.expect_result(translated(served, text + kept)["text"])
    ui.page.get_by_role("button", name=f"This looks like {name}").click()
    ui.expect_result(translation)
    expect(ui("#suggestion")).to_be_hidden()


def test_prose_is_not_taken_for_markup(ui):
    texts = [
        "If a < b and c > d, stop.",
        "#1 in the charts",
        "- milk\n- eggs",
        "Write <name> [sic] (here)",
    ]
    guess = """async texts => {
        const { guessFormat } = await import("./web/formats.js");
        return texts.map(text => guessFormat(text));
    }"""
    assert ui.page.evaluate(guess, texts) == ["text"] * len(texts)


def test_a_tag_does_not_flatten_the_text_around_it(ui):
    letter = "Dear Anna,\n\nThe meeting is <b>today</b>.\n\nBest regards,\nThe team"
    for text, detected in {
        letter: "Detect format",
        "Dear Anna,<br>\nhello.\n\nThe team": "Markdown (detected)",
        '<p align="center">Welcome</p>\n\n# Install\n\n- Open it.': "Markdown (detected)",
        "The meeting is <b>today</b>.": "HTML (detected)",
        "<p>One\nline.</p>\n\n<pre>\n# A comment\n\nmake\n</pre>": "HTML (detected)",
    }.items():
        ui.input.fill(text)
        expect(ui("#format option:checked")).to_have_text(detected)


def test_the_text_is_counted_and_can_be_cleared(ui):
    ui.input.fill("42 🙂")
    expect(ui("#count")).to_have_text("4 characters")
    ui.expect_result("42 🙂")
    ui.button("Clear").click()
    expect(ui.input).to_have_value("")
    expect(ui.output).to_be_empty()
    ui.page.keyboard.press("Control+z")
    ui.expect_result("42 🙂")


def test_a_warning_leads_to_its_line(ui):
    ui.choose(ui.source, "English")
    ui.input.fill("42\nOpen {name} in the station.\n43")
    warning = ui(
        "#warnings li",
    ).filter(has_text="around placeholders")
    warning.get_by_role("button", name="line 2").click()
    expect(ui.input).to_be_focused()
    selected = ui.input.evaluate("e => e.value.slice(e.selectionStart, e.selectionEnd)")
    assert selected == "Open {name} in the station."


def test_a_warned_sentence_is_marked_where_it_stands(ui, served):
    text = "Baba dibo. Open {name} in the station."
    reply = served.translate(text, source="en", alignment="words")
    [translation] = reply["translations"]
    first, *pieces = translation["alignment"]
    codes = [{one["code"] for one in part.get("warnings", [])} for part in (first, *pieces)]
    assert ["translated_around" in own for own in codes] == [False, True, True]

    first.pop("warnings", None)  # Random weights earn every sentence some.
    done = f"event: done\ndata: {json.dumps(reply)}\n\n"
    ui.page.route("**/translate/stream", lambda route: route.fulfill(body=done))
    ui.input.fill(text)
    ui.expect_result(translation["text"])
    expect(ui('[data-sentence="0"]').first).to_have_css("text-decoration-line", "none")
    expect(ui('[data-sentence="1"]').first).to_have_css("text-decoration-style", "wavy")
    [reason] = ui("#output small").evaluate_all(
        "all => all.map(one => getComputedStyle(one, '::after').content)"
    )
    assert "This sentence was translated in pieces" in reason


def test_swapping_takes_the_reverse_model_and_can_be_undone(ui, served):
    ui.input.fill(TEXT)
    expect(ui("#route")).to_have_text("marian")
    expect(ui.button("Swap languages")).to_be_disabled()
    ui.choose(ui.target, "French")
    ui.expect_result(french := translated(served, target="fr")["text"])
    ui.page.keyboard.press("Shift+Tab")
    ui.page.keyboard.press("Enter")
    expect(ui.input).to_have_value(french)
    expect(ui("#route")).to_have_text("marian-fr-en")
    ui.expect_result(translated(served, french, source="fr", target="en")["text"])
    ui.page.keyboard.press("Control+z")
    expect(ui.input).to_have_value(TEXT)
    ui.expect_result(french)

    ui.button("Swap languages").click()
    ui.button("Undo swap").click()
    expect(ui.input).to_have_value(TEXT)
    expect(ui.target).to_have_value("French")


def test_text_that_is_arriving_is_neither_swapped_nor_copied(ui):
    ui.start_long_translation()
    for name in ("Swap languages", "Copy"):
        expect(ui.button(name)).to_be_disabled()
        ui.button(name).press("Enter")
    assert ui.input.input_value() == LONG_TEXT
    assert ui("#copy").text_content() == "Copy"


def test_only_the_current_result_is_copied_on_plain_http_too(ui, served):
    assert not ui.page.evaluate("isSecureContext")
    expect(ui.button("Copy")).to_be_disabled()
    ui.input.fill("Where is the door?")
    expect(ui.button("Copy")).to_be_enabled()
    with ui.holding("**/translate/stream"):
        ui.input.fill(TEXT)
        expect(ui.button("Copy")).to_be_disabled()
    ui.button("Copy").click()
    assert ui.clipboard() == translated(served)["text"]


def test_text_stays_text_on_the_page_and_in_the_command(ui, served, tmp_path):
    text = "It's `touch a` $(touch b) <img src=x onerror=alert(1)> in the station."
    ui.choose(ui.source, "English")
    ui.format.select_option("Plain text")
    ui.open_glossary()
    ui.terms.fill("station = <b>Halt</b>")
    ui.input.fill(text)
    ui.expect_result(translated(served, text, glossary={"station": "<b>Halt</b>"})["text"])
    expect(ui("#heat-map")).to_be_visible()
    expect(ui("main img, main b")).to_have_count(0)

    ui.button("Copy as curl").click()
    command = ui.clipboard().replace(HOST, "127.0.0.1")
    assert KEY not in command
    stream = subprocess.check_output(
        ["sh", "-c", f"DRAGOMAN_API_KEY={KEY}; {command}"], cwd=tmp_path
    )
    reply = json.loads(stream.rpartition(b"event: done\ndata: ")[2])
    assert "<b>Halt</b>" in reply["translations"][0]["text"]
    assert list(tmp_path.iterdir()) == []


def test_choices_outlast_the_tab_but_the_key_and_text_do_not(ui, visit, address):
    ui.choose(ui.source, "English")
    ui.choose(ui.target, "French")
    ui.format.select_option("HTML")
    ui.open_glossary()
    ui.terms.fill("station = gare")
    ui.input.fill(TEXT)
    for leave in (ui.page.reload, lambda: (ui.page.goto(f"{address}healthz"), ui.page.go_back())):
        leave()
        expect(ui.output).to_contain_text("gare")
        expect(ui.input).to_have_value(TEXT)
        expect(ui.terms).to_have_value("station = gare")

    lasting = json.dumps(ui.page.context.storage_state())
    assert not [word for word in (KEY, "station", "gare") if word in lasting]
    other = visit(address)
    other.key.fill(KEY)
    other.key.press("Enter")
    chosen = {other.source: "English", other.target: "French", other.format: "html"}
    for control, value in (chosen | {other.input: "", other.terms: ""}).items():
        expect(control).to_have_value(value)
    other.button("Forget key").click()
    expect(other.key).to_be_visible()
    assert KEY not in other.page.evaluate("JSON.stringify(sessionStorage)")
