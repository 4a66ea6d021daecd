"""Lone quotation marks, asides and tags come back, whatever the model does."""

import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.pipeline.attempts import Attempts
from dragoman.service.pipeline.enclosed import put_back, take_out, translate_enclosed
from dragoman.service.text.marks import DELIMITED, find_tag_pairs
from dragoman.service.text.syntaxes import PROSE
from dragoman.service.text.traced import trace
from tests.support.text import SHORT


def translated(sentence, answer, target="de"):
    def translate(_, part):
        yield from ()
        return part.gives(answer(part.text))

    attempts, source = (
        Attempts(SimpleNamespace(source="en", target=target), None, 4, ()),
        trace(sentence),
    )
    calls = translate_enclosed(source, PROSE, attempts, translate) or translate(attempts, source)
    with pytest.raises(StopIteration) as ending:
        next(calls)
    return ending.value.value.text


@pytest.mark.parametrize(
    ("sentence", "answers", "expected"),
    [
        ("(We asked.", {"We asked.": "Wir fragten."}, "(Wir fragten."),
        ('We left".', {"We left": "Wir gingen."}, 'Wir gingen".'),
        ("**Stop.", {"Stop.": "Halt."}, "**Halt."),
        ("「止まれ。", {"止まれ。": "Halt."}, "“Halt."),
        ('He said, "Go.', {'He said, "Go.': "Er sagte: „Geh."}, 'Er sagte: "Geh.'),
        ('He said, "Go.', {'He said, "Go.': 'Er sagte: "Geh".'}, 'Er sagte: "Geh.'),
        ('Go," he said.', {'Go," he said.': "„Geh“, sagte er."}, 'Geh", sagte er.'),
        (
            'He said, "Go.',
            {'He said, "Go.': "Er sagte, geh.", "He said,": "Er sagte,", "Go.": "Geh."},
            'Er sagte, "Geh.',
        ),
    ],
)
def test_one_end_of_a_pair_is_carried_over_whatever_the_model_does(sentence, answers, expected):
    assert translated(sentence, answers.__getitem__) == expected


def test_an_aside_is_translated_by_sentences_and_the_one_around_it_whole():
    asked = []
    text = '"The inn (we asked them twice. Nobody came) is full (incl. VAT).'
    assert translated(text, lambda part: asked.append(part) or part.upper()) == text.upper()
    outer = "The inn (\U000f0000) is full (incl. VAT)."
    assert asked == [outer, "we asked them twice.", "Nobody came"]


def test_french_gets_its_own_marks_at_both_ends():
    answers = {'He said, "Go.': "Il a dit : « Va. »", "Now.": "Vite."}
    results = [translated(one, answers.get, "fr") for one in ('He said, "Go.', 'Now."')]
    assert results == ["Il a dit : « Va.", "Vite. »"]


@given(
    st.lists(st.sampled_from([*"\"'()[]“”«»*_.,", " ", " ", "Ab", "cd", "1", "a b cd. Ef"])).map(
        "".join
    )
)
def test_a_sentence_with_any_marks_keeps_its_words(sentence):
    assert re.findall(r"[^\W_]", translated(sentence, str)) == re.findall(r"[^\W_]", sentence)


def test_a_quotation_keeps_its_marks_on_a_model_that_loses_all(server):
    text = 'It is full. (We asked. Nobody came.) He said, "It is cold. Go home," and left.'
    [result] = server.translate(text, beam_size=1, max_new_tokens=3)["translations"]
    assert re.fullmatch(r'.+ \(.+\) .+ ".+" .+', result["text"])


PAIRS = [
    *(row.example.partition(row.pattern.search(row.example)[1])[::2] for row in DELIMITED),
    *[
        ("<1>", "</1>"),
        ("<b>", "</b>"),
        ("<color=#f00>", "</color>"),
        ("[url=https://a.org]", "[/url]"),
    ],
    *[
        ('[button size="2"]', "[/button]"),
        ("{{< tip >}}", "{{< /tip >}}"),
        ("[", "](https://a.org/b_(c))"),
    ],
]


@pytest.mark.parametrize(("opening", "closing"), PAIRS)
def test_paired_marks_come_back_around_words(server, opening, closing):
    text = f"Baba dibo {opening}gobe lüba{closing} dibo baba."
    assert take_out(text, find_tag_pairs(text, PROSE)).text == "Baba dibo gobe lüba dibo baba."
    result = server.translate(text, **SHORT)["translations"][0]["text"]
    assert re.search(rf"{re.escape(opening)}\S(.*\S)?{re.escape(closing)}", result)
    assert "gobe lüba" not in result


@given(
    st.lists(
        st.sampled_from(
            ["<b>", "</b>", "[i]", "[/i]", "**", "_", "[", "](u)", "`", " ", "ba", "ba "]
        )
    ).map("".join)
)
def test_marks_go_back_where_they_were_if_nothing_is_translated(text):
    paragraph = take_out(text, find_tag_pairs(text, PROSE))
    result = put_back(paragraph, trace(paragraph.text))
    assert result.replace(" ", "") == text.replace(" ", "")
