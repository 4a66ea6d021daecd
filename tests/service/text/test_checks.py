"""The checks, as pure functions: what each finds, what it lets pass, and how it is put right."""

from itertools import pairwise
from pathlib import Path

import pytest
from babel.units import format_unit
from hypothesis import assume, example, given
from hypothesis import strategies as st

from dragoman.service.text.checks import CHECKS, Evidence, find_faults
from dragoman.service.text.comparison import compare
from dragoman.service.text.glossary import Glossary, TermIndex, find_inflected, inflected_forms
from dragoman.service.text.marks import missing_partner
from dragoman.service.text.prefixes import Beginning, share_prefix
from dragoman.service.text.protection import find_long_numbers, has_numbers
from dragoman.service.text.quantities import read_quantities
from dragoman.service.text.splitting import sentence_ends


def faults(source, translation, pair="en:de", **evidence):
    return find_faults(Evidence(source, translation, tuple(pair.split(":")), **evidence))


@pytest.mark.parametrize(
    ("source", "pair", "wrong", "right"),
    [
        ("It is 6 feet long.", "en:de", "Es ist 6 Meter lang.", "Es ist 6 Fuß lang."),
        ("It is 6 feet long.", "en:ru", "Длина 6 метров.", "Длина 6 футов."),
        ("It is 6 feet long.", "en:zh", "它长6米。", "它长6英尺。"),
        ("Es sind 3 Kilometer.", "de:en", "It is 3 miles.", "It is 3 kilometers."),
        ("Add £3 for it.", "en:fr", "Ajoutez 3 $ pour cela.", "Ajoutez 3\u00a0£ pour cela."),
        ("It is £50.", "en:ro", "Este 50 de euro.", "Este 50\u00a0£."),
        ("It is -$12.40.", "en:fr", "C'est 12,40 $.", "C'est -12,40\u00a0$."),
        ("Only £19.99 now", "en:de", "Jetzt nur 29,99 Pfund", "Jetzt nur 19,99\u00a0£"),
    ],
)
def test_a_changed_quantity_is_written_as_the_target_would(source, pair, wrong, right):
    assert faults(source, wrong, pair) == {"quantity_changed"}
    [(start, end, text)] = compare(source, wrong, tuple(pair.split(":"))).corrections()
    assert wrong[:start] + text + wrong[end:] == right
    assert not faults(source, right, pair)


@pytest.mark.parametrize(
    ("source", "wrong", "right"),
    [
        ("It opens at 7 am.", "Es öffnet um 19 Uhr.", "Es öffnet um 7.00 Uhr."),
        ("It shuts at 11 pm.", "Es schließt um 11 Uhr.", "Es schließt um 11 Uhr abends."),
        ("It ends at 12 am.", "Es endet um 12.00 Uhr.", "Es endet um Mitternacht."),
        ("Open from 9 to 5 pm.", "Offen von 21 bis 17 Uhr.", "Offen von 9 bis 17 Uhr."),
        ("Open from 1 to 5 pm.", "Offen von 1 bis 17 Uhr.", "Offen von 13 bis 17 Uhr."),
        ("It costs $5 billion.", "Es kostet 5 Billionen $.", "Es kostet 5 Milliarden $."),
        ("It costs 5 million.", "Es kostet 50 Millionen.", "Es kostet 5.000.000."),
        ("It costs $5 million.", "Es kostet nun 5 $.", "Es kostet 5 Mio. $."),
        ("Take 0.5 mg.", "Nehmen Sie 5,0 mg.", "Nehmen Sie 0,5 mg."),
        ("Set it to -5 now.", "Stelle die E-Mail auf 5.", "Stelle es auf minus 5."),
        ("It has *** square feet.", "Es hat *** Quadratmeter.", "Es hat *** Quadratfuß."),
        ("It is six feet high.", "Es ist sechs Meter hoch.", "Es ist sechs Fuß hoch."),
        ("It weighs 1.5 kg.", "Es wiegt 15 kg.", "Es wiegt 1,5 kg."),
        ("We have 2 cats.", "Wir haben 3 Katzen.", "Wir haben zwei Katzen."),
        ("We have 12k fans.", "Wir haben 21.000 Fans.", "Wir haben 12.000 Fans."),
        ("We have 45 in stock.", "Wir haben sie auf Lager.", "Wir haben 45 auf Lager."),
    ],
)
def test_numbers_and_times_are_compared_by_their_meaning(source, wrong, right):
    assert faults(source, wrong) == {"quantity_changed"}
    assert not faults(source, right)


@given(
    st.integers(2, 99_999),
    st.permutations(["length-foot", "length-meter", "length-mile", "length-inch"]),
    st.sampled_from(["de", "fr", "ro", "es", "pl", "ru", "tr", "zh"]),
)
def test_a_unit_is_known_in_each_plural_form(count, units, language):
    source = format_unit(count, units[0], locale="en")
    same, other = (format_unit(count, unit, locale=language) for unit in units[:2])
    assert not compare(source, same, ("en", language)).changed()
    assert compare(source, other, ("en", language)).changed()


@pytest.mark.parametrize(
    ("source", "pair", "right"),
    [
        ("Call between 2 and 4 pm.", "en:de", "Ruf zwischen 14 und 16 Uhr an."),
        ("It runs 2-4 pm.", "en:de", "Es läuft von 14 bis 16 Uhr."),
        ("Come at 7 in the evening.", "en:de", "Kommen Sie bitte um 19 Uhr."),
        ("It leaves at 7:30 tonight.", "en:de", "Er fährt heute um 19:30 Uhr."),
        ("He drove 60 miles an hour.", "en:es", "Condujo a 60 millas por hora."),
        ("It is 70 miles per hour.", "en:fr", "C'est 70 milles par heure."),
        ("It rose by a quarter to ten billion.", "en:de", "Es stieg um ein Viertel auf zehn Mrd."),
        ("Come at half past six.", "en:de", "Komm bitte um halb sieben."),
        ("I have two feet.", "en:de", "Ich habe zwei Füße."),
        ("He has not an ounce of sense.", "en:fr", "Il n'a pas le moindre bon sens."),
        ("Es endet um 13.00 Uhr.", "de:en", "It will end at 1 p.m."),
        ("We meet at 1 pm.", "en:zh", "我们下午1点见面。"),
        ("It is 20 square metres.", "en:de", "Es ist 20 m2 groß."),
        ("In the 1990s he had 2 cars.", "en:fr", "Dans les années 90, il avait deux autos."),
        ("Music of the 1980s", "en:fr", "La musique des années 80"),
        ("Pages 10 -20 are missing.", "en:fr", "Les pages 10 à 20 manquent."),
        ("J'ai acheté 25 livres.", "fr:en", "I bought 25 books."),
        ("Am 31.12.2024 endet es.", "de:en", "It ends on December 31, 2024."),
        ("We meet at 5 pm.", "en:ja", "午後5時に会います。"),
        ("We meet at 5 pm.", "en:es", "Nos vemos a las cinco de la tarde."),
        ("It costs $50,000.", "en:ja", "5万ドルかかります。"),
        ("It costs $50,000.", "en:ko", "5만 달러입니다."),
        ("He lives in the USA.", "en:he", 'הוא גר בארה"ב.'),
        ("Many-to-many relationship", "en:fr", "Relation plusieurs à plusieurs"),
    ],
)
def test_a_right_translation_has_no_fault_and_gets_no_edit(source, pair, right):
    assert not faults(source, right, pair)
    comparison = compare(source, right, tuple(pair.split(":")))
    assert (list(comparison.corrections()) if comparison else []) == []


@pytest.mark.parametrize(
    ("source", "written"),
    [
        ("It holds 15 gallons.", "Es fasst 15 Ballons."),
        ("We have 45 cats.", "Wir haben fünfundvierzig Katzen."),
        ("It is -5 outside.", "Es sind 5 unter null."),
        ("Open from 8 to 10 pm.", "Offen von 8 bis 22 Uhr."),
        ("Move table 2 to 5 pm.", "Verlege Tisch 2 auf 5 Uhr."),
    ],
)
def test_what_is_merely_not_found_is_warned_of_but_not_replaced(source, written):
    assert faults(source, written) == {"quantity_changed"}
    assert not compare(source, written, ("en", "de")).changed()


def test_a_converted_number_is_not_taken_for_another_of_the_source():
    texts = "From 4 to 10 inches", "Von 10 cm bis 25 cm"
    assert not list(compare(*texts, ("en", "de")).corrections())


def test_a_time_zone_stays_with_its_time():
    assert not sentence_ends("It starts at 8 p.m. ET on Sunday.", "en")
    assert sentence_ends("It starts at 8 p.m. Tickets are free.", "en") == [19]


def test_a_german_plural_may_have_an_umlaut():
    assert "Aufträge" in inflected_forms("Auftrag", "de")
    assert not faults("Our houses", "Unsere Häuser", terms=["Haus"])


def test_a_second_attempt_must_show_the_quantity():
    texts = "I have 25 books.", "我有三点的书。", "en:zh"
    assert "quantity_changed" in faults(*texts, replaces=frozenset({"quantity_changed"}))


def test_a_number_from_nowhere_is_invented():
    assert faults("No.", "No. 2001/108 (I)", "en:fr") == {"invented"}
    assert not faults("a million", "1.000.000")


def test_identifiers_are_rightly_copied():
    assert not faults("See login.defs(5).", "Siehe login.defs(5).", detected=("en", 0.5))
    assert not faults("Needs -mt -lpthread.", "Braucht -mt -lpthread.", detected=("en", 0.5))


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


def test_a_check_is_silent_where_it_cannot_judge():
    assert not faults("He is 25 years old.", "他今年二十五岁。", "en:zh")
    assert not faults("It is 6 feet long.", "'oH 7 'uj tIq law'.", "en:tlh")  # CLDR lacks it.
    assert not faults("out of stock", "out of stock", detected=None)


@given(st.text(" 0123456789٣.,:-£$%'\"()«»amp feet", max_size=30), st.text(max_size=30))
def test_a_text_is_a_sound_copy_of_itself_and_none_breaks_a_check(text, other):
    assert not faults(text, text, "en:en")
    assert faults(text, other) | faults(other, text) <= {check.code for check in CHECKS}


PARTS = ["£", "$", "-", " ", ".", ",", ":", "0", "7", "999", "12345678", "٣", " trillion", " feet"]
AMOUNTS = st.lists(st.sampled_from([*PARTS, " pm", "half past six", "half a", " de euro"])).map(
    "".join
)


@given(AMOUNTS, AMOUNTS, st.sampled_from(["de", "ro", "ar", "zh", "sr-Latn"]))
@example("£12,345,678,999.999 trillion", "", "de")
@example("£12345678123456781234 trillion", "", "zh")
def test_any_quantity_can_be_written_and_none_overlap(source, translation, language):
    comparison = compare(source, translation, ("en", language))
    assume(comparison)
    assert all(comparison.written(one) for one in comparison.changed())
    for spans in (sorted(comparison.corrections()), sorted(read_quantities(source, "en"))):
        assert all(one[1] <= other[0] for one, other in pairwise(spans))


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


@pytest.mark.parametrize(
    ("source", "written", "closed"),
    [
        ('He said, "It is cold."', "Il dit : « Il fait froid.", "Il dit : « Il fait froid. »"),
        ('It is called "Ada".', "Es heißt „Ada.", "Es heißt „Ada“."),
        ('"It is cold."', "Il fait froid. »", "« Il fait froid. »"),
        ('"Go," he said.', "« Allez, dit-il.", None),
        ("A file (at most one)", "Eine Datei (höchstens", None),
    ],
)
def test_a_lost_quotation_mark_is_put_back_where_its_place_is_known(source, written, closed):
    assert faults(source, written) == {"mark_left_open"}
    found = missing_partner(source, written)
    assert (found and written[: found[0]] + found[1] + written[found[0] :]) == closed


def test_a_mark_that_the_source_leaves_open_may_stay_so():
    assert not faults('"It is cold.', "« Il fait froid.")
    assert not faults("It is cold,' he said.", 'Es ist kalt", sagte er.')


def test_terms_are_found_with_an_ending_and_not_within_other_words():
    glossary = Glossary(TermIndex({"plan": "Tarif", "gift box": "Karton", "battery": "Akku"}))
    assert glossary
    assert not Glossary(TermIndex({}))  # Without terms, no sentence is searched.
    text = "Plans, planets, planes, gift boxes and batteries"
    found = [(text[a:b], term) for a, b, term, _ in find_inflected(text, "en", glossary)]
    assert found == [("Plans", "Tarif"), ("gift boxes", "Karton"), ("batteries", "Akku")]
    assert faults("Our plans", "Unsere Pläne", terms=["Tarif"]) == {"term_not_used"}
    assert not faults("Our plans", "Unsere Handytarife", terms=["Tarif"])


def test_a_number_in_groups_must_keep_its_groups():
    number = "DE00 0000 0000 12"
    assert find_long_numbers(f"To {number}.") == [(3, 3 + len(number))]
    assert has_numbers(f"An {number}.", [number])
    for wrong in ("DE00 0000 0000 0000 12", "DE00 0000 12", "DE00 0000 12 0000"):
        assert not has_numbers(f"An {wrong}.", [number])
    assert has_numbers("Es sind 12.000.000.", ["12 000 000"])


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [
        ("Der Zug", [("Der Zug", False)]),
        ("Der Zug ist spät. Es tut", [("Der Zug ist spät.", True), ("Es tut", False)]),
        ("Der Zug ist spät. ", [("Der Zug ist spät.", True), ("", False)]),
        ("Oh. Der Zug", [("Oh. Der Zug", False)]),
        ("Der Zug ist spät. Leider. Ja", [("Der Zug ist spät.", True), ("Leider. Ja", False)]),
    ],
)
def test_a_prefix_is_shared_out_among_sentences(prefix, expected):
    shared = share_prefix(prefix, ["The train is late.", "We are sorry."], 2, "de")
    assert shared == [Beginning(*one) for one in expected]


def test_every_warning_is_documented():
    page = (Path(__file__).parents[3] / "docs/api.md").read_text()
    assert not [check.code for check in CHECKS if f"`{check.code}`" not in page]
