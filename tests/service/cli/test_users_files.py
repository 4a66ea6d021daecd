"""What `translate --file` may write, copy and remove, and what it must leave alone."""

import io
import os
import stat
import sys

import pytest

from dragoman.model.errors import ModelError
from dragoman.model.storage import claimed, replacing, write_file
from tests.support.file_command import contents, snapshot, write


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("victim", ["", None])
@pytest.mark.parametrize("link", ["g.de.json", ".g.de.json.dragoman", "report.csv"])
def test_nothing_is_written_through_a_link(run, tmp_path, link, victim):
    write(tmp_path, {"g.json": '["door"]'} | ({} if victim is None else {"victim": victim}))
    (tmp_path / link).symlink_to("victim")
    before = snapshot(tmp_path)
    assert run("--file", "g.json", *(["--report", link] if "csv" in link else []))[0] != 0
    assert (snapshot(tmp_path), link in run.errors) == (before, True)
    assert (tmp_path / link).is_symlink()


def test_a_link_under_a_temporary_name_redirects_nothing(run, tmp_path):
    write(tmp_path, {"g.md": "door", "victim": "Mine"})
    for name in ("g.de.md", ".g.de.md.dragoman", "report.csv"):
        (tmp_path / f".{name}.partial").symlink_to("victim")
    assert run("--file", "g.md", "--report", "report.csv")[0] == 0
    assert [(tmp_path / name).read_text() for name in ("victim", "g.de.md")] == ["Mine", "Tür"]


@pytest.mark.parametrize("link", ["docs.de", "docs.de/pages", "docs.de/styles"])
def test_a_linked_folder_is_written_to_only_if_the_user_names_it(run, tmp_path, link):
    write(tmp_path, {"docs/pages/a.txt": "door", "docs/styles/a.css": "1", "victim/b": "Mine"})
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to(tmp_path / "victim")
    status, message = run("--file", "docs")
    assert (status, f"{link}: Nothing is written through this link" in message) == (1, True)
    assert contents(tmp_path / "victim") == {"b": "Mine"}
    assert run("--file", "docs", "--output", link)[0] == 0
    assert (tmp_path / "victim/pages/a.txt").read_text() == "Tür"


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


def test_writers_of_one_file_do_not_mix_and_the_longest_name_works(tmp_path):
    path = tmp_path / ("a" * 255)
    with replacing(path) as unfinished:
        unfinished.write_text("last")
        write_file(path, b"first")
    assert contents(tmp_path) == {path.name: "last"}


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="no regular file"):
        write_file(tmp_path / "pipe", b"")


def test_a_model_s_folder_loses_what_a_crash_left(tmp_path):
    write(tmp_path, {".notes.partial": "Mine"})
    with replacing(tmp_path / "weights") as unfinished:
        unfinished.write_text("1")
    unfinished.write_text("half")
    with claimed(tmp_path):
        assert contents(tmp_path) == {".notes.partial": "Mine", "weights": "1"}


def test_a_model_is_not_downloaded_through_a_link(tmp_path):
    (tmp_path / ".partial").symlink_to("elsewhere")
    with pytest.raises(ModelError, match="is a link"), claimed(tmp_path):
        pass


def test_a_name_need_not_be_utf_8(run, tmp_path):
    page, image = os.fsdecode(b"t\xfcr.md"), os.fsdecode(b"t\xfcr.png")
    for text in ("1", "2"):
        write(tmp_path / "docs", {page: "door", image: text})
        assert run("--file", "docs")[0] == 0
        assert contents(tmp_path / "docs.de") == {page: "Tür", image: text}


def test_standard_output_is_utf_8_in_any_locale(run, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), encoding="ascii"))
    assert (run("door")[0], output.getvalue()) == (0, "Tür\n".encode())


def test_a_folder_s_secrets_stay_out_and_are_named(run, tmp_path):
    hidden = dict.fromkeys([".env", "~$a.docx", "deep/.draft.md", ".git/config"], "secret")
    write(tmp_path / "docs", {"i.md": "door", "a.css": "1"} | hidden)
    write(tmp_path, {"secret.key": "secret", "outer/n.txt": "secret"})
    links = {
        "logo.png": "../secret.key",
        "n.txt": "../outer/n.txt",
        "outer": "../outer",
        "env.txt": ".env",
        "config": ".git/config",
        "loop": "loop",
        "again": ".",
    }
    for name, target in (links | {"b.css": "a.css", "j.md": "i.md"}).items():
        (tmp_path / "docs" / name).symlink_to(target)
    assert run("--file", "docs")[0] == 0
    expected = {"i.md": "Tür", "j.md": "Tür", "a.css": "1", "b.css": "1"}
    assert contents(tmp_path / "docs.de") == expected
    named = {line.split(": ")[0] for line in run.errors.splitlines() if ": left out: " in line}
    assert named == {f"docs/{name.removesuffix('/config')}" for name in [*hidden, *links]}
    assert "a.css: copied" in run.errors


def test_our_copies_and_pages_follow_the_source(run, tmp_path):
    docs, output = tmp_path / "docs", tmp_path / "docs.de"
    write(docs, {"i.md": "door", "s.css": "1", "old/page.md": "gate", "old/a.png": "2"})
    (docs / "s.css").chmod(0o700)
    run("--file", "docs")
    write(docs, {"s.css": "3"})
    for name in ("old/page.md", "old/a.png"):
        (docs / name).unlink()
    before = snapshot(tmp_path)
    assert (run("--file", "docs", "--check")[0], snapshot(tmp_path)) == (1, before)
    for remark in ("s.css: outdated", "page.md: left over", "a.png: left over"):
        assert remark in run.errors
    assert run("--file", "docs")[0] == 0
    assert (contents(output), mode_of(output / "s.css")) == ({"i.md": "Tür", "s.css": "3"}, 0o700)
    assert not (output / "old").exists()
    before = snapshot(tmp_path)
    assert [run("--file", "docs", *flags)[0] for flags in ([], ["--check"])] == [0, 0]
    assert snapshot(tmp_path) == before


def test_a_person_s_files_are_neither_replaced_nor_removed(run, tmp_path):
    docs, output = tmp_path / "docs", tmp_path / "docs.de"
    gone = {"a.md": "gate", "a.png": "1", "a.json": '["door"]'}
    write(docs, {"i.md": "door", "s.css": "1", "t.css": "1"} | gone)
    write(output, {"t.css": "Mine"})
    run("--file", "docs")
    write(output, dict.fromkeys(["s.css", "a.md", "a.png", "own.md"], "Mine"))
    write(docs, {"s.css": "2", "t.css": "2"})
    for name in gone:
        (docs / name).unlink()
    before = contents(output)
    for flags, status in ([], 0), (["--force"], 0), (["--check"], 1):
        assert (run("--file", "docs", *flags)[0], run.errors.count(": stale: ")) == (status, 5)
    run("--file", "docs", "--accept", "*.css", "--accept", "docs.de/a.*")
    assert (run("--file", "docs", "--check")[0], contents(output)) == (0, before)


def test_a_copy_without_a_record_is_ours_if_it_equals_its_source(run, tmp_path):
    write(tmp_path, {"docs/i.md": "door", "docs/s.css": "1", "docs.de/s.css": "1"})
    run("--file", "docs")
    write(tmp_path, {"docs/s.css": "2"})
    run("--file", "docs")
    assert (tmp_path / "docs.de/s.css").read_text() == "2"


def test_a_page_that_is_no_longer_excluded_is_translated(run, tmp_path):
    write(tmp_path / "docs", {"i.md": "door", "j.md": "gate"})
    exclude = ["--exclude", "j.md"]
    for flags, expected in (exclude, "gate"), ([], "Tor"), (exclude, "Tor"):
        run("--file", "docs", *flags)
        assert (tmp_path / "docs.de/j.md").read_text() == expected


def test_folders_that_share_an_output_keep_each_other_s_files(run, tmp_path):
    write(tmp_path, {"a/a.md": "door", "a/a.css": "1", "b/b.md": "gate"})
    for folder in "aba":
        run("--file", folder, "--output", "out")
    assert contents(tmp_path / "out") == {"a.md": "Tür", "a.css": "1", "b.md": "Tor"}


def test_a_record_cannot_have_a_file_outside_the_output_removed(run, tmp_path):
    write(tmp_path, {"docs/i.md": "door", "docs/s.css": "1", "victim/s.css": "1"})
    run("--file", "docs")
    (tmp_path / "docs.de/link").symlink_to("../victim")
    record = tmp_path / "docs.de/.dragoman"
    line = record.read_text().splitlines()[-1]
    added = (line.replace('"s.css"', f'"{way}/s.css"') + "\n" for way in ("../victim", "link"))
    record.write_text(record.read_text() + "".join(added))
    assert (run("--file", "docs")[0], contents(tmp_path / "victim")) == (0, {"s.css": "1"})
