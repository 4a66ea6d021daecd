"""The choice of device, precision and memory, with a fake of CUDA."""

import ctypes
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from benchmarks.gpu_check.shapes import MODELS
from dragoman.model import backends
from dragoman.model.backends import choose_device, load_backend
from dragoman.model.backends.options import MEGABYTE, BackendOptions
from dragoman.model.backends.pytorch.devices import (
    budget_for_models,
    choose_dtype,
    find_device,
    free_at_start,
    gpu_room,
)
from dragoman.model.backends.pytorch.forward import Forward
from dragoman.model.backends.pytorch.slots import SlotShape
from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.transformer import Transformer
from tests.support.backends import poisoned
from tests.support.decoding import backend_for


@pytest.fixture
def fake_gpu(monkeypatch):
    """One H100, under a driver and a torch that suit it."""

    def capability(_):
        if gpu.error:
            raise RuntimeError(gpu.error)
        return gpu.capability

    gpu = SimpleNamespace(count=1, capability=(9, 0), error=None)
    monkeypatch.setattr(ctypes, "CDLL", lambda _: None)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpu.count)
    monkeypatch.setattr(torch.cuda, "get_device_capability", capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla V100")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90", "compute_120"])
    return gpu


TOO_OLD = "The NVIDIA driver on your system is too old (found version 12040). Please update"


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"count": 0}, "No GPU is visible"),
        ({"error": TOO_OLD}, "driver is too old for torch .*, for CUDA 13.0; update"),
        (
            {"error": "CUDA unknown error\nmore"},
            r"does not start \(RuntimeError: CUDA unknown error\)",
        ),
        ({"capability": (7, 0)}, r"Tesla V100 \(compute capability 7.0\) is too old .*CUDA=cu126"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_named_and_auto_says_why_it_took_the_cpu(
    fake_gpu, folders, state, message
):
    checkpoint, options = (
        open_checkpoint(folders["t5"]),
        BackendOptions(precision="float32", threads=1),
    )
    assert choose_device(options) == ("cuda", (), ())
    vars(fake_gpu).update(state)
    with pytest.raises(ModelError, match=message) as refusal:
        load_backend(checkpoint, replace(options, device="cuda"))
    described = load_backend(checkpoint, options).description
    assert (described.device, str(refusal.value) in described.notices[0]) == ("cpu", True)


@pytest.mark.parametrize(
    ("name", "cuda", "message"),
    [
        ("tpu", "13.0", "no device 'tpu'"),
        ("cuda", None, "has no CUDA"),
        ("cuda:1", "13.0", "last GPU here is cuda:0"),
    ],
)
def test_an_absent_device_is_named(fake_gpu, monkeypatch, name, cuda, message):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    with pytest.raises(ModelError, match=message):
        find_device(name)


def test_auto_tells_a_machine_without_a_gpu_from_a_driver_that_is_not_found(monkeypatch, tmp_path):
    monkeypatch.setattr(backends, "DRIVER_LIBRARY", "libabsent.so.1")
    monkeypatch.setattr(backends, "DRIVER_DEVICE", tmp_path / "nvidiactl")
    plain = choose_device(BackendOptions())
    assert (plain.device, plain.notices, "no NVIDIA driver" in plain.details[0]) == (
        "cpu",
        (),
        True,
    )
    backends.DRIVER_DEVICE.touch()
    assert "LD_LIBRARY_PATH" in choose_device(BackendOptions()).notices[0]


def test_a_device_that_fails_to_synchronize_is_not_usable(folders, monkeypatch):
    def fail(_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    backend = poisoned(folders["t5"])
    backend.forward.device = torch.device("cuda")
    monkeypatch.setattr(torch.cuda, "synchronize", lambda _: None)
    assert backend.is_usable()
    monkeypatch.setattr(torch.cuda, "synchronize", fail)
    assert not backend.is_usable()


@pytest.mark.parametrize(
    ("name", "capability", "expected"),
    [("marian", 7, torch.float16), ("t5", 8, torch.bfloat16), ("t5", 7, torch.float32)],
)
def test_precision_suits_family_and_card(folders, monkeypatch, name, capability, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (capability, 0))
    spec = open_checkpoint(folders[name]).spec
    assert choose_dtype(spec, torch.device("cuda"), "auto") == expected


def test_t5_refuses_float16(folders):
    with pytest.raises(ModelError, match="overflows in float16"):
        backend_for(folders["t5"], precision="float16")


def room_on_card(spec, free_mb, usable_mb, **options):
    shape = SlotShape.of(spec, torch.device("meta"), torch.float16)
    return gpu_room(
        spec, shape, free_mb * MEGABYTE, usable_mb * MEGABYTE, BackendOptions(**options)
    )


def test_rows_and_slots_follow_free_memory_and_the_setting():
    def capacity(*memory, **options):
        return room_on_card(MODELS["opus-base"].spec, *memory, **options)[0]

    assert (capacity(2000, 80_000).rows, capacity(80_000, 80_000).rows) == (672, 2048)
    assert capacity(2000, 80_000).slots * 12288 == pytest.approx(1000 * MEGABYTE, rel=0.01)
    assert capacity(8000, 8000).slots * 12288 == pytest.approx(2000 * MEGABYTE, rel=0.01)
    assert capacity(80_000, 80_000, kv_cache_mb=1200).slots == 102_400
    with pytest.raises(ModelError, match="50 MB are free"):
        capacity(50, 80_000)


def test_the_budget_is_half_of_what_was_free_at_the_start(monkeypatch):
    free = iter([12_000, 7000])
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (next(free), 24_000))
    card = object()
    assert (budget_for_models(card), free_at_start(card)) == (6000, 12_000)


def bytes_beside_slots(spec, capacity, store):
    """A model's weights and table, and the logits of a full step, which its graphs keep."""
    with torch.device("meta"):
        model = Transformer(spec).half()
        model.tie(embeddings=True, output=True)
        forward = Forward(model.requires_grad_(False), capacity, None, store)
    return forward.own_bytes + 4 * capacity.rows * spec.target_vocabulary


def test_twenty_models_of_four_shapes_fit_a_24_gb_card():
    firefox = MODELS["firefox"].spec
    specs = [
        replace(firefox, head_width=32, decoder_layers=2),
        replace(firefox, head_width=64, decoder_layers=2),
        firefox,
        MODELS["opus-base"].spec,
    ]
    rooms = [room_on_card(spec, 20_000, 24_000) for spec in specs * 5]
    stores = {store for _, store in rooms}
    assert len(stores) == 4
    assert sum(store.cache.nbytes for store in stores) < 12_000 * MEGABYTE
    models = [bytes_beside_slots(spec, *room) for spec, room in zip(specs * 5, rooms, strict=True)]
    assert sum(models) < 12_000 * MEGABYTE
    # A news sentence at beam 4 reserves about 520 slots. The last shape to come gets the fewest.
    assert [capacity.slots // 520 for capacity, _ in rooms[:4]] == [2363, 2363, 787, 196]
