"""The tree's positions and names, and what it makes of entities."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from dragoman.service.errors import TranslationError
from dragoman.service.formats.markup.xml_tree import XmlTree
from dragoman.service.formats.skeleton import Limits, Parsing, TagRules
from dragoman.service.formats.updating import UpdateRules, Updating


class PrefixedTree(XmlTree):
    PREFIXES = {"urn:ours": "o"}  # noqa: RUF012


def tree_of(text, kind=XmlTree, **options):
    parsing = Parsing(
        source="en",
        target_tag="de",
        limits=Limits(max_depth=20, max_passages=0, max_tokens=0),
        tag_rules=TagRules(),
        is_file=True,
        updating=Updating(UpdateRules(), "de", {}),
    )
    return kind("The file", text, parsing, **options)


def names_in(tree):
    return [node.name for node in tree.root.descendants()]


contents = st.recursive(
    st.sampled_from(
        [
            "é猫😀",
            "\r\n",
            "&lt;",
            "/>",
            "<!-- <a> -->",
            "<![CDATA[</a>]]>",
            "<?a <b>?>",
            "<é a='>'/>",
        ]
    ),
    lambda inner: st.lists(inner, max_size=4).map(lambda own: f'<a b="猫/>">{"".join(own)}</a\n>'),
    max_leaves=12,
)


@given(contents)
def test_each_node_spans_the_element_that_lxml_finds(content):
    tree = tree_of(text := f"<!-- é --><r>{content}</r>")
    found = [etree.fromstring(tree.written(node)) for node in tree.root.descendants()]
    expected = etree.fromstring(text).iterdescendants(etree.Element)
    assert [*map(etree.tostring, found)] == [etree.tostring(e, with_tail=False) for e in expected]
    assert tree.content(tree.root) == content


def test_positions_hold_beyond_the_megabyte_that_expat_takes_at_once():
    tree = tree_of(f"<r>{'猫' * 2**19}<a>b</a></r>")
    assert tree.written(tree.root.child("a")) == "<a>b</a>"


def test_an_unparsed_range_is_left_out_and_moves_no_position():
    text = "<r><a>é<not & formed</a><b>c</b></r>"
    tree = tree_of(text, unparsed=(len("<r><a>"), text.index("</a>")))
    assert [*map(tree.written, tree.root.descendants())] == ["<a>é<not & formed</a>", "<b>c</b>"]


def test_a_prefix_holds_only_within_the_element_that_declares_it():
    text = '<r xmlns:x="urn:ours"><x:a x:b="c"/><x:a xmlns:x="urn:other"><x:d/></x:a><x:e/></r>'
    tree = tree_of(text, PrefixedTree)
    assert names_in(tree) == ["o:a", "a", "d", "o:e"]
    assert (tree.get(tree.root.child("o:a"), "o:b"), tree.spelled("o:b")) == ("c", "x:b")


def test_no_entity_is_expanded_or_fetched(tmp_path):
    (outside := tmp_path / "outside.xml").write_text("<fetched/>")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    own = f'<!ENTITY e0 "<expanded/>">{laughs}<!ENTITY f SYSTEM "{outside.as_uri()}">'
    tree = tree_of(f"<!DOCTYPE r [{own}]><r>&e10;&f;&undeclared;<a/></r>")
    assert (names_in(tree), tree.content(tree.root)) == (["a"], "&e10;&f;&undeclared;<a/>")


def test_the_limit_on_nesting():
    assert len(names_in(tree_of("<a>" * 20 + "<b/>" + "</a>" * 20))) == 20
    with pytest.raises(TranslationError, match="nested too deep; the limit is 20"):
        tree_of("<a>" * 21 + "</a>" * 21)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no element found at line 1"),
        ("<a>\n</b>", "mismatched tag at line 2"),
        ("<a/><a/>", "junk after document element at line 1"),
        ("<a>\ud800</a>", "not well-formed (invalid token) at line 1"),
    ],
    ids=ascii,
)
def test_malformed_xml_is_refused_with_its_line(text, cause):
    with pytest.raises(TranslationError) as refusal:
        tree_of(text)
    assert str(refusal.value) == f"The file is not well formed: {cause}."
