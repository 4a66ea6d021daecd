"""Real locales and docs, translated by the default model and judged by the tools that use them."""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import django
import html5lib
import polib
import pytest

from dragoman.service.registry.catalogue import FALLBACK_MODEL
from tests.support.packages import npm_package
from tests.support.server import LiveServer, dragoman

pytestmark = pytest.mark.clients

DJANGO = Path(django.__file__).parent / "conf/locale"
FORMATTER = Path(__file__).parent / "clients/messages.mjs"
SITE = """\
site_name: Test
validation: {anchors: warn, links: {not_found: ignore, anchors: warn}}
markdown_extensions:
  [admonition, def_list, attr_list, tables, pymdownx.superfences, pymdownx.arithmatex,
   pymdownx.tabbed: {alternate_style: true}]
"""
FRONT_PAGE = """\
---
title: Getting started
---
# Getting started

See [the path syntax](redaction.md#path-syntax) and [the last steps](#the-last-steps).

!!! warning "Be careful"
    Back up the database first.

    Then restart the server.

=== "Linux"
    Open a terminal.

## The last steps

Cache
:   A place for data, of size $\\pi r^2$.

![A small picture](logo.svg)
"""


@pytest.fixture(scope="module")
def translate():
    def translate(source, target, output, *flags):
        files = ["--file", source, "--output", output, "--server", server.url, "--beam-size", 1]
        _, _, errors = dragoman("translate", "--from", "en", "--to", target, *files, *flags)
        assert "dragoman:" not in errors
        return errors

    with LiveServer(FALLBACK_MODEL) as server:
        yield translate


def formatted(library, path, language):
    return json.loads(subprocess.check_output(["node", FORMATTER, library, path, language]))


def arguments_of(texts):
    return {key: set(re.findall(r"<\w+>", "".join(own))) for key, own in texts.items()}


@pytest.mark.parametrize(
    ("target", "months"),
    [("de", ["Monat", "Monate"]), ("ro", ["lună", "luni", "de luni"])],
)
def test_msgfmt_takes_django_s_catalogue(translate, tmp_path, target, months):
    output = tmp_path / "django.po"
    translate(DJANGO / "en/LC_MESSAGES/django.po", target, output)
    subprocess.run(["msgfmt", "-c", "--use-fuzzy", "-o", tmp_path / "a.mo", output], check=True)
    forms = polib.pofile(output).find("%(num)d month").msgstr_plural.values()
    assert list(forms) == [f"%(num)d {word}" for word in months]


def test_django_s_own_translation_stays(translate, tmp_path):
    source, original = (DJANGO / f"{tag}/LC_MESSAGES/django.po" for tag in ("en", "ro"))
    output = Path(shutil.copy(original, tmp_path))
    assert " 0 changed" in translate(source, "ro", output, "--force")
    subprocess.run(["msgfmt", "-c", "--use-fuzzy", "-o", tmp_path / "a.mo", output], check=True)
    before, after = (
        {(e.msgctxt, e.msgid, e.msgstr, *e.msgstr_plural.values()) for e in file if e.translated()}
        for file in map(polib.pofile, (original, output))
    )
    obsolete = {entry.msgid for entry in polib.pofile(output).obsolete_entries()}
    assert {entry[1] for entry in before - after} <= obsolete
    assert len(before & after) > 250


@pytest.mark.parametrize(
    ("library", "package", "path"),
    [
        ("i18next", "zod-i18n-map@2.27.0", "locales/en/zod.json"),
        ("icu", "@strapi/plugin-i18n@4.5.0", "admin/src/translations/en.json"),
    ],
)
def test_a_real_locale_formats_with_its_arguments(translate, tmp_path, library, package, path):
    source = npm_package(package, tmp_path) / path
    translate(source, "ro", tmp_path / "ro.json")
    ours = formatted(library, tmp_path / "ro.json", "ro")
    assert arguments_of(ours) == arguments_of(formatted(library, source, "en"))


@pytest.mark.parametrize(
    ("library", "messages"),
    [
        ("i18next", {"a_one": "{{count}} year", "a_other": "{{count}} years"}),
        ("icu", {"a": "{count, plural, one {# year} other {# years}}"}),
    ],
)
def test_each_count_gets_its_form(translate, tmp_path, library, messages):
    (tmp_path / "en.json").write_text(json.dumps(messages))
    translate(tmp_path / "en.json", "ro", tmp_path / "ro.json")
    texts = formatted(library, tmp_path / "ro.json", "ro")["a"]
    assert texts[:5] == ["0 ani", "1 an", "2 ani", "5 ani", "21 de ani"]


def build(folder):
    """Each page's elements, by tag and class."""
    config = folder.with_name(f"{folder.name}.yml")
    config.write_text(f"{SITE}docs_dir: {folder.name}\nsite_dir: {folder.name}.site\n")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q", "-s", "-f", config], check=True)
    site, pages = folder.with_name(f"{folder.name}.site"), {}
    for page in site.rglob("index.html"):
        main = html5lib.parse(page.read_text()).find(".//*[@role='main']")
        kept = (one for one in main.iter() if not (one.get("id") and one.tag.endswith("}a")))
        pages[page.relative_to(site)] = Counter((one.tag, one.get("class")) for one in kept)
    return pages


def test_a_translated_site_builds_strictly_with_the_same_structure(translate, tmp_path):
    docs, published = tmp_path / "docs", npm_package("pino@10.4.0", tmp_path) / "docs"
    docs.mkdir()
    for name in ("redaction.md", "child-loggers.md", "bundling.md"):
        shutil.copy(published / name, docs)
    (docs / "index.md").write_text(FRONT_PAGE)
    (docs / "logo.svg").write_text("<svg/>")
    translate(docs, "de", tmp_path / "de")
    assert build(tmp_path / "de") == build(docs)
    assert "Back up" not in (tmp_path / "de/index.md").read_text()
    assert (tmp_path / "de.site/logo.svg").exists()
