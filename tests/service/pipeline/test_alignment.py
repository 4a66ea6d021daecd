"""Attention between words."""

import numpy as np
import pytest

from dragoman.service.pipeline.alignment import StandIn, Tokenized, across_pivot, between_words
from dragoman.service.schema.results import Alignment


def tokenized(pieces, *stand_ins):
    """Bars part the tokens."""
    ends = np.cumsum([*map(len, pieces.split("|"))]).tolist()
    return Tokenized(pieces.replace("|", ""), ends, stand_ins)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (tokenized("|Die| Brü|cke| |öff|net|."), ["Die", "Brücke", "öffnet", "."]),
        (tokenized("我|喜欢|猫|。"), ["我", "喜欢", "猫", "。"]),
        (tokenized("Hi| Z|orb|ek|!", StandIn(3, 9, "{name}")), ["Hi", "{name}", "!"]),
        (tokenized("Die| Rote| Armee|.", StandIn(4, 14, "Rote Armee")), ["Die", "Rote Armee", "."]),
        (tokenized("X|1s| Haus", StandIn(0, 2, "%s")), ["%ss", "Haus"]),
        (Tokenized("ja ja", [2, 5, 8, 11]), ["ja", "ja"]),  # A loop was cut off.
    ],
)
def test_pieces_and_stand_ins_become_words(text, words):
    count = len(text.token_ends)
    alignment = between_words(text, text, np.eye(count))
    assert alignment.source_tokens == alignment.target_tokens == words
    assert alignment.weights == np.eye(len(words)).tolist()


def test_a_word_has_the_sum_of_its_columns_and_the_mean_of_its_rows():
    weights = np.array([[0.5, 0.3, 0.2], [0.1, 0.3, 0.6]])
    alignment = between_words(tokenized("rail|way| bridge"), tokenized("Brü|cke"), weights)
    assert alignment.weights == [[0.6, 0.4]]


def test_a_pivot_is_joined_only_where_its_words_match():
    def aligned(source, target, weights):
        return Alignment(
            source_tokens=source.split(), target_tokens=target.split(), weights=weights
        )

    first = aligned("chat noir", "black cat", [[0, 1], [1, 0]])
    second = aligned("black cat", "schwarze Katze", [[0.75, 0.25], [0, 1]])
    joined = aligned("chat noir", "schwarze Katze", [[0.25, 0.75], [1, 0]])
    assert across_pivot([first], [second]) == [joined]
    other = aligned("cat", "Katze", [[1]])
    assert across_pivot([first], [other]) == [first, other]


def test_each_alternative_has_the_words_of_its_own_text(server):
    fields = {"alternatives": 2, "max_new_tokens": 6, "format": "raw"}
    [translation] = server.translate("Baba dibo.", alignment="words", **fields)["translations"]
    assert translation["alternatives"]
    for version in [translation, *translation["alternatives"]]:
        sentences = version["alignment"]
        assert [one["source_tokens"] for one in sentences] == [["Baba", "dibo", "."]]
        words = [word for one in sentences for word in one["target_tokens"]]
        assert "".join(words) == version["text"].replace(" ", "")
    [by_token] = server.translate("Baba dibo.", alignment=True, **fields)["translations"]
    assert {"text", "score"} == by_token["alternatives"][0].keys()
