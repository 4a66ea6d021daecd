"""A folder's translation follows its source, and what is a person's is left alone."""

import os

import pytest

from tests.support.file_command import contents, mode_of, snapshot, write

FOLDER = {"i.md": "door", "p.md": "gate", "s.css": "1"}


def test_a_site_s_life(run, tmp_path):
    pages = {"a.md": "# door\n", "b.md": "[1](a.md#door)\n", "c.txt": "door\n"}
    write(tmp_path / "docs", pages | {"x/logo.png": "1", "site.css": "2"})
    write(tmp_path / "docs.de", {"site.css": "Mine"})
    assert run("--file", "docs")[1] == "3 new, 0 changed, 0 kept, 0 stale. Other files copied: 1."
    read = lambda name: (tmp_path / "docs.de" / name).read_text()  # noqa: E731
    assert [read("a.md"), read("site.css")] == ['# <a id="door"></a>Tür\n', "Mine"]

    write(tmp_path / "docs.de", {"c.txt": "Pforte\n", "a.md": read("a.md").replace("\n", "\r\n")})
    write(tmp_path / "docs", {"a.md": "# gate\n", "c.txt": "gate\n"})
    assert run("--file", "docs") == (0, "0 new, 1 changed, 1 kept, 1 stale.")
    assert [read("a.md"), read("c.txt")] == ["# Tor\n", "Pforte\n"]
    assert run("--file", "docs", "--check")[0] == 1


def test_outputs_are_named_by_relative_paths_if_the_source_is(run, tmp_path):
    write(tmp_path / "docs", {"i.md": "door"})
    run("--file", "docs")
    assert run.errors.splitlines()[0] == "docs.de/i.md: written"
    run("--file", str(tmp_path / "docs"), to="fr")
    assert run.errors.splitlines()[0] == f"{tmp_path}/docs.fr/i.md: written"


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


def test_a_name_need_not_be_utf_8(run, tmp_path):
    page, image = os.fsdecode(b"t\xfcr.md"), os.fsdecode(b"t\xfcr.png")
    for text in ("1", "2"):
        write(tmp_path / "docs", {page: "door", image: text})
        assert run("--file", "docs")[0] == 0
        assert contents(tmp_path / "docs.de") == {page: "Tür", image: text}


@pytest.mark.parametrize(("new", "to"), [("guide", "de"), ("docs", "de-DE")])
def test_a_folder_is_known_again_under_another_name(run, tmp_path, new, to):
    write(tmp_path / "docs", FOLDER)
    run("--file", "docs", "--output", "out")
    (tmp_path / "docs").rename(tmp_path / new)
    write(tmp_path / new, {"s.css": "2"})
    (tmp_path / new / "p.md").unlink()
    flags = ["--file", new, "--output", "out"]
    assert [run(*flags, *more, to=to)[0] for more in (["--check"], [], ["--check"])] == [1, 0, 0]
    assert contents(tmp_path / "out") == {"i.md": "Tür", "s.css": "2"}


def test_a_later_release_renews_copies_and_reports_what_it_lacks(run, tmp_path):
    write(tmp_path / "1", FOLDER)
    write(tmp_path / "2", {"i.md": "door", "s.css": "2"})
    for release in "12":
        run("--file", release, "--output", "out")
    assert contents(tmp_path / "out") == {"i.md": "Tür", "p.md": "Tor", "s.css": "2"}
    flags = ["--file", "2", "--output", "out"]
    assert (run(*flags, "--check")[0], "p.md: stale" in run.errors) == (1, True)
    assert [run(*flags, *more)[0] for more in (["--accept", "p.md"], ["--check"])] == [0, 0]


def test_a_copy_with_other_line_ends_is_still_ours(run, tmp_path):
    write(tmp_path, {"docs/i.md": "door", "docs/s.css": "1\n"})
    run("--file", "docs")
    write(tmp_path, {"docs/s.css": "2\r\n", "docs.de/s.css": "1\r\n"})
    run("--file", "docs")
    assert (tmp_path / "docs.de/s.css").read_bytes() == b"2\r\n"


def test_the_last_page_is_removed(run, tmp_path):
    write(tmp_path, {"docs/i.md": "door", "docs/s.css": "1"})
    run("--file", "docs")
    (tmp_path / "docs/i.md").unlink()
    assert (run("--file", "docs")[0], contents(tmp_path / "docs.de")) == (0, {"s.css": "1"})
    assert run("--file", "docs", to="fr")[0] == 2


def test_what_is_private_stays_so(run, tmp_path):
    write(tmp_path, {"docs/p.md": "door", "docs/own/a.md": "gate"})
    for name, mode in ("p.md", 0o600), ("own", 0o700):
        (tmp_path / "docs" / name).chmod(mode)
    run("--file", "docs")
    paths = (tmp_path / "docs.de" / name for name in ("p.md", ".p.md.dragoman", "own"))
    assert [mode_of(path) for path in paths] == [0o600, 0o600, 0o700]
