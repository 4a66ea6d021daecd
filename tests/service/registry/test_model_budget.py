"""The host's memory and a GPU's each have a budget. The engine here only describes models."""

import asyncio

import pytest

from dragoman.model.interface import Description
from dragoman.service.engine.messages import CheckDevice
from dragoman.service.processes.counters import CounterFile, SharedCounters
from dragoman.service.registry import registry as registry_module
from dragoman.service.registry.leases import Leases
from dragoman.service.registry.model_files import ModelFiles, ModelSettings
from dragoman.service.registry.offer import Offer
from dragoman.service.registry.registry import Registry
from dragoman.service.settings import Settings

MB = 2**20
NAMES = "abcdefgh"  # So each has 8 MB of the memory cache.


class DescribingEngine:
    def __init__(self, card_mb, model_mb):
        self._card, self._model = card_mb * MB, model_mb * MB

    def _describe(self, **sizes):
        device = "cuda:0" if self._card else "cpu"
        return Description(backend="", device=device, precision="", kernels="", **sizes)

    async def launch(self):
        pass

    def supervise(self):
        pass

    async def load(self, load):
        if isinstance(load, CheckDevice):
            return self._describe(device_budget=self._card)
        return self._describe(**{"device_bytes" if self._card else "idle_bytes": self._model})

    def unload(self, name):
        pass


@pytest.mark.parametrize(
    ("host_mb", "card_mb", "model_mb", "workers", "flags", "kept"),
    [
        (8192, 40_000, 2400, 8, {}, 8),  # A large card's memory is not the host's.
        (500_000, 4000, 1400, 8, {}, 2),  # A large host does not make a card larger.
        (500_000, 320, 100, 1, {}, 2),  # The memory cache is on the card.
        (2200, 40_000, 100, 8, {}, 3),  # Half of 600 MB, for 96 MB of tokenizers a model.
        (600, 0, 42, 1, {}, 4),  # 62 MB each.
        (500_000, 40_000, 100, 1, {"max_models_mb": 330}, 3),
        (100, 100, 2400, 1, {"model": ["named"]}, 8),
    ],
)
def test_the_last_used_models_stay_as_far_as_both_memories_allow(
    folders, monkeypatch, host_mb, card_mb, model_mb, workers, flags, kept
):
    monkeypatch.setattr(registry_module, "available_memory", lambda: host_mb * MB)
    monkeypatch.setattr(Offer, "find_on_disk", lambda *_: folders["marian"])
    source = ModelSettings(str(folders["marian"]))
    monkeypatch.setattr(
        registry_module, "EngineSupervisor", lambda *_: DescribingEngine(card_mb, model_mb)
    )
    leases = Leases(counters := SharedCounters(CounterFile()))
    settings = Settings(**flags)
    files = ModelFiles(folders["marian"]) if settings.model else None
    registry = Registry(settings, counters, lambda on_gpu: workers if on_gpu else 1)

    async def run():
        await registry.start([Offer(name, "marian", None, source, files) for name in NAMES])
        for name in NAMES:
            leases.take(name)
            await registry.wait_for([name])
            leases.give_back(name)

    asyncio.run(run())
    assert ("".join(registry.locate_loaded()), registry.workers) == (NAMES[-kept:], workers)
