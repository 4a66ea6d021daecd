"""A pipeline in this process, with its registry and its engine's process."""

from contextlib import asynccontextmanager

import psutil

from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.schema.requests import build_request
from dragoman.service.settings import Settings
from tests.support.server import PAIR


@asynccontextmanager
async def started(*folders):
    models = [f"{folder};name=m{index}" for index, folder in enumerate(folders)]
    pipeline = Pipeline(Settings(model=models, device="cpu", threads=3))
    others = set(psutil.Process().children())
    try:
        await pipeline.start()
        [engine] = set(psutil.Process().children()) - others
        yield pipeline, pipeline.core.registry, engine
    finally:
        await pipeline.close()


async def translate(pipeline, model):
    request = build_request(text="Baba dibo.", model=model, max_new_tokens=9, **PAIR)
    return (await pipeline.translate(request)).translations[0].text
