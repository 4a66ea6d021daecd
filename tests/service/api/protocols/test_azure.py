"""Azure's own client, unchanged, against a live server."""

import pytest
from azure.ai.translation.text import TextTranslationClient
from azure.core.credentials import AzureKeyCredential
from azure.core.exceptions import HttpResponseError

from tests.support.server import wait_until

pytestmark = pytest.mark.clients

TEXT, FRENCH = "Where is the station?", "Où est la gare ?"
KEY = {"Ocp-Apim-Subscription-Key": "secret"}


def client_of(server, key="secret"):
    credential = AzureKeyCredential(key)
    return TextTranslationClient(
        endpoint=f"{server.url}/azure", credential=credential, region="local"
    )


def test_several_targets_are_one_request_that_counts_each(cloud):
    characters, requests = cloud.usage()
    english, french = client_of(cloud).translate([TEXT, FRENCH], to_language=["de", "fr"])
    assert cloud.usage() == (characters + 2 * len(TEXT + FRENCH), requests + 1)
    assert [one.detected_language.language for one in (english, french)] == ["en", "fr"]
    assert [(one.to, one.text) for one in english.translations] == [
        (target, cloud.native(TEXT, target=target)) for target in ("de", "fr")
    ]
    assert [one.text for one in french.translations] == [cloud.native(FRENCH, source="fr"), FRENCH]


def test_nothing_is_counted_if_a_later_target_fails(cloud):
    """The German text passes into German, and only then turns out to have no way into French."""
    before = cloud.usage()
    with pytest.raises(HttpResponseError, match="de to fr is not served"):
        client_of(cloud).translate(["Wo ist der Bahnhof, bitte?"], to_language=["de", "fr"])
    assert cloud.usage() == before


def test_html_and_a_given_source(cloud):
    page = f"<p>{TEXT}</p>"
    arguments = {"to_language": ["de"], "from_language": "en", "text_type": "html"}
    [found] = client_of(cloud).translate([page], **arguments)
    assert found.as_dict() == {
        "translations": [{"text": cloud.native(page, format="html"), "to": "de"}]
    }


def test_other_clients_capitalise_text_and_put_the_key_into_the_query(cloud):
    query = "api-version=3.0&from=&to=de,fr&Subscription-Key=secret"
    [found] = cloud.client.post(f"/azure/translate?{query}", json=[{"Text": TEXT}]).json()
    assert [one["text"] for one in found["translations"]] == [
        cloud.native(TEXT, target=target) for target in ("de", "fr")
    ]
    assert "secret" not in cloud.log


def test_it_detects_and_lists_languages(cloud):
    german = client_of(cloud).get_supported_languages(scope="translation").translation["de"]
    assert (german.name, german.native_name, german.dir) == ("German", "Deutsch", "ltr")
    body = [{"text": FRENCH}, {"text": "駅はどこですか。"}]
    found = cloud.client.post("/azure/detect?api-version=3.0", json=body, headers=KEY).json()
    assert [(one["language"], one["isTranslationSupported"]) for one in found] == [
        ("fr", True),
        ("ja", False),
    ]


@pytest.mark.parametrize(
    ("key", "arguments", "code", "cause"),
    [
        ("wrong", {}, 401000, "key"),
        ("small-key", {"to_language": ["de", "fr", "de"]}, 403001, "needs at least 63"),
        ("secret", {"to_language": ["de", "ja"]}, 400019, "ja is not served"),
        ("secret", {"include_alignment": True}, 400000, "includeAlignment is not offered"),
        ("secret", {"profanity_action": "Marked"}, 400000, "profanityAction is not offered"),
        ("secret", {"category": "legal"}, 400002, "is not loaded"),
        ("secret", {"body": ["a"] * 5001, "to_language": ["de", "fr"]}, 413000, "10000 texts"),
    ],
)
def test_a_refusal_is_understood_and_not_sent_again(cloud, key, arguments, code, cause):
    before = cloud.metric("requests_total", route="/azure/translate")
    with pytest.raises(HttpResponseError, match=cause) as refused:
        client_of(cloud, key).translate(**{"body": [TEXT], "to_language": ["de"]} | arguments)
    assert (refused.value.error.code, refused.value.status_code) == (code, code // 1000)
    assert (
        wait_until(lambda: cloud.metric("requests_total", route="/azure/translate") - before) == 1
    )


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("translate?api-version=2026-06-06", {"inputs": []}, "api-version must be 3.0"),
        ("translate?to=de", [TEXT], "must be a list of objects"),
        ("translate?to=de", [{"text": None}], "must be a list of objects"),
        ("translate?To=de&ProfanityAction=Marked", [{"text": TEXT}], "profanityAction is not"),
        ("translate?to=de", [{"text": "<mstrans:dictionary>"}], "dictionary is not offered"),
        ("translate", [{"text": TEXT}], "to is missing"),
        ("transliterate", [], "we offer translate, detect and languages"),
    ],
)
def test_a_wrong_request_is_told_its_cause(cloud, path, body, cause):
    error = cloud.client.post(f"/azure/{path}", json=body, headers=KEY).json()["error"]
    assert (error["code"], cause in error["message"]) == (400000, True)


def test_a_page_of_an_allowed_origin_may_send_the_client_s_headers(cloud):
    wanted = "ocp-apim-subscription-key,x-ms-client-request-id"
    headers = {"Origin": "https://example.org", "Access-Control-Request-Method": "POST"}
    headers["Access-Control-Request-Headers"] = wanted
    response = cloud.client.options("/azure/translate", headers=headers)
    assert (response.status_code, response.headers["access-control-allow-headers"]) == (200, wanted)
