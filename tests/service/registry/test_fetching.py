"""Downloads: proxies, packed files, and connections that drip."""

import gzip
import io

import pytest

from dragoman.model import pace
from dragoman.model.errors import ModelError
from dragoman.service.registry.fetching import CHUNK_BYTES, download
from tests.support.firefox import UNREACHABLE_URL, Mirror

CONTENT = b"x" * 9000


@pytest.fixture
def mirror():
    with Mirror() as server:
        server.files["file"], server.file_url = CONTENT, f"{server.base_url}/file"
        yield server


def fetch(url, limit=9000):
    output = io.BytesIO()
    download(url, output, limit, "It")
    return output.getvalue()


@pytest.fixture
def set_proxies(monkeypatch):
    for scheme in ("http", "https", "all", "no"):
        monkeypatch.delenv(f"{scheme}_proxy", raising=False)
        monkeypatch.delenv(f"{scheme.upper()}_PROXY", raising=False)
    return lambda **variables: [monkeypatch.setenv(*one) for one in variables.items()]


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY", "all_proxy"])
def test_a_proxy_is_used_unless_the_host_is_exempt(mirror, set_proxies, variable):
    mirror.files[UNREACHABLE_URL] = CONTENT  # A proxy is asked for the whole address.
    set_proxies(**{variable: mirror.base_url})
    assert (fetch(UNREACHABLE_URL), mirror.fetched) == (CONTENT, {UNREACHABLE_URL: 1})
    set_proxies(NO_PROXY="127.0.0.1")
    with pytest.raises(ModelError, match="Connection refused"):
        fetch(UNREACHABLE_URL)


def test_a_socks_proxy_is_refused_rather_than_passed_by(mirror, set_proxies):
    set_proxies(ALL_PROXY=mirror.base_url.replace("http", "socks5"))
    with pytest.raises(ModelError, match="a SOCKS proxy cannot be used"):
        fetch(mirror.file_url)
    set_proxies(NO_PROXY="127.0.0.1")
    assert (fetch(mirror.file_url), mirror.fetched) == (CONTENT, {"file": 1})


@pytest.mark.parametrize("layers", [0, 1, 2])
def test_a_file_is_unpacked_even_if_it_comes_a_byte_at_a_time(mirror, layers):
    packed = content = b"weights"
    for _ in range(layers):
        packed = gzip.compress(packed)
    mirror.files["file"], mirror.faults["file"] = packed, "dripping"
    assert fetch(mirror.file_url, limit=len(content)) == content


def test_progress_counts_unpacked_bytes(mirror):
    size, told = 2 * CHUNK_BYTES + 5, []
    mirror.files["file"] = gzip.compress(bytes(size))
    download(mirror.file_url, io.BytesIO(), size, "It", lambda *figures: told.append(figures))
    assert told == [(CHUNK_BYTES, size), (2 * CHUNK_BYTES, size), (size, size)]


@pytest.mark.parametrize("fault", ["dripping", "dripping headers"])
def test_a_dripping_download_is_abandoned_and_tried_again(mirror, monkeypatch, fault):
    monkeypatch.setattr(pace, "WINDOW_SECONDS", 0.3)
    mirror.faults["file"] = [fault]
    assert (fetch(mirror.file_url), mirror.fetched) == (CONTENT, {"file": 2})


def test_one_that_drips_again_fails(mirror, monkeypatch):
    monkeypatch.setattr(pace, "WINDOW_SECONDS", 0.3)
    mirror.faults["file"] = ["dripping"] * 2
    with pytest.raises(ModelError, match="it came at less than 4 kB a second"):
        fetch(mirror.file_url)
    assert mirror.fetched == {"file": 2}


@pytest.mark.parametrize(("rates", "abandoned_at"), [([4000] * 90, None), ([10**7] + [9] * 90, 40)])
def test_only_the_latest_rate_counts(monkeypatch, rates, abandoned_at):
    clock = type("Clock", (), {"now": 0, "monotonic": lambda self: self.now})()
    monkeypatch.setattr(pace, "time", clock)
    watcher, ended_at = pace.Pace(), None
    try:
        for received in rates:
            clock.now += 1
            watcher.count(received)
    except TimeoutError:
        ended_at = clock.now
    assert ended_at == abandoned_at
