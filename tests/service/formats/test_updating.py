"""What a person wrote in an existing translation is never removed or replaced."""

import json

import polib
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.service.errors import TranslationError
from tests.support.formats import shouted

keys = st.sampled_from(["a", "b", "c", "one", "few", "other", "two words"])
scalars = st.sampled_from(["", "file", "a: b", "x\ny\n", "wie?", "long " * 30, None, 2, 3.5, False])
values = st.recursive(
    scalars,
    lambda inner: st.dictionaries(keys, inner, max_size=4) | st.lists(inner, max_size=3),
    max_leaves=12,
)
trees = st.dictionaries(keys, values, min_size=1, max_size=5)
yaml_styles = st.fixed_dictionaries(
    {
        "default_flow_style": st.sampled_from([False, False, None, True]),
        "indent": st.sampled_from([2, 4]),
        "default_style": st.sampled_from([None, None, '"', "|"]),
    }
)


def translated(value):
    if isinstance(value, dict):
        return {key: translated(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [translated(inner) for inner in value]
    return value.upper() if isinstance(value, str) else value


def updated(source, existing):
    if isinstance(source, dict) and isinstance(existing, dict):
        return translated(source) | {
            key: updated(source[key], own) if key in source else own
            for key, own in existing.items()
        }
    if isinstance(source, list) and isinstance(existing, list):
        both = [*map(updated, source, existing)]
        return both + existing[len(both) :] + translated(source[len(both) :])
    is_missing = existing in ("", None) and isinstance(source, str | dict | list) and source
    return translated(source) if is_missing else existing


@settings(max_examples=200)
@given(trees, trees, st.sampled_from([None, 2]))
def test_json_keeps_all_that_exists_and_gains_the_rest(source, existing, indent):
    text = json.dumps(source, indent=indent)
    result = shouted("a.json", text, json.dumps(existing, indent=4))
    assert json.loads(result) == updated(source, existing)
    assert shouted("a.json", text, result) == result


@settings(max_examples=200)
@given(trees, trees, yaml_styles, yaml_styles)
def test_yaml_keeps_all_that_exists_and_gains_the_rest(source, existing, style, own_style):
    text = yaml.safe_dump({"en": source}, sort_keys=False, **style)
    result = shouted("a.yml", text, yaml.safe_dump({"de": existing}, sort_keys=False, **own_style))
    assert yaml.safe_load(result) == {"de": updated(source, existing)}
    assert shouted("a.yml", text, result) == result


def test_json_keeps_plural_forms_in_their_place_and_repeated_keys():
    source = '{\n  "f_one": "file",\n  "f_other": "files",\n  "n": 2,\n  "new": "new"\n}\n'
    existing = '{"f_one": "x", "f_one": "fișier", "f_few": "fișiere", "f_other": "de f", "n": 3.0}'
    expected = existing.replace("}", ', "new": "NEW"}')
    assert shouted("a.json", source, existing, target="ro") == expected


@pytest.mark.parametrize(
    ("existing", "expected"),
    [
        ('{\n    "a": "x" // Mine\n}', '{\n    "a": "x", // Mine\n    "b": {\n        "c": "C"\n    }\n}'),
        ('{ // Ours\n  "b": {"c": "x",},\n}', '{ // Ours\n  "a": "A //",\n  "b": {"c": "x",},\n}'),
        ('{"a": "x", "b": { /* Later */ }}', '{"a": "x", "b": { /* Later */\n    "c": "C"\n  }}'),
        ("", '// Note\n{\n  "a": "A //", /* "z": "z" */\n  "b": {\n    "c": "C"\n  },\n}'),
    ],
)  # fmt: skip
def test_json_s_comments_stay_on_their_lines(existing, expected):
    source = '// Note\n{\n  "a": "a //", /* "z": "z" */\n  "b": {\n    "c": "c"\n  },\n}'
    assert shouted("a.json", source, existing) == expected


def test_yaml_keeps_comments_symbols_and_numbers():
    source = """\
en:
  order:
  - :year
  - :month
  precision: 2
  files:
    one: file
    other: files
  group:
    # On top
    title: title
"""
    existing = """\
# Checked by the team
ro:
    order: [:month, :year]  # Ours
    precision: 3
    files:
        one: fișier
        few: fișiere  # 2 to 19
    group: ~  # Later
    strip: true"""
    assert shouted("a.yml", source, existing, target="ro") == (
        existing.replace("19\n", "19\n        other: FILES\n").replace(
            " ~  # Later\n", "  # Later\n      # On top\n      title: TITLE\n"
        )
    )


@pytest.mark.parametrize(
    ("source", "existing", "expected"),
    [
        ("a: &x b\nc: *x\n", "a: mine\n", {"a": "mine", "c": "mine"}),
        ("a: &x b\nc: [*x]\n", "a: mine\nc: []", {"a": "mine", "c": ["mine"]}),
        ("a: &x b\nc: *x\n", "c: ''\na: mine", {"a": "mine", "c": "B"}),
        ("a: &x b\nc: *x\n", "a: &x ''\nc: *x", {"a": "B", "c": "B"}),
        (
            "a: &x\n  b: c\n  d: e\nf:\n  <<: *x\n  g: h\n",
            "a:\n  d: mine\nf:\n  g: own\n",
            {"a": {"b": "C", "d": "mine"}, "f": {"b": "C", "d": "mine", "g": "own"}},
        ),
        ("a:\n- b\n- c", "a:\n  -\n    # well-known\n    mine", {"a": ["mine", "C"]}),
        ("a:\n- b\n- 1:30", "a: []", {"a": ["B", 90]}),
        ("a: &x b\nc: *x\n", "a: &x mine\n", {"a": "mine", "c": "mine"}),
        (
            "a: {b: c}\n",
            "x: &x {b: mine}\na:\n  <<: *x\n",
            {"x": {"b": "mine"}, "a": {"b": "mine"}},
        ),
        ("en:\n  a: b\n", "de-DE:\n  c: mine\n", {"de-DE": {"a": "B", "c": "mine"}}),
        ("en:\n  a: b\n", "de: {}", {"de": {"a": "B"}}),
        ("en:\n  a: b\n", "fr:\n  a: mine\n", {"de": {"a": "B"}, "fr": {"a": "mine"}}),
        ("a: b\nc: d", "a: |\n  mine", {"a": "mine\n", "c": "D"}),
    ],
)
def test_yaml_s_aliases_and_roots(source, existing, expected):
    assert yaml.safe_load(shouted("a.yml", source, existing)) == expected


@pytest.mark.parametrize("existing", ["a: |  # Ask first\n", "a: [\n  # Ask first\n  ]\n"])
def test_yaml_keeps_a_comment_within_an_empty_value(existing):
    assert shouted("a.yml", "a: [b]\n", existing) == existing


def test_yaml_that_has_only_comments_keeps_them():
    assert shouted("a.yml", "a: b\n", "# Mine\n") == "# Mine\na: B\n"


def test_yaml_that_cannot_be_updated_safely_is_refused():
    with pytest.raises(TranslationError, match="without changing it"):
        shouted("a.yml", "a: 1\nb: &x new\n", "a: &x mine\nc: *x\n")


TEMPLATE = """\
#: new.c:1
#, c-format
msgid "same"
msgstr ""

msgid "now plural"
msgid_plural "plurals"
msgstr[0] ""

msgid "now single"
msgstr ""

msgid "back"
msgstr ""

msgid "new"
msgstr ""
"""
CATALOGUE = """\
# The team
msgid ""
msgstr "Language: de\\nX-Team: ours\\n"

# Checked
#. A note
#: old.c:1
#, max-length:9
msgid "same"
msgstr ""
"gleich"

msgid "now plural"
msgstr "eins"

msgid "now single"
msgid_plural "many"
msgstr[0] "einer"
msgstr[1] "viele"

msgid "gone"
msgstr "weg"

#~ msgid "back"
#~ msgstr "zurück"

# The end
"""


def test_gettext_keeps_every_form_comment_and_flag():
    result = shouted("a.pot", TEMPLATE, CATALOGUE)
    catalogue = polib.pofile(result)
    assert {
        entry.msgid: (entry.msgstr or [*entry.msgstr_plural.values()], entry.flags, entry.obsolete)
        for entry in catalogue
    } == {
        "same": ("gleich", ["max-length:9", "c-format"], False),
        "now plural": (["eins", "PLURALS"], ["fuzzy"], False),
        "now single": (["einer", "viele"], [], False),
        "gone": ("weg", [], True),
        "back": ("zurück", [], False),
        "new": ("NEW", ["fuzzy"], False),
    }
    assert (catalogue[0].occurrences, catalogue.metadata["X-Team"]) == ([("new.c", "1")], "ours")
    assert all(line in result for line in ("# The team", "# Checked", "#. A note", "# The end"))
    assert shouted("a.pot", TEMPLATE, result) == result


def test_a_catalogue_of_another_language_is_not_relabelled():
    with pytest.raises(TranslationError, match="is in de"):
        shouted("a.pot", TEMPLATE, CATALOGUE, target="fr")
