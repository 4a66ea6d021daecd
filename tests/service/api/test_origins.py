"""A server without keys answers its own pages and ordinary clients, but no other site's pages."""

import pytest
from fastapi import Request
from pydantic import ValidationError

from dragoman.service.api.origins import SiteGuard, public_url_of
from dragoman.service.errors import TranslationError
from dragoman.service.settings import Settings
from tests.support.server import PAIR

OTHER = "https://other.test"
GLOSSARY = PAIR | {"name": "Planted", "entries": {"baba": "dibo"}}


def request_with(headers, arrived_at="127.0.0.1", root_path=""):
    raw = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
    scope = {"type": "http", "scheme": "http", "path": "/", "root_path": root_path, "headers": raw}
    return Request(scope | {"server": (arrived_at, 8000)})


def is_answered(headers, arrived_at="127.0.0.1", **settings):
    guard, request = SiteGuard(Settings(**settings)), request_with(headers, arrived_at)
    try:
        guard.check_host(request)
        guard.check_origin(request)
    except TranslationError:
        return False
    return True


@pytest.mark.parametrize(
    ("host", "settings", "answered"),
    [
        ("localhost:8000", {}, True),
        ("LOCALHOST.", {}, True),
        ("mt.localhost", {}, True),
        ("127.0.0.2:1", {}, True),
        ("[::1]:8000", {}, True),
        ("", {}, True),
        ("other.test", {}, False),
        ("other.test", {"host": "::1"}, False),
        ("other.test", {"host": "my-laptop"}, False),
        ("my-laptop", {"host": "my-laptop"}, True),
        ("other.test", {"cors_origin": ["*"]}, False),
        ("localhost.other.test", {}, False),
        ("127.0.0.1.other.test", {}, False),
        ("localhost:80@other.test", {}, False),
        ("[", {}, False),
        ("mt.test:8443", {"allow_host": ["mt.test"]}, True),
        ("mt.test", {"allow_host": ["MT.test:8000"]}, True),
        ("mt.test", {"allow_host": ["https://mt.test/"]}, True),
        ("a.mt.test", {"allow_host": ["mt.test"]}, False),
        ("mt.test", {"public_url": "https://mt.test/mt"}, True),
        ("other.test", {"allow_host": ["*"]}, True),
        ("other.test", {"host": "0.0.0.0"}, True),
        ("other.test", {"host": "0.0.0.0", "allow_host": ["mt.test"]}, False),
    ],
)
def test_which_hosts_are_answered(host, settings, answered):
    assert is_answered({"Host": host}, **settings) == answered


def test_a_probe_may_name_the_address_that_it_reached():
    settings = {"host": "0.0.0.0", "allow_host": ["mt.test"]}
    assert is_answered({"Host": "192.0.2.7:8000"}, "192.0.2.7", **settings)


def test_a_proxy_s_header_vouches_for_no_host():
    assert not is_answered({"Host": "other.test", "X-Forwarded-Host": "localhost"})


@pytest.mark.parametrize("name", ["*.mt.test", "two names", "https://"])
def test_a_host_that_could_never_match_is_refused(name):
    with pytest.raises(ValidationError, match="neither"):
        Settings(allow_host=[name])


@pytest.mark.parametrize(
    ("headers", "settings", "answered"),
    [
        ({}, {}, True),
        ({"Sec-Fetch-Mode": "cors"}, {}, True),  # Node's fetch.
        ({"Origin": "http://localhost:8000"}, {}, True),
        ({"Origin": "http://localhost:3000"}, {}, False),
        ({"Origin": "null"}, {}, False),
        ({"Origin": OTHER}, {}, False),
        ({"Origin": OTHER}, {"host": "0.0.0.0"}, False),
        ({"Origin": OTHER}, {"allow_host": ["other.test"]}, False),
        ({"Origin": OTHER}, {"cors_origin": ["http://other.test"]}, False),
        ({"Origin": OTHER, "Sec-Fetch-Site": "cross-site"}, {"cors_origin": [OTHER]}, True),
        ({"Origin": OTHER}, {"cors_origin": ["https://Other.test/"]}, True),
        ({"Origin": OTHER}, {"cors_origin": ["*"]}, True),
        ({"Origin": OTHER, "Sec-Fetch-Site": "same-site"}, {}, False),
        # An image, a frame, a form and a link.
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, {}, False),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, {}, False),
        (
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document", "Origin": OTHER},
            {},
            False,
        ),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, {}, True),
        # Our own page, behind a proxy that has changed Host.
        ({"Origin": "https://mt.test", "Sec-Fetch-Site": "same-origin"}, {}, True),
        ({"Origin": "http://mt.test", "X-Forwarded-Host": "mt.test"}, {}, True),
        ({"Origin": "http://mt.test", "X-Requested-With": "playground"}, {}, True),
        ({"Origin": "http://mt.test"}, {"public_url": "http://mt.test/mt"}, True),
    ],
)
def test_which_pages_are_answered(headers, settings, answered):
    assert is_answered({"Host": "localhost:8000"} | headers, **settings) == answered


@pytest.mark.parametrize(
    ("headers", "remedy"),
    [({"Origin": OTHER}, "--cors-origin"), ({"Host": "other.test"}, "--allow-host")],
)
def test_each_protocol_refuses_in_its_own_shape_and_nothing_is_stored(server, headers, remedy):
    for route, field in [
        ("/v1/glossaries", "detail"),
        ("/v1/jobs", "detail"),
        ("/translate", "error"),
        ("/v2/translate", "message"),
    ]:
        response = server.client.post(route, json=GLOSSARY, headers=headers)
        assert (response.status_code, remedy in response.json()[field]) == (403, True)
    assert server.client.get("/v1/glossaries", headers=headers).json()["code"] == "forbidden"
    assert "Planted" not in server.client.get("/v1/glossaries").text


@pytest.mark.parametrize(
    ("headers", "url"),
    [
        ({}, "http://inner:8000/mt"),
        ({"X-Forwarded-Proto": "https"}, "https://inner:8000/mt"),
        (
            {"X-Forwarded-Proto": "https, http", "X-Forwarded-Host": "a.test, b"},
            "https://a.test/mt",
        ),
        ({"Forwarded": 'for=a; Proto=https;host="a.test:84", proto=http'}, "https://a.test:84/mt"),
        ({"X-Forwarded-Proto": "javascript", "X-Forwarded-Host": "a/b?"}, "http://inner:8000/mt"),
    ],
)
def test_the_public_address_follows_the_proxy_unless_it_is_set(headers, url):
    request = request_with({"Host": "inner:8000"} | headers, root_path="/mt")
    assert public_url_of(request, Settings()) == url
    assert public_url_of(request, Settings(public_url="https://set.test/")) == "https://set.test"
