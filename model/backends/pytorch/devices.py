"""Chooses the device, the precision, and how much of the device's memory a model gets."""

import re
from dataclasses import replace
from functools import cache

import torch

from dragoman.model.backends.options import MEGABYTE, BackendOptions, Precision, slot_bytes
from dragoman.model.backends.pytorch.slots import SlotShape, SlotStore, shared_store
from dragoman.model.errors import ModelError, summary_of
from dragoman.model.interface import Capacity
from dragoman.model.spec import Spec

GPU_ROWS = 2048
GPU_LANES = 3
GPU_SOURCE_TOKENS = 4096


def find_device(name: str) -> torch.device:
    """Returns the device of that name, or raises a `ModelError` that says why it cannot run."""
    if name == "cpu":
        return torch.device("cpu")
    if not (match := re.fullmatch(r"cuda(?::(\d+))?", name)):
        raise ModelError(f"There is no device {name!r}; use auto, cpu, cuda or cuda:N.")
    if torch.version.cuda is None:
        raise ModelError(f"torch {torch.__version__} has no CUDA; install a CUDA build.")
    index, count = int(match[1] or 0), torch.cuda.device_count()
    if count == 0:
        raise ModelError(
            "No GPU is visible; check the NVIDIA driver and the container's access to it."
        )
    if index >= count:
        raise ModelError(f"There is no {name}; the last GPU here is cuda:{count - 1}.")
    device = torch.device("cuda", index)
    _check_runs(device)
    return device


def _check_runs(device: torch.device) -> None:
    """Refuses a card or a driver that this build of torch cannot use, though it counts the card."""
    build = f"torch {torch.__version__}, for CUDA {torch.version.cuda}"
    older_build = "install torch for an older CUDA, or build the image with CUDA=cu126"
    try:
        major, minor = torch.cuda.get_device_capability(device)
    except RuntimeError as error:
        if "too old" in str(error) or "driver version is insufficient" in str(error):
            raise ModelError(
                f"The NVIDIA driver is too old for {build}; update the driver, or {older_build}."
            ) from None
        raise ModelError(f"CUDA does not start ({summary_of(error)}).") from None
    # They are named as sm_75, sm_90a or compute_120.
    built_for = [int(number) for number in re.findall(r"\d+", " ".join(torch.cuda.get_arch_list()))]
    if 10 * major + minor < min(built_for, default=0):
        raise ModelError(
            f"The {torch.cuda.get_device_name(device)} (compute capability {major}.{minor}) is too "
            f"old for {build}; {older_build}."
        )


@cache
def free_at_start(device: torch.device) -> int:
    """Returns the bytes that other programs leave of a GPU. Call it before the first load."""
    return torch.cuda.mem_get_info(device)[0]


def budget_for_models(device: torch.device) -> int:
    """Returns the bytes of a GPU that loaded models may hold. The rest is for running them."""
    return free_at_start(device) // 2


def choose_dtype(spec: Spec, device: torch.device, precision: Precision) -> torch.dtype:
    """Resolves `--precision` for this model and device, and refuses one that cannot work."""
    on_gpu = device.type == "cuda"
    has_bfloat16 = not on_gpu or torch.cuda.get_device_capability(device) >= (8, 0)
    if precision == "float16" and not spec.fits_float16:
        raise ModelError("This model overflows in float16; use --precision bfloat16 or float32.")
    if precision == "bfloat16" and not has_bfloat16:
        raise ModelError("This GPU has no bfloat16; use --precision auto.")
    if precision != "auto":
        dtype: torch.dtype = getattr(torch, precision)
        return dtype
    if on_gpu and spec.fits_float16:
        return torch.float16  # As fast as bfloat16, with three more bits.
    return torch.bfloat16 if on_gpu and has_bfloat16 else torch.float32


def gpu_room(
    spec: Spec, shape: SlotShape, free: int, usable: int, options: BackendOptions
) -> tuple[Capacity, SlotStore]:
    """Sizes a model's batch and finds its slots, where `free` of the `usable` bytes are left.

    Half of the usable is for models (`budget_for_models`). Each new store of slots takes at most
    half of what remains of the other half, and a step's logits at most a quarter of what is free.
    """
    number_bytes, logit_bytes = shape.dtype.itemsize, 3 * 4 * spec.target_vocabulary
    rows = min(GPU_ROWS, free // 4 // logit_bytes)
    wanted = options.capacity(spec, number_bytes, rows, GPU_SOURCE_TOKENS, GPU_LANES)
    each, fewest = slot_bytes(spec, number_bytes), options.fewest_slots(spec)

    def slots_beside(taken: int) -> int:
        slots = wanted.slots
        if not options.kv_cache_mb:
            slots = max(min(slots, min(free, usable // 2 - taken) // 2 // each), fewest)
        if (needed := slots * each + wanted.rows * logit_bytes) > free:
            raise ModelError(
                f"Beside its weights the model needs {needed // MEGABYTE} MB on the GPU, and "
                f"{free // MEGABYTE} MB are free; lower --kv-cache-mb, --max-batch-rows or "
                "--max-beams."
            )
        return slots

    store = shared_store(shape, (options.kv_cache_mb, options.max_batch_rows, fewest), slots_beside)
    return replace(wanted, slots=store.count), store
