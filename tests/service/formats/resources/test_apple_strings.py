"""Apple's .strings files."""

import pytest

from dragoman.service.formats.format import File
from dragoman.service.formats.table import source_of
from tests.support import resources
from tests.support.formats import convert, shouted
from tests.support.resources import shout_words, translated


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_apple_s_strings(encoding):
    expected = (
        '/* A comment */\n"a" = "SAY \\"HI\\"\\nÉ"; // Why\nkey = "WORD";\n"alone" = "ALONE";\n'
    )
    assert shouted("a.strings", resources.STRINGS.encode(encoding)) == expected
    file = File("a.strings", resources.STRINGS.encode(), expected.encode(encoding))
    assert convert(source_of(file), shout_words).content == file.existing
    head, _, tail = expected.partition('key = "WORD";\n')
    assert translated("a.strings", resources.STRINGS, "key = m;\n") == f"key = m;\n{head}{tail}"
