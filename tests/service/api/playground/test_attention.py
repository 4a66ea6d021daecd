"""The attention map, pointing at words, and alternatives."""

import json

import pytest
from playwright.sync_api import expect

from tests.service.api.playground.page import PHONE, TEXT, translated, with_alternatives
from tests.support.checkpoints import sentences
from tests.support.server import LiveServer

pytestmark = pytest.mark.clients


def expect_map(ui, alignment):
    expect(ui("#heat-map thead th")).to_have_text(alignment["source_tokens"])
    expect(ui("#heat-map tbody th")).to_have_text(alignment["target_tokens"])


def test_the_map_has_words_and_each_row_s_peak_is_darkest(ui, served):
    ui.input.fill(TEXT)
    [alignment] = translated(served, alignment="words")["alignment"]
    assert alignment["source_tokens"] == ["Where", "is", "the", "station", "?"]
    expect_map(ui, alignment)
    colours = ui("#heat-map tbody tr").evaluate_all(
        "rows => rows.map(r => [...r.cells].slice(1).map(c => getComputedStyle(c).backgroundColor))"
    )
    peaks = {row[w.index(max(w))] for row, w in zip(colours, alignment["weights"], strict=True)}
    assert peaks == {"color(srgb 0.0431373 0.431373 0.411765)"}  # The accent, #0b6e69.


def test_the_map_of_a_pivot_goes_from_source_to_target(ui, served):
    ui.choose(ui.source, "French")
    ui.input.fill("Baba dibo.")
    translation = translated(served, "Baba dibo.", source="fr", alignment="words")
    assert len(translation["models"]) == 2
    [alignment] = translation["alignment"]
    assert alignment["source_tokens"] == ["Baba", "dibo", "."]
    assert "".join(alignment["target_tokens"]) == translation["text"].replace(" ", "")
    expect_map(ui, alignment)


def test_a_large_map_keeps_its_labels_and_scrolls_to_the_word_pointed_at(ui):
    ui.page.set_viewport_size(PHONE)
    ui.choose(ui.source, "English")
    ui.choose(ui.target, "Spanish")
    ui.input.fill(sentences(1, words=(30, 30))[0])
    ui("#heat-map").scroll_into_view_if_needed()
    assert ui("#heat-map").evaluate("e => (e.scrollTo(9999, 9999), e.scrollLeft)") > 0
    expect(ui("#heat-map thead th").last).to_be_in_viewport()
    expect(ui("#heat-map tbody th").last).to_be_in_viewport()
    ui.output.press("ArrowRight")
    ui("#heat-map").scroll_into_view_if_needed()
    expect(ui("#heat-map tbody .lit")).to_be_in_viewport()
    expect(ui("#heat-map thead .lit")).to_be_in_viewport()


def test_pointing_at_a_word_lights_up_its_source(ui, served):
    text = '<p>Baba dibo.</p><p title="42" class="fulo baba">Fulo <b>baba</b></p>'
    ui.choose(ui.source, "English")
    ui.input.fill(text)
    _, second = translated(served, text, format="html", alignment="words")["alignment"]
    word = ui('#output [data-sentence="1"]').first
    word.hover()
    expect_map(ui, second)
    weights = second["weights"][int(word.get_attribute("data-word"))]
    source = second["source_tokens"][weights.index(max(weights))]
    for place in ("#backdrop", "#heat-map thead"):
        expect(ui(f"{place} .lit")).to_have_text(source)
    before = ui("#backdrop").evaluate("e => e.firstChild.data")
    assert before == text[: text.rindex(source)]

    ui("h1").hover()
    expect(ui(".lit")).to_have_count(0)
    ui.output.press("ArrowRight")
    expect(ui("#output span").first).to_have_class("lit")
    expect(ui("#backdrop .lit")).to_have_count(1)


@pytest.mark.parametrize(
    ("markup", "text", "sentences"),
    [
        (
            "html",
            "<p>Tom&#39;s caf&eacute; &amp; <b>un</b>used <img alt='red car'> red car park</p>",
            {
                "red car": "alt='[red] [car]'>",
                "Tom's café & unused red car park": (
                    "[Tom&#39;s] [caf&eacute;] &amp; <b>[un</b>used] <img alt='red car'> [red]"
                ),
            },
        ),
        (
            "markdown",
            "See [a](a/map) **m**ap of 1\\*2 at <http://a.b>",
            {"See a map of 1*2 at <http://a.b>": "[[a]](a/map) **[m**ap] [of] [1\\*2] [at] [<http"},
        ),
    ],
)
def test_words_are_found_through_markup(ui, markup, text, sentences):
    locate = """async ([sentences, text, format]) => {
        const { locate } = await import("./web/words.js");
        return locate(sentences, text, format);
    }"""
    words = [sentence.split() for sentence in sentences]
    located = ui.page.evaluate(locate, [words, text, markup])
    for spans, expected in zip(located, sentences.values(), strict=True):
        marked = text
        for span in filter(None, reversed(spans)):
            start, end = span["start"], span["end"]
            marked = f"{marked[:start]}[{marked[start:end]}]{marked[end:]}"
        assert expected in marked


def test_an_alternative_has_its_own_map_and_can_be_undone(ui, served):
    text, original = with_alternatives(served)
    versions = [original, *original["alternatives"]]
    ui.input.fill(text)
    expect(ui("#versions bdi")).to_have_text([version["text"] for version in versions])
    for index in (1, 0):
        ui.versions.nth(index).check()
        ui.expect_result(versions[index]["text"])
        expect_map(ui, versions[index]["alignment"][0])
        expect(ui.versions.nth(index)).to_be_focused()


def expect_pick_to_stay(ui, server):
    text, original = with_alternatives(server)
    picked = original["alternatives"][0]["text"]
    ui.choose(ui.source, "English")
    ui.input.fill(text)
    ui.versions.nth(1).click()
    ui.page.keyboard.type(" Baba dibo.")
    expect(ui.input).to_have_value(longer := f"{text} Baba dibo.")
    whole = translated(server, longer, alternatives=3, alignment="words")
    ui.expect_result(whole["text"].replace(original["text"], picked, 1))
    expect(ui.versions.nth(1)).to_be_checked()
    expect_map(ui, original["alternatives"][0]["alignment"][0])

    ui.input.fill(TEXT)
    ui.expect_result(translated(server)["text"])
    expect(ui.notice).to_contain_text("The alternative that you picked no longer fits")


def test_typing_goes_on_after_a_pick_and_keeps_it(ui, served):
    expect_pick_to_stay(ui, served)


def test_a_pick_also_stays_where_alternatives_take_a_second_request(visit, folders):
    with LiveServer(folders["marian"], "--threads=1") as server:
        expect_pick_to_stay(visit(server.url), server)


def test_alternatives_mark_the_words_that_differ(ui, served):
    texts = ["Es wurde sehr spät verschoben.", "Es wurde spät verlegt.", "Es ist sehr spät."]

    def reword(route):
        reply = served.translate(TEXT, alignment="words")
        [first] = reply["translations"]
        others = [{"text": text, "score": -1, "alignment": []} for text in texts[1:]]
        first |= {"text": texts[0], "alternatives": others}
        route.fulfill(body=f"event: done\ndata: {json.dumps(reply)}\n\n")

    ui.page.route("**/translate/stream", reword)
    ui.input.fill(TEXT)
    expect(ui("#versions bdi")).to_have_text(texts)
    marks = [one.locator("mark").all_text_contents() for one in ui("#versions bdi").all()]
    assert marks == [["wurde", "sehr", "verschoben"], ["verlegt"], ["ist"]]


def test_the_arrow_keys_scroll_the_result_to_the_lit_word(ui):
    ui.choose(ui.source, "English")
    ui.input.fill("Baba dibo.\n" * 40)
    expect(ui("#heat-map")).to_be_visible()
    for key, word in (("ArrowRight", "first"), ("ArrowLeft", "last"), ("ArrowRight", "first")):
        ui.output.press(key)
        expect(getattr(ui("#output span"), word)).to_have_class("lit")
        expect(ui("#output .lit")).to_be_in_viewport()


def test_nothing_of_the_last_language_stays_under_a_new_one(ui, served):
    text, _ = with_alternatives(served)
    ui.input.fill(text)
    ui.versions.nth(1).check()
    with ui.holding("**/translate/stream"):
        ui.choose(ui.target, "French")
        assert (ui.output.text_content(), ui.versions.count(), ui("table").count()) == ("", 0, 0)
    ui.expect_result(translated(served, text, target="fr")["text"])
