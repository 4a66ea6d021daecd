"""Signs that a search has followed its examples too far."""

import pytest

from dragoman.service.text import misleading
from dragoman.service.text.examples import NearExample

SHOW = "Show hidden files", "Verborgene Dateien einblenden"
VALUE = "The value must be above zero", "Der Wert muss über null sein"
SET = "could not set minimum", "konnte Minimum nicht setzen"
NAME = 'invalid source "X1"', "ungültige Quelle »X1«"


@pytest.mark.parametrize(
    ("example", "sentence", "translation", "sign"),
    [
        (SHOW, "Hide hidden files", "Verborgene Dateien ausblenden", None),
        (SHOW, "Hide hidden files", SHOW[1], "misses_a_change"),
        (SHOW, "Show files", SHOW[1], "misses_a_change"),
        (SHOW, "Show files", "Dateien einblenden", None),
        (SHOW, "show hidden files.", SHOW[1], None),
        (VALUE, "The value should be above one", "Der Wert sollte über sein", "misses_a_change"),
        (VALUE, "The value should be above one", "Der Wert sollte über eins sein", None),
        (VALUE, "The value must be above the limit", "Der Wert: die Grenze", "is_short"),
        (SET, "could not set maximum", "konnte Maximum nicht setzen", None),
        (SET, "could not set maximum", "konnte kein Maximum nicht setzen", "changes_negation"),
        (SET, "could not set maximum", "konnte Maximum setzen", "changes_negation"),
        (("failed to go", "konnte nicht gehen"), "failed to run", "konnte nicht laufen", None),
        (VALUE, "The value must be one", "Der Wert muss eins, der Wert muss", "repeats_a_phrase"),
        (("on Friday", "于星期五"), "on Monday", "于星期星期一", "repeats_a_phrase"),
        (("Lock it", "Ihn sperren"), "Unlock it", "Entsperren Sie ihn sperren", "repeats_a_word"),
        (SHOW, "Show files and hidden files", "Dateien und verborgene Dateien", None),
        (NAME, 'invalid target "X1"', 'ungültiges Ziel "X1«', "mixes_quotation_marks"),
        (NAME, 'invalid target "X1"', "ungültiges Ziel »X1«", None),
    ],
)
def test_each_sign_finds_its_fault_alone(example, sentence, translation, sign):
    examples = [NearExample(*example, 0.7)]
    followed = misleading.Followed(sentence, examples, translation, ("en", "de"))
    assert [one.__name__ for one in misleading.SIGNS if one(followed)] == ([sign] if sign else [])


@pytest.mark.parametrize(
    ("sentence", "translation", "parts"),
    [
        ("could not set the maximum", "konnte das Maximum nicht setzen", ["the maximum"]),
        ("Could NOT get minimum now", "Fehler beim Holen des Minimums", ["NOT", "get", "now"]),
        ("could not set", "konnte nicht setzen", []),
    ],
)
def test_changed_words_and_missing_negations_are_left_to_the_model(sentence, translation, parts):
    followed = misleading.Followed(sentence, [NearExample(*SET, 0.7)], translation, ("en", "de"))
    assert [sentence[slice(*span)] for span in misleading.easily_lost(followed)] == parts


def test_a_repeated_phrase_counts_unless_the_source_or_an_example_has_one():
    def repeats(sentence, translation):
        followed = misleading.Followed(sentence, [], translation, ("en", "de"))
        return misleading.repeats_a_phrase(followed)

    twice = "In diesem Jahr hat sie in diesem Jahr eröffnet."
    assert repeats("This year it opened.", twice)
    assert not repeats("In this year, and only in this year.", twice)
    assert not repeats("", "In der Stadt und in der Bahn.")
