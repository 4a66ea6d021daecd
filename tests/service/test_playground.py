"""The playground, in Chromium."""

import json
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.checkpoints import sentences
from tests.support.office import bare_docx, run, select
from tests.support.server import LiveServer, wait_until

pytestmark = pytest.mark.clients

TEXT = "Where is the station?"


@pytest.fixture(scope="module")
def served(folders, endless):
    others = [f"--model={folders['marian-fr-en']}", f"--model={endless};pairs=en:ar"]
    first = f"{folders['marian']};pairs=en:de en:fr"
    with LiveServer(first, *others, "--api-key=secret", "--threads=1") as server:
        server.client.headers["Authorization"] = "Bearer secret"
        yield server


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, served):
    """With the key typed. Any script error, broken policy or outside request fails the test."""
    faults, permissions = [], ["clipboard-read", "clipboard-write"]
    with browser.new_context(permissions=permissions) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda m: "status of 4" in m.text or faults.append(m.text))
        page.on("request", lambda r: served.url in r.url or faults.append(r.url))
        assert "default-src 'none'" in page.goto(served.url).headers["content-security-policy"]
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type("secret\n")
        expect(page.get_by_label("Text to translate")).to_be_focused()
        page.get_by_label("Translate into").select_option("de")
        yield page
    assert faults == []


def expected(served, text=TEXT, **fields):
    return served.translate(text, **fields)["translations"][0]


def streamed(served, text=TEXT, **fields):
    """Random weights loop, and then a stream differs from a reply."""
    return [*served.stream(text, **fields)][-1][1]["translations"][0]["text"]


def test_typing_gives_a_translation_with_its_figures_attention_and_alternatives(page, served):
    texts = (f"Where is the {place}?" for place in ("door", "sea", "bank", "road", "moon", "key"))
    text = next(text for text in texts if expected(served, text, alternatives=3)["alternatives"])
    page.locator("#input").press_sequentially(text)
    found = expected(served, text, alternatives=3, alignment=True)
    expect(page.locator("#output")).to_have_text(streamed(served, text))
    expect(page.locator("#source option:checked")).to_have_text("English (detected)")
    expect(page.locator("#total")).to_contain_text("s")
    others = [other["text"] for other in found["alternatives"]]
    expect(page.locator("#alternative-list bdi")).to_have_text(others)
    expect(page.locator("#heat-map tbody td")).to_have_count(
        sum(map(len, found["alignment"][0]["weights"]))
    )
    page.locator("#alternative-list button").first.press("Enter")
    expect(page.locator("#output")).to_have_text(others[0])
    page.get_by_label("Translate into").select_option("de")
    expect(page.locator("#cached")).to_have_text("Cached")


def test_text_streams_in_and_new_text_cancels_it(page, served):
    page.get_by_label("Translate from").select_option("en")
    page.get_by_label("Translate into").select_option("ar")
    page.locator("#input").fill(" ".join(sentences(3000)))
    expect(page.locator("#output[aria-busy]")).not_to_be_empty(timeout=30_000)
    page.locator("#input").fill("42")
    expect(page.locator("#output")).to_have_text("42")
    wait_until(
        lambda: served.metric("requests_total", route="/v1/translate/stream", outcome="cancelled")
    )


def test_swapping_works_by_keyboard_and_only_for_a_served_pair(page, served):
    page.locator("#input").fill(TEXT)
    expect(page.locator("#route")).to_have_text("marian")
    expect(page.locator("#swap")).to_be_disabled()
    page.get_by_label("Translate into").select_option("fr")
    french = streamed(served, target="fr")
    expect(page.locator("#output")).to_have_text(french)
    page.locator("#input").press("Shift+Tab")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#input")).to_have_value(french)
    expect(page.locator("#route")).to_have_text("marian-fr-en")


def test_text_stays_text_on_the_page_and_in_the_command(page, served, tmp_path):
    text = "It's `touch a` $(touch b) <img src=x onerror=alert(1)> in the station."
    page.get_by_label("Translate from").select_option("en")
    page.get_by_text("Glossary").click()
    page.locator("#glossary").fill("station")
    expect(page.locator("#messages")).to_contain_text("Glossary, line 1")
    page.locator("#glossary").fill("station = <b>Halt</b>")
    page.locator("#input").fill(text)
    translation = streamed(served, text, glossary={"station": "<b>Halt</b>"})
    expect(page.locator("#output")).to_have_text(translation)
    expect(page.locator("main img, main b")).to_have_count(0)

    page.get_by_role("button", name="Copy as curl").click()
    command = page.evaluate("navigator.clipboard.readText()")
    assert "secret" not in command
    stream = subprocess.check_output(
        ["sh", "-c", f"DRAGOMAN_API_KEY=secret; {command}"], cwd=tmp_path
    )
    reply = json.loads(stream.rpartition(b"event: done\ndata: ")[2])
    assert "<b>Halt</b>" in reply["translations"][0]["text"]
    assert list(tmp_path.iterdir()) == []


def test_a_dropped_file_can_be_saved_and_a_wrong_one_is_refused(page, served):
    def drop(name):
        make = (
            "([t, n]) => { const d = new DataTransfer(); d.items.add(new File([t], n)); return d }"
        )
        page.dispatch_event(
            "#input", "drop", {"dataTransfer": page.evaluate_handle(make, [TEXT, name])}
        )

    drop("notes.txt")
    with page.expect_download() as saving:
        page.get_by_role("link", name="Save notes.de.txt").click()
    assert saving.value.path().read_text() == expected(served)["text"]
    drop("notes.exe")
    expect(page.locator("#messages")).to_contain_text("not supported")


def test_a_picked_document_can_be_saved(page, served, tmp_path):
    (path := tmp_path / "notes.docx").write_bytes(bare_docx(run(TEXT)))
    with page.expect_file_chooser() as choosing:
        page.get_by_role("button", name="Translate a file").click()
    choosing.value.set_files(path)
    with page.expect_download() as saving:
        page.get_by_role("link", name="Save notes.de.docx").click()
    assert saving.value.suggested_filename == "notes.de.docx"
    texts = select(saving.value.path().read_bytes(), "word/document.xml", "//w:t/text()")
    assert texts == [expected(served)["text"]]


def test_a_phone_in_the_dark_with_right_to_left_text(page):
    page.set_viewport_size({"width": 340, "height": 700})
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    page.get_by_label("Translate into").select_option("ar")
    page.locator("#input").fill("أين تقع محطة القطار؟")
    expect(page.locator("#output")).to_have_text("أين تقع محطة القطار؟")
    for pane in ("#input", "#output"):
        expect(page.locator(pane)).to_have_css("direction", "rtl")
    assert page.evaluate("document.documentElement.scrollWidth") == 340
