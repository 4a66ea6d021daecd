"""What a client can cost before it has shown a key: its body, its headers and its time."""

import json
import socket
from contextlib import ExitStack, contextmanager
from urllib.parse import parse_qs, quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.api import bodies
from dragoman.service.errors import TranslationError
from dragoman.service.tenants.limits import KEYLESS_REQUESTS
from tests.support.server import sending, start

KEY = 'k/+"%'
FIELDS = {"q": "1", "source": "en", "target": "de"}
PROMISE = "Content-Length: 999"  # Of a body that never comes.


@pytest.fixture(scope="module")
def keyed(folders):
    flags = ["--api-key", KEY, "--max-requests-in-flight", 2, "--client-timeout", 2]
    flags += ["--max-document-mb", 1]  # So that the largest body has 10 MB.
    with start(folders["t5"], *flags) as server:
        yield server


@contextmanager
def connected(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        yield connection


@pytest.mark.parametrize(
    ("route", "header", "status"),
    [
        ("/v1/translate", "Accept: */*", 401),
        ("/v1/translate/file", "Authorization: Bearer wrong", 401),
        ("/v2/translate", "Authorization: DeepL-Auth-Key wrong", 403),
        ("/v2/translate?auth_key=wrong", "Accept: */*", 403),
        ("/translate?q=a&api_key=wrong", "Accept: */*", 403),
        ("/languages", "Accept: */*", 200),
    ],
)
def test_the_answer_does_not_wait_for_the_body(keyed, route, header, status):
    with sending(keyed, b"", route, f"{header}\r\n{PROMISE}") as connection:
        assert connection.recv(99).startswith(b"HTTP/1.1 %d" % status)


@pytest.mark.parametrize(
    "encode",
    [
        lambda fields: {"json": fields},
        lambda fields: {"content": "\ufeff" + json.dumps(fields, indent=2)},
        lambda fields: {"json": {"meta": {"api_key": None}} | fields},
        lambda fields: {"data": fields},
        lambda fields: {
            "content": "&".join(
                f"{quote(k).replace('_', '%5f')}={quote(v)}" for k, v in fields.items()
            )
        },
        lambda fields: {"files": {name: (None, value) for name, value in fields.items()}},
        lambda fields: {"files": {n: (None, v, "text/plain") for n, v in fields.items()}},
        lambda fields: {"params": fields},
    ],
)
def test_a_key_is_found_in_any_body_and_text_is_not_taken_for_it(keyed, encode):
    decoy = FIELDS | {"q": '"api_key": "1" &api_key=1 <input name="api_key">', "source": "de"}
    statuses = [
        keyed.client.post("/translate", **encode(decoy | more)).status_code
        for more in ({"api_key": KEY}, {"api_key": "wrong"}, {})
    ]
    assert statuses == [200, 403, 400]


def test_a_key_is_found_behind_a_nested_field_and_among_other_parameters(keyed):
    nested = {"meta": {"api_key": "other"}} | FIELDS | {"api_key": KEY}
    assert keyed.client.post("/translate", json=nested).status_code == 200
    part = '--b\r\ncontent-disposition:  form-data; charset=utf-8;  name="{}"\r\n\r\n{}\r\n'
    body = "".join(part.format(*field) for field in (FIELDS | {"api_key": KEY}).items()) + "--b--"
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert keyed.client.post("/translate", content=body, headers=headers).status_code == 200


def test_a_body_without_a_key_is_not_parsed(keyed):
    assert "API key" in keyed.client.post("/translate", content="q=%ff").json()["error"]


def test_slow_clients_without_a_key_keep_nobody_out(keyed):
    with ExitStack() as stack:
        oldest, *_ = (
            stack.enter_context(sending(keyed, b"q", "/translate", PROMISE))
            for _ in range(KEYLESS_REQUESTS + 1)
        )
        assert oldest.recv(99).startswith(b"HTTP/1.1 429")
        assert keyed.client.post("/translate", json=FIELDS | {"api_key": KEY}).status_code == 200
        assert keyed.post("1", headers={"Authorization": f"Bearer {KEY}"}).status_code == 200


def test_for_want_of_bytes_the_largest_body_without_a_key_goes(folders):
    flags = "--api-key", "key", "--max-body-mb", 2, "--max-document-mb", 1  # So 6 MB for all.
    with start(folders["t5"], *flags) as server, ExitStack() as stack:
        first, largest, *later = (
            stack.enter_context(
                sending(server, b"q" * size, "/translate", "Content-Length: 2000000")
            )
            for size in (1_500_000, 1_900_000, 1_500_000, 1_500_000)
        )
        assert largest.recv(99).startswith(b"HTTP/1.1 429")
        for connection in (first, *later):
            connection.sendall(b"q" * 500_000)
            assert connection.recv(99).startswith(b"HTTP/1.1 400")  # It is whole, and has no key.


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (b"A: " + b"a" * 60_000 + b"\r\n\r\n", 200),
        (b"A: " + b"a" * 70_000 + b"\r\n\r\n", 431),
        (b"A: a\r\n" * 20_000, 431),
        (b"A: " + b"a" * 70_000, 431),
    ],
    ids=["large", "too large", "too many", "endless"],
)
def test_headers_have_a_limit(keyed, headers, status):
    with connected(keyed) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\n")
        # Meanwhile the server accepts the connection, and then reads that line alone.
        assert [keyed.status("/healthz") for _ in range(3)] == [200] * 3
        connection.sendall(headers)
        assert connection.recv(99).startswith(b"HTTP/1.1 %d" % status)


@pytest.mark.parametrize(("length", "status"), [(10**6, 200), (2**20, 400)])
def test_a_query_string_may_have_a_megabyte(keyed, length, status):
    target = f"/v2/translate?auth_key={quote(KEY)}&target_lang=de&text={'1' * length}"
    with connected(keyed) as connection:
        connection.sendall(f"GET {target} HTTP/1.1\r\n".encode() + b"\r\n" * (status == 200))
        assert connection.recv(99).startswith(b"HTTP/1.1 %d" % status)


def test_a_head_has_a_time_limit_but_an_idle_connection_is_kept(keyed):
    whole, half = b"GET /healthz HTTP/1.1\r\n\r\n", b"GET /healthz HTTP/1.1\r\nA"
    with ExitStack() as stack:
        idle, silent, slow, later = (stack.enter_context(connected(keyed)) for _ in range(4))
        for connection in (idle, later):
            connection.sendall(whole)
            received = b""
            while not received.endswith(b"}"):
                received += connection.recv(999)
        slow.sendall(half)
        later.sendall(half)
        assert [connection.recv(99) for connection in (silent, slow, later)] == [b""] * 3
        idle.sendall(whole)
        assert idle.recv(99).startswith(b"HTTP/1.1 200")


@given(st.lists(st.sampled_from(["a", "=", "&", "+", "%", "%41", "%C3%A9", "é", "4"])).map("".join))
def test_a_form_in_chunks_is_what_the_standard_library_reads(form):
    def in_chunks():
        steps = bodies.decode_form(form.encode(), 100)
        while True:
            try:
                next(steps)
            except StopIteration as end:
                return {name: [v] if isinstance(v, str) else v for name, v in end.value.items()}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bodies, "CHUNK", 4)
        try:
            expected = parse_qs(form, keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            with pytest.raises(TranslationError, match="UTF-8"):
                in_chunks()
        else:
            assert in_chunks() == expected
