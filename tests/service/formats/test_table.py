"""Which format a file has, and each format's refusals."""

import pytest

from dragoman.service.errors import TranslationError
from tests.support import resources
from tests.support.formats import shouted
from tests.support.messages import CATALOGUE
from tests.support.resources import OWN_LANGUAGE


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.exe", "", "'.exe' files are not supported"),
        ("a.json", '{"a":\n}', "line 2"),
        ("a.json", "[" * 10**5, "nested too deep"),
        ("a.json", '["\\ud800"]', "half a character"),
        ("a.yaml", "a: b\n c: d", "line 2"),
        ("a.po", "msgid\nnonsense", "syntax error"),
        ("a.po", CATALOGUE.replace("Language: ", "Language: fr"), "holds fr translations"),
        ("a.srt", "just text", "timing line"),
        ("a.vtt", "1\n00:00:01,000 --> 00:00:02,000\na\n", "WEBVTT"),
        ("a.vtt", "WEBVTT\n\n:00:01.000 --> 00:02.000\na", "timing line"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_file_is_refused_with_the_cause(name, content, cause):
    with pytest.raises(TranslationError, match=cause):
        shouted(name, content)


def test_other_xml_is_a_document_in_utf_8():
    shape = '<?xml version="1.0" encoding="{}"?><!-- <resources> --><p>{}</p>'.format
    assert shouted("a.xml", shape("ISO-8859-1", "café crème").encode("latin-1")) == shape(
        "UTF-8", "CAFÉ CRÈME"
    )


@pytest.mark.parametrize(
    ("name", "content", "existing", "cause"),
    [
        ("a.xml", "<resources>\n<string></resources>", None, "file is not well formed.*line 2"),
        ("a.xml", "<resources/>", "<a/>", "existing translation has no <resources>"),
        ("a.xlf", '<xliff version="3"/>', None, "only 1.2 and 2"),
        (
            "a.xlf",
            resources.XLIFF_1.replace("original", 'target-language="fr" o'),
            None,
            "holds translations in fr",
        ),
        ("a.xlf", OWN_LANGUAGE, OWN_LANGUAGE, "is in en"),
        ("a.strings", "bplist00", None, "property list"),
        ("a.xlf", resources.XLIFF_1, resources.XLIFF_2, "another version"),
        ("a.strings", '"a" = "b";\n"c" = "d"', None, "line 2"),
        ("a.properties", "a=b\nc=C:\\users", None, "line 2"),
        ("a.xcstrings", "{}", None, "no string catalogue"),
        ("a.arb", "{}", '{"@@locale": "fr"}', "is in fr"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_resource_is_refused_with_the_cause(name, content, existing, cause):
    with pytest.raises(TranslationError, match=cause):
        shouted(name, content, existing)
