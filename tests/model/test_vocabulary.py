"""Splitting into words or characters, and joining them."""

import pytest

from dragoman.model.vocabulary import Words


@pytest.mark.parametrize(
    ("pattern", "text"),
    [(r"\w+|[^\w\s]", "well, yes!"), (r"\S+", "well , yes !"), (None, "well, yes!")],
)
def test_words_are_joined_as_they_would_be_split(pattern, text):
    side = Words({" ": 0}, -1, (), pattern, False)
    assert side.join(side.split(text)) == text
