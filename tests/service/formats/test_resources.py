"""XLIFF, and the resources of Android, Apple, Flutter and Java programs."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
import typer

from dragoman.service.cli.planning import plan
from dragoman.service.errors import TranslationError
from dragoman.service.formats.format import File
from dragoman.service.formats.table import source_of
from dragoman.service.schema.requests import Options
from dragoman.service.text.patterns import find_patterns
from dragoman.service.text.syntaxes import MESSAGE
from dragoman.service.text.traced import trace
from tests.support import resources
from tests.support.formats import Locale, convert, shouted
from tests.support.resources import plural, unit, xcstrings

REVIEW = 'state="needs-review-translation" state-qualifier="mt-suggestion"'

OWN_LANGUAGE = """<xliff version="1.2"><file source-language="en" target-language="en"><body>
  <trans-unit id="a" approved="yes"><source>open</source>
    <target state="final">open</target></trans-unit>
  <trans-unit id="b"><source>app.title</source><target>my shop</target></trans-unit>
</body></file></xliff>"""


def shout_words(text):
    kept = {i for span in find_patterns(text, MESSAGE) for i in range(*span)}
    return trace("".join(c if i in kept else c.upper() for i, c in enumerate(text)))


def translated(name, source, existing=None, target="ro"):
    locale = Locale(name, target, existing)
    locale.update(source, shout_words)
    text = locale.text
    assert locale.update(source).keys() <= {"kept"}
    assert locale.text == text
    return text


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


def test_an_android_string_may_be_written_as_an_item():
    item = '<item name="a" type="string">{}</item>'.format
    source = f'<resources>{item("open")}<item name="b" type="id"/></resources>'
    assert translated("strings.xml", source) == f"<resources>{item('OPEN')}</resources>"
    existing = '<resources><string name="a">Mine</string></resources>'
    assert translated("strings.xml", source, existing) == existing


def test_a_doubled_apostrophe_shows_message_format_without_any_argument():
    locale = Locale("a.properties")
    locale.update("a=it isn''t", lambda text: trace(f"l'un {text}"))
    assert locale.text == "a=l''un it isn''t"


def test_a_string_catalogue_gains_the_target_as_xcode_would_write_it():
    def catalogue(**ours):
        counted = {"argNum": 1, "formatSpecifier": "lld"}
        entries = {
            "bare": {},
            "brand": {"shouldTranslate": False},
            "files": {"comment": "a", "localizations": {"en": plural(one="a file", other="%lld files"), "sv": unit("x")}},
            "mine": {"localizations": {"en": unit("b"), "ro": plural(other="Mine")}},
            "parts": {"localizations": {"en": unit("has %#@n@") | {"substitutions": {"n": counted | plural(other="%arg cats")}}}},
            "tap": {"localizations": {"en": {"variations": {"device": {"mac": unit("click")}}}}},
        }  # fmt: skip
        for key, own in ours.items():
            entries[key].setdefault("localizations", {})["ro"] = own
        return xcstrings(entries), counted

    source, counted = catalogue()
    new, cats = "needs_review", dict.fromkeys(["one", "few", "other"], "%arg CATS")
    expected, _ = catalogue(
        bare=unit("BARE", new),
        files=plural(new, one="A FILE", few="%lld FILES", other="%lld FILES"),
        parts=unit("HAS %#@n@", new) | {"substitutions": {"n": counted | plural(new, **cats)}},
        tap={"variations": {"device": {"mac": unit("CLICK", new)}}},
    )
    assert translated("a.xcstrings", source, source) == expected
    assert '"zh-Hans" : ' in translated("a.xcstrings", source, target="zh")


def test_properties():
    assert translated("a.properties", resources.PROPERTIES) == (
        "# A comment\nplain = IT'S CAF\\u00c9\nformat: {0} ISN''T HERE\nlong\\ key   FIRST SECOND\\nTHIRD\nempty\n"
    )
    source, existing = "a=a\n\n# Why\nb=é\nc=c\nd=d\n", "c\na=Tür\nz=z\\"
    assert translated("a.properties", source, existing) == "c=C\nd=D\na=Tür\n\n# Why\nb=É\nz=z\\"


def test_properties_in_latin_1_stay_readable_as_that():
    def update(source):
        return convert(source_of(File("a.properties", source, b"a=T\xfcr\n")), shout_words).content

    assert update(b"a=a") == b"a=T\xfcr\n"
    assert update(b"b=caf\xe9") == b"a=T\xfcr\nb=CAF\\u00c9\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_apple_s_strings(encoding):
    expected = (
        '/* A comment */\n"a" = "SAY \\"HI\\"\\nÉ"; // Why\nkey = "WORD";\n"alone" = "ALONE";\n'
    )
    assert shouted("a.strings", resources.STRINGS.encode(encoding)) == expected
    file = File("a.strings", resources.STRINGS.encode(), expected.encode(encoding))
    assert convert(source_of(file), shout_words).content == file.existing
    head, _, tail = expected.partition('key = "WORD";\n')
    assert translated("a.strings", resources.STRINGS, "key = m;\n") == f"key = m;\n{head}{tail}"


def test_arb_s_metadata_stays():
    source = {
        "@@locale": "en",
        "a": "hi {n}",
        "@a": {"description": "a", "placeholders": {"n": {"type": "int"}}},
    }
    result = json.loads(translated("app_en.arb", json.dumps(source), target="zh-hans"))
    assert result == source | {"@@locale": "zh_Hans", "a": "HI {n}"}


def test_other_xml_is_a_document_in_utf_8():
    shape = '<?xml version="1.0" encoding="{}"?><!-- <resources> --><p>{}</p>'.format
    assert shouted("a.xml", shape("ISO-8859-1", "café crème").encode("latin-1")) == shape(
        "UTF-8", "CAFÉ CRÈME"
    )


@pytest.mark.parametrize(
    ("name", "content", "existing", "cause"),
    [
        ("a.xml", "<resources>\n<string></resources>", None, "file is not well formed.*line 2"),
        ("a.xml", "<resources/>", "<a/>", "existing translation has no <resources>"),
        ("a.xlf", '<xliff version="3"/>', None, "only 1.2 and 2"),
        (
            "a.xlf",
            resources.XLIFF_1.replace("original", 'target-language="fr" o'),
            None,
            "holds translations in fr",
        ),
        ("a.xlf", OWN_LANGUAGE, OWN_LANGUAGE, "is in en"),
        ("a.strings", "bplist00", None, "property list"),
        ("a.xlf", resources.XLIFF_1, resources.XLIFF_2, "another version"),
        ("a.strings", '"a" = "b";\n"c" = "d"', None, "line 2"),
        ("a.properties", "a=b\nc=C:\\users", None, "line 2"),
        ("a.xcstrings", "{}", None, "no string catalogue"),
        ("a.arb", "{}", '{"@@locale": "fr"}', "is in fr"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_file_is_refused_with_the_cause(name, content, existing, cause):
    with pytest.raises(TranslationError, match=cause):
        shouted(name, content, existing)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = """res/values/strings.xml res/values-night/strings.xml res/values-fr/strings.xml
        ios/en.lproj/A.strings ios/fr.lproj/A.strings ios/B.xcstrings l10n/app_en.arb l10n/app_fr.arb
        res/raw/animation.json ios/A.xcassets/a.imageset/Contents.json
        php/shop.en.xlf php/shop.fr.xlf php/shop.pt_BR.xlf php/own.it.xlf php/~$open.docx
        php/shop.tl.xlf java/messages_in.properties java/sign_in.properties
        java/messages.properties java/messages_fr_CA.properties java/application.properties"""
    files = dict.fromkeys(names.split(), resources.ANDROID)
    files |= {"res/values/colors.xml": "<resources/>", "res/layout/a.xml": "<View>text</View>"}
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    ("source", "target", "output", "expected"),
    [
        ("res/values/strings.xml", "de", None, "res/values-de/strings.xml"),
        ("res/values-fr/strings.xml", "he", None, "res/values-iw/strings.xml"),
        ("res/values", "zh-Hant", None, "res/values-b+zh+Hant/strings.xml"),
        ("res", "pt-BR", None, "res/values-pt-rBR/strings.xml res/values-pt-rBR-night/strings.xml"),
        ("res/values", "de", "out", "out/strings.xml out/colors.xml"),
        ("ios", "zh", None, "ios/B.xcstrings ios/zh-Hans.lproj/A.strings"),
        (
            "ios",
            "de",
            "out",
            "out/B.xcstrings out/de.lproj/A.strings out/A.xcassets/a.imageset/Contents.json",
        ),
        ("l10n", "pt-br", None, "l10n/app_pt_BR.arb l10n/app_pt.arb"),
        ("l10n/app_en.arb", "de", "res", "res/app_de.arb"),
        ("php", "de", None, "php/shop.de.xlf"),
        ("php", "it", None, "php/shop.it.xlf php/own.it.xlf"),
        ("php/shop.en.xlf", "es-MX", None, "php/shop.es-MX.xlf"),
        ("php/shop.pt_BR.xlf", "pt-BR", None, "php/shop.pt_BR.xlf"),
        ("java", "de", None, "java/messages_de.properties java/sign_in_de.properties"),
        ("java/messages_fr_CA.properties", "de", None, "java/messages_de.properties"),
    ],
)
def test_output_lands_where_the_platform_looks(source, target, output, expected):
    planned = plan(Path(source), output and Path(output), [Options(target=target)])
    paths = [task.destination for task in planned.tasks]
    paths += (folder.root / copy for folder in planned.folders for copy in folder.copies)
    assert set(map(str, paths)) == set(expected.split())


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        (None, "values"),
        ("AUTO", "values"),
        ("en-GB", "values-en-rGB"),
        ("en-US", "values"),
        ("fr", "values-fr"),
    ],
)
def test_the_source_is_the_file_of_the_source_s_language(tmp_path, language, expected):
    for size, folder in enumerate(("values-fr", "values", "values-en-rGB", "values-en-rXC")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "strings.xml").write_text(resources.ANDROID + " " * size)
    [task] = plan(tmp_path, None, [Options(source=language, target="de")]).tasks
    assert task.source.parent.name == expected


@pytest.mark.usefixtures("project")
def test_a_folder_without_the_source_s_language_is_refused():
    with pytest.raises(typer.BadParameter, match="check --from"):
        plan(Path("res/values-fr"), None, [Options(target="de")])


def test_a_rare_language_is_told_from_a_word_by_its_keys(tmp_path):
    keys = dict.fromkeys(["ui_en_US", "ui_gug", "ui_kmr_Latn", "ui_ca_valencia"], "open")
    keys |= {"ui_app": "title", "ui_no_results": "empty", "ui_in": "enter"}
    for stem, key in keys.items():
        (tmp_path / f"{stem}.properties").write_text(f"# A comment: here\n{key} = Text\n")
    tasks = plan(tmp_path, None, [Options(target="de")]).tasks
    expected = {"ui_de", "ui_app_de", "ui_no_results_de", "ui_in_de"}
    assert {task.destination.stem for task in tasks} == expected
