"""No input gives a 500."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.server import LiveServer


@pytest.mark.parametrize("route", ["/v1/translate", "/v1/translate/stream"])
@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b"[]", 400),
        (b'{"target": "de", "text": "cut', 400),
        (b'{"target": "de", "text": "\xff"}', 400),
        (rb'{"target": "de", "text": "lone \ud800 half"}', 400),
        (rb'{"target": "de", "text": "a", "\ud800": 1}', 400),
        (rb'{"target": "de\u0000", "text": "a"}', 400),
        (b'{"target": "de", "text": "a", "length_penalty": NaN}', 400),
        (b'{"target": "de", "text": "a", "repetition_penalty": 1e999}', 400),
        (b'{"target": "de", "text": "a", "beam_size": 1' + b"0" * 5000 + b"}", 400),
        (b'{"target": "de", "text": ' + b"[" * 5000 + b"]" * 5000 + b"}", 400),
        (b'{"target": "de", "text": [' + b"[]," * 10**6 + b"[]]}", 413),
        (b'{"target": "de", "text": [' + b'"",' * 10**6 + b'""]}', 413),
        (b'{"target": "de", "text": "' + rb"[{,\"\\" * 10**4 + b'"}', 200),
        (rb'{"target": "de", "text": "a\u0000b"}', 200),
        (b'{"target": "de", "text": "</s> <pad> <unk> <extra_id_0>"}', 200),
        (
            b'{"target": "de", "text": "Baba.", "length_penalty": -10, "no_repeat_ngram_size": 1}',
            200,
        ),
        (b'\xef\xbb\xbf{"target": "de", "text": []}', 200),
    ],
    ids=lambda value: value[:60].decode("latin-1") if isinstance(value, bytes) else value,
)
def test_awkward_bodies(server, route, body, status):
    response = server.client.post(route, content=body)
    assert response.status_code == status
    assert "event: error" not in response.text


@settings(max_examples=150)
@given(
    st.text(), st.from_regex(r"[a-z]{1,8}([-_][a-zA-Z0-9]{1,8}){0,4}", fullmatch=True) | st.text()
)
def test_any_text_and_tag(server, text, tag):
    assert server.post(text, max_new_tokens=4).status_code == 200
    assert server.post("Baba.", source=tag, target=tag).status_code in (200, 400)


@pytest.mark.slow
def test_schemathesis_finds_nothing(folders, tmp_path):
    # A schema cannot say which languages are served, so a valid body may still be refused.
    options = "--seed 1 --max-examples 150 --checks all --exclude-checks positive_data_acceptance"
    # The other protocols convert types and ignore fields, as their clients expect.
    for protocol in ("LibreTranslate", "DeepL", "OpenAI", "Google", "Azure", "DeepLX"):
        options += f" --exclude-tag {protocol}"
    program = Path(sys.executable).with_name("schemathesis")
    with LiveServer(folders["t5"], "--api-key", "key", "--device", "cpu") as server:
        command = [program, "run", f"{server.url}/openapi.json", "-H", "Authorization: Bearer key"]
        ran = subprocess.run(
            [*command, *options.split()], cwd=tmp_path, capture_output=True, text=True, check=False
        )
    assert ran.returncode == 0, ran.stdout
