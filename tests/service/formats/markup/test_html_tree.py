"""What is translated in HTML is what a browser's parser says, whichever end tags are left out."""

import random

import html5lib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.formats import render, shout

CHOICES = ["", "", " translate=no", " translate=yes", ' class="a notranslate"']
KEPT = {"code", "pre"}


def words_by_browser(text):
    """Each word, and whether it is to be translated."""

    def walk(element, translates):
        if element.get("class") or element.get("translate") == "no":
            translates = False
        elif element.get("translate") == "yes":
            translates = True
        elif element.tag in KEPT:
            translates = False
        yield from ((word, translates) for word in (element.text or "").split())
        for child in element:
            yield from walk(child, translates)
            yield from ((word, translates) for word in (child.tail or "").split())

    return list(walk(html5lib.parse(f"<!DOCTYPE html>{text}", namespaceHTMLElements=False), True))


PHRASING = ["word", "word", "br", "b", "span", "code"]
FLOW = [*PHRASING, "p", "p", "pre", "h1", "div", "section", "ul", "dl", "table"]
CONTENTS = {
    **dict.fromkeys(["b", "span", "code", "p", "pre", "h1"], PHRASING),
    **dict.fromkeys(["body", "div", "section", "li", "dt", "dd", "td", "th"], FLOW),
    **dict.fromkeys(["thead", "tbody"], ("tr",)),
    "ul": ["li"],
    "dl": ["dt", "dd"],
    "table": ["thead", "tbody", "tr"],
    "tr": ["td", "th"],
}
OPTIONAL_ENDS = {"body", "p", "li", "dt", "dd", "td", "th", "tr", "thead", "tbody"}


def random_element(name, chance, depth=0):
    if name not in CONTENTS:
        return " word " if name == "word" else "<br>"
    names = chance.choices(CONTENTS[name], k=chance.randint(1, 3) if depth < 5 else 0)
    children = "".join(random_element(inner, chance, depth + 1) for inner in names)
    end = "" if name in OPTIONAL_ENDS and chance.random() < 0.7 else f"</{name}>"
    return f"<{name}{chance.choice(CHOICES)}>{children}{end}"


FORMATTING = ["a", "b", "i"]
OTHERS = ["p", "li", "ul", "div", "h1", "h2", "pre", "span", "dd", "dt", "button", "blockquote"]


def soups(choosing, plain):
    """A browser copies a formatting element into the blocks that it overlaps, and its choice then
    overrides theirs. We copy nothing, so only one of the two kinds makes choices.
    """
    tokens = (
        st.just(" word ")
        | st.builds("<{}{}>".format, st.sampled_from(choosing), st.sampled_from(CHOICES))
        | st.builds("<{}>".format, st.sampled_from([name for name in plain if name != "pre"]))
        | st.builds("</{}>".format, st.sampled_from(choosing + plain))
    )
    return st.lists(tokens, max_size=8).map("".join)


def assert_as_a_browser(text):
    expected = [word.upper() if translates else word for word, translates in words_by_browser(text)]
    assert [word for word, _ in words_by_browser(render("html", text, shout))] == expected, text


def test_valid_html_with_omitted_end_tags():
    for seed in range(500):
        assert_as_a_browser(random_element("body", random.Random(seed)))


@settings(max_examples=300)
@given(soups(FORMATTING, OTHERS) | soups(OTHERS, FORMATTING))
def test_misplaced_tags(text):
    assert_as_a_browser(text)


@pytest.mark.parametrize(
    "text",
    [
        '<p translate="no">keep<p>change',
        "<ul><li translate=no>keep<li>change</ul>",
        '<table><tr><td class="notranslate">keep<td>change</table>',
        '<html translate="no"><title>keep</title><p>keep <b translate="yes">change</b>',
        "<p>change<pre>keep",
        '<div translate=no>keep <p translate="yes">change <i translate=no>keep</i></div> change',
    ],
)
def test_what_is_kept(text):
    assert render("html", text, shout) == text.replace("change", "CHANGE")
