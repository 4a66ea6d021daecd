"""Where each platform's translations are looked for and written."""

from pathlib import Path

import pytest
import typer

from dragoman.service.cli.planning import plan
from dragoman.service.schema.requests import Options
from tests.support import resources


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
