"""JSON and ARB files: what they gain, and what of a person's they keep."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.formats import shouted, unchanged
from tests.support.messages import trees, updated
from tests.support.resources import translated


def test_json_keeps_keys_order_layout_and_existing_values():
    text = '{\n\t"z": "a \\"b\\"",\n\t"a": {"n": 1.50, "l": ["c", null, "<b>d</b>"], "e": "e"}\n}'
    expected = (
        '{\n\t"z": "A \\"B\\"",\n\t"a": {"n": 1.50, "l": ["C", null, "<b>D</b>"], "e": "Ä"}\n}'
    )
    assert shouted("en.json", text) == expected.replace("Ä", "E")
    assert shouted("en.json", text, '{\n\t"a": {"e": "Ä"}\n}') == expected


@settings(max_examples=200)
@given(trees, trees, st.sampled_from([None, 2]))
def test_json_keeps_all_that_exists_and_gains_the_rest(source, existing, indent):
    text = json.dumps(source, indent=indent)
    result = shouted("a.json", text, json.dumps(existing, indent=4))
    assert json.loads(result) == updated(source, existing)
    assert shouted("a.json", text, result) == result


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


def test_arb_s_metadata_stays():
    source = {
        "@@locale": "en",
        "a": "hi {n}",
        "@a": {"description": "a", "placeholders": {"n": {"type": "int"}}},
    }
    result = json.loads(translated("app_en.arb", json.dumps(source), target="zh-hans"))
    assert result == source | {"@@locale": "zh_Hans", "a": "HI {n}"}


@given(trees, st.sampled_from([None, 2, "\t"]), st.booleans())
def test_json_comes_back_as_it_was(tree, indent, escapes):
    text = json.dumps(tree, indent=indent, ensure_ascii=escapes)
    assert unchanged(".json", text) == text
