"""Checks and second attempts on a live server: with random weights, and with t5-small's faults."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.server import LiveServer, dragoman
from tests.support.text import codes, first

INVENTED = "the coffee was awful."
COPIED = "Leak-proof, rust-proof, frost-proof and child-proof"


def streamed(server, text, **fields):
    *events, (_, reply) = server.stream(text, **{"source": "en"} | fields)
    deltas = [event["text"] for name, event in events if name == "delta"]
    assert "".join(deltas) == reply["translations"][0]["text"]
    return deltas, reply["translations"][0]


@pytest.fixture(scope="module")
def t5():
    with LiveServer("google-t5/t5-small", "--device", "cpu", "--threads", 1) as running:
        yield running


def test_a_prefix_spans_sentences(server):
    prefix = "Baba rira dibo. Gova"
    _, found = streamed(server, "Baba dibo. Fulo gova.", target_prefix=prefix, max_new_tokens=4)
    assert found["text"].startswith(prefix)
    assert "prefix_not_placed" not in codes(found)


@pytest.mark.slow
class TestWithT5Small:
    @pytest.mark.parametrize(
        ("text", "fields", "wanted"),
        [
            (INVENTED, {}, "Kaffee"),
            ("Waterproof to 100 feet", {}, "100 Fuß"),
            ("Add £3 for gift wrapping.", {"target": "fr"}, "3\u00a0£"),
            ("Quiet hours are from 10 pm to 7 am.", {}, "22:00 bis 7:00"),
            ("Great product, fast delivery, would buy again.", {}, "Lieferung"),
            ("File is too large (max. 25 MB)", {}, "(max. 25 MB)"),
            ('He said, "The water is cold."', {"target": "fr"}, "froide. »"),
            ("More than 820,000 people are affected.", {"target": "fr"}, "820\u202f000"),
            ("Rooms cost $80-120 a night.", {"target": "ro"}, "80-120\u00a0$"),
            ("Pay to DE00 0000 0000 0000 0000 00.", {}, " DE00 0000 0000 0000 0000 00."),
        ],
    )
    def test_a_wrong_translation_is_mended_but_raw_stays_raw(self, t5, text, fields, wanted):
        found = first(t5, text, **fields)
        assert wanted in found["text"]
        assert not found["warnings"]
        raw = first(t5, text, format="raw", **fields)
        assert wanted not in raw["text"]
        assert not raw["warnings"]

    @pytest.mark.parametrize(
        ("text", "fields"),
        [
            ("We are open from 1 to 5 pm.", {}),
            ("The wind reached 100 miles an hour.", {}),
            ("Profits rose by a quarter to ten billion dollars.", {}),
            ("The backup finished at 11:42:10 pm.", {}),
            ("Doors open at 7pm and the band plays at 8.30.", {}),
            ("The table stands on four feet.", {}),
            ("The music of the 1980s is back.", {"target": "fr"}),
        ],
    )
    def test_a_right_translation_is_left_alone(self, t5, text, fields):
        found = first(t5, text, **fields)
        assert (found["text"], codes(found)) == (
            first(t5, text, format="raw", **fields)["text"],
            [],
        )

    def test_a_second_attempt_adds_no_negation(self, t5):
        found = first(t5, "Nice colour, poor stitching, runs small.")
        assert "nicht" not in found["text"].lower()

    def test_a_term_does_not_replace_a_verb(self, t5):
        text = "The server supports TLS."
        found = first(t5, text, glossary={"support": "Kundendienst"})
        assert (found["text"], codes(found)) == (first(t5, text)["text"], ["term_not_used"])

    def test_an_inflected_term_is_used_with_the_targets_ending(self, t5):
        found = first(t5, "We sent the parcels today.", glossary={"parcel": "Sendung"})
        assert "die Sendungen" in found["text"]

    def test_markup_stays_around_what_is_mended(self, t5):
        found = first(t5, "<p>Waterproof to <b>100 feet</b></p>", format="html")
        assert "<b>100 Fuß</b>" in found["text"]
        found = first(t5, "<p>the <b>coffee</b> was awful.</p>", format="html")
        assert "<b>Kaffee</b>" in found["text"]

    def test_a_stream_mends_what_is_risky_and_warns_of_the_rest(self, t5):
        deltas, found = streamed(t5, "Waterproof to 100 feet", tokens=True)
        assert (deltas, codes(found)) == (["Wasserfest bis zu 100 Fuß"], [])
        _, found = streamed(t5, INVENTED, tokens=True)
        assert found["text"] == first(t5, INVENTED, format="raw")["text"]
        assert codes(found) == ["invented"]

    def test_a_stream_of_whole_sentences_mends_them_all(self, t5):
        text = f"Good morning.\n{INVENTED}"
        events = t5.stream(text, whole_sentences=True)
        deltas = [data["text"] for name, data in events if name == "delta"]
        assert "".join(deltas) == first(t5, text)["text"]
        assert "Kaffee" in deltas[-1]

    def test_an_invented_wording_is_mended_though_it_was_shown_before(self, t5):
        shown = first(t5, INVENTED, format="raw")["text"]
        assert "Kaffee" in first(t5, INVENTED, previous=shown)["text"]

    def test_alternatives_and_alignment_leave_it_mended(self, t5):
        found = first(t5, INVENTED, alternatives=2, alignment="words")
        assert found["text"] == first(t5, INVENTED)["text"]
        assert not [one for one in found["alternatives"] if "Personal" in one["text"]]

    def test_the_result_is_the_same_under_load(self, t5):
        texts = [INVENTED, COPIED, "Waterproof to 100 feet"]
        alone = [first(t5, text) for text in texts]
        with ThreadPoolExecutor(9) as pool:
            assert list(pool.map(lambda text: first(t5, text), texts * 3)) == alone * 3

    def test_a_prefix_of_two_sentences_invents_nothing(self, t5):
        text = "The train is late. We are sorry. Please wait here."
        expected = "Der Zug hat Verspätung. Es tut uns Leid. Bitte warten Sie hier."
        for prefix in ("Der Zug hat Verspätung. Es tut", "Der Zug hat Verspätung. "):
            found = first(t5, text, target_prefix=prefix)
            assert (found["text"].lower(), codes(found)) == (expected.lower(), [])

    def test_what_remains_is_recorded_and_fails_only_a_strict_run(self, t5, tmp_path):
        source, report = tmp_path / "en.json", tmp_path / "review.json"
        source.write_text(json.dumps({"tags": COPIED}))
        flags = ["translate", "--from", "en", "--to", "de", "--server", t5.url, "--file", source]
        flags += ["--output", tmp_path / "de.json"]
        assert dragoman(*flags, "--report", report)[0] == 0
        [row] = json.loads(report.read_text())
        assert row["place"] == "tags"
        assert row["warnings"] == ["A sentence seems to be left in the source's language."]
        assert dragoman(*flags, "--check", "--strict")[0] == 1
