"""A server that is away, frozen or limited, a key that expires, and errors on a phone."""

import signal

import pytest
from playwright.sync_api import expect

from tests.service.api.playground.page import KEY, PHONE, TEXT, translated
from tests.support.server import LiveServer

pytestmark = pytest.mark.clients


def test_it_goes_on_after_the_server_was_frozen_or_away(visit, folders):
    with LiveServer(folders["marian"], "--threads=1") as server:
        ui = visit(server.url)
        expect(ui.target).to_have_value("German")
        server.process.send_signal(signal.SIGSTOP)
        try:
            ui.input.fill("42")
            expect(ui.notice).to_contain_text("silent for a while")
        finally:
            server.process.send_signal(signal.SIGCONT)
        ui.expect_result("42")
        expect(ui.notice).to_be_empty()
    ui.input.fill(TEXT)
    expect(ui.notice).to_contain_text("cannot be reached")
    expect(ui.output).to_be_empty()

    more_pairs = f"{folders['marian']};pairs=en:de en:it"
    with LiveServer(more_pairs, "--threads=1", port=server.port) as server:
        ui.expect_result(translated(server)["text"])
        expect(ui.notice).to_be_empty()
        ui.target.click()
        expect(ui("#target-list span")).to_have_text(["German", "Italian"])


def test_it_waits_out_a_rate_limit_and_copies_on_localhost(visit, folders):
    flags = "--threads=1", "--rate-limit=1/3 seconds", "--max-beams=2"
    with LiveServer(folders["marian"], *flags) as server:
        ui = visit(server.url)
        ui.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        refusals = []
        ui.page.on("response", lambda one: one.status == 429 and refusals.append(one))
        for number in range(100):
            ui.input.fill(str(number))
            ui.expect_result(str(number))
            if refusals:
                break
        assert refusals
        ui.button("Copy").click()
        assert ui.clipboard() == str(number)
        expect(ui("#attention-note")).to_have_text("No model was needed for this text.")


def test_an_expired_key_takes_neither_the_focus_nor_the_choices(ui, served):
    ui.choose(ui.target, "French")
    with ui.with_expired_key():
        ui.input.press_sequentially(TEXT[:9])
        expect(ui("#key-problem")).to_have_text("The server does not accept this key.")
        ui.page.keyboard.type(TEXT[9:])
        expect(ui.input).to_have_value(TEXT)
        expect(ui.notice).to_contain_text("API key")
    ui.key.fill(KEY)
    ui.key.press("Enter")
    ui.expect_result(translated(served, target="fr", previous=ui.last_wording())["text"])
    expect(ui.target).to_have_value("French")


def test_on_a_phone_an_error_is_in_plain_words_beside_its_cause(ui):
    ui.page.set_viewport_size(PHONE)
    ui.input.fill("Questo è un testo italiano, e non può essere tradotto qui.\n" * 30)
    expect(ui.notice).to_contain_text("Italian, which this server cannot translate into German.")
    expect(ui.notice).to_be_in_viewport()
    ui.open_glossary()
    ui.terms.click()
    ui.terms.fill("station")
    expect(ui("#glossary-problem")).to_contain_text("Line 1")
    expect(ui("#glossary-problem")).to_be_in_viewport()
    ui.drop("notes.exe", TEXT)
    expect(ui.documents.get_by_text("not supported")).to_be_in_viewport()
