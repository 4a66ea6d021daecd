"""Files that are replaced whole, and folders that one run claims."""

import os

import pytest

from dragoman.model.storage import claimed, replacing, write_file
from dragoman.service.library import ModelError
from tests.support.file_command import contents, write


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
