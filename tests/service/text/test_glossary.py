"""Which of a glossary's terms a sentence has, as they are or with an ending."""

import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.text.glossary import Glossary, TermIndex, find_inflected, inflected_forms
from tests.support.text import faults

# Few pieces, so that terms often start alike, and end within words.
PIECES = st.sampled_from(
    ["a", "a", "A", "b", "ab", "É", "é", "1", " ", " ", ".", "+", "猫", *"-'’"]
)
TERMS = st.lists(PIECES, min_size=1, max_size=6).map("".join).map(str.strip).filter(bool)


def plain(text):
    return re.sub(" +", " ", text.replace("’", "'"))


def without_hyphens(text):
    return re.sub(r"(?<=\w)-(?=\w)", " ", text)


def matches(term, stretch):
    is_acronym = term.isupper() and len(term) <= 5
    term, stretch = (without_hyphens(plain(one)) for one in (term, stretch))
    return term == stretch if is_acronym else term.lower() == stretch.lower()


def by_trying_all(glossaries, sentence):
    edges = [0, *(word.end() for word in re.finditer(r"[aAbBÉé1]+|.", sentence))]
    for start in edges:
        found = (
            (start, end, index)
            for end in reversed(edges)
            for index, terms in enumerate(glossaries)
            if any(matches(term, sentence[start:end]) for term in terms)
        )
        if longest := next(found, None):
            yield longest


@given(st.lists(st.lists(TERMS, min_size=1, max_size=12), min_size=1, max_size=3), st.data())
def test_the_longest_term_at_each_word_is_found(lists, data):
    glossaries = [{term: f"{i}:{term}" for term in terms} for i, terms in enumerate(lists)]
    terms = st.sampled_from([term for terms in lists for term in terms])
    sentence = "".join(data.draw(st.lists(PIECES | terms | terms.map(str.upper), max_size=8)))
    found = Glossary(*map(TermIndex, glossaries)).find(sentence)
    found = [(start, end, *text.split(":")) for start, end, text in found]
    places = [(start, end, int(index)) for start, end, index, _ in found]
    assert places == list(by_trying_all(glossaries, sentence))
    for start, end, index, term in found:
        stretch = sentence[start:end]
        assert term == stretch if stretch in glossaries[int(index)] else matches(term, stretch)


@pytest.mark.parametrize(
    ("terms", "sentence", "expected"),
    [
        (["new", "new y", "new york", "new york t"], "New York Times", [(0, 8, "new york")]),
        (["new", "new y", "new yo"], "New York", [(0, 3, "new")]),
        (
            ["İzmir", "port"],
            "İZMİR izmir port",
            [(0, 5, "İzmir"), (6, 11, "İzmir"), (12, 16, "port")],
        ),
        (["cafe\u0301"], "Café", [(0, 4, "cafe\u0301")]),
        (
            ["gift card"],
            "a Gift-Card, gift \xa0card",
            [(2, 11, "gift card"), (13, 23, "gift card")],
        ),
        (["gift‑card"], "gift card, gift - card, giftcard", [(0, 9, "gift‑card")]),
        (["owner's  manual"], "the  owner’s manual", [(5, 19, "owner's  manual")]),
        (
            ["check-in", "check in"],
            "Check-in, Check in",
            [(0, 8, "check-in"), (10, 18, "check in")],
        ),
        (
            ["check in", "check-in"],
            "Check-in, Check in",
            [(0, 8, "check-in"), (10, 18, "check in")],
        ),
        (["A/B", "AI ML"], "ai-ml AI-ML", [(6, 11, "AI ML")]),
        (["οδός"], "ΟΔΌΣ.Α", [(0, 4, "οδός")]),
    ],
)
def test_terms_end_with_a_word_and_keep_their_places_in_any_case(terms, sentence, expected):
    assert list(Glossary(TermIndex({term: term for term in terms})).find(sentence)) == expected


def steps_to_find(glossary, sentence):
    """Counts the interpreter's calls and lines, which a busy machine does not change."""
    steps = 0

    def count(*_):
        nonlocal steps
        steps += 1
        return count

    earlier = sys.gettrace()
    sys.settrace(count)
    try:
        list(glossary.find(sentence))
    finally:
        sys.settrace(earlier)
    return steps


@pytest.mark.parametrize(
    ("term", "sentence"),
    [
        (lambda size: "a " + "b" * size, "a " * 300),
        (lambda size: "." * size + "x", "." * 600),
        (lambda size: "." * size, "." * 600),
        (lambda size: "a " + "b" * size, ("a " + "b" * 1100 + " ") * 3),
    ],
)
def test_the_work_for_a_word_does_not_grow_with_the_terms_or_with_repeated_ids(term, sentence):
    few, many = (TermIndex({term(n): "x" for n in range(1, most)}) for most in (11, 1021))
    assert steps_to_find(Glossary(*[many] * 5), sentence) < 2 * steps_to_find(
        Glossary(few), sentence
    )


def test_a_german_plural_may_have_an_umlaut():
    assert "Aufträge" in inflected_forms("Auftrag", "de")
    assert not faults("Our houses", "Unsere Häuser", terms=["Haus"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Compare our plans.", [True]),
        ("All plans are free.", [True]),
        ("Step two plans it.", [False]),
        ("He plans to leave.", [False]),
        ("The firm plans a move.", [False]),
        ("The apples are ripe.", [False]),
        ("The news is good.", []),
    ],
)
def test_a_term_is_sure_only_where_it_must_be_a_plural(text, expected):
    glossary = Glossary(TermIndex({"plan": "Tarif", "Apple": "Apple", "new": "neu"}))
    assert [term.is_sure for term in find_inflected(text, "en", glossary)] == expected


def test_terms_are_found_with_an_ending_and_not_within_other_words():
    glossary = Glossary(TermIndex({"plan": "Tarif", "gift box": "Karton", "battery": "Akku"}))
    assert glossary
    assert not Glossary(TermIndex({}))  # Without terms, no sentence is searched.
    text = "Plans, planets, planes, gift boxes and batteries"
    found = [(text[a:b], term) for a, b, term, _ in find_inflected(text, "en", glossary)]
    assert found == [("Plans", "Tarif"), ("gift boxes", "Karton"), ("batteries", "Akku")]
    assert faults("Our plans", "Unsere Pläne", terms=["Tarif"]) == {"term_not_used"}
    assert not faults("Our plans", "Unsere Handytarife", terms=["Tarif"])


def test_a_short_term_in_capitals_matches_only_in_capitals():
    glossary = Glossary(TermIndex({"IT": "EDV", "SERVER": "Server"}))
    assert [term.text for term in glossary.find("Ask IT if it is the server.")] == ["EDV", "Server"]
