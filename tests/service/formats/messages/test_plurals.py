"""Plurals get the target's categories, each translated with a number of its own."""

import json
from decimal import Decimal
from gettext import c2py

import polib
import pytest
import yaml
from babel import Locale as Cldr
from babel import localedata

from dragoman.service.errors import TranslationError
from dragoman.service.languages.tags import language_of
from dragoman.service.text.placeholders import counted_by
from dragoman.service.text.plurals import Count, forms_of, target_branches
from dragoman.service.text.protection import Kept, restore, stand_ins
from dragoman.service.text.traced import trace
from tests.support.formats import Locale, shouted

SINGULAR, PLURAL = "A FILE", "{{COUNT}} FILES"
FORMS = {
    "de": {"one": SINGULAR, "other": PLURAL},
    "zh": {"other": PLURAL},
    "ro": {"one": SINGULAR, "few": PLURAL, "other": PLURAL},
    "ru": dict.fromkeys(["one", "few", "many", "other"], PLURAL),  # Its `one` is also for 21.
    "ar": dict.fromkeys(["zero", "two", "few", "many", "other"], PLURAL) | {"one": SINGULAR},
}


def test_each_language_s_numbers_are_of_their_categories():
    for language in (name for name in localedata.locale_identifiers() if len(name) == 2):
        cldr = Cldr.parse(language_of(language))
        for rule, is_ordinal in ((cldr.plural_form, False), (cldr.ordinal_form, True)):
            forms = forms_of(language, is_ordinal)
            assert forms.keys() == rule.tags | {"other"}, language
            for category, form in forms.items():
                assert {rule(Decimal(number)) for number in form.numbers} == {category}


@pytest.mark.parametrize("target", FORMS)
@pytest.mark.parametrize("indent", [None, 2])
def test_i18next(target, indent):
    source = {"f_other": "{{count}} files", "why_other": "other", "f_one": "a file"}
    result = json.loads(shouted("a.json", json.dumps(source, indent=indent), target=target))
    assert result == {f"f_{name}": text for name, text in FORMS[target].items()} | {
        "why_other": "OTHER"
    }


@pytest.mark.parametrize("target", FORMS)
@pytest.mark.parametrize(
    "forms",
    [
        "\n    one: a file # c\n    other: '{{count}} files' # d\n",
        "\n    other: >-\n      {{count}}\n      files\n    one: a file # c\n",
        " {one: a file, other: '{{count}} files'}\n",
    ],
)
def test_rails(target, forms):
    result = yaml.safe_load(shouted("a.yml", f"en:\n  f:{forms}  z: z\n", target=target))
    assert result == {target: {"f": FORMS[target], "z": "Z"}}


def test_zero_stays_ordinals_have_their_own_categories_and_menus_have_none():
    source = {
        "f_zero": "none", "f_one": "file", "f_other": "files",
        "n_ordinal_one": "{{count}}st", "n_ordinal_other": "{{count}}th",
        "menu": {"one": "one", "other": "other", "all": "all"},
        "steps": {"one": "a", "two": "b", "other": "c"},
    }  # fmt: skip
    assert json.loads(shouted("a.json", json.dumps(source), target="ru")) == {
        "f_zero": "NONE", "f_one": "FILE", "f_few": "FILES", "f_many": "FILES", "f_other": "FILES",
        "n_ordinal_other": "{{COUNT}}TH",
        "menu": {"one": "ONE", "other": "OTHER", "all": "ALL"},
        "steps": {"one": "A", "two": "B", "other": "C"},
    }  # fmt: skip


@pytest.mark.parametrize("target", FORMS)
def test_gettext_s_numbers_follow_the_header(target):
    locale = Locale("a.pot", target)
    locale.update('msgid "%d year"\nmsgid_plural "%d years"\nmsgstr[0] ""\n')
    rule = c2py(polib.pofile(locale.text).metadata["Plural-Forms"].split("plural=")[1].strip(";"))
    numbers = [int(passage.counter.numbers[0]) for passage in locale.passages]
    assert [*map(rule, numbers)] == [*range(max(map(rule, range(200))) + 1)]
    assert [p.text for p in locale.passages] == [f"%d year{'s' * (n != 1)}" for n in numbers]


def test_gettext_s_empty_form_is_filled_beside_a_person_s():
    source = 'msgid "year"\nmsgid_plural "years"\nmsgstr[0] ""\n'
    existing = source.replace('""\n', '"a\\156"\nmsgstr[1] ""\n')
    result = shouted("a.pot", source, existing, target="ro")
    assert result.endswith('msgstr[0] "a\\156"\nmsgstr[1] "YEARS"\nmsgstr[2] "YEARS"\n')
    with pytest.raises(TranslationError, match="Plural-Forms"):
        shouted("a.pot", source, result.replace("plural=(", "plural=(x"), target="ro")


@pytest.mark.parametrize(
    ("target", "choice", "expected"),
    [
        ("ro", "{n, plural, one {a} other {# b}}", "{n, plural, one {a} few {13 b} other {37 b}}"),
        ("zh", "{n,plural,offset:1 =0{z} one{a} other{# b}}", "{n,plural,offset:1 =0{z} other{37 b}}"),
        ("zh", "{n, plural, zero {z} one {a} other {b}}", "{n, plural, zero {z} other {b}}"),
        ("de", "{n, plural, =1 {a} other {{n} b}}", "{n, plural, =1 {a} other {37 b}}"),
        ("fr", "{n, plural, =1 {a} other {b}}", "{n, plural, =1 {a} one {a} many {b} other {b}}"),
        ("fr", "{n, selectordinal, one {#st} two {#nd} other {#th}}", "{n, selectordinal, one {1st} other {37th}}"),
        ("ro", "{g, select, one {a} other {b}}", "{g, select, one {a} other {b}}"),
    ],
)  # fmt: skip
def test_icu(target, choice, expected):
    branches, ending = target_branches(choice, "en", target)
    parts = []
    for before, start, end, counter in branches:
        text = choice[start:end]
        parts += [
            before,
            text.replace(counter.placeholder, counter.numbers[0]) if counter else text,
        ]
    assert "".join(parts) + ending == expected


@pytest.mark.parametrize(
    ("plural", "expected"),
    [
        ("%s has %d files in %s", "%d"),
        ("{name}: {{count}} of {{total}}", "{{count}}"),
        ("%(num)s years for %(user)s", "%(num)s"),
        ("files", None),
    ],
)
def test_the_placeholder_that_counts(plural, expected):
    assert counted_by(plural) == expected


@pytest.mark.parametrize(("number", "written"), [("1000000", "1 000 000"), ("2.5", "2,5")])
def test_a_count_comes_back_with_any_separators(number, written):
    source, kept = trace("%d files"), [Kept(0, 2, "%d", "count")]
    words = next(stand_ins(source.text, kept, lambda _: set(), Count("%d", (number,))))
    assert restore(trace(f"{written} fichiers"), source, kept, words).text == "%d fichiers"
