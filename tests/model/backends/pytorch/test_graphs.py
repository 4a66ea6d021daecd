"""Buckets and fixed buffers on the CPU, and capturing with a fake of CUDA's streams."""

import gc
import weakref
from contextlib import contextmanager
from itertools import cycle
from types import SimpleNamespace

import pytest
import torch

from dragoman.model.backends.pytorch import graphs
from dragoman.model.backends.pytorch.backend import computing
from dragoman.model.backends.pytorch.graphs import STREAMS, Capturer, GraphBackend, buckets
from dragoman.model.spec import SearchOptions
from tests.support.backends import poisoned
from tests.support.decoding import (
    decode,
    search_for,
    searches_for,
    sources_for,
    tokens_of,
)


def test_buckets_cover_every_size_with_little_padding():
    doubling = [1, 2, 4, 8, 16, 32, 64, 128, 256]
    assert buckets(1, 2000) == [
        *doubling,
        320,
        384,
        448,
        512,
        640,
        768,
        896,
        1024,
        1280,
        1536,
        1792,
        2000,
    ]


@pytest.mark.parametrize("name", ["marian", "ssru"])
def test_padded_fixed_buffers_change_no_result(folders, name):
    folder = folders[name]

    def run(backend):
        sources = sources_for(folder, 6)
        searches = searches_for(folder, sources[:3], SearchOptions(), 6)
        searches += searches_for(folder, sources[3:], SearchOptions(beam_size=3), 6)
        searches.append(search_for(folder, sources[0], SearchOptions(temperature=2), 6, seed=1))
        return tokens_of(decode(folder, backend, searches, [0, 1, 4, 0, 2, 3, 1]))

    eager = poisoned(folder)
    with computing():
        bucketed = GraphBackend(eager.forward)
    assert run(bucketed) == run(eager)


class FakeStream:
    def wait_stream(self, other):
        pass


@pytest.fixture
def fake_streams(monkeypatch):
    """As torch has them: a fixed set handed out in turn, and a capture that forgets to restore the
    current one when its end fails.
    """
    cuda = SimpleNamespace(current=FakeStream(), is_capturing=False, fails=False)

    @contextmanager
    def stream(own):
        before, cuda.current = cuda.current, own
        try:
            yield
        finally:
            cuda.current = before

    @contextmanager
    def graph(_, pool, own):
        before, cuda.current, cuda.is_capturing = cuda.current, own, True
        yield
        cuda.is_capturing = False
        if cuda.fails:
            raise RuntimeError("capture_end")
        cuda.current = before

    fakes = {
        "Stream": cycle([FakeStream() for _ in range(STREAMS)]).__next__,
        "current_stream": lambda: cuda.current,
        "graph_pool_handle": object,
        "CUDAGraph": FakeStream,
        "stream": stream,
        "graph": graph,
    }
    for name, fake in fakes.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    monkeypatch.setattr(gc, "collect", lambda: None)  # It is slow with torch imported.
    return cuda


def test_warm_up_and_capture_share_a_stream_and_nothing_is_collected_meanwhile(fake_streams):
    capturer, runs = Capturer(), []

    def run(size):
        is_on_own_stream = fake_streams.current is capturer.stream
        runs.append((size, fake_streams.is_capturing, is_on_own_stream and not gc.isenabled()))

    graphs = capturer.capture(run, [1, 2])
    assert runs == [(2, False, True), (2, True, True), (1, False, True), (1, True, True)]
    freed = weakref.ref(graphs[1])
    del graphs
    assert (freed(), gc.isenabled()) == (None, True)


def test_a_failed_capture_restores_the_stream_and_the_collector(fake_streams):
    before, fake_streams.fails = fake_streams.current, True
    with pytest.raises(RuntimeError, match="capture_end"):
        Capturer().capture(lambda size: None, [1])
    assert (fake_streams.current is before, gc.isenabled()) == (True, True)


def test_no_two_back_ends_ever_share_a_stream(fake_streams):
    capturers = [Capturer() for _ in range(STREAMS)]
    with pytest.raises(RuntimeError, match="at most 32 models"):
        Capturer()
    freed = capturers.pop(7).stream
    assert Capturer().stream is freed


def test_the_device_s_time_takes_the_place_of_the_time_waited(folders, monkeypatch):
    """Each result is waited for 5 s, though the device takes only 2 s between its two marks."""
    clock = SimpleNamespace(now=0, waits=0)

    class Event:
        def __init__(self, enable_timing):
            self.is_recorded = False

        def record(self):
            self.is_recorded = True

        def synchronize(self):
            clock.now, clock.waits = clock.now + 5, clock.waits + 1

        def elapsed_time(self, end):
            assert (self.is_recorded, end.is_recorded) == (True, True)
            return 2000

    monkeypatch.setattr(torch.cuda, "Event", Event)
    monkeypatch.setattr(graphs, "time", SimpleNamespace(monotonic=lambda: clock.now))
    folder = folders["marian"]
    with computing():
        backend = GraphBackend(poisoned(folder).forward)
    backend._clock = graphs.DeviceClock()
    [tokens] = tokens_of(
        decode(folder, backend, searches_for(folder, sources_for(folder, 1), SearchOptions()))
    )
    assert (backend.encoder_seconds()(), clock.waits) == (2, len(tokens) + 1)
    assert (backend.take_unseen_seconds(), backend.take_unseen_seconds()) == (-3 * clock.waits, 0)
