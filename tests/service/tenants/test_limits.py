"""How keys share the room for requests, and the default beam size."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.fairness import has_room
from dragoman.service.library import Options, Translator
from tests.support.checkpoints import sentences
from tests.support.databases import bearer
from tests.support.server import LiveServer, wait_until


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 100))))
def test_room_stays_bounded_and_nobody_is_refused_within_an_equal_share(requests):
    held = {}
    for tenant, wanted in requests:
        if has_room(held, tenant, wanted, 100):
            held[tenant] = held.get(tenant, 0) + wanted
        else:
            assert held.get(tenant, 0) + wanted > 100 / 3
        assert sum(held.values()) <= 100 + 100 / 2 + 100 / 3


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["--max-requests-in-flight=2", "--max-sentences-in-flight=4000"])
def test_a_key_is_not_refused_for_room_that_another_holds(endless, key_file, limit):
    book, short = sentences(2000), {"beam_size": 1, "max_new_tokens": 3}
    with ThreadPoolExecutor() as pool, LiveServer(endless, "--keys", key_file, limit) as server:
        books = [pool.submit(server.post, book, headers=bearer("docs")) for _ in range(2)]
        wait_until(lambda: server.metric("sentences_in_flight") > 3000)
        assert server.post("Baba.", headers=bearer("docs"), **short).status_code == 429
        assert server.post("Baba.", headers=bearer("support"), **short).status_code == 200
        server.process.kill()
        assert all(isinstance(one.exception(), httpx.TransportError) for one in books)


def test_the_server_s_beam_size_is_for_requests_that_give_none(folders):
    def translate(**options):
        reply = translator.translate(sentences(20), Options(source="en", target="de", **options))
        return [one.text for one in reply.translations]

    with Translator(folders["marian"], beam_size=2, device="cpu") as translator:
        assert translate() == translate(beam_size=2)
        assert translate() not in (translate(beam_size=1), translate(beam_size=4))
        assert translate(seed=1) == translate(seed=1, beam_size=1)
    with pytest.raises(ValueError, match="at most --max-beams"):
        Translator(folders["marian"], beam_size=17)
