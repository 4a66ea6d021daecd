"""Translated files that wait for their download, on a disk that is full or not writable."""

import errno
import subprocess
from pathlib import Path

import pytest

from dragoman.service.library import TranslationError
from dragoman.service.settings import Settings
from dragoman.service.store.downloads import Downloads
from tests.support.command import WITH_FILE_SIZE
from tests.support.server import COMMAND, PAIR, LiveServer


@pytest.mark.slow
def test_a_server_that_cannot_write_an_upload_serves_all_but_downloads(folders):
    file = {"file": ("a.html", "<hr>" * 20_000)}
    with LiveServer(
        folders["t5"], "--device", "cpu", command=[*WITH_FILE_SIZE, "64", *COMMAND]
    ) as server:
        assert (
            server.client.post("/v1/translate/file", data=PAIR, files=file).text == "<hr>" * 20_000
        )
        refused = server.client.post("/translate_file", data=PAIR, files=file)
        assert (refused.status_code, "--files-dir" in refused.json()["error"]) == (503, True)
        assert server.status(f"/download_file/{'0' * 32}/a.txt") == 404


def test_a_limit_that_leaves_no_room_for_the_counters_is_named(folders):
    command = [*WITH_FILE_SIZE, "0", *COMMAND, "serve", "--model", folders["t5"], "--port", "0"]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ran.returncode, "raise ulimit -f" in ran.stderr, ran.stderr.count("\n")) == (1, True, 1)


def test_a_full_disk_leaves_no_part_of_a_download(tmp_path, monkeypatch):
    def fill_up(path, content):
        path.write_text("part")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(TranslationError, match=r"disk .* is full") as refused:
        Downloads(Settings(files_dir=tmp_path)).put(b"whole")
    assert (refused.value.code, list(tmp_path.iterdir())) == ("overloaded", [])
