"""Google's own client, unchanged, against a live server."""

import json

import pytest

from tests.support.server import wait_until

pytestmark = pytest.mark.clients

TEXT, FRENCH = "Where is the station?", "Où est la gare ?"
ROOT = "/language/translate/v2"


def client_of(server, key="secret"):
    from google.auth.api_key import Credentials
    from google.cloud import translate_v2

    options = {"api_endpoint": server.url}
    return translate_v2.Client(credentials=Credentials(key), client_options=options)


def test_it_translates_and_reports_a_source_only_if_that_was_detected(cloud):
    client = client_of(cloud)
    assert client.translate(TEXT, "de", source_language="en", format_="text", model="nmt") == {
        "input": TEXT,
        "translatedText": cloud.native(TEXT),
    }
    found = client.translate([TEXT, FRENCH, ""], "de", format_="text")
    assert [one["detectedSourceLanguage"] for one in found] == ["en", "fr", "en"]
    assert [one["translatedText"] for one in found[1:]] == [cloud.native(FRENCH, source="fr"), ""]


def test_html_is_the_default(cloud):
    found = client_of(cloud).translate(f"<p>{TEXT}</p>1 & 2", "de", source_language="en")
    assert found["translatedText"] == f"<p>{cloud.native(TEXT)}</p>1 & 2"
    assert "&amp;" in client_of(cloud).translate("Tom & Ann are here.", "de")["translatedText"]


def test_it_detects_and_lists_languages(cloud):
    client = client_of(cloud)
    found = client.detect_language([TEXT, FRENCH, "1"])
    assert [one["language"] for one in found] == ["en", "fr", "und"]
    assert 0.5 < found[0]["confidence"] <= 1
    assert {"language": "de", "name": "allemand"} in client.get_languages("fr")
    assert {"language": "de"} in cloud.client.get(f"{ROOT}/languages?key=secret").json()["data"][
        "languages"
    ]


def test_a_query_string_works_and_stays_out_of_the_log(cloud):
    query = {
        "q": [TEXT, "Baba."],
        "source": "en",
        "target": "de",
        "format": "text",
        "key": "secret",
    }
    expected = [{"translatedText": cloud.native(text)} for text in query["q"]]
    assert cloud.client.get(f"{ROOT}/", params=query).json() == {"data": {"translations": expected}}
    assert cloud.client.post(ROOT, data=query).json() == {"data": {"translations": expected}}
    wait_until(lambda: f'"{ROOT}/"' in cloud.log)
    assert "secret" not in cloud.log
    assert "station" not in cloud.log


def test_warnings_come_in_the_header(cloud):
    response = cloud.client.post(ROOT, json={"q": "Baba.", "target": "de", "key": "secret"})
    assert json.loads(response.headers["x-translation-warnings"])[0]["code"] == "source_uncertain"


@pytest.mark.parametrize(
    ("key", "arguments", "status", "cause"),
    [
        ("wrong", {}, 403, "key"),
        ("small-key", {"values": 9 * TEXT}, 403, "characters left"),
        ("secret", {"target_language": "zh-TW"}, 400, "zh-Hant is not served"),
        ("secret", {"customization_ids": ["1"]}, 400, "leave out cid"),
        ("secret", {"model": "projects/1/models/2"}, 400, "is not loaded"),
    ],
)
def test_a_refusal_is_understood_and_not_sent_again(cloud, key, arguments, status, cause):
    from google.api_core.exceptions import ClientError

    before = cloud.metric("requests_total", route=ROOT)
    with pytest.raises(ClientError, match=cause) as refused:
        client_of(cloud, key).translate(**{"values": TEXT, "target_language": "de"} | arguments)
    assert refused.value.code == status
    assert wait_until(lambda: cloud.metric("requests_total", route=ROOT) - before) == 1
