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
    with_numbers,
    with_sums,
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
        ("Pay 1,50,000 now", "150.000 zahlen", True),
        ("Only 999 here", "tausend", True),
        ("No. 99999999", "Nr. 999999999", False),
        ("From 2018 to 2019", "von 2018 bis 2018", False),
    ],
)
def test_a_long_number_must_keep_its_digits(source, result, holds):
    assert has_numbers(result, [source[a:b] for a, b in find_long_numbers(source)]) == holds


@pytest.mark.parametrize(
    ("number", "pair", "written"),
    [
        ("820,000", "en:fr", "820\u202f000"),
        ("12,345.60", "en:de", "12.345,60"),
        ("10,20,300", "en:de", "10,20,300"),
        ("1.250", "en:de", "1,250"),
        ("12.345,6", "de:en", "12,345.6"),
        ("20481", "en:de", "20481"),
        ("007,100", "en:de", "007,100"),
        ("820,000", "en:xx", "820,000"),
    ],
)
def test_a_protected_number_has_the_targets_separators(number, pair, written):
    kept = with_numbers(f"A {number}.", [], tuple(pair.split(":")))
    assert kept == [Kept(2, 2 + len(number), written, "number")]


@pytest.mark.parametrize(
    ("sentence", "marked"),
    [
        ("₹1,50,000.", "[₹150.000]."),
        ("₹5 Million a year", "[₹5 Millionen] a year"),
        ("₹5bn euros", "[₹5 Milliarden] euros"),
        ("₹2.5 crore", "[₹25 Millionen]"),
        ("₹7.5 lakh", "[₹750.000]"),
        ("₹3 lakh crore", "[₹3 Billionen]"),
        ("₺1.299 each", "[₺1.299] each"),
        ("₺12.99 each", "[₺12,99] each"),
        ("₹5-10 each", "[₹]5-10 each"),
        ("₹2 to 3 billion", "[₹]2 to 3 billion"),
        ("₹5k", "[₹5.000]"),
        ("₹5 T-shirts", "[₹5] T-shirts"),
        ("₺6 000,00 each", "[₺6 000,00] each"),
        ("₺2.364.749,99 each", "[₺2.364.749,99] each"),
        ("₺2.5bn", "[₺2,5 Milliarden]"),
        ("₽2 million", "[₽2 Millionen]"),
        ("₺8 to ₺12 lakh", "[₺800.000] to ₺12 lakh"),
        ("₹50,000 to ₹2 lakh", "[₹50.000] to ₹2 lakh"),
        ("₹2 per ₹10 lakh", "[₹2] per ₹10 lakh"),
        ("₹" + "1" * 99, "[₹]" + "1" * 99),
    ],
)
def test_an_unreadable_currency_is_kept_with_its_whole_number(sentence, marked):
    [kept] = with_sums(sentence, [Kept(0, 1, sentence[0], "unreadable")], ("en", "de"))
    assert (f"[{kept.text}]{sentence[kept.end :]}", kept.kind) == (marked, "sum")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [("um 37 Uhr", "um 8.30 Uhr"), ("um 37.00 Uhr", None), ("à 37h30", None)],
)
def test_a_numbers_stand_in_may_gain_no_digits(answer, expected):
    result = restore(trace(answer), trace("at 8.30"), [Kept(3, 7, "8.30", "number")], ["37"])
    assert (result and result.text) == expected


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


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("{n}님이 왔어요", "Then Zorbek came", "Then {n} came"),
        ("שלום ל{n}", "Hello to Zorbek", "Hello to {n}"),
        ("It is {n}km away", "Es ist Zorbek km weit", "Es ist {n}km weit"),
        ("Get v{n} now", "Hol jetzt v Zorbek ab", "Hol jetzt v{n} ab"),
    ],
)
def test_a_span_touches_a_word_again_unless_that_was_a_particle(source, translation, expected):
    start = source.index("{n}")
    kept = [Kept(start, start + 3, "{n}", "pattern")]
    assert restore(trace(translation), trace(source), kept, ["Zorbek"]).text == expected
