"""`partial` answers the texts that can be answered, and `priority` gives way."""

import asyncio

import pytest

from dragoman.service.errors import TranslationError
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.schema.requests import build_request
from dragoman.service.settings import Settings
from tests.support.server import PAIR

RUSSIAN = "Сегодня очень хорошая погода, и мы пойдём гулять в парк."
ENGLISH = "The weather is very good today, and we are going to the park."
CASES = {
    "parsed here": ("<p>Baba.</p>", "<b>" * 600 + "Baba.", {"format": "html"}),
    "parsed apart": ("<p>Baba.</p>", "<b>" * 2000 + "Baba.", {"format": "html"}),
    "routed": (ENGLISH, RUSSIAN, {"source": "auto"}),
    "too long": ("Baba.", "dibo " * 2000, {"format": "raw", "target_prefix": "Dibo"}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_bad_text_gets_the_problem_that_it_would_have_caused_and_others_their_own(server, case):
    good, bad, fields = CASES[case]
    fields = fields | {"max_new_tokens": 4}
    problem = server.post([good, bad, good], **fields).json()
    [expected] = server.translate(good, **fields)["translations"]
    first, failed, last = server.translate([good, bad, good], partial=True, **fields)[
        "translations"
    ]
    assert (first, last, "error" in expected) == (expected, expected, False)
    assert (failed["error"], failed["text"], failed["finish_reason"]) == (problem, "", "error")

    *deltas, (_, done) = server.stream([bad, good], partial=True, **fields)
    assert {delta["index"] for _, delta in deltas} == {1}
    assert [one["text"] for one in done["translations"]] == ["", expected["text"]]
    [alone] = server.translate(bad, partial=True, **fields)["translations"]
    assert alone["error"]["code"] == problem["code"]


def test_what_is_wrong_with_the_whole_request_is_still_refused(server):
    assert server.post("Baba.", partial=True, target="ja").json()["code"] == "unsupported_language"
    assert server.post("Baba.", priority="high").json()["code"] == "invalid_request"


def test_failed_texts_are_no_usage_and_low_requests_leave_room_and_rows_to_others(endless):
    async def run():
        limits = {"max_sentences_in_flight": 300, "max_batch_rows": 16, "max_markup_tokens": 90}
        pipeline = Pipeline(Settings(model=[str(endless)], device="cpu", threads=1, **limits))

        def request(texts, **fields):
            return build_request(text=texts, **{"format": "raw", "beam_size": 1} | PAIR | fields)

        try:
            await pipeline.start()
            await pipeline.translate(
                request(["Baba.", "a " * 9999], partial=True, max_new_tokens=2)
            )
            assert pipeline.limits.quotas.used("") == (len("Baba."), 1)
            with pytest.raises(TranslationError, match="90"):
                await pipeline.translate(request(["<hr>" * 60] * 2, partial=True, format="html"))

            backfill = request(["Baba."] * 300, priority="low", max_new_tokens=8)
            low = asyncio.create_task(pipeline.translate(backfill))
            while not pipeline.core.counters.totals("held low sentences").get(()):
                await asyncio.sleep(0)
            with pytest.raises(TranslationError, match="low priority"):
                await pipeline.translate(backfill)
            # At one priority they would take turns, and the shorter sentences would end first.
            await pipeline.translate(request(["Dibo."] * 300, max_new_tokens=10))
            assert not low.done()
            assert len((await low).translations) == 300
        finally:
            await pipeline.close()

    asyncio.run(asyncio.wait_for(run(), 120))
