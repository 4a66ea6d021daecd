"""Android's strings.xml."""

from xml.etree import ElementTree

import pytest

from tests.support import resources
from tests.support.formats import Locale
from tests.support.resources import translated


def test_android():
    files = '<item quantity="{}"><xliff:g id="count">%d</xliff:g> {}</item>'.format
    assert translated("strings.xml", resources.ANDROID).split("\n    ")[1:] == [
        "<!-- A warning -->",
        r"""<string name="plain">IT\'S \"A\" &amp; B\nC</string>""",
        r"""<string name="spaces">\u0020\u0020DON\'T \u0020GO\u0020</string>""",
        r'<string name="rich">HI <b>DEAR <xliff:g id="n" example="Al">%1$s</xliff:g></b>\nBYE</string>',
        r'<string name="html"><![CDATA[SEE <a href=\"x\">THIS</a>]]></string>',
        r'<string name="at">\@home</string>',
        '<plurals name="files">',
        "    " + files("one", "FILE"),
        "    " + files("few", "FILES"),
        "    " + files("other", "FILES"),
        "</plurals>",
        '<string-array name="sizes">',
        "    <item>SMALL</item>",
        "    <item>@string/app</item>",
        "</string-array>\n</resources>\n",
    ]


def test_a_count_within_an_element_stands_for_a_number():
    locale = Locale("strings.xml", "ro")
    locale.update(resources.ANDROID)
    counted = [
        (p.text[0] == p.counter.placeholder, p.counter.numbers[0])
        for p in locale.passages
        if p.counter
    ]
    assert counted == [(True, "1"), (True, "13"), (True, "37")]


@pytest.mark.parametrize(
    "existing",
    [
        "<resources/>",
        "<resources>\n  <!-- Mine -->\n</resources>",
        '<resources>\n  <string name="at">Mine</string> <!-- Mine -->\n  <string name="plain"/>\n'
        '  <plurals name="files"><item quantity="one">Mine</item></plurals>\n'
        '  <string-array name="sizes"/>\n</resources>',
    ],
)
def test_android_s_existing_file_gains_the_rest(existing):
    def strings(text):
        root = ElementTree.fromstring(text)
        return {
            (a.get("name"), b.get("quantity"), i): "".join(b.itertext())
            for a in root
            for i, b in enumerate(a.findall("item") or [a])
        }

    result = translated("strings.xml", resources.ANDROID, existing)
    mine = {key: text for key, text in strings(existing).items() if text}
    assert strings(result) == strings(translated("strings.xml", resources.ANDROID)) | mine
    assert all(line in result for line in existing.split("\n") if "<!--" in line)


def test_an_android_string_may_be_written_as_an_item():
    item = '<item name="a" type="string">{}</item>'.format
    source = f'<resources>{item("open")}<item name="b" type="id"/></resources>'
    assert translated("strings.xml", source) == f"<resources>{item('OPEN')}</resources>"
    existing = '<resources><string name="a">Mine</string></resources>'
    assert translated("strings.xml", source, existing) == existing
