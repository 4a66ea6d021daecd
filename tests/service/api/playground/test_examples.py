"""Corrections, and the examples that are kept of them."""

import json

import pytest
from playwright.sync_api import expect

from tests.service.api.playground.page import CORRECTED, TEXT, translated
from tests.support.server import LiveServer

pytestmark = pytest.mark.clients

EXAMPLES = [{"source": TEXT, "target": CORRECTED}]


def test_a_correction_is_followed_for_its_pair_until_it_is_removed(ui, served):
    expect(ui.button("Correct")).to_be_hidden()
    expect(ui("#examples")).to_be_hidden()
    ui.input.fill(TEXT)
    ui.correct(CORRECTED)
    ui.expect_result(CORRECTED)
    expect(ui("#route")).to_have_text("From your examples")

    ui.page.reload()
    ui.choose(ui.source, "English")
    near = "Where is the station now?"
    followed = translated(served, near, examples=EXAMPLES)["text"]
    with ui.page.expect_request(lambda one: near in (one.post_data or "")) as asked:
        ui.input.fill(near)
    assert asked.value.post_data_json["examples"] == EXAMPLES
    ui.expect_result(followed)
    expect(ui("#route")).to_have_text("marian")
    ui.drop("notes.txt", TEXT)
    assert ui.save("notes.de.txt").decode() == CORRECTED

    ui.input.fill(TEXT)
    ui.choose(ui.target, "French")
    ui.expect_result(translated(served, target="fr")["text"])
    expect(ui.examples).to_have_count(0)
    expect(ui("#examples")).to_contain_text("Those for English to German are not used now.")
    ui.choose(ui.target, "German")
    ui.correct("Wo ist die <b>Wache</b>?")
    expect(ui.examples.locator("bdi")).to_have_text([TEXT, "Wo ist die <b>Wache</b>?"])
    ui.button(f"Remove the example for {TEXT}").click()
    ui.expect_result(translated(served)["text"])
    expect(ui("#examples")).to_be_hidden()


def test_sentences_are_corrected_one_by_one_and_nothing_written_is_lost(ui):
    ui.choose(ui.source, "English")
    ui.input.fill(f"Baba dibo.\n{TEXT}\nFulo baba.")
    ui.button("Correct").click()
    sentence = ui.page.get_by_label("Sentence to correct")
    ui.correction.fill("Guten Tag.")
    sentence.select_option(label=f"2. {TEXT}")
    ui.correction.fill(CORRECTED)
    ui.input.fill(f"{TEXT} Baba dibo.")
    ui.choose(ui.target, "French")
    ui.page.reload()
    expect(ui.correction).to_have_value(CORRECTED)
    ui.button("Keep as example").click()
    ui.choose(ui.target, "German")
    kept = ["Baba dibo.", "Guten Tag.", TEXT, CORRECTED]
    expect(ui.examples.locator("bdi")).to_have_text(kept)
    ui.expect_result(f"{CORRECTED} Guten Tag.")


def test_a_text_is_divided_as_by_the_server_or_else_corrected_whole(ui):
    divide = """async ([text, translation]) => {
        const [{ pairsOf }, { locate }] = await Promise.all(
            ["sentences", "words"].map(name => import(`./web/${name}.js`)));
        const [source] = locate([["Ask", "Dr", "Li"]], text);
        const [target] = locate([["Frag", "Dr", "Li"]], translation);
        return pairsOf(text, translation, [{ source, target }]).map(Object.values);
    }"""
    divided = ui.page.evaluate(divide, ["Ask Dr. Li. Go!", "Frag Dr. Li. Geh!"])
    assert divided == [["Ask Dr. Li.", "Frag Dr. Li."], ["Go!", "Geh!"]]
    joined = ["Ask Dr. Li. Go!", "Frag Dr. Li und geh!"]
    assert ui.page.evaluate(divide, joined) == [joined]


def test_what_the_server_would_refuse_stays_in_the_form_with_the_reason(ui):
    ui.input.fill(TEXT)
    ui.button("Correct").click()
    for text, reason in {" ": "needs a text", "🙂" * 2001: "at most 2,000 characters"}.items():
        ui.correction.fill(text)
        ui.button("Keep as example").click()
        expect(ui("#correction-problem")).to_contain_text(reason)
        expect(ui.correction).to_have_value(text)
    ui.correction.fill("🙂" * 2000)
    ui.button("Keep as example").click()
    ui.expect_result("🙂" * 2000)

    full = {"en:de": [{"source": f"n{n}", "target": "x"} for n in range(5000)]}
    ui.page.evaluate("all => sessionStorage['dragoman:/mt/:examples'] = all", json.dumps(full))
    ui.page.reload()
    expect(ui("#route")).to_have_text("marian")
    ui("#correct").click()  # To find it by its role would take a look at each example's button.
    ui("#example-target").fill(CORRECTED)
    ui("#correction .primary").click()
    expect(ui("#correction-problem")).to_contain_text("at most 5,000 examples")
    expect(ui("#example-target")).to_have_value(CORRECTED)


def test_examples_work_with_no_storage_in_the_server_or_the_browser(visit, folders, tmp_path):
    (tmp_path / "a-file").touch()
    data = {"XDG_DATA_HOME": str(tmp_path / "a-file")}
    with LiveServer(folders["marian"], "--threads=1", env=data) as server:
        ui = visit(server.url)
        ui.page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error() } }")
        ui.input.fill(TEXT)
        ui.correct(CORRECTED)
        ui.expect_result(CORRECTED)
        expect(ui("#examples-problem")).to_contain_text("a reload would lose them")
        with ui.page.expect_response("**/v1/translate/file/stream"):
            ui.drop("notes.txt", TEXT)
        assert ui.save("notes.de.txt").decode() == CORRECTED
