"""Files, as jobs and as streams, on the page and in /docs."""

import re

import pytest
from playwright.sync_api import expect

from dragoman.service.formats.table import SUFFIXES
from tests.service.api.playground.page import KEY, LONG_TEXT, TEXT
from tests.support.office import bare_docx, run, select
from tests.support.server import LiveServer

pytestmark = pytest.mark.clients

PROGRESS = re.compile(r"\d+ of 3,000 sentences")
MESSAGES = '{"greeting": "Open {name} in the station."}'


def translated(server):
    return server.translate(TEXT)["translations"][0]["text"]


def test_a_picked_document_can_be_saved(ui, served, tmp_path):
    expect(ui("#file")).to_have_attribute("accept", ",".join(sorted(SUFFIXES)))
    (path := tmp_path / "notes.docx").write_bytes(bare_docx(run(TEXT)))
    with ui.page.expect_file_chooser() as choosing:
        ui.button("Translate a file").click()
    choosing.value.set_files(path)
    texts = select(ui.save("notes.de.docx"), "word/document.xml", "//w:t/text()")
    assert texts == [translated(served)]


def test_a_file_keeps_its_language_and_warnings_while_typing_goes_on(ui):
    ui.choose(ui.source, "English")
    with ui.holding("**/v1/jobs/*"):
        ui.drop("app.json", MESSAGES)
        ui.choose(ui.target, "French")
        ui.input.press_sequentially(TEXT[:9])
    expect(ui.documents.get_by_role("link")).to_have_text("Save app.de.json")
    ui.page.keyboard.type(TEXT[9:])
    expect(ui.input).to_have_value(TEXT)
    expect(ui("#route")).to_have_text("marian")
    expect(ui.documents).to_contain_text("app.json into German")
    expect(ui.documents).to_contain_text("greeting: Sentence 1")


def start_long_job(ui):
    """Uploads a long file, and returns its job's route once that shows progress."""
    ui.choose(ui.source, "English")
    ui.choose(ui.target, "Spanish")
    with ui.page.expect_response("**/v1/jobs") as created:
        ui.drop("long.txt", LONG_TEXT)
    route = f"/v1/jobs/{created.value.json()['id']}"
    expect(ui.documents).to_contain_text(PROGRESS)
    return route


def test_a_job_shows_progress_outlasts_a_reload_and_a_key_and_can_be_cancelled(ui, served):
    route = start_long_job(ui)
    with ui.with_expired_key():
        expect(ui.documents).to_contain_text("needs an API key")
    ui.page.reload()
    expect(ui.documents).to_contain_text(PROGRESS)
    assert served.status(route) == 200
    with ui.page.expect_response(lambda response: response.request.method == "DELETE"):
        ui.button("Cancel long.txt").click()
    expect(ui.documents).to_have_count(0)
    assert served.status(route) == 404


def test_a_finished_job_can_be_saved_after_a_reload_and_a_failed_one_says_why(ui, served):
    ui.drop("notes.txt", TEXT)
    ui.drop("broken.json", "{")
    expect(ui.documents.first).to_contain_text("Done")
    expect(ui.documents.last.locator(".error")).to_contain_text("JSON")
    ui.page.reload()
    assert ui.save("notes.de.txt").decode() == translated(served)


def test_a_double_click_removes_one_file(ui):
    for name in ("a.exe", "b.exe", "c.exe"):
        ui.drop(name, TEXT)
    expect(ui.documents.locator(".error")).to_have_count(3)
    box = ui.button("Remove a.exe").bounding_box()
    ui.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    for clicks in (1, 2):
        ui.page.mouse.down(click_count=clicks)
        ui.page.mouse.up(click_count=clicks)
        expect(ui.documents).to_have_count(2)
    expect(ui.button("Remove b.exe")).to_be_visible()


def test_a_cancel_that_fails_says_so_and_is_tried_again(ui, served):
    route = start_long_job(ui)
    ui.page.context.set_offline(True)
    ui.button("Cancel long.txt").click()
    expect(ui.documents).to_contain_text("It is still on the server.")
    assert served.status(route) == 200
    ui.page.context.set_offline(False)
    expect(ui.documents).to_have_count(0)
    assert served.status(route) == 404


def test_a_file_in_the_target_language_is_not_called_done(ui):
    ui.drop("brief.txt", "Das ist ein deutscher Brief, und er ist schon lange fertig.")
    expect(ui.documents).to_contain_text("it looks like German already")


def test_refusals_give_the_true_cause_in_the_page_s_terms(ui, served, tmp_path):
    (path := tmp_path / "large.pdf").write_bytes(bytes(12 * 2**20))
    ui("#file").set_input_files(path)
    expect(ui.documents.last).to_contain_text("files are not supported")
    ui.drop("lettera.txt", "Questo è un testo italiano, e non può essere tradotto qui.")
    expect(ui.documents.last).to_contain_text("Italian, which this server cannot translate into")
    with ui.page.expect_response("**/v1/jobs") as created:
        ui.drop("notes.txt", TEXT)
    expect(ui.documents.last).to_contain_text("Done")
    served.client.delete(f"/v1/jobs/{created.value.json()['id']}")
    ui.page.reload()
    expect(ui.documents.last).to_contain_text("The server no longer has it")


def test_without_a_database_files_are_streamed_and_terms_are_typed(visit, folders, tmp_path):
    (tmp_path / "a-file").touch()
    data = {"XDG_DATA_HOME": str(tmp_path / "a-file")}
    with LiveServer(folders["marian"], "--threads=1", env=data) as server:
        ui = visit(server.url)
        ui.open_glossary()
        ui.terms.fill("station = Bahnhöfchen")
        with ui.page.expect_response("**/v1/translate/file/stream"):
            ui.drop("app.json", MESSAGES)
        assert "Bahnhöfchen" in ui.save("app.de.json").decode()
        expect(ui.documents).to_contain_text("greeting: Sentence 1")
        ui.page.reload()
        expect(ui.documents).to_contain_text("Choose the file again")


def test_a_file_can_be_tried_in_the_api_s_docs(ui, served):
    page = ui.page
    page.get_by_role("link", name="API").click()
    page.get_by_role("button", name="Authorize", exact=True).click()
    field = page.locator("form", has_text="API key (http, Bearer)").locator("#auth-bearer-value")
    field.fill(KEY)
    field.press("Enter")
    page.get_by_role("button", name="Close").last.click()
    page.locator('[data-path="/v1/translate/file"]').click()
    page.get_by_role("button", name="Try it out").click()
    expect(page.locator("[data-property-name=target] input[type=text]")).to_have_value("de")
    file = {"name": "notes.txt", "mimeType": "text/plain", "buffer": TEXT.encode()}
    page.locator("[data-property-name=file] input[type=file]").set_input_files(file)
    page.get_by_role("button", name="Execute").click()
    with page.expect_download() as saving:
        page.get_by_role("link", name="Download file").click()
    assert saving.value.path().read_text() == translated(served)


def test_other_protocols_examples_work_in_the_api_s_docs(visit, folders, tmp_path):
    with LiveServer(folders["marian"], "--threads=1", env={"XDG_DATA_HOME": str(tmp_path)}) as one:
        page = visit(one.url).page
        page.get_by_role("link", name="API").click()
        for path in ("/translate", "/v2/translate", "/v2/glossaries", "/v3/glossaries"):
            block = page.locator(".opblock-post", has=page.locator(f'[data-path="{path}"]'))
            block.locator("[data-path]").click()
            block.get_by_role("button", name="Try it out").click()
            with page.expect_response(f"{one.url}{path}*") as answered:
                block.get_by_role("button", name="Execute").click()
            assert answered.value.ok, path
