"""Weights, tokenizer and settings are one version, in all processes and after restarts."""

import asyncio
import json
import os
import shutil

import pytest

from dragoman.model.errors import ModelError
from dragoman.service.errors import TranslationError
from dragoman.service.jobs.storing import models_digest
from dragoman.service.registry import model_files
from dragoman.service.registry.model_files import ModelFiles, ModelSettings
from dragoman.service.registry.offer import Offer
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.registry.selection import select_models
from dragoman.service.settings import Settings
from tests.support.pipelines import started, translate
from tests.support.server import LiveServer, wait_until

CHANGED = "have changed since it was first loaded; restart"


@pytest.fixture
def folder(folders, tmp_path):
    return shutil.copytree(folders["marian"], tmp_path / "model")


def renumber(folder):
    """Gives the tokens other numbers, as retraining does. The size and time stay, as with cp -p."""
    path = folder / "vocab.json"
    before, vocabulary = path.stat(), json.loads(path.read_bytes())
    original = path.read_bytes()
    first, second = (json.dumps(number).encode() for number in [*vocabulary.values()][20:22])
    swapped = original.replace(b" %b," % first, b"\0").replace(b" %b," % second, b" %b," % first)
    path.write_bytes(swapped.replace(b"\0", b" %b," % second))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (path.read_bytes() != original, path.stat().st_size) == (True, before.st_size)
    return lambda: path.write_bytes(original)


def version_of(value):
    [offer], _ = select_models(Settings(model=[str(value)]))
    return offer.identity()


@pytest.mark.parametrize("family", ["marian", "t5", "nllb", "ssru"])
def test_the_version_covers_each_file_that_is_read_and_not_the_place(folders, family, tmp_path):
    folder = shutil.copytree(folders[family], tmp_path / "copy")
    (folder / "README.md").write_text("Not part of the model.")
    hashes = ModelFiles(folder).hashes()
    assert hashes == ModelFiles(folders[family]).hashes()
    expected = version_of(f"{folder};pairs=en:de")
    for path in folder.iterdir():
        if path.name not in hashes:
            path.unlink()
    assert version_of(f"{folder};pairs=en:de;name=other") == expected
    assert version_of(f"{folder};pairs=en:de;prefix=Translate:") != expected


def test_touched_files_are_the_same_version_and_a_change_during_a_read_is_noticed(folder):
    files = ModelFiles(folder)
    files.hashes()
    (folder / "model.safetensors").touch()
    with files.unchanged():
        pass
    with pytest.raises(ModelError, match="changed while they were read"), files.unchanged():
        renumber(folder)()
    files.confirm()


def test_a_new_worker_opens_no_other_version_s_tokenizer(folder):
    [offer], _ = select_models(Settings(model=[str(folder)]))
    offer.identity()
    restore = renumber(folder)
    with pytest.raises(ModelError, match=CHANGED):
        RoutedModel.of_offer(offer)
    restore()
    assert RoutedModel.of_offer(offer).opened


def test_a_link_may_be_turned_to_another_version(folders, folder):
    link = folder.with_name("current")
    link.symlink_to(folder)
    [offer], _ = select_models(Settings(model=[str(link)]))
    link.unlink()
    link.symlink_to(folders["t5"])
    assert RoutedModel.of_offer(offer).opened.checkpoint.family == "marian"


def test_a_model_on_demand_comes_back_in_its_first_version(folders, folder):
    settings = ModelSettings(str(folders["separate-marian"]), pairs=(("en", "de"),))
    offer, hub, earlier = Offer("m", "marian", None, settings), Settings().hub(), ModelFiles(folder)
    earlier.hashes()
    assert offer.fetch(hub, earlier).path == folder
    shutil.rmtree(folder)
    with pytest.raises(ModelError, match=CHANGED):
        offer.fetch(hub, earlier)


def test_changed_files_are_refused_after_an_eviction_and_a_restart(folders, folder, monkeypatch):
    hashed, hash_of = [], model_files._hash_of
    monkeypatch.setattr(model_files, "_hash_of", lambda path: hashed.append(path) or hash_of(path))

    async def run():
        async with started(folder, folders["t5"]) as (pipeline, registry, engine):
            expected, jobs_digest = await translate(pipeline, "m0"), models_digest(pipeline)
            assert registry.unload("m0")
            assert await translate(pipeline, "m0") == expected
            assert hashed.count(folder / "model.safetensors") == 1
            versions = [info.version for info in registry.describe()]
            assert versions == [version_of(folder), version_of(folders["t5"])]

            restore = renumber(folder)
            assert await translate(pipeline, "m0") == expected
            engine.kill()
            async with asyncio.timeout(60):
                while "m0" in registry.locate_loaded() or not registry.engine.is_running:
                    await asyncio.sleep(0.02)
            assert await translate(pipeline, "m1")
            with pytest.raises(TranslationError, match=f"The files of model {CHANGED}"):
                await translate(pipeline, "m0")

            models = Settings(model=[f"{folder};name=m0", f"{folders['t5']};name=m1"])
            with monkeypatch.context() as patch:
                patch.setattr(pipeline.router, "models", select_models(models)[1])
                assert models_digest(pipeline) != jobs_digest
            restore()
            assert await translate(pipeline, "m0") == expected

    asyncio.run(run())


@pytest.mark.slow
def test_a_server_s_only_model_is_not_restarted_from_other_files(folder):
    with LiveServer(folder, "--threads", 1) as server:
        expected = server.translate("Baba dibo.", max_new_tokens=9)["translations"]
        [model] = server.client.get("/v1/models").json()["models"]
        assert model["version"] == version_of(folder)
        restore = renumber(folder)
        server.processes[1].kill()
        wait_until(lambda: CHANGED in server.log)
        assert (server.post("Baba dibo.").status_code, server.status("/readyz")) == (503, 503)
        restore()
        wait_until(lambda: server.status("/readyz") == 200)
        assert server.translate("Baba dibo.", max_new_tokens=9)["translations"] == expected
