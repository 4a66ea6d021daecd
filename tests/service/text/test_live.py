"""How much of a growing sentence's translation is shown."""

import pytest

from dragoman.service.text.live import is_ended, shown_length


@pytest.mark.parametrize(
    ("translation", "previous", "shown"),
    [
        ("eins zwei drei vier fünf sechs.", "", "eins zwei"),
        ("eins zwei.", "", ""),
        ("eins zwei drei vier.", "eins zwei drei", "eins zwei drei"),
        ("eins zwo drei vier fünf.", "eins zwei drei", "eins"),
        ("我们明天早上去北京。", "", "我们明"),
        ("我们明天早上去北京。", "我们明天早上", "我们明天早上"),
    ],
)
def test_the_last_words_are_held_back_unless_they_have_been_seen(translation, previous, shown):
    assert translation[: shown_length(translation, previous)] == shown


def test_a_sentence_has_ended_at_a_stop_that_is_no_abbreviations():
    texts = "We went home.", "We went home", "We saw Dr.", "Did we? "
    assert [is_ended(text, "en") for text in texts] == [True, False, False, True]
    assert [is_ended(text, "zh") for text in ("我们回家。", "我们回家")] == [True, False]
