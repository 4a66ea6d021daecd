"""Stand-ins and long numbers: when they count as having come back."""

import pytest

from dragoman.service.text.glossary import Glossary
from dragoman.service.text.protection import (
    Kept,
    find_kept,
    find_long_numbers,
    find_stand_ins,
    has_numbers,
    restore,
    substitute,
)
from dragoman.service.text.traced import trace


def test_a_number_in_groups_must_keep_its_groups():
    number = "DE00 0000 0000 12"
    assert find_long_numbers(f"To {number}.") == [(3, 3 + len(number))]
    assert has_numbers(f"An {number}.", [number])
    for wrong in ("DE00 0000 0000 0000 12", "DE00 0000 12", "DE00 0000 12 0000"):
        assert not has_numbers(f"An {wrong}.", [number])
    assert has_numbers("Es sind 12.000.000.", ["12 000 000"])


@pytest.mark.parametrize(
    ("source", "result", "holds"),
    [
        ("Pay 12,345.50 now", "12.345,50 zahlen", True),
        ("Pay 12345 now", "12\u202f345", True),
        ("In 2018, 500 came", "2018 500 kamen", True),
        ("In 2018", "في ٢٠١٨", True),
        ("Only 999 here", "tausend", True),
        ("No. 99999999", "Nr. 999999999", False),
        ("From 2018 to 2019", "von 2018 bis 2018", False),
    ],
)
def test_a_long_number_must_keep_its_digits(source, result, holds):
    assert has_numbers(result, [source[a:b] for a, b in find_long_numbers(source)]) == holds


@pytest.mark.parametrize(
    ("sentence", "may_swap"),
    [("%1$,d of %2$s", True), ("%(d of %s", False), ("%1$tB of %<tY", False)],
)
def test_only_specifiers_with_positions_may_change_places(sentence, may_swap):
    kept = find_kept(sentence, sentence, lambda _: set(), Glossary(), in_plural=False)
    assert bool(find_stand_ins("Valtrix Zorbek", kept, ["Zorbek", "Valtrix"])) == may_swap


@pytest.mark.parametrize(
    ("spans", "answer", "expected"),
    [
        (["{a}", "{b}"], "Pindor sah Zorbek", "{b} sah {a}"),
        (["%s", "%d"], "Zorbek sah Pindor", "%s sah %d"),
        (["%s", "%d"], "Pindor sah Zorbek", None),
        (["{a}", "{b}"], "Zorbek sah", None),
        (["{a}", "{b}"], "Zorbek: Pindor", None),
        (["{a}", "{b}"], "Zorbek sah Pindor und Pindor", None),
    ],
)
def test_stand_ins_are_verified(spans, answer, expected):
    source, words = trace(" saw ".join(spans)), ["Zorbek", "Pindor"]
    kept = [Kept(source.text.index(s), source.text.index(s) + len(s), s, "pattern") for s in spans]
    assert substitute(source, kept, words).text == "Zorbek saw Pindor"
    restored = restore(trace(answer), source, kept, words)
    assert (restored and restored.text) == expected


@pytest.mark.parametrize(
    ("span", "answer", "expected"),
    [
        (":first", "Zorbekului", None),
        ("$HOME", "Zorbekului", None),
        ("https://example.org/a", "Zorbeks", None),
        (":first", "lZorbek", None),
        (":first", "Zorbek-ului", ":first-ului"),
        (":first", "Zorbek的", ":first的"),
        ("{first}", "Zorbekului", "{first}ului"),
        ("%s", "Zorbekului", "%sului"),
    ],
)
def test_an_ending_may_not_change_a_placeholder(span, answer, expected):
    kept = [Kept(0, len(span), span, "pattern")]
    result = restore(trace(answer), trace(span), kept, ["Zorbek"])
    assert (result and result.text) == expected
