"""Chooses a back end. torch is imported only when it is the choice: it costs seconds and 200 MB."""

import ctypes
from dataclasses import replace

from dragoman.model.backends.native.backend import NativeBackend
from dragoman.model.backends.native.library import runnable_builds
from dragoman.model.backends.options import BackendOptions
from dragoman.model.checkpoint import Checkpoint
from dragoman.model.errors import ModelError
from dragoman.model.interface import Backend


def load_backend(checkpoint: Checkpoint, options: BackendOptions) -> Backend:
    notices: list[str] = []
    if options.device == "auto":
        on_gpu = options.precision != "int8" and _has_gpu(notices)
        options = replace(options, device="cuda" if on_gpu else "cpu")
    backend = _load(checkpoint, options, notices)
    described = backend.description
    backend.description = replace(described, notices=(*notices, *described.notices))
    return backend


def _load(checkpoint: Checkpoint, options: BackendOptions, notices: list[str]) -> Backend:
    spec, rules = checkpoint.spec, checkpoint.rules
    if options.device != "cpu" and options.precision == "int8":
        raise ModelError("int8 runs only on the CPU; use --device cpu or another --precision.")
    if options.device == "cpu" and options.precision in ("auto", "int8"):
        if runnable_builds():
            return NativeBackend(spec, rules, checkpoint.read_weights(), options)
        missing = "The int8 library was not built; install a C++ compiler and reinstall Dragoman."
        if options.precision == "int8":
            raise ModelError(missing)
        notices.append(f"{missing} Until then PyTorch serves, several times slower.")

    from dragoman.model.backends.pytorch.loading import load_torch_backend

    return load_torch_backend(spec, rules, checkpoint.read_weights(), options)


def _has_gpu(notices: list[str]) -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")  # Without the driver there is no need to ask torch.
    except OSError:
        return False

    import torch

    if torch.version.cuda is None:
        notices.append("An NVIDIA driver is present, but this torch is a CPU build; using the CPU.")
    return torch.cuda.is_available()
