"""YAML files: what they gain, and what of a person's they keep."""

import pytest
import yaml
from hypothesis import given, settings

from dragoman.service.errors import TranslationError
from tests.support.formats import shouted, unchanged
from tests.support.messages import trees, updated, yaml_styles


def test_yaml_keeps_comments_and_means_the_same():
    text = "# Note\nen:\n  a: &x b c # why\n  d: *x\n  e: |\n    f\n    g\n  h: [i, 'j: k', 3, true]\n  l: m\n"
    result = shouted("en.yml", text, "de:\n  l: old")
    assert yaml.safe_load(result) == {
        "de": {"a": "B C", "d": "B C", "e": "F\nG\n", "h": ["I", "J: K", 3, True], "l": "old"}
    }
    assert result.startswith("de:\n  a: &x B C # why\n")


@settings(max_examples=200)
@given(trees, trees, yaml_styles, yaml_styles)
def test_yaml_keeps_all_that_exists_and_gains_the_rest(source, existing, style, own_style):
    text = yaml.safe_dump({"en": source}, sort_keys=False, **style)
    result = shouted("a.yml", text, yaml.safe_dump({"de": existing}, sort_keys=False, **own_style))
    assert yaml.safe_load(result) == {"de": updated(source, existing)}
    assert shouted("a.yml", text, result) == result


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


@given(trees, yaml_styles)
def test_yaml_comes_back_as_it_was(tree, style):
    text = f"# A note\n{yaml.dump(tree, **style)}"
    assert unchanged(".yaml", text) == text
