"""One file and its record are written safely: through no link, and over nobody's work."""

import asyncio
import os
import subprocess

import pytest

from dragoman.service.cli.files import FileRun
from dragoman.service.cli.planning import Plan
from dragoman.service.cli.updating import FileTask
from dragoman.service.formats.updating import UpdateRules
from dragoman.service.library import Options
from dragoman.service.schema.results import Counts, FileReply
from tests.support.command import WITH_FILE_SIZE
from tests.support.file_command import mode_of, snapshot, write
from tests.support.server import COMMAND


@pytest.mark.parametrize("victim", ["", None])
@pytest.mark.parametrize("link", ["g.de.json", ".g.de.json.dragoman", "report.csv"])
def test_nothing_is_written_through_a_link(run, tmp_path, link, victim):
    write(tmp_path, {"g.json": '["door"]'} | ({} if victim is None else {"victim": victim}))
    (tmp_path / link).symlink_to("victim")
    before = snapshot(tmp_path)
    assert run("--file", "g.json", *(["--report", link] if "csv" in link else []))[0] == (
        2 if "csv" in link else 1
    )
    assert (snapshot(tmp_path), link in run.errors) == (before, True)
    assert (tmp_path / link).is_symlink()


def test_a_link_under_a_temporary_name_redirects_nothing(run, tmp_path):
    write(tmp_path, {"g.md": "door", "victim": "Mine"})
    for name in ("g.de.md", ".g.de.md.dragoman", "report.csv"):
        (tmp_path / f".{name}.partial").symlink_to("victim")
    assert run("--file", "g.md", "--report", "report.csv")[0] == 0
    assert [(tmp_path / name).read_text() for name in ("victim", "g.de.md")] == ["Mine", "Tür"]


@pytest.mark.parametrize("mode", [0o600, 0o444, 0o775])
def test_a_file_keeps_its_mode_and_owner(run, tmp_path, mode):
    write(tmp_path, {"en.json": '["door", "gate"]', "de.json": '["Mine"]'})
    output = tmp_path / "de.json"
    output.chmod(mode)
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(output, *owner)
    run("--file", "en.json", "--output", "de.json")
    assert (output.read_text(), mode_of(output)) == ('["Mine", "Tor"]', mode)
    assert (output.stat().st_uid, output.stat().st_gid) == owner
    assert mode_of(tmp_path / ".de.json.dragoman") == mode_of(tmp_path / "en.json")


@pytest.mark.parametrize(("saved", "count"), [("\ufeffTür\r\n\r\n", "1 changed"), ("", "1 new")])
def test_a_document_that_was_only_saved_or_is_empty_is_translated(run, tmp_path, saved, count):
    write(tmp_path, {"a.md": "door\n"})
    run("--file", "a.md")
    write(tmp_path, {"a.md": "gate\n", "a.de.md": saved})
    assert count in run("--file", "a.md")[1]
    assert (tmp_path / "a.de.md").read_text() == "Tor\n"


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
    plan = Plan([FileTask(source, output, Options(target="de"))], [])
    asyncio.run(FileRun(plan, UpdateRules(), None).translate(SlowerThanAPerson()))
    assert output.read_bytes() == expected
