"""What is sent and shown while someone types. The page's clock is stopped, so no test races it."""

import json

import pytest
from playwright.sync_api import expect

from tests.service.api.playground.page import TEAM_KEY, TEXT, translated

pytestmark = pytest.mark.clients

START = "Baba dibo fulo baba dibo fulo"


def stop_clock(ui):
    """Returns the list that gets each later request for a translation."""
    ui.page.clock.install(time=0)
    ui.page.clock.pause_at(60)
    sent = []
    ui.page.on("request", lambda one: "/translate" in one.url and sent.append(one.post_data_json))
    return sent


def test_whole_words_get_drafts_and_a_pause_brings_the_checked_translation(ui, served):
    ui.choose(ui.source, "English")
    ui.choose(ui.target, "Spanish")  # Its model writes enough for some words to be shown.
    sent, pair = stop_clock(ui), {"source": "en", "target": "es"}
    ui.input.fill(START)
    ui.page.keyboard.type(" ba")
    ui.page.clock.run_for(500)
    draft = served.translate(START, unfinished=True, **pair)["translations"][0]["text"]
    assert draft
    expect(ui.output).to_have_text(draft)
    expect(ui.button("Copy")).to_be_disabled()
    expect(ui("#warnings li")).to_have_count(0)
    assert sent == [{"text": START, "unfinished": True, "whole_sentences": True} | pair]

    ui.page.clock.run_for(100)
    final = translated(served, f"{START} ba", previous=draft, **pair)
    ui.expect_result(final["text"])
    assert final["warnings"]
    expect(ui("#warnings li")).to_have_count(len(final["warnings"]))
    assert [(one["text"], one["previous"], "unfinished" in one) for one in sent[1:]] == [
        (f"{START} ba", draft, False)
    ]
    expect(ui("#curl")).to_contain_text('"previous"')


def test_the_pane_is_not_emptied_by_a_stream_that_starts_again(ui):
    ui.choose(ui.source, "English")
    ui.input.fill("12345")
    ui.expect_result("12345")
    delta = f"event: delta\ndata: {json.dumps({'index': 0, 'text': '12'})}\n\n"
    stall = """delta => { window.fetch = async () => new Response(new ReadableStream({
        start: stream => stream.enqueue(new TextEncoder().encode(delta)) })) }"""
    ui.page.evaluate(stall, delta)
    ui.page.keyboard.type("6")
    expect(ui("#output[aria-busy=true]:not(.outdated)")).to_have_text("12345")


def test_the_last_wording_steers_only_a_typed_change_of_plain_text(ui):
    ui.choose(ui.source, "English")
    ui.input.fill(TEXT)
    expect(ui("#heat-map")).to_be_visible()
    ui.open_glossary()

    def is_steered(change):
        with ui.page.expect_request("**/translate/stream") as asked:
            change()
        expect(ui("#heat-map")).to_be_visible()
        return "previous" in asked.value.post_data_json

    assert is_steered(lambda: ui.input.press("!"))
    assert not is_steered(lambda: ui.terms.fill("station = Halt"))
    assert not is_steered(lambda: ui.input.fill("Where is the door?"))
    assert not is_steered(lambda: ui.format.select_option("Markdown"))
    assert not is_steered(lambda: ui.input.press("!"))


def test_under_a_quota_there_are_no_drafts_and_each_pause_is_charged_once(visit, address, served):
    def spent():
        headers = {"Authorization": f"Bearer {TEAM_KEY}"}
        return served.client.get("/v1/usage", headers=headers).json()["characters"]

    ui, before = visit(address), spent()
    ui.enter_key(TEAM_KEY)
    expect(ui("#quota")).to_be_visible()
    ui.choose(ui.source, "English")
    sent = stop_clock(ui)
    for keys in ("Baba dibo fulo", " baba dibo"):
        ui.input.focus()
        ui.page.keyboard.type(keys)
        ui.page.clock.run_for(1000)
        expect(ui("#heat-map")).to_be_visible()
    texts = ["Baba dibo fulo", "Baba dibo fulo baba dibo"]
    assert [one["text"] for one in sent] == texts
    assert sent[1]["previous"] == translated(served, texts[0])["text"]
    expect(ui("#quota")).to_contain_text(f"{900 - before - sum(map(len, texts))} of 900")
