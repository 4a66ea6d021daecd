"""Puts a model on a device and builds the back end around it."""

import torch

from dragoman.model.backends.options import BackendOptions
from dragoman.model.backends.pytorch.backend import TorchBackend, computing
from dragoman.model.backends.pytorch.devices import choose_dtype, find_device, gpu_capacity
from dragoman.model.backends.pytorch.forward import Forward
from dragoman.model.backends.pytorch.kernels import Kernels
from dragoman.model.errors import ModelError
from dragoman.model.spec import Spec, TokenRules, Weights
from dragoman.model.transformer import Transformer


def load_torch_backend(
    spec: Spec, rules: TokenRules, weights: Weights, options: BackendOptions
) -> TorchBackend:
    device = find_device(options.device)
    dtype = choose_dtype(spec, device, options.precision)
    torch.set_num_threads(options.thread_count)
    try:
        with computing():
            if device.type == "cuda":
                torch.cuda.set_device(device)
            model = Transformer.load(spec, weights, device, dtype)
            if device.type == "cuda":
                free = torch.cuda.mem_get_info(device)[0]
                capacity = gpu_capacity(spec, dtype.itemsize, free, options)
            else:
                capacity = options.cpu_capacity(spec, dtype.itemsize)
            bias = torch.zeros(spec.target_vocabulary, device=device)
            if spec.biases:
                bias.copy_(model.output.bias)
            kernels = Kernels(spec, rules, bias, capacity.beams + 1)
            backend = TorchBackend(Forward(model, capacity, kernels), capacity)
    except MemoryError:
        raise ModelError(
            f"The model does not fit the free memory of {device}; use a smaller model, a lower "
            "--precision or another --device."
        ) from None
    return backend
