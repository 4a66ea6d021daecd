"""Resources as their platforms' tools write them."""

import json

from dragoman.service.text.syntaxes import MESSAGE, find_patterns
from dragoman.service.text.traced import trace
from tests.support.formats import Locale

ANDROID = r"""<?xml version="1.0" encoding="utf-8"?>
<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">
    <string name="app" translatable="false">brand</string>
    <color name="red">#f00</color>
    <!-- A warning -->
    <string name="plain">it\'s \"a\" &amp;
        b\nc</string>
    <string name="spaces">"  don't  go "</string>
    <string name="rich">hi <b>dear <xliff:g id="n" example="Al">%1$s</xliff:g></b>\nbye</string>
    <string name="html"><![CDATA[see <a href=\"x\">this</a>]]></string>
    <string name="same">@string/app</string>
    <string name="at">\@home</string>
    <plurals name="files">
        <item quantity="one"><xliff:g id="count">%d</xliff:g> file</item>
        <item quantity="other"><xliff:g id="count">%d</xliff:g> files</item>
    </plurals>
    <string-array name="sizes">
        <item>small</item>
        <item>@string/app</item>
    </string-array>
</resources>
"""
XLIFF_1 = """<?xml version="1.0" encoding="UTF-8"?>
<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
  <file source-language="en" datatype="plaintext" original="app">
    <body>
      <trans-unit id="a">
        <source>see <g id="1">this</g> &amp; <bpt id="2">&lt;b></bpt>that<ept id="2">&lt;/b></ept> <x id="3"/></source>
        <note>a note</note>
      </trans-unit>
      <group translate="no"><trans-unit id="b"><source>brand</source></trans-unit></group>
      <trans-unit id="c"><source>open</source><target state="final">mine</target></trans-unit>
      <trans-unit id="d"><source>buy <mrk mtype="protected">acme</mrk></source><target state="new"/></trans-unit>
      <trans-unit id="e"><source>close</source><target state="new">close</target></trans-unit>
    </body>
  </file>
</xliff>
"""  # noqa: E501
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.1" srcLang="en">
 <file id="f">
  <unit id="a">
   <segment><source>see <pc id="1">this</pc> <ph id="2"/></source></segment>
   <ignorable><source> </source></ignorable>
   <segment state="initial"><source><sm id="m" translate="no"/>acme<em startRef="m"/> is <sc id="3"/>good<ec startRef="3"/></source></segment>
  </unit>
  <unit id="b" translate="no"><segment><source>brand</source></segment></unit>
 </file>
</xliff>
"""  # noqa: E501
PROPERTIES = r"""# A comment
plain = it's caf\u00e9
format: {0} isn''t here
long\ key   first \
    second\nthird
empty
"""
STRINGS = r"""/* A comment */
"a" = "say \"hi\"\n\U00e9"; // Why
key = word;
"alone";
"""


def unit(text, state="translated"):
    return {"stringUnit": {"state": state, "value": text}}


def plural(state="translated", **forms):
    return {"variations": {"plural": {name: unit(text, state) for name, text in forms.items()}}}


def xcstrings(strings):
    """As Xcode lays it out."""
    catalogue = {"sourceLanguage": "en", "strings": strings, "version": "1.0"}
    return json.dumps(catalogue, indent=2, separators=(",", " : "), sort_keys=True)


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
