"""A model that runs into a loop."""

from dragoman.service.text.checks import find_loop
from tests.support.server import LiveServer


def test_a_looping_model_is_retried_or_stopped_and_the_stream_keeps_its_word(endless):
    with LiveServer(endless, "--device", "cpu") as server:
        fields = {"beam_size": 1, "max_new_tokens": 60}
        *deltas, (_, reply) = server.stream("Baba.", **fields)
        retried = server.translate("Baba.", **fields)["translations"][0]
    [streamed] = reply["translations"]
    assert "".join(delta["text"] for _, delta in deltas) == streamed["text"]
    assert "repetition" in [warning["code"] for warning in streamed["warnings"]]
    assert len(streamed["text"].split()) < 10
    assert find_loop(retried["text"], "") is None
