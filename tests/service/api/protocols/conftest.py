import pytest

from dragoman.service.registry.catalogue import FALLBACK_MODEL
from tests.support.server import LiveServer

KEYS = """
[main]
key = "secret"

[small]
key = "small-key"
monthly_characters = 50
"""


class Cloud(LiveServer):
    """A server for the cloud APIs' clients, which tells what its native route would answer."""

    def native(self, text, **fields):
        reply = self.translate(text, headers={"Authorization": "Bearer secret"}, **fields)
        return reply["translations"][0]["text"]

    def usage(self, key="secret"):
        used = self.client.get("/v1/usage", headers={"Authorization": f"Bearer {key}"}).json()
        return used["characters"], used["requests"]


@pytest.fixture(scope="session")
def cloud(folders, tmp_path_factory):
    """It has a real model, as a random one loops, and a stream cannot take a loop back."""
    keys = tmp_path_factory.mktemp("cloud") / "keys.toml"
    keys.write_text(KEYS)
    others = [f"--model={folders[name]}" for name in ("marian-fr-en", "t5")]
    flags = ["--keys", keys, "--threads=1", "--cors-origin=https://example.org"]
    with Cloud(FALLBACK_MODEL, *others, *flags) as server:
        yield server


@pytest.fixture(autouse=True)
def _stay_on_loopback(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("GOOGLE_API_USE_CLIENT_CERTIFICATE", "false")
