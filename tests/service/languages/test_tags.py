import pytest

from dragoman.service.errors import TranslationError
from dragoman.service.languages.tags import regional_code, tag_of_name


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("German", "de"),
        ("german language", "de"),
        ("de-DE", "de-DE"),
        ("Simplified Chinese", "zh"),
        ("Chinese (Traditional)", "zh-Hant"),
        ("Chinese Traditional", "zh-Hant"),
        ("Traditional Chinese (Taiwan)", "zh-Hant-TW"),
        ("Traditional Chinese (zh-Hant)", "zh-Hant"),
        ("Portuguese (Brazil)", "pt-BR"),
        ("Brazilian Portuguese", "pt-BR"),
        ("Serbian (Latin)", "sr-Latn"),
        ("Haitian Creole", "ht"),
        ("Norwegian Bokmål", "nb"),
    ],
)
def test_a_language_is_found_by_its_english_name(name, code):
    assert regional_code(tag_of_name(name)) == code


@pytest.mark.parametrize("name", ["German and French", "German (formal)", "Robot", "8b", " "])
def test_no_word_of_a_name_is_ignored(name):
    with pytest.raises(TranslationError, match="neither a language's English name nor a tag"):
        tag_of_name(name)
