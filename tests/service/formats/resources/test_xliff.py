"""XLIFF 1.2 and 2: inline elements, existing targets, their states, approval and sizes."""

from xml.etree import ElementTree

import pytest

from dragoman.service.formats.format import File
from dragoman.service.formats.table import source_of
from dragoman.service.text.traced import trace
from tests.support import resources
from tests.support.formats import Locale, convert
from tests.support.resources import OWN_LANGUAGE, translated

REVIEW = 'state="needs-review-translation" state-qualifier="mt-suggestion"'


@pytest.mark.parametrize("name", ["a.xlf", "a.xml"])
def test_xliff_1(name):
    target = f'<target {REVIEW}>SEE <g id="1">THIS</g> &amp; <bpt id="2">&lt;b></bpt>THAT<ept id="2">&lt;/b></ept> <x id="3"/></target>'
    assert translated(name, resources.XLIFF_1) == (
        resources.XLIFF_1.replace('"app"', '"app" target-language="ro"')
        .replace("<note>", f"{target}\n        <note>")
        .replace(
            '<target state="new"/>',
            f'<target {REVIEW}>BUY <mrk mtype="protected">acme</mrk></target>',
        )
        .replace('state="new">close', f"{REVIEW}>CLOSE")
    )


def test_xliff_2():
    marked = '<segment state="translated" subState="dragoman:needs-review"><source>'
    assert translated("a.xlf", resources.XLIFF_2) == (
        resources.XLIFF_2.replace('"en"', '"en" trgLang="ro"')
        .replace("<segment><source>see", f"{marked}see")
        .replace('<segment state="initial"><source>', marked)
        .replace(
            '"2"/></source>', '"2"/></source><target>SEE <pc id="1">THIS</pc> <ph id="2"/></target>'
        )
        .replace(
            '"3"/></source>',
            '"3"/></source><target><sm id="m" translate="no"/>acme<em startRef="m"/> IS <sc id="3"/>GOOD<ec startRef="3"/></target>',
        )
    )


def test_an_existing_xliff_keeps_its_notes_and_shows_what_is_stale():
    def xliff(*units):
        return f'<xliff version="1.2"><file target-language="de"><body>{"".join(units)}</body></file></xliff>'

    own = '<trans-unit id="{}"><source>{}</source>{}</trans-unit>'.format
    mine = "<target>Mine</target><note>Why</note>"
    locale = Locale("a.xlf", text=xliff(own("a", "old", mine), own("gone", "x", mine)))
    assert locale.update(xliff(own("a", "new", ""), own("b", "b", ""))) == {"stale": 1, "new": 1}
    added = own("b", "b", f"<target {REVIEW}>B</target>")
    assert locale.text == xliff(own("a", "new", mine), added, own("gone", "x", mine))


def test_an_xliff_in_the_source_s_own_language_serves_as_a_template():
    def targets():
        return [node.text for node in ElementTree.fromstring(locale.text).iter("target")]

    locale = Locale("a.xlf")
    assert (locale.update(OWN_LANGUAGE), targets()) == ({"new": 2}, ["OPEN", "MY SHOP"])
    assert 'target-language="de"' in locale.text
    assert f"<source>app.title</source><target {REVIEW}>" in locale.text
    added = '<trans-unit id="c"><source>x.y</source><target>more</target></trans-unit></body>'
    source = OWN_LANGUAGE.replace("my shop", "our shop").replace("</body>", added)
    assert locale.update(source) == {"kept": 1, "changed": 1, "new": 1}
    assert targets() == ["OPEN", "OUR SHOP", "MORE"]


def test_an_existing_xliff_may_show_the_wording_as_its_source():
    existing = (
        OWN_LANGUAGE.replace('target-language="en"', 'target-language="de"')
        .replace("my shop", "mein Laden")
        .replace("app.title", "my shop")
    )
    assert translated("a.xlf", OWN_LANGUAGE, existing, "de") == existing


def test_a_blank_xliff_target_is_no_translation():
    source = resources.XLIFF_1.replace('<target state="final">mine<', "<target>\n <")
    assert f"<target {REVIEW}>OPEN</target>" in translated("a.xlf", source)


def version_1(unit="", target="", group=""):
    return f"""<xliff version="1.2"><file source-language="en"><body><group {group}>
      <trans-unit id="a" {unit}><source>settings</source>{target}</trans-unit>
    </group></body></file></xliff>"""


def version_2(unit="", segment="", target="", profiles="", more=""):
    return f"""<xliff version="2.0" srcLang="en" xmlns:slr="urn:oasis:names:tc:xliff:sizerestriction:2.0">
      <file id="f"><slr:profiles {profiles}/><unit id="a" {unit}>
        <segment {segment}><source>settings</source>{target}</segment>{more}
      </unit></file></xliff>"""


def with_state(state, text):
    if state in ("initial", "reviewed", "final"):
        return version_2(segment=f'state="{state}"', target=f"<target>{text}</target>")
    return version_1(target=f'<target state="{state}">{text}</target>')


@pytest.mark.parametrize("state", ["new", "needs-translation", "needs-l10n", "initial"])
def test_a_target_that_is_marked_untranslated_is_stale_until_a_person_sees_to_it(state):
    locale = Locale("a.xlf", text=with_state(state, "TODO"))
    source = version_2() if state == "initial" else version_1()
    for _ in range(2):
        assert locale.update(source) == {"stale": 1}
        assert f'the state "{state}"' in locale.findings[0].warnings[0]
    locale.edit(f'state="{state}"', 'state="translated"')
    assert (locale.update(source), ">TODO<" in locale.text) == ({"kept": 1}, True)


@pytest.mark.parametrize("state", ["needs-review-translation", "signed-off", "reviewed", "final"])
def test_a_target_in_any_later_state_is_kept(state):
    assert Locale("a.xlf").update(with_state(state, "Optionen")) == {"kept": 1}


@pytest.mark.parametrize(
    "source",
    [
        version_1('approved="yes"'),
        version_1("approved='yes'", '<target state="signed-off"/>'),
        version_1('approved="yes"', '<target state="new">settings</target>'),
        with_state("final", ""),
    ],
)
def test_our_translation_inherits_no_approval(source):
    locale = Locale("a.xlf")
    assert locale.update(source) == {"new": 1}
    values = {
        value for node in ElementTree.XML(locale.text).iter() for value in node.attrib.values()
    }
    assert values.isdisjoint({"yes", "signed-off", "final"})
    assert locale.update(source, force=True) == {"changed": 1}


def test_a_persons_approval_stays():
    locale = Locale("a.xlf")
    locale.update(version_1('approved="yes"', "<target>Optionen</target>"))
    assert 'approved="yes"' in locale.text


def complaints(source, translation):
    written = convert(source_of(File("a.xlf", source.encode())), lambda _: trace(translation))
    assert {(one.code, one.where) for one in written.warnings} <= {("size_limit", "a")}
    return [one.message.removeprefix("The translation has ") for one in written.warnings]


CHARACTERS = "13 characters, and must have at most 10."
SECOND = '<ignorable><source> <ph id="1"/></source></ignorable><segment><source>b</source><target>&lt;</target></segment>'


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        (version_1('maxwidth="10" size-unit="char"'), "Einstellungen", [CHARACTERS]),
        (
            version_1('maxwidth="10"', group='size-unit="char" maxwidth="99"'),
            "Einstellungen",
            [CHARACTERS],
        ),
        (version_1('maxwidth="5" size-unit="char"'), "A & Ö", []),
        (version_1('maxwidth="10"'), "Einstellungen", []),
        (version_1('maxwidth="wide" size-unit="char"'), "Einstellungen", []),
        (
            version_1('minwidth="3" size-unit="char"'),
            "An",
            ["2 characters, and must have at least 3."],
        ),
        (
            version_1('maxwidth="3" size-unit="col"'),
            "设置",
            ["4 columns, and must have at most 3."],
        ),
        (version_1('maxwidth="2" size-unit="glyph"'), "कि👍🏽", []),
        (version_1('maxbytes="5"'), "Größe", ["7 bytes, and must have at most 5."]),
        (version_2('slr:sizeRestriction="10"'), "Einstellungen", [CHARACTERS]),
        (version_2('slr:sizeRestriction="2,10"', more=SECOND), "Einstellung", [CHARACTERS]),
        (version_2('slr:sizeRestriction="2,*"'), "Einstellungen", []),
        (
            version_2('slr:sizeRestriction="10"', profiles='generalProfile="my:pixels"'),
            "Einstellungen",
            [],
        ),
        (
            version_2('slr:storageRestriction="8"', profiles='storageProfile="xliff:utf16"'),
            "Größe",
            ["10 bytes of UTF-16, and must have at most 8."],
        ),
    ],
)
def test_a_translation_outside_its_units_size_gets_a_warning(source, translation, expected):
    assert complaints(source, translation) == expected


def test_the_originals_code_takes_no_room():
    source = version_1('maxwidth="9" size-unit="char"')
    source = source.replace("settings", '<ph id="1">&lt;img src="cog.png"&gt;</ph>settings')
    assert convert(source_of(File("a.xlf", source.encode())), trace).warnings == []
