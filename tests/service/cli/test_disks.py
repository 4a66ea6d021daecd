"""A disk that is full or not writable, and two runs on one output: nothing is lost."""

import asyncio
import errno
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from dragoman.model.storage import locked
from dragoman.service.cli.files import FileRun
from dragoman.service.cli.planning import Plan, Task
from dragoman.service.errors import TranslationError
from dragoman.service.formats.updating import UpdateRules
from dragoman.service.schema.requests import Options
from dragoman.service.schema.results import Counts, FileReply
from dragoman.service.settings import Settings
from dragoman.service.store.downloads import Downloads
from tests.support.checkpoints import sentences
from tests.support.server import COMMAND, PAIR, LiveServer, dragoman

# No file may grow beyond so many blocks, which also holds for root.
WITH_FILE_SIZE = ["bash", "-c", 'ulimit -f "$0"; exec "$@"']


@pytest.mark.slow
def test_a_server_with_nothing_writable_serves_all_but_downloads(folders):
    file = {"file": ("a.html", "<hr>" * 9000)}
    with LiveServer(
        folders["t5"], "--device", "cpu", command=[*WITH_FILE_SIZE, "0", *COMMAND]
    ) as server:
        assert server.client.post("/v1/translate/file", data=PAIR, files=file).text == "<hr>" * 9000
        refused = server.client.post("/translate_file", data=PAIR, files=file)
        assert (refused.status_code, "--files-dir" in refused.json()["error"]) == (503, True)
        assert server.status(f"/download_file/{'0' * 32}/a.txt") == 404


def test_a_full_disk_leaves_no_part_of_a_download(tmp_path, monkeypatch):
    def fill_up(path, content):
        path.write_text("part")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(TranslationError, match=r"disk .* is full") as refused:
        Downloads(Settings(files_dir=tmp_path)).put(b"whole")
    assert (refused.value.code, list(tmp_path.iterdir())) == ("overloaded", [])


def test_a_failed_write_keeps_the_existing_translation(server, tmp_path):
    (tmp_path / "a.json").write_text(f'{{"old": "1", "new": "{"1" * 2000}"}}')
    (tmp_path / "a.de.json").write_text('{"old": "Mine"}')
    arguments = ["translate", "--to", "de", "--file", tmp_path / "a.json", "--server", server.url]
    ran = subprocess.run(
        [*WITH_FILE_SIZE, "1", *COMMAND, *arguments], capture_output=True, text=True, check=False
    )
    assert (ran.returncode, ran.stderr) == (1, f"dragoman: {tmp_path}/a.de.json: File too large.\n")
    assert (tmp_path / "a.de.json").read_text() == '{"old": "Mine"}'
    assert len(list(tmp_path.iterdir())) == 2


def test_two_runs_on_one_output_both_succeed(server, tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(60):
        (tmp_path / f"in/{number}.json").write_text(f'["{number}"]')
    command = [
        *COMMAND,
        "translate",
        "--to",
        "de",
        "--file",
        tmp_path / "in",
        "--server",
        server.url,
    ]
    runs = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    written = {path.name: path.read_text() for path in (tmp_path / "in.de").glob("[!.]*")}
    assert written == {f"{number}.json": f'["{number}"]' for number in range(60)}


@pytest.mark.parametrize(("name", "expected"), [("a.txt", b"Mine"), ("a.json", b"Mine, and more")])
def test_what_is_written_during_a_translation_stays(tmp_path, name, expected):
    source, output = tmp_path / name, tmp_path / "output"

    class SlowerThanAPerson:
        async def translate_file(self, file, options, on_progress):
            output.write_bytes(b"Mine")
            content = (file.existing or b"") + b", and more"
            return FileReply(content=content, warnings=[], record=None, counts=Counts(), review=[])

    source.touch()
    plan = Plan([Task(source, output, Options(target="de"))], [])
    asyncio.run(FileRun(plan, UpdateRules(), None).translate(SlowerThanAPerson()))
    assert output.read_bytes() == expected


@pytest.mark.slow
def test_a_second_run_may_not_train_into_a_folder(tmp_path):
    data, output = tmp_path / "pairs.tsv", tmp_path / "model"
    data.write_text("".join(f"{text}\t{text}!\n" for text in sentences(20)))
    output.mkdir()
    with locked(output):
        status, _, errors = dragoman(
            "train", "--data", data, "--from", "en", "--to", "de", "--output", output
        )
    assert (status, "Another run is writing" in errors) == (1, True), errors
    assert not list(output.iterdir())


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_weights_that_are_not_finite_get_one_line(folders, tmp_path, value):
    folder = shutil.copytree(folders["t5"], tmp_path / "t5")
    tensors = load_file(folder / "model.safetensors")
    tensors["encoder.final_layer_norm.weight"][3] = value
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    status, output, errors = dragoman("translate", "--to", "de", "Baba.", "--model", folder)
    assert (status, output, errors.count("\n"), "finite" in errors) == (1, "", 1, True), errors
