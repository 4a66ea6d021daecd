"""Keys, rate limits, CORS, proxies and the log."""

import json
import re

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.server import LiveServer, wait_until

ORIGIN = "https://app.test"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def guarded(folders, tmp_path_factory):
    file = tmp_path_factory.mktemp("keys") / "keys.txt"
    file.write_text("# Team A\r\nfile-key\r\n\r\n limited-key \r\nlogged-key", "utf-8-sig")
    flags = ["--api-key-file", file, "--rate-limit", "5/hour", "--cors-origin", ORIGIN]
    variables = {"DRAGOMAN_API_KEY": "first-key,second-key", "DRAGOMAN_ROOT_PATH": "/mt"}
    with LiveServer(folders["t5"], "--device", "cpu", *flags, env=variables) as server:
        yield server


@pytest.mark.parametrize("route", ["/v1/models", "/v1/languages"])
@pytest.mark.parametrize("key", ["first-key", "second-key", "file-key"])
def test_every_key_opens(guarded, route, key):
    assert guarded.client.get(route, headers=bearer(key)).status_code == 200


@pytest.mark.parametrize(
    "header", [None, "Bearer", "Bearer first", "Basic first-key", "Bearer # Team A", b"Bearer \xff"]
)
def test_nothing_else_does(guarded, header):
    headers = {"Authorization": header} if header else {}
    for response in (
        guarded.post("Baba.", headers=headers),
        guarded.post("Baba.", "/v1/translate/stream", headers),
        guarded.client.get("/v1/models", headers=headers),
        guarded.client.get("/v1/languages", headers=headers),
    ):
        assert (response.status_code, response.json()["code"]) == (401, "unauthorized")
        assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("route", ["/healthz", "/readyz", "/metrics", "/openapi.json", "/docs"])
def test_operators_need_no_key(guarded, route):
    assert guarded.status(route) == 200


def test_a_server_without_keys_ignores_one(server):
    assert server.post("Baba.", headers=bearer("any")).status_code == 200


def test_a_server_with_keys_leaves_origins_and_hosts_to_them(guarded):
    headers = bearer("first-key") | {"Origin": "https://other.test", "Host": "other.test"}
    assert guarded.client.get("/v1/models", headers=headers).status_code == 200


def test_only_a_scraper_with_a_key_sees_the_keys_names(stored):
    def scrape(headers):
        response = httpx.get(f"{stored.url}/metrics", headers=headers)
        families = text_string_to_metric_families(response.raise_for_status().text)
        samples = [sample for family in families for sample in family.samples]
        assert "dragoman_requests_total" in {sample.name for sample in samples}
        return {sample.labels["key"] for sample in samples if "key" in sample.labels}

    stored.translate("Baba.")
    assert scrape({}) == scrape(bearer("wrong-key")) == set()
    assert "docs" in scrape(bearer("support-key"))


def test_keys_do_not_share_the_cache(guarded):
    usages = [
        guarded.translate("Dibo baba.", format="raw", headers=bearer(key))["usage"]
        for key in ("first-key", "second-key", "first-key")
    ]
    assert [usage["cached_input_tokens"] > 0 for usage in usages] == [False, False, True]


def test_each_key_has_its_own_rate_limit(guarded):
    responses = [guarded.post("Baba.", headers=bearer("limited-key")) for _ in range(6)]
    assert [response.status_code for response in responses] == [200] * 5 + [429]
    assert 3500 < int(responses[-1].headers["retry-after"]) <= 3600
    assert guarded.post("Baba.", headers=bearer("file-key")).status_code == 200


def test_cors_is_only_for_the_listed_origins(guarded, server):
    def allowed(target, origin):
        asked = {
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization,content-type",
        }
        response = target.client.options("/v1/translate", headers={"Origin": origin} | asked)
        return response.is_success and response.headers["access-control-allow-origin"] == origin

    assert allowed(guarded, ORIGIN)
    assert not allowed(guarded, "https://other.test")
    assert not allowed(server, ORIGIN)


def test_docs_load_from_this_server_under_its_root_path(guarded):
    addresses = re.findall(
        r"""(?:src=|href=|url: )["']([^"']+)""", guarded.client.get("/docs").text
    )
    assert len(addresses) >= 3
    for address in addresses:
        assert address.startswith("/mt/")
        assert guarded.status(address.removeprefix("/mt")) == 200
    assert guarded.client.get("/openapi.json").json()["servers"] == [{"url": "/mt"}]


def test_the_log_is_json_with_request_ids_and_without_text_or_keys(guarded):
    guarded.post("Secret words.", target="secret", headers=bearer("wrong-key"))
    guarded.post("Secret words.", target="secret", headers=bearer("logged-key"))
    guarded.client.get("/secret?text=secret")
    odd = guarded.client.get("/healthz", headers={"X-Request-ID": 'a" secret'})
    assert re.fullmatch("[0-9a-f]{16}", odd.headers["x-request-id"])
    headers = bearer("logged-key") | {"X-Request-ID": "trace-1"}
    assert (
        guarded.post("Secret.", "/v1/translate?secret", headers).headers["x-request-id"]
        == "trace-1"
    )
    wait_until(lambda: "trace-1" in guarded.log)
    *_, last = map(json.loads, guarded.log.splitlines())
    assert {
        "request_id": "trace-1",
        "route": "/v1/translate",
        "status": 200,
    }.items() <= last.items()
    assert not re.search("(?i)secret|-key", guarded.log + guarded.client.get("/metrics").text)
