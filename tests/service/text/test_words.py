"""What counts as a word."""

from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.text.words import unit_lengths


@given(st.text(st.sampled_from("a1_-'.,! \r\n\t\x00")))
def test_ascii_has_the_same_units_as_any_text(text):
    assert unit_lengths(text) == unit_lengths(f"{text}§")[:-1]
