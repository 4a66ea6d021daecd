"""Finding examples."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.service.concurrency import Slices
from dragoman.service.text import examples
from dragoman.service.text.examples import (
    ExampleIndex,
    Examples,
    NearExample,
    own_spans,
)
from dragoman.service.text.glossary import Glossary, TermIndex
from dragoman.service.text.syntaxes import MESSAGE


def index_of(*pairs):
    index = ExampleIndex()
    list(index.add(pairs))
    return Examples(index)


def test_an_exact_match_ignores_only_outer_spaces_and_the_form_of_spaces_and_accents():
    index = index_of(("Cafe\u0301 open", "old"), (" Café\u00a0open\n", "Café offen"))
    found = [index.exact(text, Glossary()) for text in ("Café open ", "café open", "Café open.")]
    assert found == ["Café offen", None, None]


@pytest.mark.parametrize(("term", "expected"), [("Ordner", "Ordner öffnen"), ("Mappe", None)])
def test_a_glossary_wins_over_an_exact_match(term, expected):
    index = index_of(("Open folder", "Ordner öffnen"))
    assert index.exact("Open folder", Glossary(TermIndex({"folder": term}))) == expected


def test_the_nearest_come_first_and_distant_ones_not_at_all():
    index = index_of(
        ("open the new list", "a"), ("it rains here now", "b"), ("Save the old file", "c")
    )
    found = index.nearest("Save the new file!", "en", MESSAGE)
    assert [(one.target, one.similarity) for one in found] == [("c", 0.75), ("a", 0.5)]


def test_an_example_is_not_followed_if_nearer_ones_have_all_that_it_shares():
    index = index_of(("save the old list", "a"), ("Save the old file", "c"))
    assert [one.target for one in index.nearest("Save the new file", "en", MESSAGE)] == ["c"]


def test_characters_are_compared_in_a_script_without_spaces():
    [found] = index_of(("打开文件", "Open file")).nearest("打开文档", "zh", MESSAGE)
    assert found.similarity == 0.75


@pytest.mark.parametrize(
    ("language", "plain", "negated"),
    [
        ("en", "You can save the file", "You can’t save the file"),
        ("fr", "Le fichier est ouvert", "Le fichier n'est pas ouvert"),
        ("zh", "文件存在", "文件不存在"),
    ],
)
def test_an_example_that_differs_in_a_negation_is_left_out(language, plain, negated):
    index = index_of((plain, "yes"), (negated, "no"))
    found = [index.nearest(text, language, MESSAGE) for text in (plain, negated)]
    assert [[one.target for one in own] for own in found] == [["yes"], ["no"]]


def test_placeholders_become_stand_ins_and_must_agree():
    index = index_of(("Move {a} to {b}", "Nach {b} kommt {a}"), ("Move {a} to it", "Nach {c}"))
    [found] = index.nearest("Move {x} to {y}", "en", MESSAGE)
    assert found[:2] == ("Move Zorbek to Valtrix", "Nach Valtrix kommt Zorbek")


def test_numbers_and_names_that_the_sentence_lacks_are_the_examples_own():
    example = NearExample("Anna and Bob have twelve or 3", "Anna und Bob haben 12 oder 3", 1)
    spans = own_spans(example, "Eve and Bob have 3")
    assert [example.target[slice(*span)] for span in spans] == ["Anna", "12"]


def test_the_first_index_with_a_source_decides_its_translation():
    first, second = ExampleIndex(), ExampleIndex()
    list(first.add([("Open the door", "new")]))
    list(second.add([("Open the door", "old"), ("Open the red gate now", "other")]))
    both = Examples(first, None, second)
    assert both.exact("Open the door", Glossary()) == "new"
    found = both.nearest("Open the red door now", "en", MESSAGE)
    assert [one.target for one in found] == ["other", "new"]


WORDS = st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=6).map(" ".join)


@settings(max_examples=25)
@given(st.lists(WORDS, min_size=12, max_size=40, unique=True), WORDS)
def test_a_shortlist_with_room_for_all_finds_what_comparing_each_does(sources, sentence):
    plain, listed = ExampleIndex(), ExampleIndex()
    for index in (plain, listed):
        list(index.add((source, "x") for source in sources))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(examples, "BLOCK", 10)
        asyncio.run(Slices().run(listed.stage_block())).commit()
    assert listed.similar(sentence) == plain.similar(sentence)


def test_a_shortlist_finds_the_nearest_among_more_than_it_holds(monkeypatch):
    monkeypatch.setattr(examples, "BLOCK", 1000)
    index = ExampleIndex()
    list(index.add((f"open the door of room {n}", str(n)) for n in range(1000)))
    asyncio.run(Slices().run(index.stage_block())).commit()
    assert index.similar("shut the door of room 777")[0].target == "777"


@pytest.mark.parametrize(
    ("target", "is_used"),
    [("%2$s: %1$d gelöscht", True), ("%s: %s gelöscht", False), ("%d gelöscht", False)],
)
def test_an_exact_match_needs_its_source_s_placeholders(target, is_used):
    found = index_of(("Deleted %d in %s", target)).exact("Deleted %d in %s", Glossary())
    assert found == (target if is_used else None)
