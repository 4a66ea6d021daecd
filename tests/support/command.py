"""The `dragoman` command, run in the test's own process."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from dragoman.service.cli.main import main

# Takes a number and a command, whose files may not grow beyond so many blocks, even for root.
WITH_FILE_SIZE = ["bash", "-c", 'ulimit -f "$0"; exec "$@"']


def run_command(*arguments):
    """Returns the command's status, output and errors."""
    with (
        patch.object(sys, "argv", ["dragoman", *map(str, arguments)]),
        redirect_stdout(io.StringIO()) as output,
        redirect_stderr(io.StringIO()) as errors,
        pytest.raises(SystemExit) as ending,
    ):
        main()
    return ending.value.code or 0, output.getvalue(), errors.getvalue()
