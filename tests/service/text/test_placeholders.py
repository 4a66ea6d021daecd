"""Whether a translated message has the placeholders of its source."""

import pytest

from dragoman.service.text.placeholders import counted_by, placeholders_in
from tests.support.formats import Locale


@pytest.mark.parametrize(
    ("source", "translation", "fits"),
    [
        ("%,d files", "Dateien", False),
        ("Enabled: %b", "Aktiv", False),
        ("On %1$tB %1$te", "Am Montag", False),
        ("Hello %S", "Hallo", False),
        ("%1$,d of %2$,d", "%1$,d", False),
        ("%s", "%s und %s", False),
        ("%d of %d", "%2$d, %1$d, %<d, %2$d", True),
        ("%d file|%d files", "%d plik|%d pliki|%d plików", True),
        ("https://a.org/%s%20d", "https://a.org/%s%20d%20d", True),
        ("%,d files", "%1$d Dateien", True),
        ("Hello %S", "Hallo %s", True),
        ("On %tB %<te", "Am %1$td.%1$tm.", True),
        ("%b %d", "%d de %B", True),
        ("%b", "%-m月", True),
        ("%a %e", "%e日", True),
        ("See a.org/%s%2C%C3%A9", "Siehe a.org/%s", True),
    ],
)
def test_a_translation_needs_the_same_arguments(source, translation, fits):
    assert (placeholders_in(source) == placeholders_in(translation)) == fits


def test_a_persons_string_that_has_lost_a_number_is_stale():
    strings = '<resources><string name="a">{}</string></resources>'.format
    locale = Locale("strings.xml", text=strings("Dateien"))
    assert locale.update(strings("%,d files")) == {"stale": 1}


@pytest.mark.parametrize(("one", "stale"), [("%1$d von einer", 0), ("Eine von einer", 1)])
def test_a_plural_form_may_say_its_count_in_words_but_no_other_number(one, stale):
    plurals = (
        '<resources><plurals name="a"><item quantity="one">{}</item>'
        '<item quantity="other">{}</item></plurals></resources>'
    ).format
    locale = Locale("strings.xml", text=plurals(one, "%1$d von %2$d"))
    counts = locale.update(plurals("%1$d of %2$d file", "%1$d of %2$d files"))
    assert counts.get("stale", 0) == stale


def test_a_grouped_number_counts_a_plural():
    assert counted_by("%2$,d files in %1$s") == "%2$,d"
