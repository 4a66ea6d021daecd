"""Real checkpoints, as a new user gets them."""

import pytest
import transformers

from dragoman.model.hub import Hub
from dragoman.service.library import Options, Translator
from dragoman.service.registry.catalogue import FALLBACK_MODEL
from tests.support.decoding import oracle_for
from tests.support.reference import assert_located_like_the_library
from tests.support.server import LiveServer, dragoman

pytestmark = pytest.mark.slow

SENTENCES = [
    "Are you OK?",
    "The council will vote on the new bridge next week, although two members have objected.",
    'She said: "We sold 1,200 tickets in 48 hours" and left without answering questions.',
    "Please restart the computer after the update has finished.",
]


@pytest.mark.parametrize("name", [FALLBACK_MODEL, "google/flan-t5-small"])
@pytest.mark.parametrize("beam_size", [1, 4])
def test_t5_equals_transformers(name, beam_size):
    tokenizer, expected = transformers.AutoTokenizer.from_pretrained(name), []
    for sentence in SENTENCES:
        ids = tokenizer(f"translate English to German: {sentence}", return_tensors="pt").input_ids
        output = oracle_for(name).generate(
            ids, num_beams=beam_size, early_stopping=True, max_new_tokens=99
        )
        expected.append(tokenizer.decode(output[0], skip_special_tokens=True).strip())
    with Translator(name, device="cpu", precision="float32") as translator:
        reply = translator.translate(
            SENTENCES, Options(target="de", format="raw", beam_size=beam_size)
        )
    assert [translation.text for translation in reply.translations] == expected


def test_bart_large_equals_transformers():
    """With its own settings: a forced first token, a least length and no repeated trigrams."""
    name, text, expected = "facebook/bart-large-cnn", " ".join(SENTENCES[1:]), []
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    oracle = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    ids = tokenizer(text, return_tensors="pt").input_ids
    for beams in (1, 4):
        [output] = oracle.generate(ids, num_beams=beams, max_new_tokens=62)
        expected.append(tokenizer.decode(output, skip_special_tokens=True).strip())
    del oracle

    def summarize(translator, beams):
        options = Options(target="en", format="raw", beam_size=beams, max_new_tokens=62)
        return translator.translate(text, options).translations[0].text

    with Translator(name, device="cpu", precision="float32") as translator:
        assert [summarize(translator, beams) for beams in (1, 4)] == expected
    with Translator(name, device="cpu") as translator:
        assert summarize(translator, 4)[:40] == expected[1][:40]


@pytest.fixture(scope="module")
def t5_small():
    with Translator(FALLBACK_MODEL, device="cpu") as translator:
        yield translator


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("text", "Changes are saved.", "Änderungen werden gespeichert."),
        ("text", "%s deleted %d files from %s. 🎉", "%s hat %d Dateien von %s gelöscht. 🎉"),
        ("text", "Don\\'t close the window.", "Schließen Sie das Fenster nicht."),
        ("text", 'Press \\"%s\\" to continue.', 'Drücken Sie \\"%s\\", um fortzufahren.'),
        ("text", "The total is 1.234,56 euros.", "Die Gesamtsumme beträgt 1.234,56 Euro."),
        ("text", "Profit rose to ₺3bn in March.", "Der Gewinn stieg im März auf ₺3 Milliarden."),
        ("text", "CLICK {it} TO SAVE THE FILE", "KLICKEN SIE AUF {it}, UM DIE DATEI ZU SPEICHERN."),
        (
            "html",
            "The <b>red <i>house</i></b> was sold <em>yesterday</em>.",
            "Das <b>rote <i>Haus</i></b> wurde <em>gestern</em> verkauft.",
        ),
    ],
)
def test_real_text_comes_back_whole(t5_small, kind, text, expected):
    [translation] = t5_small.translate(text, Options(target="de", format=kind)).translations
    assert (translation.text, translation.warnings) == (expected, [])


@pytest.mark.parametrize(
    ("text", "target", "expected"),
    [
        ("Are you ready?", "fr", "Êtes-vous"),
        ("And then he left.", "ro", "Şi apoi"),
        ("The plan was implemented last year.", "fr", "mis en œuvre"),
        ("Her sister has one eye closed.", "fr", " sœur "),
    ],
)
def test_letters_that_the_model_cannot_write_are_restored(t5_small, text, target, expected):
    [translation] = t5_small.translate(text, Options(source="en", target=target)).translations
    assert expected in translation.text
    assert translation.warnings == []


def test_a_letter_that_cannot_be_restored_is_warned_of(t5_small):
    reply = t5_small.translate("She is naive.", Options(source="en", target="fr"))
    assert [warning.code for warning in reply.translations[0].warnings] == ["unknown_characters"]


def test_real_words_are_aligned_as_they_were_written(t5_small):
    options = Options(target="de", alignment="words", glossary={"railway bridge": "Hohe Brücke"})
    text = "You have {count} messages from {user_name} about the railway bridge."
    [alignment] = t5_small.translate(text, options).translations[0].alignment
    sources = {
        word: alignment.source_tokens[row.index(max(row))]
        for word, row in zip(alignment.target_tokens, alignment.weights, strict=True)
    }
    expected = {"Nachrichten": "messages", "Hohe Brücke": "railway bridge"}
    assert (
        expected | {name: name for name in ("{count}", "{user_name}")}
    ).items() <= sources.items()


def test_a_downloaded_folder_serves_offline(tmp_path):
    folder = tmp_path / "t5-small"
    assert dragoman("download", "--model", FALLBACK_MODEL, "--output", folder)[:2] == (
        0,
        f"{folder}\n",
    )
    with LiveServer(folder, "--offline", env={"HF_HOME": str(tmp_path / "unused")}) as server:
        reply = server.translate("Are you OK?")
    assert reply["translations"][0]["text"] == "Sind Sie OK?"
    assert reply["usage"] == {"input_tokens": 10, "cached_input_tokens": 0, "output_tokens": 5}


@pytest.mark.parametrize("name", [FALLBACK_MODEL, "facebook/bart-large-cnn"])
def test_real_tokens_are_located_in_the_words_that_the_library_gives(name):
    for text in [*SENTENCES, "The ﬁrst café™ 🎉🎉 opened in 東京, on 1½ floors."]:
        assert_located_like_the_library(Hub().locate(name), text)
