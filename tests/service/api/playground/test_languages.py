"""Fifty languages, whose models are fetched from our own mirror."""

import threading

import pytest
from playwright.sync_api import expect
from sentencepiece import SentencePieceProcessor

from dragoman.service.registry.selection import FALLBACK_NOTICE
from tests.service.api.playground.page import translated
from tests.support import marian
from tests.support.firefox import UNREACHABLE_URL, Halfway, Mirror
from tests.support.server import LiveServer
from tests.support.stored_models import cache_as_fallback, model_bytes, vocabulary

pytestmark = pytest.mark.clients

CODES = """ar az be bg bn bs ca cs da de el es et fa fi fr gu he hi hr hu id is it ja kn ko lt lv
ml ms mt nb nl pl pt ro ru sk sl sq sr sv ta te th tr uk vi zh"""


@pytest.fixture(scope="module")
def mirror():
    with Mirror() as server:
        model = model_bytes(0)
        pairs = [pair for code in CODES.split() for pair in (f"en-{code}", f"{code}-en")]
        server.paths = {pair: server.add(pair, model, [vocabulary()]) for pair in pairs}
        # One is large enough to arrive in many chunks.
        sizes = [len(SentencePieceProcessor(model_proto=vocabulary()))]
        server.large = marian.as_binary(marian.random_items((48, 4096, 2, 2, 2), sizes))
        del server.models["en-pl"]
        server.add("en-pl", server.large, [vocabulary()])
        yield server


@pytest.fixture(scope="module")
def polyglot(mirror, tmp_path_factory):
    flags = f"--model-timeout 1 --workers 2 --threads 1 --firefox-url {mirror.url}"
    home = str(tmp_path_factory.mktemp("home"))
    with LiveServer(None, *flags.split(), env={"HF_HOME": home, "XDG_DATA_HOME": home}) as server:
        yield server


def test_a_picker_is_searched_by_name_own_name_or_tag(visit, polyglot):
    ui = visit(polyglot.url)
    names = ui("#target-list span")
    expect(ui.target).to_have_value("German")
    ui.target.click()
    expect(names).to_have_count(51)
    expect(ui("#target-list [aria-selected=true]")).to_be_in_viewport()
    ui.page.keyboard.type("slov")
    expect(names).to_have_text(["Slovak", "Slovenian"])
    ui.page.keyboard.press("ArrowDown")
    ui.page.keyboard.press("Enter")
    expect(ui.target).to_have_value("Slovenian")

    for query, name in {"francais": "French", "日本": "Japanese", "ES": "Spanish"}.items():
        ui.target.fill(query)
        expect(names.first).to_have_text(name)
    names.first.click()
    ui.target.fill("Klingon")
    expect(ui("#target-note")).to_contain_text("No such language")
    ui.page.keyboard.press("Enter")
    ui.page.keyboard.press("Tab")
    expect(ui.target).to_have_value("Spanish")


def test_leaving_a_picker_chooses_and_a_second_click_starts_a_new_search(visit, polyglot):
    ui = visit(polyglot.url)
    expect(ui.target).to_have_value("German")
    ui.target.fill("fre")
    ui.page.keyboard.press("Tab")
    expect(ui.target).to_have_value("French")
    ui.target.click()
    ui.target.click()
    ui.page.keyboard.type("ger")
    expect(ui.target).to_have_value("ger")
    ui("h1").click()
    expect(ui.target).to_have_value("German")
    ui.target.click()
    ui.page.keyboard.press("ArrowDown")
    ui.page.keyboard.press("Tab")
    expect(ui.target).to_have_value("Greek")


def test_a_source_that_was_the_target_leaves_a_likely_target(visit, polyglot):
    ui = visit(polyglot.url)
    ui.choose(ui.source, "German")
    expect(ui.target).to_have_value("English")
    ui.choose(ui.target, "Polish")
    ui.choose(ui.source, "Polish")
    expect(ui.target).to_have_value("German")


def test_a_model_that_is_being_fetched_is_named_and_waited_for(visit, polyglot, mirror):
    arrived = mirror.faults[mirror.paths["en-fr"]] = threading.Event()
    ui = visit(polyglot.url)
    ui.choose(ui.source, "English")
    ui.choose(ui.target, "French")
    expect(ui("#engine")).to_have_text("100 models, 0 loaded")
    with ui.page.expect_response(lambda response: response.status == 503):
        ui.input.fill("Baba dibo.")
    expect(ui.notice).to_contain_text("fetching and loading firefox/en-fr")
    arrived.set()
    expect(ui("#route")).to_have_text("firefox/en-fr")
    expect(ui.notice).to_be_empty()
    expect(ui("#engine")).to_contain_text("100 models, 1 loaded")
    expect(ui("#server-notices")).to_be_empty()


def test_a_download_shows_how_far_it_has_come(visit, polyglot, mirror):
    ui = visit(polyglot.url)
    ui.choose(ui.source, "English")
    ui.choose(ui.target, "Polish")
    with Halfway() as mirror.faults[mirror.paths["en-pl"]]:
        ui.input.fill("Baba dibo.")
        with ui.page.expect_response(lambda one: "/jobs/" in one.url and one.json()["error"]):
            ui.drop("notes.txt", "Baba dibo.")  # Its job is soon put back, to wait for the model.
        for line in (ui("#download"), ui.documents.locator(".download")):
            expect(line).to_contain_text(f" of {len(mirror.large) / 1e6:.1f} MB")
            assert 0 < line.get_by_role("progressbar").evaluate("bar => bar.position") < 1
    expect(ui("#route")).to_have_text("firefox/en-pl")
    expect(ui.documents).to_contain_text("Done")
    expect(ui.page.get_by_role("progressbar")).to_have_count(0)


def test_swapping_fetches_the_reverse_pair_s_model(visit, polyglot):
    ui = visit(polyglot.url)
    ui.choose(ui.source, "English")
    ui.choose(ui.target, "Czech")
    ui.input.fill("Baba dibo.")
    expect(ui("#route")).to_have_text("firefox/en-cs")
    czech = translated(polyglot, "Baba dibo.", target="cs")["text"]
    ui.button("Swap languages").click()
    expect(ui("#route")).to_have_text("firefox/cs-en")
    for control, value in {ui.source: "Czech", ui.target: "English", ui.input: czech}.items():
        expect(control).to_have_value(value)
    ui.expect_result(translated(polyglot, czech, source="cs", target="en")["text"])


def test_a_server_that_fell_back_says_so(visit, folders, tmp_path):
    cache_as_fallback(folders["t5"], tmp_path)
    flags = "--threads=1", "--firefox-url", UNREACHABLE_URL
    with LiveServer(None, *flags, env={"HF_HOME": str(tmp_path)}) as server:
        notices = visit(server.url)("#server-notices")
        expect(notices).to_contain_text(FALLBACK_NOTICE)
        expect(notices).to_be_in_viewport()
