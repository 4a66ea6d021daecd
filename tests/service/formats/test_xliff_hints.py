"""What an XLIFF file says about its targets: their states, approval and sizes."""

from xml.etree import ElementTree

import pytest

from dragoman.service.formats.format import File
from dragoman.service.formats.table import source_of
from dragoman.service.text.traced import trace
from tests.support.formats import Locale, convert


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
