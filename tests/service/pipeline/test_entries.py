"""A message file's own entries are followed only where they prove to be translations."""

import asyncio
import json

import polib
import pytest

from dragoman.service.formats.format import File
from dragoman.service.pipeline import sentence
from dragoman.service.registry.catalogue import FALLBACK_MODEL
from dragoman.service.schema.requests import Options
from tests.support.pipelines import started
from tests.support.server import PAIR, dragoman


def catalogue(*entries):
    lines = (f'msgctxt "{c}"\nmsgid "{s}"\nmsgstr "{t}"\n\n' for c, s, t in entries)
    return "".join(lines).replace('msgctxt ""\n', "").encode()


@pytest.mark.slow
def test_an_entry_serves_its_own_context_once_it_is_proven(folders, monkeypatch):
    judged = []

    def is_translation(source, target, *_):
        judged.append(target)
        yield from ()
        return target != "Später"

    async def update(files, examples):
        options = Options(max_new_tokens=2, examples=examples, **PAIR)
        async with started(folders["t5"]) as (pipeline, _, _):
            return [(await pipeline.translate_file(one, options)).content.decode() for one in files]

    monkeypatch.setattr(sentence, "is_translation", is_translation)
    old = [
        ("disk", "Free space.", "Freier Platz."),
        ("", "Go on.", "Weiter."),
        ("", "Not used", "Ungenutzt"),
    ]
    new = [
        ("disk", "Free space. Go on.", ""),
        ("ad", "Free space.", ""),
        ("", "Free space. Go on.", ""),
    ]
    template = catalogue(*((c, s, "") for c, s, _ in old + new))
    texts = {"a": "Open it. Shut it.", "b": "Wait here.", "c": "Sign in."}
    own = {"a": "Auf damit. Zu damit.", "b": "Später", "c": "Herein."}
    source = json.dumps(texts | {key * 2: text for key, text in texts.items()}).encode()
    files = (
        File("a.pot", template, catalogue(*old)),
        File("a.json", source, json.dumps(own).encode()),
    )
    given = [{"source": "Sign in.", "target": "TODO"}]
    po, messages = asyncio.run(update(files, given))

    found = [entry.msgstr for entry in polib.pofile(po)][len(old) :]
    assert [("Platz" in one, "Weiter" in one) for one in found] == [(1, 0), (0, 0), (0, 1)]
    found = json.loads(messages)
    assert (found["aa"], found["b"], found["cc"]) == (own["a"], "Später", "TODO")
    assert found["bb"] != "Später"
    assert not {"Ungenutzt", "TODO"} & set(judged)


@pytest.mark.slow
def test_a_real_model_tells_translations_from_markers_notes_and_other_meanings(tmp_path):
    good = {
        "Your list is empty.": "Deine Liste ist leer.",
        "Could not open {name}. Try again.": "Kann {name} nicht öffnen. Versuch es noch mal.",
    }
    bad = {
        "Save changes": "todo",
        "Send a message": "false",
        "Something went wrong.": "Jana fragen, der Kunde ist sauer",
        "Show all comments": "Alle Kommentare zeigen (ask Jana, she is angry)",
        "Download the report": "Get this summary",
        "Delete the file": "Datei behalten",
        "Back up your data.": "Löschen Sie Ihr Konto.",
        "Call us on 555 0199.": "Rufen Sie uns unter 030 1234 an.",
    }
    entries = good | bad
    source = {f"{age} {text}": text for age in ("old", "new") for text in entries}
    (tmp_path / "en.json").write_text(json.dumps(source | {"near": "Your basket is empty."}))
    flags = "--from=en", "--to=de", "--model", FALLBACK_MODEL, "--file", tmp_path / "en.json"

    def update(*more):
        (output := tmp_path / f"de{len(more)}.json").write_text(
            json.dumps({f"old {text}": own for text, own in entries.items()})
        )
        dragoman("translate", *flags, "--output", output, *more)
        return json.loads(output.read_text())

    found, plain = update(), update("--no-examples")
    assert {text: found[f"old {text}"] for text in entries} == entries
    assert {text: found[f"new {text}"] for text in good} == good
    assert all(found[f"new {text}"] == plain[f"new {text}"] for text in bad)
    assert (found["near"][:4], plain["new Your list is empty."][:4]) == ("Dein", "Ihre")
