"""HTML, XML and Markdown, judged by other parsers than the ones that wrote them."""

import random
import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dragoman.service.text.traced import Traced, join, trace
from tests.support.formats import render, shout


def backwards(text):
    return join([trace(word[0], word.start()) for word in re.finditer(r"\S+|\s+", text)][::-1])


def nesting(fragment):
    """Each element with its attributes and those of its ancestors."""

    def walk(element, path):
        path = (*path, (element.tag, *element.attrib.items()))
        yield path
        for child in element:
            yield from walk(child, path)

    return Counter(walk(ElementTree.fromstring(f"<root>{fragment}</root>"), ()))


fragments = st.recursive(
    st.sampled_from(
        [
            "Baba dibo",
            " fulo. ",
            " ",
            "&lt;b&gt;",
            "&amp;",
            "<br/>",
            "<code>a b</code>",
            "🎉",
            "<!-- x -->",
        ]
    ),
    lambda inner: st.builds(
        lambda tag, children: f"<{tag}>{''.join(children)}</{tag.split()[0]}>",
        st.sampled_from(["b", "i", 'a href="?a&amp;b"', "uicontrol", "p", "div"]),
        st.lists(inner, max_size=4),
    ),
    max_leaves=14,
)


@settings(max_examples=60)
@given(st.lists(fragments, max_size=4).map("".join), st.sampled_from(["html", "xml"]))
def test_the_elements_survive_a_model_that_writes_nonsense(server, text, kind):
    reply = server.translate(text, format=kind, beam_size=1, max_new_tokens=5)
    result = reply["translations"][0]["text"]
    assert nesting(result) == nesting(text)
    assert (result.count("🎉"), result.count("<!-- x -->")) == (
        text.count("🎉"),
        text.count("<!-- x -->"),
    )


@settings(max_examples=300)
@given(st.lists(fragments, max_size=4).map("".join), st.integers(0, 999).map(random.Random))
def test_the_elements_survive_any_alignment_and_text_never_becomes_markup(text, chance):
    def scramble(source):
        written = "<script>& " + backwards(source).text
        return Traced(written, [chance.randrange(len(source) + 1) for _ in written])

    assert nesting(render("html", text, scramble)) == nesting(text)


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        (
            "html",
            "<p>one <b>two <i>three</i></b> four</p>",
            "<p>four <b><i>three</i> two</b> one</p>",
        ),
        ("xml", "<step>one <ui id='a'>two</ui></step>", "<step><ui id='a'>two</ui> one</step>"),
        ("markdown", "one **two** [three four](a.md)", "[four three](a.md) **two** one"),
    ],
)
def test_tags_follow_their_words(kind, text, expected):
    assert render(kind, text, backwards) == expected


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        (
            "html",
            "<!DOCTYPE html><html lang=en><title>a b</title><style>p{}</style>\n<ul>\n <li>c<li>d &lt; e</ul>",
            '<!DOCTYPE html><html lang="de"><title>A B</title><style>p{}</style>\n<ul>\n <li>C<li>D &lt; E</ul>',
        ),
        (
            "html",
            '<p>a <span class="x notranslate">b</span> <i translate=no>c</i> <img alt="d" src=e></p><pre>f</pre>',
            '<p>A <span class="x notranslate">b</span> <i translate=no>c</i> <img alt="D" src=e></p><pre>f</pre>',
        ),
        ("html", "<a><i class=icon></i> a</a></b> <p", "<a><i class=icon></i> A</a></b> &lt;P"),
        (
            "xml",
            '<?xml version="1.0"?>\n<!DOCTYPE t [<!ENTITY e "x">]>\n<t>a &e; <![CDATA[b<c]]></t>\n',
            '<?xml version="1.0"?>\n<!DOCTYPE t [<!ENTITY e "x">]>\n<t>A &e; <![CDATA[b<c]]></t>\n',
        ),
        (
            "markdown",
            "---\na: b\n---\n# c `d` #\r\n\r\n    e\r\n\r\n> f\r\n> g  \r\n> h\r\n\r\n- [x] [i] \\*j\r\n\r\n[i]: k\r\n",
            "---\na: b\n---\n# C `d` #\r\n\r\n    e\r\n\r\n> F G\\\r\n> H\r\n\r\n- [x] [I][i] \\*J\r\n\r\n[i]: k\r\n",
        ),
        (
            "markdown",
            "| a | a |\n|:-|-:|\n| b \\| c | `d` |",
            "| A | A |\n|:-|-:|\n| B \\| C | `d` |",
        ),
        (
            "markdown",
            "<div>\n  a\n</div>\n\nb <kbd>c</kbd>",
            "<div>\n  A\n</div>\n\nB <kbd>c</kbd>",
        ),
    ],
)
def test_only_text_changes(kind, text, expected):
    assert render(kind, text, shout) == expected


@pytest.mark.parametrize(
    "written", ["3. Mai", "# a", "- a", "> a", "*a* _b_ `c` [d](e) <f> &amp; ~~g~~ \\"]
)
def test_text_never_becomes_markdown(written):
    result = render("markdown", "text", lambda _: Traced(written, [0] * len(written)))
    _, inline, _ = MarkdownIt().enable("strikethrough").parse(result)
    assert [(token.type, token.content) for token in inline.children] == [("text", written)]


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [*"<>/&*_`[]()!|\\#\n\r\t\x00 ab", "<![", "<a ", "<!--", "</a>", "[^", "]:", "-|-"]
        )
    ).map("".join),
    st.sampled_from(["html", "markdown"]),
)
def test_broken_markup_is_translated(server, text, kind):
    assert server.post(text, format=kind, max_new_tokens=2, beam_size=1).status_code == 200


@pytest.mark.parametrize("kind", ["html", "xml"])
@pytest.mark.parametrize("tag", ["b", "div"])
def test_the_limit_on_nesting(server, kind, tag):
    def status(depth):
        return server.post(
            f"a <{tag}>" * depth + f"</{tag}>" * depth, format=kind, max_new_tokens=1
        ).status_code

    assert (status(500), status(501)) == (200, 413)


def test_malformed_xml_is_refused_with_its_line(server):
    assert "mismatched tag at line 2" in server.post("<a>\n</b>", format="xml").json()["detail"]


def test_markup_streams_whole(server):
    *deltas, (_, reply) = server.stream(["<p>Baba <b>dibo</b>.</p>", "<hr>"], format="html")
    assert {d["index"]: d["text"] for _, d in deltas} == dict(
        enumerate(t["text"] for t in reply["translations"])
    )


def test_alignment_has_a_row_for_each_target_token(server):
    [translation] = server.translate("Baba dibo. Fulo.", alignment=True)["translations"]
    first, _ = translation["alignment"]
    assert "".join(first["source_tokens"]) == "▁Baba▁dibo."
    assert [len(row) for row in first["weights"]] == [len(first["source_tokens"])] * len(
        first["target_tokens"]
    )
    assert all(sum(row) == pytest.approx(1, abs=0.01) for row in first["weights"])
