"""Chooses a back end. torch is imported only when it is the choice: it costs seconds and 200 MB."""

from dataclasses import replace

from dragoman.model.backends.auto import choose_device
from dragoman.model.backends.native.backend import NativeBackend
from dragoman.model.backends.native.library import runnable_builds
from dragoman.model.backends.options import BackendOptions
from dragoman.model.checkpoint import Checkpoint
from dragoman.model.errors import ModelError
from dragoman.model.interface import Backend


def load_backend(checkpoint: Checkpoint, options: BackendOptions) -> Backend:
    choice = choose_device(options)
    notices = list(choice.notices)
    backend = _load(checkpoint, replace(options, device=choice.device), notices)
    own = backend.description
    backend.description = replace(
        own, notices=(*notices, *own.notices), details=(*choice.details, *own.details)
    )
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
