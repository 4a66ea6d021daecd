"""Downloads, from a hub of our own on the loopback interface."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.converted import convert
from tests.support.firefox import Halfway, drip
from tests.support.server import LiveServer, dragoman, wait_until

COMMITS = {"main": "1" * 40, "old": "2" * 40}


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub, parts = self.server, self.path.partition("?")[0].split("/")
        revision = "old" if {"old", COMMITS["old"]} & set(parts) else "main"
        files = {path.name: path.read_bytes() for path in hub.revisions[revision].iterdir()}
        listing = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in files]
        body = json.dumps(listing).encode() if "tree" in parts else files.get(parts[-1], b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMITS[revision])
        self.end_headers()
        return body

    def do_GET(self):
        if self.server.failing and self.path.endswith(self.server.failing):
            self.send_error(400)
        elif self.server.dripping and self.path.endswith(self.server.dripping[0]):
            self.server.dripping.pop(0)
            drip(self, self.do_HEAD())
        elif self.server.halfway and self.path.endswith(".safetensors"):
            self.server.halfway.send(self, self.do_HEAD())
        else:
            self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(folders, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.revisions, server.failing = {"main": folders["t5"], "old": folders["marian"]}, False
        server.dripping, server.halfway = [], None
        server.variables = variables = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "cache"),
        }
        server.run = lambda *arguments: dragoman(*arguments, "--model", "team/model", **variables)
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_an_interrupted_download_is_no_model_and_can_be_finished(hub, folders, tmp_path):
    output, offline = tmp_path / "model", ["translate", "--to", "de", "Baba.", "--offline"]
    hub.failing = "model.safetensors"
    assert hub.run("download")[0] == hub.run("download", "--output", output)[0] == 1
    assert "is not on disk" in hub.run(*offline)[2]
    assert [path.name for path in output.iterdir()] == [".partial"]

    hub.failing = False
    assert hub.run("download")[0] == hub.run("download", "--output", output)[0] == 0
    assert hub.run(*offline)[0] == 0
    assert {"config.json", "model.safetensors"} < {path.name for path in output.iterdir()}
    assert all(
        path.read_bytes() == (folders["t5"] / path.name).read_bytes() for path in output.iterdir()
    )


@pytest.mark.slow
def test_a_sharded_model_counts_as_downloaded_only_with_all_its_shards(hub, folders):
    hub.revisions["main"], offline = (
        folders["nllb"],
        ["translate", "--from=en", "--to=de", "Baba.", "--offline"],
    )
    hub.failing = max(path.name for path in folders["nllb"].glob("model-*.safetensors"))
    assert hub.run("download")[0] == 1
    assert "is not on disk" in hub.run(*offline)[2]
    hub.failing = False
    assert hub.run("download")[0] == hub.run(*offline)[0] == 0


@pytest.mark.slow
def test_a_dripping_download_is_abandoned_and_tried_again(hub, folders):
    # Each chunk takes a second by this clock, so only the chunks' sizes decide.
    script = (
        "import itertools, types; from dragoman.model import hub, pace; "
        "pace.time = types.SimpleNamespace(monotonic=itertools.count().__next__); "
        "print(hub.Hub().download('team/model'))"
    )

    def download(drips):
        hub.dripping = ["model.safetensors"] * drips
        command, variables = [sys.executable, "-c", script], os.environ | hub.variables
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)

    assert "could not be downloaded (it came at less than 4 kB a second)" in download(2).stderr
    weights = Path(download(1).stdout.strip(), "model.safetensors")
    assert (weights.read_bytes(), hub.dripping) == ((folders["t5"] / weights.name).read_bytes(), [])


def test_a_pair_is_served_by_the_catalogue_s_checkpoint(hub, folders):
    hub.revisions["main"] = folders["tagged-marian"]
    arguments = "translate", "--pair=en:zh", "--from=en", "--to=zh", "Baba."
    assert dragoman(*arguments, **hub.variables)[0] == 0
    cached = Path(hub.variables["HF_HOME"]).glob("hub/models--*")
    assert [path.name for path in cached] == ["models--Helsinki-NLP--opus-mt-en-zh"]


def test_a_revision_is_pinned_and_another_model_is_not_overwritten(hub, tmp_path):
    output = tmp_path / "model"
    assert hub.run("download", "--revision", "old", "--output", output)[0] == 0
    assert "already holds another model" in hub.run("download", "--output", output)[2]
    assert json.loads((output / "config.json").read_text())["model_type"] == "marian"


@pytest.mark.slow
def test_a_cached_model_without_its_tokenizer_is_completed(hub):
    status, folder, _ = hub.run("download")
    for name in ("spiece.model", "tokenizer.json"):
        Path(folder.strip(), name).unlink(missing_ok=True)
    arguments = "translate", "--to=de", "--from=en", "Baba."
    assert "is missing" in hub.run(*arguments, "--offline")[2]
    assert (status, hub.run(*arguments)[0]) == (0, 0)


@pytest.mark.slow
def test_a_language_that_firefox_lacks_comes_from_the_hub_at_its_first_use(hub, folders, tmp_path):
    hub.revisions["main"] = folders["tagged-marian"]
    (tmp_path / "models.json").write_text('{"baseUrl": "files", "models": {}}')
    arguments = "--languages=zh", f"--firefox-url={tmp_path}/models.json", "--from=en", "--to=zh"
    assert dragoman("translate", *arguments, "Baba.", **hub.variables)[0] == 0
    cached = Path(hub.variables["HF_HOME"]).glob("hub/models--*")
    assert [path.name for path in cached] == ["models--Helsinki-NLP--opus-mt-en-zh"]


@pytest.mark.slow
def test_a_server_tells_how_far_the_weights_have_come(hub, folders, tmp_path):
    hub.revisions["main"] = folder = folders["tagged-marian"]
    size = (folder / "model.safetensors").stat().st_size
    (tmp_path / "models.json").write_text('{"baseUrl": "files", "models": {}}')
    flags = "--languages=zh", f"--firefox-url={tmp_path}/models.json", "--model-timeout=1"

    def downloads():
        models = server.client.get("/v1/models").json()["models"]
        return [model["download"] for model in models if "download" in model]

    with LiveServer(None, *flags, "--threads=1", env=hub.variables) as server:
        with Halfway() as hub.halfway:
            assert server.post("Baba.", target="zh").status_code == 503
            wait_until(lambda: downloads() == [{"bytes_done": size // 2, "bytes": size}])
        wait_until(lambda: server.post("Baba.", target="zh").status_code == 200)
        assert downloads() == []


@pytest.mark.slow
def test_ctranslate2s_folder_is_downloaded_and_then_found_offline(hub, folders, tmp_path):
    hub.revisions["main"] = converted = convert(folders["marian"], tmp_path / "converted")
    assert hub.run("download")[0] == hub.run("download", "--output", tmp_path / "copy")[0] == 0
    assert sorted(os.listdir(tmp_path / "copy")) == sorted(os.listdir(converted))  # noqa: PTH208
    assert hub.run("translate", "--to", "de", "Baba.", "--offline")[0] == 0
