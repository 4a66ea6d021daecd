"""The Python interface, and the variables that its settings come from."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from dragoman.service.library import Delta, ModelError, Options, TranslationError, Translator
from dragoman.service.settings import Settings
from tests.support.checkpoints import sentences

TEXT = " ".join(sentences(2, seed=5))


def expected(server, text=TEXT, **fields):
    return server.translate(text, **fields)["translations"][0]["text"]


def test_variables_are_settings(monkeypatch):
    monkeypatch.setenv("DRAGOMAN_API_KEY", "one, two")
    monkeypatch.setenv("DRAGOMAN_MAX_BEAMS", "5")
    monkeypatch.setenv("DRAGOMAN_PORT", "tcp://10.0.0.1:80")
    settings = Settings()
    assert (settings.api_key, settings.max_beams, settings.port) == (["one", "two"], 5, 8000)
    assert Settings(max_beams=6).max_beams == 6


def test_the_python_interface(server, folders):
    options = Options(target="de")
    with Translator(folders["t5"], device="cpu") as translator, ThreadPoolExecutor(4) as threads:
        replies = threads.map(lambda _: translator.translate([TEXT], options), range(8))
        assert {reply.translations[0].text for reply in replies} == {expected(server)}
        *deltas, reply = translator.stream(TEXT, options)
        assert all(isinstance(delta, Delta) for delta in deltas)
        assert "".join(delta.text for delta in deltas) == reply.translations[0].text
        with pytest.raises(TranslationError, match="not served"):
            translator.translate(TEXT, Options(target="es"))
    with pytest.raises(TranslationError, match="closed"):
        translator.translate(TEXT, options)
    with pytest.raises(ModelError, match="no folder"):
        Translator("./no/such/folder")
