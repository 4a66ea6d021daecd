"""Whatever a translation holds, each platform's own tool reads just that from our file."""

import json
import random
import re
import subprocess
from pathlib import Path

import pytest
from lxml import etree

from dragoman.service.text.traced import trace
from tests.support import resources
from tests.support.formats import Locale

pytestmark = pytest.mark.office

AWKWARD = [*"'\"\\@?&<>=:#! \n\té猫😀", "  ", "]]>", "a", "\\n", "\\u0041"]
# Installed by Debian's android-framework-res and php-symfony-translation.
ANDROID_FRAMEWORK = "/usr/share/android-framework-res/framework-res.apk"
XLIFF_SCHEMAS = Path("/usr/share/php/Symfony/Component/Translation/Resources/schemas")
READ_BUNDLE = """
import java.io.*; import java.text.*; import java.util.*;
class Read {
  public static void main(String[] arguments) throws Exception {
    var bundle = new PropertyResourceBundle(new FileInputStream(arguments[0]));
    for (int n = 0; bundle.containsKey("k" + n); n++) {
      String text = bundle.getString("k" + n);
      if (text.contains("{0}")) text = MessageFormat.format(text, "{0}");
      System.out.println(Arrays.toString(text.codePoints().toArray()));
    }
  }
}
"""


def awkward_texts(count=200):
    chance = random.Random(0)
    return ["".join(chance.choices(AWKWARD, k=chance.randint(1, 5))) for _ in range(count)]


def with_translations(name, source, texts):
    locale, remaining = Locale(name), iter(texts)
    locale.update(source, lambda _: trace(next(remaining)))
    return locale.text


@pytest.mark.parametrize(("comment", "argument"), [("", ""), ("z=é\n", ""), ("", " {0}")])
def test_java(tmp_path, comment, argument):
    texts = [text + argument for text in awkward_texts()]
    source = "".join(f"k{n} word{argument}\n" for n in range(len(texts))) + comment
    (tmp_path / "a.properties").write_text(with_translations("a.properties", source, [*texts, "z"]))
    (tmp_path / "Read.java").write_text(READ_BUNDLE)
    lines = subprocess.check_output(
        ["java", "Read.java", "a.properties"], cwd=tmp_path
    ).splitlines()
    assert ["".join(map(chr, json.loads(line))) for line in lines] == texts


def compiled(folder, text):
    """What aapt2 has stored of it."""
    (folder / "res/values").mkdir(parents=True)
    (folder / "res/values/strings.xml").write_text(text)
    (folder / "manifest.xml").write_text('<manifest package="a.b"/>')
    for command in (
        "compile --dir res -o res.zip",
        f"link res.zip --manifest manifest.xml -I {ANDROID_FRAMEWORK} -o a.apk",
    ):
        subprocess.run(["aapt2", *command.split()], cwd=folder, check=True)
    return subprocess.check_output(["aapt", "dump", "--values", "resources", folder / "a.apk"])


@pytest.mark.parametrize("content", ["word", "<![CDATA[word]]>"])
def test_aapt2(tmp_path, content):
    texts = [text for text in awkward_texts() if "😀" not in text]  # The dump garbles those.
    strings = (f'<string name="k{n:03}">{content}</string>' for n in range(len(texts)))
    ours = with_translations("a.xml", f"<resources>{''.join(strings)}</resources>", texts)
    values = re.findall(r'\(string8\) (".*")', compiled(tmp_path, ours).decode())
    assert [json.loads(value, strict=False) for value in values] == texts


def test_aapt2_takes_markup_and_plurals(tmp_path):
    locale = Locale("strings.xml", "ar")
    locale.update(
        resources.ANDROID.replace("@string/app", "word"), lambda t: trace(t.replace("e", "'"))
    )
    assert b'"%d fil\'s"' in compiled(tmp_path, locale.text)


@pytest.mark.parametrize(
    ("source", "schema"),
    [
        (resources.XLIFF_1, "xliff-core-1.2-strict.xsd"),
        (resources.XLIFF_2, "xliff-core-2.0.xsd"),
    ],
    ids=["1.2", "2"],
)
def test_xliff_s_schema(source, schema):
    class XmlNamespace(etree.Resolver):
        def resolve(self, address, _, context):
            if address.endswith("xml.xsd"):
                return self.resolve_filename(str(XLIFF_SCHEMAS / "xml.xsd"), context)
            return None

    parser = etree.XMLParser(no_network=True)
    parser.resolvers.add(XmlNamespace())
    locale = Locale("a.xlf")
    assert locale.update(source)["new"] > 1
    validator = etree.XMLSchema(etree.parse(XLIFF_SCHEMAS / schema, parser))
    validator.assertValid(etree.fromstring(locale.text.encode()))
