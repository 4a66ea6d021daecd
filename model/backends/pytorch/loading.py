"""Puts a model on a device and builds the back end around it."""

import sys
import traceback
from collections.abc import Callable
from dataclasses import replace

import torch

from dragoman.model.backends.options import BackendOptions
from dragoman.model.backends.probe import Difference, probe, slots_for_probe
from dragoman.model.backends.pytorch.backend import TorchBackend, computing
from dragoman.model.backends.pytorch.devices import (
    choose_dtype,
    find_device,
    free_at_start,
    gpu_room,
)
from dragoman.model.backends.pytorch.forward import Forward
from dragoman.model.backends.pytorch.graphs import GraphBackend
from dragoman.model.backends.pytorch.kernels import Kernels
from dragoman.model.backends.pytorch.slots import SlotShape, SlotStore
from dragoman.model.errors import ModelError, summary_of
from dragoman.model.spec import Spec, TokenRules, Weights
from dragoman.model.transformer import Transformer

KERNELS = ("auto", "triton", Kernels.name)
# How far log-probabilities usually differ at most between the fast path and the eager one, from
# rounding alone.
TOLERANCES = {torch.float32: 0.01, torch.float16: 0.1, torch.bfloat16: 0.5}


def load_torch_backend(
    spec: Spec,
    rules: TokenRules,
    weights: Weights,
    options: BackendOptions,
    run_others: Callable[[], None] = lambda: None,
) -> TorchBackend:
    """Loads the weights onto the device, and returns the fastest back end that works there.

    `run_others` advances the models with which this one may share its slots.
    """
    if options.kernels not in KERNELS:
        raise ModelError(
            f"At this precision --kernels is auto, triton or pytorch, not {options.kernels!r}."
        )
    device = find_device(options.device)
    dtype = choose_dtype(spec, device, options.precision)
    torch.set_num_threads(options.thread_count)
    try:
        with computing():
            if device.type == "cuda":
                torch.cuda.set_device(device)
                usable = free_at_start(device)
                # cuDNN's attention plans anew for each shape, and ours changes with every step.
                torch.backends.cuda.enable_cudnn_sdp(False)
            model = Transformer.load(spec, weights, device, dtype)
            shape = SlotShape.of(spec, device, dtype)
            if device.type == "cuda":
                torch.cuda.empty_cache()  # What unloaded models held is not counted as free else.
                free = torch.cuda.mem_get_info(device)[0]
                capacity, store = gpu_room(spec, shape, free, usable, options)
            else:
                capacity = options.cpu_capacity(spec, dtype.itemsize)
                store = SlotStore(shape, capacity.slots)
            bias = torch.zeros(spec.target_vocabulary, device=device)
            if spec.biases:
                bias.copy_(model.output.bias)
            kernels = Kernels(spec, rules, bias, capacity.beams + 1)
            eager = TorchBackend(Forward(model, capacity, kernels, store))
    except MemoryError:
        raise ModelError(
            f"The model does not fit the free memory of {device}; use a smaller model, a lower "
            "--precision or another --device."
        ) from None
    if options.kernels == "triton" or (options.kernels == "auto" and device.type == "cuda"):
        _wait_for_slots(eager, run_others)
        return fastest(eager, is_required=options.kernels == "triton")
    return eager


def fastest(eager: TorchBackend, is_required: bool) -> TorchBackend:
    """Returns graphs of fused kernels if they work and agree with `eager`; else `eager`.

    Its description then says why. With `is_required` that is an error instead.
    """
    try:
        fast, tolerance = with_graphs(eager), TOLERANCES[eager.forward.dtype]
        found = differences(eager, fast)
        detail = "; ".join(f"at {rows} rows {one}" for rows, one in found.items())
        if all(one.is_within(tolerance) for one in found.values()):
            details = (f"Graphs of Triton kernels differ from the eager step {detail}.",)
            fast.description = replace(fast.description, details=details)
            return fast
        cause, detail = "its results differ", f"Beyond a tolerance of {tolerance}: {detail}."
    except Exception as error:  # Triton or its compiler may be missing, or a capture may fail.
        cause, detail = summary_of(error), traceback.format_exc()
    if is_required or not eager.is_usable():
        print(detail, file=sys.stderr)
        raise ModelError(f"The GPU's fast path does not work ({cause}); use --kernels pytorch.")
    notice = f"The GPU's fast path is off ({cause}); serving eagerly, several times slower."
    eager.description = replace(eager.description, notices=(notice,), details=(detail,))
    return eager


def with_graphs(eager: TorchBackend) -> GraphBackend:
    from dragoman.model.backends.pytorch.fused import FusedKernels

    with computing():
        return GraphBackend(eager.forward.with_kernels(FusedKernels))


def differences(eager: TorchBackend, fast: TorchBackend) -> dict[int, Difference]:
    """Compares the two back ends, by the number of rows."""
    spec, found = eager.forward.spec, {}
    for rows in _probed_rows(eager):
        # The two share their slots. If `fast` came second, a write that it lost would not show.
        doubted = probe(fast, spec, rows)
        found[rows] = Difference.between(probe(eager, spec, rows), doubted)
    return found


def _probed_rows(eager: TorchBackend) -> list[int]:
    """Returns the sizes of the steps to compare. Kernels are tuned for few rows and for many."""
    return [min(rows, eager.capacity.rows, eager.capacity.slots // 16) for rows in (1, 150)]


def _wait_for_slots(eager: TorchBackend, run_others: Callable[[], None]) -> None:
    """Waits until `differences` can run, as a busy moment must not cost a model its fast path."""
    pool, needed = eager.slot_pool(), slots_for_probe(eager.forward.spec, max(_probed_rows(eager)))
    while pool.taken and pool.free < needed:
        run_others()
