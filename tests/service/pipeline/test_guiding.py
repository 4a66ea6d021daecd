"""Requests that steer the search."""

import json

import pytest

from tests.support.server import PAIR

RAW = {"format": "raw", "max_new_tokens": 6}


def token_ids(server, **fields):
    events = server.stream("Baba dibo.", tokens=True, **RAW, **fields)
    return [data["id"] for name, data in events if name == "token"]


@pytest.mark.parametrize("search", [{"beam_size": 1}, {"beam_size": 3}, {"temperature": 1}])
def test_logit_bias_forces_a_token(server, search):
    assert token_ids(server, logit_bias={"20": 100}, **search) == [20] * 6


@pytest.mark.parametrize("search", [{"beam_size": 1}, {"temperature": 100, "seed": 1}])
def test_logit_bias_bans_tokens(server, search):
    usual = token_ids(server, **search)
    others = token_ids(server, logit_bias=dict.fromkeys(usual, -100), **search)
    assert others
    assert not set(others) & set(usual)


@pytest.mark.parametrize(
    ("bias", "cause"),
    [
        ({"999999": 1}, "are from 0 to"),
        ({"-1": 1}, "a token's id"),
        ({"the": 1}, "a token's id"),
        ({"5": 101}, "100"),
        (dict.fromkeys(range(301), 1), "300"),
    ],
)
def test_a_bad_logit_bias_is_refused_with_its_cause(server, bias, cause):
    response = server.post("Baba.", logit_bias=bias)
    assert response.json()["code"] == "invalid_request"
    assert "logit_bias" in response.text
    assert cause in response.text


def test_a_form_takes_logit_bias_as_json(server):
    fields = PAIR | {"logit_bias": json.dumps({"999999": 1})}
    response = server.client.post(
        "/v1/translate/file", data=fields, files={"file": ("a.txt", "Ba.")}
    )
    assert "are from 0 to" in response.text
