"""DeepLX has no client of its own, so these speak plain HTTP."""

import pytest

from tests.support.server import wait_until

pytestmark = pytest.mark.clients

TEXT = "Where is the station?"
BODY = {"text": TEXT, "source_lang": "auto", "target_lang": "DE"}


@pytest.mark.parametrize(
    "key",
    [
        {"params": {"token": "secret"}},
        {"headers": {"Authorization": "Bearer secret"}},
        {"headers": {"Authorization": "DeepL-Auth-Key secret"}},
    ],
)
def test_it_translates_with_the_key_in_any_place(cloud, key):
    reply = cloud.client.post("/deeplx/translate", json=BODY, **key).json()
    assert reply.pop("id") > 0
    assert reply == {
        "code": 200,
        "data": cloud.native(TEXT),
        "alternatives": [],
        "source_lang": "EN",
        "target_lang": "DE",
        "method": "Free",
    }
    wait_until(lambda: '"/deeplx/translate"' in cloud.log)
    assert "secret" not in cloud.log


def test_tags_are_handled(cloud):
    page = f"<p>{TEXT}</p>"
    body = BODY | {"text": page, "source_lang": "", "tag_handling": "html"}
    reply = cloud.client.post("/deeplx/translate?token=secret", json=body).json()
    assert reply["data"] == cloud.native(page, format="html")


@pytest.mark.parametrize(
    ("path", "fields", "status", "cause"),
    [
        ("translate?token=wrong", {}, 401, "key"),
        ("translate?token=secret", {"target_lang": "JA"}, 400, "ja is not served"),
        ("translate?token=secret", {"text": None}, 400, "text is missing"),
        ("translate?token=small-key", {"text": 9 * TEXT}, 429, "characters left"),
        ("v2/translate?token=secret", {}, 400, "we offer POST /deeplx/translate"),
    ],
)
def test_errors_have_its_shape(cloud, path, fields, status, cause):
    response = cloud.client.post(f"/deeplx/{path}", json=BODY | fields)
    assert [*response.json()] == ["code", "message"]
    assert response.status_code == response.json()["code"] == status
    assert cause in response.json()["message"]
