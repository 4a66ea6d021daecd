"""Java's resource bundles."""

from dragoman.service.formats.format import File
from dragoman.service.formats.table import source_of
from dragoman.service.text.traced import trace
from tests.support import resources
from tests.support.formats import Locale, convert
from tests.support.resources import shout_words, translated


def test_a_doubled_apostrophe_shows_message_format_without_any_argument():
    locale = Locale("a.properties")
    locale.update("a=it isn''t", lambda text: trace(f"l'un {text}"))
    assert locale.text == "a=l''un it isn''t"


def test_properties():
    assert translated("a.properties", resources.PROPERTIES) == (
        "# A comment\nplain = IT'S CAF\\u00c9\nformat: {0} ISN''T HERE\nlong\\ key   FIRST SECOND\\nTHIRD\nempty\n"
    )
    source, existing = "a=a\n\n# Why\nb=é\nc=c\nd=d\n", "c\na=Tür\nz=z\\"
    assert translated("a.properties", source, existing) == "c=C\nd=D\na=Tür\n\n# Why\nb=É\nz=z\\"


def test_properties_in_latin_1_stay_readable_as_that():
    def update(source):
        return convert(source_of(File("a.properties", source, b"a=T\xfcr\n")), shout_words).content

    assert update(b"a=a") == b"a=T\xfcr\n"
    assert update(b"b=caf\xe9") == b"a=T\xfcr\nb=CAF\\u00c9\n"
