"""Which quantities count as changed, and how they are put right."""

from itertools import pairwise

import pytest
from babel.numbers import format_decimal
from babel.units import format_unit
from hypothesis import assume, example, given
from hypothesis import strategies as st

from dragoman.service.text.comparison import compare
from dragoman.service.text.quantities import read_quantities
from tests.support.text import faults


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
        ("Total -£45.00", "en:de", "Summe - € 45,00", "Summe -45,00\u00a0£"),
        ("Total - -£45", "en:de", "Summe - 45 €", "Summe - -45\u00a0£"),
        ("It is -£45.", "en:de", "Es ist minus 45 €.", "Es ist minus 45\u00a0£."),
        ("It is ₹1,50,000.", "en:fr", "C'est ₹150 000 $.", "C'est 150\u202f000\u00a0₹."),
        ("Tea, $4 a pound", "en:fr", "Thé, 4 livres la livre", "Thé, 4\u00a0$ la livre"),
        ("It is $1,299.", "en:de", "Es ist $1,299.", "Es ist $1.299."),
        ("It is $1,299.99.", "en:de", "Es ist $1,299.99.", "Es ist $1.299,99."),
        ("It is AU$1,299.99.", "en:de", "Es ist AU$1 299.99.", "Es ist AU$1.299,99."),
        ("1,299.99 dollars", "en:de", "1.299.99 Dollar", "1.299,99 Dollar"),
        ("$1,234.5 million", "en:de", "$1,234,5 Mio.", "$1.234,5 Mio."),
        ("$1,500.00 for 1,500", "en:de", "$1,500.00 für 1.500", "$1.500,00 für 1.500"),
        ("Views: 1,234,567", "en:de", "Aufrufe: 1,234,567", "Aufrufe: 1.234.567"),
        ("It is 1,234.5 kg.", "en:de", "Es sind 1,234,5 kg.", "Es sind 1.234,5 kg."),
        ("Es sind 1.234,5 kg.", "de:en", "It is 1.234,5 kg.", "It is 1,234.5 kg."),
        ("Es wiegt 1,250 kg.", "de:en", "It weighs 1,250 kg.", "It weighs 1.250 kg."),
        ("It is €1.299,99.", "en:de", "Es ist € 1,299,99.", "Es ist € 1.299,99."),
        ("It is €1.299,99.", "en:zh", "它是1,299,99欧元。", "它是1,299.99欧元。"),
        ("Es sind 1,299.99 €.", "de:en", "It is €1.299.99.", "It is €1,299.99."),
        ("It is £1.234.567.", "en:de", "Es ist 1.234.567 €.", "Es ist 1.234.567\u00a0£."),
        ("It is €12,50.", "en:ro", "Este 12 50 de euro.", "Este 12,50 de euro."),
        ("It is £12.50.", "en:fr", "C'est 12 50 €.", "C'est 12,50\u00a0£."),
        ("It is $1,000.00.", "en:fr", "C'est 1 000 00 $.", "C'est 1\u202f000,00 $."),
        ("It is $70.00.", "en:fr", "C'est 70 000 $.", "C'est 70,00 $."),
        ("It is 8,848.86 m high.", "en:de", "Er ist 8,848,86 m hoch.", "Er ist 8.848,86 m hoch."),
        ("It is 8,848 m high.", "en:de", "Er ist 8,848 m hoch.", "Er ist 8.848 m hoch."),
        ("2000 euros for 2", "en:de", "2,000 Euro für 2", "2000 Euro für 2"),
        ("It is 2 tonnes.", "en:de", "Es sind 2 Kilogramm.", "Es sind 2\u00a0Tonnen."),
        ("Use Python 3.11 now.", "en:de", "Nimm Python 3 11.", "Nimm Python 3.11."),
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
        ("It ended at 11:42:10 pm.", "Es endete um 11:42:10.", "Es endete um 23:42:10."),
        ("It ended at 9:15:08 pm.", "Es endete um 21:15:20.", "Es endete um 21:15:08."),
        ("It left at 9.32.10 pm.", "Es ging um 9.32.10 los.", "Es ging um 21.32.10 los."),
        ("It ends at 3:30 pm.", "Es endet um 15 Uhr.", "Es endet um 15.30 Uhr."),
        ("Saved at 4:05:09 PM.", "Um 16 h 05 h 09 fertig.", "Um 16 h 05 min 09 s fertig."),
        ("Saved at 8:45:12 PM.", "Um 20 h 45 à 12 fertig.", "Um 20:45:12 fertig."),
        ("Saved at 12:30:45 pm.", "Gespeichert um 12.45.", "Gespeichert um 12.30.45."),
        ("It costs 1,50,000 rupees.", "Es kostet 50.000 Rupien.", "Es kostet 150.000 Rupien."),
        ("Saved at 8:00:00 PM.", "Gespeichert um 8:12:00.", "Gespeichert um 20:00."),
        ("It plays at 8.30.", "Es spielt um 21.30 Uhr.", "Es spielt um 20.30 Uhr."),
        ("It costs $8.30.", "Es kostet 20,30 $.", "Es kostet 8,30 $."),
        ("It costs $5 billion.", "Es kostet 5 Billionen $.", "Es kostet 5 Milliarden $."),
        ("It costs 5 million.", "Es kostet 50 Millionen.", "Es kostet 5.000.000."),
        ("It costs $5 million.", "Es kostet nun 5 $.", "Es kostet 5 Mio. $."),
        ("Take 0.5 mg.", "Nehmen Sie 5,0 mg.", "Nehmen Sie 0,5 mg."),
        ("Set it to -5 now.", "Stelle die E-Mail auf 5.", "Stelle es auf minus 5."),
        ("It has *** square feet.", "Es hat *** Quadratmeter.", "Es hat *** Quadratfuß."),
        ("It is six feet high.", "Es ist sechs Meter hoch.", "Es ist sechs Fuß hoch."),
        ("It weighs 1.5 kg.", "Es wiegt 15 kg.", "Es wiegt 1,5 kg."),
        ("It has 7,200 seats.", "Es hat 7,200 Sitze.", "Es hat 7.200 Sitze."),
        ("It has 820,000 fans.", "Es hat 820,000 Fans.", "Es hat 820 000 Fans."),
        ("It has 1,250,000 fans.", "Es hat 1,250,000 Fans.", "Es hat 1.250.000 Fans."),
        ("It has 1,234,567 fans.", "Es hat 1 234,567 Fans.", "Es hat 1 234 567 Fans."),
        ("It is €1 000 000.", "Es sind 1 000 000 000 €.", "Es sind 1 000 000 €."),
        ("$2,000 for 2 nights", "$2,000 für zwei Nächte", "$2.000 für zwei Nächte"),
        ("It costs $.99 each.", "Es kostet je 1,99 $.", "Es kostet je 0,99 $."),
        ("It has 1200 fans.", "Es hat 1,200 Fans.", "Es hat 1.200 Fans."),
        ("It has 1,50,000 fans.", "Es hat 150,000 Fans.", "Es hat 150.000 Fans."),
        ("The euro is at $1.162.", "Der Euro liegt bei $1.162.", "Der Euro liegt bei 1,162 $."),
        ("It has 5 crore fans.", "Es hat 5 Millionen Fans.", "Es hat 50 Millionen Fans."),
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


@given(st.decimals(1000, 10**9, places=2), st.sampled_from(["de", "fr", "ro", "ru", "tr"]))
def test_a_sum_passes_with_the_target_s_separators_and_not_with_the_source_s(value, language):
    copied, own = (format_decimal(value, "#,##0.00", locale=one) for one in ("en", language))
    assert not compare(f"${copied}", f"{own} $", ("en", language)).changed()
    assert compare(f"${copied}", f"{copied} $", ("en", language)).changed()


@given(
    st.decimals(1000, 10**9, places=2),
    st.sampled_from(["en", "de", "fr"]),
    st.sampled_from([",,", "..", "  ", ". "]),
    st.sampled_from(["de", "fr", "ro", "zh"]),
)
def test_a_garbled_sum_is_restored_from_any_country_s_form(value, style, marks, language):
    given_as, english, right = (
        format_decimal(value, "#,##0.00", locale=one) for one in (style, "en", language)
    )
    garbled = english.translate(str.maketrans(",.", marks))
    comparison = compare(f"€{given_as}", f"{garbled} €", ("en", language))
    assert list(comparison.corrections()) == [(0, len(garbled), right)]


@pytest.mark.parametrize(
    ("source", "pair", "right"),
    [
        ("Call between 2 and 4 pm.", "en:de", "Ruf zwischen 14 und 16 Uhr an."),
        ("It runs 2-4 pm.", "en:de", "Es läuft von 14 bis 16 Uhr."),
        ("Come at 7 in the evening.", "en:de", "Kommen Sie bitte um 19 Uhr."),
        ("It leaves at 7:30 tonight.", "en:de", "Er fährt heute um 19:30 Uhr."),
        ("Open from 8.30 to 4.30.", "en:fr", "Ouvert de 8 h 30 à 16 h 30."),
        ("Open 9.00-5.00 daily", "en:fr", "Ouvert de 9 h à 17 h tous les jours"),
        ("Bring 2 cats at 7 pm.", "en:de", "Bring um 19 Uhr zwei Katzen mit."),
        ("It ran from 1:00:05 to 3:30:09 pm.", "en:de", "Es lief von 13:00:05 bis 15:30:09."),
        ("He drove 60 miles an hour.", "en:es", "Condujo a 60 millas por hora."),
        ("It is 70 miles per hour.", "en:fr", "C'est 70 milles par heure."),
        ("It rose by a quarter to ten billion.", "en:de", "Es stieg um ein Viertel auf zehn Mrd."),
        ("Come at half past six.", "en:de", "Komm bitte um halb sieben."),
        ("I have two feet.", "en:de", "Ich habe zwei Füße."),
        ("He has not an ounce of sense.", "en:fr", "Il n'a pas le moindre bon sens."),
        ("Es endet um 13.00 Uhr.", "de:en", "It will end at 1 p.m."),
        ("We meet at 1 pm.", "en:zh", "我们下午1点见面。"),
        ("It is $5 to $10 million.", "en:de", "Es sind 5 bis 10 Millionen Dollar."),
        ("It is ₹8 to ₹12 lakh.", "en:de", "Es sind ₹800.000 bis ₹1,2 Millionen."),
        ("Move it to 640,480.", "en:de", "Bewege es nach 640,480."),
        ("Paint it 255,128,255.", "en:de", "Male es in 255,128,255."),
        ("It is 1,500 kg and 1.500 m.", "en:de", "Es sind 1.500 kg und 1,500 m."),
        ("The model 15 128.5 GB is gone.", "en:de", "Das Modell 15 128.5 GB ist weg."),
        ("It costs $1,200.00.", "en:de", "Es kostet 1.200 $."),
        ("It costs $1,250,000.", "en:de", "Es kostet 1,25 Millionen $."),
        ("It costs €1.234,56.", "en:de", "Es kostet 1.234,56 €."),
        ("It is 1.5 km or 1500 metres.", "en:de", "Es sind 1,5 km oder 1.500 m."),
        ("It is 70 kg or 70,000 g.", "en:fr", "C'est 70 kg ou 70 000 g."),
        ("It costs $1.5k.", "en:de", "Es kostet 1.500 $."),
        ("It costs $70 grand.", "en:fr", "Cela coûte 70 000 $."),
        ("It pays $70-80k.", "en:fr", "Cela paie de 70 000 à 80 000 $."),
        ("We had 1.25 to 2 thousand.", "en:de", "Wir hatten 1.250 bis 2.000."),
        ("Zehntausend liefen 10 km.", "de:en", "10,000 of them ran 10 km."),
        ("Der Umsatz betrug 12,75 Tsd. €.", "de:en", "The turnover was €12,750."),
        ("It costs $1.25 grand.", "en:fr", "Cela coûte 1 250 $."),
        ("It costs $2.125k.", "en:de", "Es kostet 2.125 $."),
        ("One mile is 1.609 344 km.", "en:de", "Eine Meile ist 1,609 344 km."),
        ("We drove 10.000 km.", "en:fr", "Nous avons fait 10 000 km."),
        ("On day 2, take 5 mg, not 2.5 mg.", "en:de", "Nimm an Tag 2 5 mg, nicht 2,5 mg."),
        ("It is at 52.520,13.405 now.", "en:fr", "C'est à 52,520,13,405."),
        ("Take rows 1,200,50.", "en:de", "Nimm die Zeilen 1,200,50."),
        ("Type 12 50 for €12.50.", "en:de", "Tippe 12 50 für 12,50 €."),
        ("It is €12.50.", "en:fr", "C'est 12 euros 50."),
        ("See section 2.101.", "en:de", "Siehe Abschnitt 2.101."),
        ("Siehe Abschnitt 2.101.", "de:en", "See section 2.101."),
        ("The rent is €1.200.", "en:de", "Die Miete beträgt 1.200 €."),
        ("It costs $1,500 million.", "en:de", "Es kostet 1,500 Milliarden $."),
        ("It costs ₹40 million.", "en:ro", "Costă ₹40 de milioane."),
        ("It is 20 square metres.", "en:de", "Es ist 20 m2 groß."),
        ("In the 1990s he had 2 cars.", "en:fr", "Dans les années 90, il avait deux autos."),
        ("Music of the 1980s", "en:fr", "La musique des années 80"),
        ("The shop is open 24/7.", "en:de", "Der Laden ist rund um die Uhr geöffnet."),
        ("The shop is open 24/7.", "en:fr", "Le magasin est ouvert 24 heures sur 24."),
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


@pytest.mark.parametrize(
    ("time", "written"),
    [("11:42:10 pm", "23:42:10"), ("12:00:01 am", "00:00:01"), ("4:07:33.25 pm", "16:07:33.25")],
)
def test_a_time_is_written_with_its_seconds(time, written):
    [one] = read_quantities(time, "en")
    assert compare(time, "", ("en", "de")).written(one) == written


@pytest.mark.parametrize(
    ("source", "wrong", "hidden"),
    [
        ("Tea, $12 a pound", "Thé, 12 livres", {"$12": "12\u00a0$"}),
        ("Pay $80-120.", "Payez 82-120 $.", {"$80-120": "80-120\u00a0$"}),
        ("Pay $80-$120.", "Payez 82-130 $.", {"$80-$120": "80-120\u00a0$"}),
        ("Pay £20-30.", "Payez €20-30.", {"£20-30": "20-30\u00a0£"}),
        ("Pay £2 to 3 million.", "Payez $2 à 3 millions.", {}),
    ],
)
def test_no_edit_takes_a_unit_that_serves_something_else(source, wrong, hidden):
    comparison = compare(source, wrong, ("en", "fr"))
    assert comparison.changed()
    assert not list(comparison.corrections())
    assert {source[start:end]: text for start, end, text in comparison.hidden()} == hidden


def test_a_second_attempt_may_not_drop_a_unit():
    texts, replaces = ("Tea, $12 a pound", "Le thé, à 12 $"), frozenset({"quantity_changed"})
    assert faults(*texts, "en:fr", replaces=replaces) == {"quantity_changed"}


def test_a_converted_number_is_not_taken_for_another_of_the_source():
    texts = "From 4 to 10 inches", "Von 10 cm bis 25 cm"
    assert not list(compare(*texts, ("en", "de")).corrections())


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
    for spans in (comparison.corrections(), comparison.hidden(), read_quantities(source, "en")):
        assert all(one[1] <= other[0] for one, other in pairwise(sorted(spans)))
