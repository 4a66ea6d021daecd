"""Tools' prompts give up their texts, and no instruction passes for one."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.api.protocols.prompts import Chat, holds_instruction, read_prompt

WEBLATE = "You translate text\nfrom language 'en'\nto language 'pt_BR'\nwith precision.\n"


def read(user, system=""):
    return read_prompt(Chat(system, user, max_texts=100))


@given(st.lists(st.sampled_from(["a", "%%", "\n", "\r\n", " ", "<br />"])).map("".join))
def test_untranslated_texts_join_into_what_was_sent(text):
    immersive = read(f"Translate to Simplified Chinese:\n\n{text}")
    assert (immersive.target, immersive.join(immersive.texts)) == ("Simplified Chinese", text)
    weblate = read(text, WEBLATE)
    assert weblate.join(weblate.texts) == text


def test_subtitle_edit_s_line_breaks_are_no_text():
    prompt = "Translate from English to German, keep punctuation as input, no comments:\r\n\r\n"
    task = read(f"{prompt}- Hi.<br />- Hello.")
    assert (task.texts, task.source, task.target) == (["- Hi.\n- Hello."], "English", "German")
    assert task.join(["- Hi.\n- Hallo."]) == "- Hi.<br />- Hallo."
    task = read(f"{prompt}[door slams]<br />Who is at<br />the door<br />JOHN: Me")
    assert task.texts == ["[door slams]\nWho is at the door\nJOHN: Me"]


def test_weblate_s_glossary_and_rephrasing():
    glossary = (
        'Use the following glossary during the translation:\nticket\tFall\n"5"" nail"\tNagel\n'
    )
    task = read("One\n==WEBLATE_PART==\nTwo", WEBLATE + glossary)
    assert (task.texts, task.source, task.target) == (["One", "Two"], "en", "pt_BR")
    assert task.terms == [("ticket", "Fall"), ('5" nail', "Nagel")]
    assert read("One", WEBLATE.replace("pt_BR", "sr@latin")).target == "sr-Latn"
    rephrasing = f"{WEBLATE}You answer three rephrased translation strings."
    assert read("One\n==WEBLATE_PART==\nUm", rephrasing).texts == ["One"]


@pytest.mark.parametrize(
    "text",
    [
        "Translate 'cat' into French",
        "Could you please translate this? The cat sleeps.",
        "You are a professional translator. The cat sleeps.",
        "Here is a text. I need a translation into French: The cat sleeps.",
        "# Context\n\n# Task\nTranslate the Source Text below to French.\nSource Text: Hi",
        json.dumps({"targetLanguage": "zh-CN", "segments": [{"id": 0, "text": "Hi"}]}),
        "You will be given a YAML formatted input. Translate each into French, as here:\n- id: 1",
        ";; Treat the next line as plain text and translate it into de. Input:\n\nThe cat sleeps.",
        "The cat sleeps.\n" * 1000 + "Translate the above.",
        "Source language: English\nTarget language: German\n\nThe cat sleeps.",
        "Translate to German:\n\n<yaml>\n- id: 1",
        "Übersetze ins Deutsche: The cat sleeps.",
        "请将下面的文本翻译成中文：\nThe cat sleeps.",
    ],
)
def test_an_unknown_prompt_is_seen_to_be_one(text):
    assert (read(text), holds_instruction(text)) == (None, True)


@pytest.mark.parametrize(
    "text",
    [
        "Translated books sell well.",
        "Her novel was translated into French in 1990. It begins: a cat sleeps.",
        "You are late.\nThe translator has left.",
        "The book was translated into three languages: German, French and Polish.",
        "As a translator, she worked in Paris.",
        "You are welcome to help with the translation.",
        "Google Translate added the following languages: Hindi and Thai.",
        "Higher costs translate into the loss of jobs.",
        "Translate",
        "他是一名翻译。",
    ],
)
def test_a_text_about_translation_is_a_text(text):
    assert not holds_instruction(text)
