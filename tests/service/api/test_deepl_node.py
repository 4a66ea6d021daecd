import json
import subprocess
from pathlib import Path

import pytest

from tests.support.server import LiveServer


@pytest.mark.clients
def test_glossaries_and_documents(folders, tmp_path):
    script = Path(__file__).parents[2] / "clients/deepl_stored.mjs"
    with LiveServer(folders["marian"], "--api-key=secret") as server:
        printed = subprocess.check_output(["node", script, server.url, "secret", tmp_path])
    assert json.loads(printed) == {
        "plain": ["Größen", True, 1, "Zug & Bahn"],
        "entries": {"dibo": "Zug & Bahn"},
        "isListed": True,
        "hasPair": True,
        "merged": {"fulo": "Haus", "baba": "Baum"},
        "replaced": "Hof",
        "renamed": "b",
        "pairsLeft": 0,
        "document": [4, "<p>Zug &amp; Bahn</p>"],
        "deleted": "GlossaryNotFoundError",
    }
