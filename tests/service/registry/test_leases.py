"""Models are loaded and unloaded by name, and a request's lease keeps one loaded."""

import asyncio
import shutil

import pytest

from dragoman.service.errors import TranslationError
from dragoman.service.schema.requests import build_request
from tests.support.pipelines import started, translate
from tests.support.server import PAIR


def test_a_leased_model_stays_and_an_unloaded_one_comes_back(endless, folders, tmp_path):
    folder = shutil.copytree(folders["t5"], tmp_path / "t5")
    book = build_request(
        text=["Baba."] * 3000, model="m0", format="raw", max_new_tokens=500, **PAIR
    )

    async def run():
        async with started(endless, folder) as (pipeline, registry, _):
            expected = await translate(pipeline, "m1")
            async with pipeline.stream(book) as events:
                assert not registry.unload("m0")
                assert registry.unload("m1")
                weights = (folder / "model.safetensors").rename(tmp_path / "weights")
                with pytest.raises(TranslationError, match="m1 cannot be loaded"):
                    await translate(pipeline, "m1")
                weights.rename(folder / "model.safetensors")
                again = await asyncio.gather(*(translate(pipeline, "m1") for _ in range(3)))
                assert again == [expected] * 3
                assert await anext(events)
            await translate(pipeline, "m1")
            assert registry.unload("m0")

    asyncio.run(run())


def test_all_models_share_one_thread_pool(folders):
    async def threads(count):
        async with started(*[folders["t5"]] * count) as (pipeline, _, engine):
            await translate(pipeline, f"m{count - 1}")
            return engine.num_threads()

    assert asyncio.run(threads(3)) == asyncio.run(threads(1))


def test_an_engine_that_hangs_before_a_load_is_replaced(folders, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_ENGINE_TIMEOUT", "2")

    async def run():
        async with started(folders["t5"], folders["t5"]) as (pipeline, registry, engine):
            assert registry.unload("m1")
            engine.suspend()
            with pytest.raises(TranslationError, match="ended while loading"):
                await translate(pipeline, "m1")
            while not registry.engine.is_running:
                await asyncio.sleep(0.02)
            assert await translate(pipeline, "m1") == await translate(pipeline, "m0")

    asyncio.run(asyncio.wait_for(run(), 120))
