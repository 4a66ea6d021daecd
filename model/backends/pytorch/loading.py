"""Puts a model on a device and builds the back end around it."""

from dataclasses import replace

import torch

from dragoman.model.backends.options import BackendOptions
from dragoman.model.backends.probe import agree, probe
from dragoman.model.backends.pytorch.backend import TorchBackend, computing
from dragoman.model.backends.pytorch.devices import choose_dtype, find_device, gpu_capacity
from dragoman.model.backends.pytorch.forward import Forward
from dragoman.model.backends.pytorch.graphs import GraphBackend
from dragoman.model.backends.pytorch.kernels import Kernels
from dragoman.model.errors import ModelError
from dragoman.model.spec import Spec, TokenRules, Weights
from dragoman.model.transformer import Transformer

# How far log-probabilities may differ between the fast path and the eager one, from rounding alone.
TOLERANCES = {torch.float32: 0.01, torch.float16: 0.1, torch.bfloat16: 0.5}


def load_torch_backend(
    spec: Spec, rules: TokenRules, weights: Weights, options: BackendOptions
) -> TorchBackend:
    if options.kernels not in ("auto", Kernels.name):
        raise ModelError(
            f"At this precision --kernels is auto or pytorch, not {options.kernels!r}."
        )
    device = find_device(options.device)
    dtype = choose_dtype(spec, device, options.precision)
    torch.set_num_threads(options.thread_count)
    try:
        with computing():
            if device.type == "cuda":
                torch.cuda.set_device(device)
                # cuDNN's attention plans anew for each shape, and ours changes with every step.
                torch.backends.cuda.enable_cudnn_sdp(False)
            model = Transformer.load(spec, weights, device, dtype)
            if device.type == "cuda":
                free = torch.cuda.mem_get_info(device)[0] // options.sharers
                capacity = gpu_capacity(spec, dtype.itemsize, free, options)
            else:
                capacity = options.cpu_capacity(spec, dtype.itemsize)
            bias = torch.zeros(spec.target_vocabulary, device=device)
            if spec.biases:
                bias.copy_(model.output.bias)
            kernels = Kernels(spec, rules, bias, capacity.beams + 1)
            eager = TorchBackend(Forward(model, capacity, kernels), capacity)
    except MemoryError:
        raise ModelError(
            f"The model does not fit the free memory of {device}; use a smaller model, a lower "
            "--precision or another --device."
        ) from None
    return fastest(eager) if device.type == "cuda" and options.kernels == "auto" else eager


def fastest(eager: TorchBackend) -> TorchBackend:
    """Graphs of fused kernels if they work and agree with `eager`; else `eager`, saying why."""
    forward, capacity = eager.forward, eager.capacity
    try:
        from dragoman.model.backends.pytorch.fused import FusedKernels

        with computing():
            fast = GraphBackend(forward.with_kernels(FusedKernels), capacity)
        tolerance = TOLERANCES[forward.cache.dtype]
        # Kernels are tuned differently for few rows and for many.
        counts = {min(rows, capacity.rows, capacity.slots // 8) for rows in (1, 150)}
        if all(
            agree(probe(eager, forward.spec, rows), probe(fast, forward.spec, rows), tolerance)
            for rows in counts
        ):
            return fast
        cause = "its results differ"
    except Exception as error:  # Triton or its compiler may be missing, or a capture may fail.
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
    notice = f"The GPU's fast path is off ({cause}); serving eagerly, several times slower."
    eager.description = replace(eager.description, notices=(notice,))
    return eager
