"""What each check finds, and what it lets pass."""

import re
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.service.text.checks import CHECKS, find_loop
from tests.support.text import faults


def test_a_second_attempt_must_show_the_quantity():
    texts = "I have 25 books.", "我有三点的书。", "en:zh"
    assert "quantity_changed" in faults(*texts, replaces=frozenset({"quantity_changed"}))


def test_a_number_from_nowhere_is_invented():
    assert faults("No.", "No. 2001/108 (I)", "en:fr") == {"invented"}
    assert not faults("a million", "1.000.000")


def test_identifiers_are_rightly_copied():
    assert not faults("See login.defs(5).", "Siehe login.defs(5).", detected=("en", 0.5))
    assert not faults("Needs -mt -lpthread.", "Braucht -mt -lpthread.", detected=("en", 0.5))


def test_a_check_is_silent_where_it_cannot_judge():
    assert not faults("He is 25 years old.", "他今年二十五岁。", "en:zh")
    assert not faults("It is 6 feet long.", "'oH 7 'uj tIq law'.", "en:tlh")  # CLDR lacks it.
    assert not faults("out of stock", "out of stock", detected=None)


@given(st.text(" 0123456789٣.,:-£$%'\"()«»amp feet", max_size=30), st.text(max_size=30))
def test_a_text_is_a_sound_copy_of_itself_and_none_breaks_a_check(text, other):
    assert not faults(text, text, "en:en")
    assert faults(text, other) | faults(other, text) <= {check.code for check in CHECKS}


def test_copied_text_is_untranslated_but_names_and_close_languages_are_not():
    assert faults("Out of stock", "Out of stock", detected=("en", 0.8)) == {"untranslated"}
    assert not faults("Apple iPhone Pro", "Apple iPhone Pro", detected=("en", 0.99))
    assert not faults(
        "Han har en stor hund", "Han har en stor hund", "da:nb", detected=("nb", 0.95)
    )


def test_a_third_language_is_wrong_only_if_the_detector_is_sure():
    texts = "The train is late today.", "Le train est en retard."
    assert faults(*texts, detected=("fr", 0.99)) == {"wrong_language"}
    assert not faults(*texts, detected=("fr", 0.6))


def test_text_that_owes_little_to_its_source_is_invented():
    texts = "the coffee was awful.", "Sehr freundliches Personal."
    assert faults(*texts, score=-0.8, gain=1.2) == {"invented"}
    assert not faults(*texts, score=-0.8, gain=4)


def test_what_is_far_too_short_or_has_lost_a_clause_or_a_number_is_omitted():
    source = "The food was good, the service was slow, and the bill was wrong."
    assert faults(source, "Es war gut.") == {"omitted"}
    rest = "Der Service war langsam und die Rechnung falsch."
    assert faults(source, rest, has_idle_clause=True) == {"omitted"}
    assert not faults(source, rest)
    assert faults("Use a password of 12 characters.", "Nutze ein Passwort.") == {"omitted"}
    assert not faults("Terms and Conditions", "AGB")


def test_words_are_repeated_only_if_the_source_repeats_none():
    written = "Étanches, étanches et étanches"
    assert faults("Leak-proof, rust-proof, safe", written, "en:fr") == {"words_repeated"}
    assert not faults("Sealed, sealed and sealed", written, "en:fr")


def test_every_warning_is_documented():
    page = (Path(__file__).parents[3] / "docs/api.md").read_text()
    assert not [check.code for check in CHECKS if f"`{check.code}`" not in page]


def test_a_loop_is_stopped_unless_the_source_has_one():
    looping = "Er kam und dann und dann und dann und dann und dann und"
    assert looping[: find_loop(looping, "He came and then.")] == "Er kam und dann "
    assert find_loop(looping, "He came and then and then and then and then") is None
    assert find_loop("Nein, nein, nein!", "No!") is None


@settings(max_examples=300)
@given(st.text("ab ", max_size=30), st.text("abc ", min_size=1, max_size=62), st.integers(3, 30))
def test_the_quick_look_misses_no_loop(start, unit, rounds):
    text = start + unit * rounds
    ends = (loop.end(1) for loop in re.finditer(r"(\S.{0,59}?)\1{3,}", text) if len(loop[0]) >= 24)
    assert find_loop(text, "") == next(ends, None)
