"""The default model and an installed wheel, as a new user gets them."""

import subprocess
import sys
from pathlib import Path

import pytest
import transformers

from dragoman.service.catalogue import DEFAULT_MODEL
from dragoman.service.library import Options, Translator
from tests.service.test_cli import dragoman
from tests.support.decoding import oracle_for
from tests.support.server import LiveServer

pytestmark = pytest.mark.slow

SENTENCES = [
    "Are you OK?",
    "The council will vote on the new bridge next week, although two members have objected.",
    'She said: "We sold 1,200 tickets in 48 hours" and left without answering questions.',
    "Please restart the computer after the update has finished.",
]


@pytest.mark.parametrize("name", [DEFAULT_MODEL, "google/flan-t5-small"])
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
def default_model():
    with Translator(device="cpu") as translator:
        yield translator


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("text", "Changes are saved.", "Änderungen werden gespeichert."),
        ("text", "%s deleted %d files from %s. 🎉", "%s hat %d Dateien von %s gelöscht. 🎉"),
        ("text", "CLICK {it} TO SAVE THE FILE", "KLICKEN SIE AUF {it}, UM DIE DATEI ZU SPEICHERN."),
        (
            "html",
            "The <b>red <i>house</i></b> was sold <em>yesterday</em>.",
            "Das <b>rote <i>Haus</i></b> wurde <em>gestern</em> verkauft.",
        ),
    ],
)
def test_real_text_comes_back_whole(default_model, kind, text, expected):
    [translation] = default_model.translate(text, Options(target="de", format=kind)).translations
    assert (translation.text, translation.warnings) == (expected, [])


def test_a_downloaded_folder_serves_offline(tmp_path):
    folder = tmp_path / "t5-small"
    assert dragoman("download", "--output", folder)[:2] == (0, f"{folder}\n")
    with LiveServer(folder, "--offline", env={"HF_HOME": str(tmp_path / "unused")}) as server:
        reply = server.translate("Are you OK?")
    assert reply["translations"][0]["text"] == "Sind Sie OK?"
    assert reply["usage"] == {"input_tokens": 10, "cached_input_tokens": 0, "output_tokens": 5}


def test_a_wheel_works_outside_the_checkout(tmp_path, folders):
    """The wheel is built from the source distribution, so that is shown to be whole too."""
    root, venv = Path(__file__).parents[1], tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "build", root, "--outdir", tmp_path], check=True)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    [wheel] = tmp_path.glob("*.whl")
    subprocess.run([venv / "bin/pip", "install", "-c", root / "constraints.txt", wheel], check=True)
    command = [venv / "bin/dragoman", "translate", "--to", "de", "--model", folders["t5"], "Baba."]
    output = subprocess.check_output([*command, "--precision", "int8"], cwd=tmp_path, text=True)
    assert output == dragoman(*command[1:], "--precision", "int8")[1] != ""
    subprocess.run(
        [venv / "bin/python", "-c", "import dragoman.service.api.server"], cwd=tmp_path, check=True
    )
