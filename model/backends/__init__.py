"""Chooses a device and a back end, and loads a model into it.

torch is imported only when it is the choice: it costs seconds and 200 MB.
"""

import ctypes
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dragoman.model.backends.native.backend import NativeBackend
from dragoman.model.backends.native.library import runnable_builds
from dragoman.model.backends.native.rehearsal import prompts_of
from dragoman.model.backends.options import BackendOptions
from dragoman.model.errors import ModelError
from dragoman.model.interface import Backend, Description
from dragoman.model.spec import Floats, Weights

if TYPE_CHECKING:  # `make gpu-check` runs without the tokenizers' libraries.
    from dragoman.model.checkpoint import Checkpoint

DRIVER_LIBRARY = "libcuda.so.1"
DRIVER_DEVICE = Path("/dev/nvidiactl")


class DeviceChoice(NamedTuple):
    """The device that `--device` comes to, and why."""

    device: str
    notices: tuple[str, ...] = ()  # There is a GPU, which cannot be used.
    details: tuple[str, ...] = ()


def load_backend(
    checkpoint: "Checkpoint",
    options: BackendOptions,
    between_weights: Callable[[], None] = lambda: None,
) -> Backend:
    """Loads a checkpoint into the fastest back end that the options allow.

    `between_weights` may run other back ends, so that they do not stand still meanwhile.
    """

    def after_pause(read: Callable[[], Floats]) -> Floats:
        between_weights()
        return read()

    stored = checkpoint.read_weights()
    weights: Weights = {name: partial(after_pause, read) for name, read in stored.items()}
    choice = choose_device(options)
    notices = list(choice.notices)
    options = replace(options, device=choice.device)
    backend = _load(checkpoint, weights, options, notices, between_weights)
    own = backend.description
    backend.description = replace(
        own, notices=(*notices, *own.notices), details=(*choice.details, *own.details)
    )
    return backend


def _load(
    checkpoint: "Checkpoint",
    weights: Weights,
    options: BackendOptions,
    notices: list[str],
    pause: Callable[[], None],
) -> Backend:
    spec, rules = checkpoint.spec, checkpoint.rules
    if options.device != "cpu" and options.precision == "int8":
        raise ModelError("int8 runs only on the CPU; use --device cpu or another --precision.")
    if options.device == "cpu" and options.precision in ("auto", "int8"):
        if runnable_builds():
            read_prompts = partial(prompts_of, checkpoint)
            return NativeBackend(spec, rules, weights, options, read_prompts, pause)
        missing = "The int8 library was not built; install a C++ compiler and reinstall Dragoman."
        if options.precision == "int8":
            raise ModelError(missing)
        notices.append(f"{missing} Until then PyTorch serves, several times slower.")

    from dragoman.model.backends.pytorch.loading import load_torch_backend

    return load_torch_backend(spec, rules, weights, options, pause)


def describe_device(options: BackendOptions) -> Description:
    """Returns what is known of a back end before it has a model."""
    choice = choose_device(options)
    device, budget = choice.device, 0
    if device != "cpu":
        from dragoman.model.backends.pytorch.devices import budget_for_models, find_device

        found = find_device(device)
        device, budget = str(found), budget_for_models(found)
    return Description(
        backend="auto",
        device=device,
        precision=options.precision,
        kernels=options.kernels,
        device_budget=budget,
        notices=choice.notices,
        details=choice.details,
    )


def choose_device(options: BackendOptions) -> DeviceChoice:
    """Resolves `--device auto` to a GPU if one can be used, and else to the CPU."""
    if options.device != "auto":
        return DeviceChoice(options.device)
    if options.precision == "int8":
        return DeviceChoice("cpu", details=("Using the CPU, as int8 runs only there.",))
    try:
        ctypes.CDLL(DRIVER_LIBRARY)  # Without the driver there is no need to import torch.
    except OSError:
        if DRIVER_DEVICE.exists():
            cause = f"{DRIVER_LIBRARY} is not found; add its folder to LD_LIBRARY_PATH."
            return DeviceChoice("cpu", (f"Using the CPU, though there is a GPU. {cause}",))
        return DeviceChoice("cpu", details=("Using the CPU, as there is no NVIDIA driver.",))

    if find_spec("torch") is None:
        return DeviceChoice("cpu", ("Using the CPU: a GPU needs torch, which is not installed.",))

    from dragoman.model.backends.pytorch.devices import find_device

    try:
        find_device("cuda")
    except ModelError as error:
        return DeviceChoice("cpu", (f"Using the CPU, though there is an NVIDIA driver. {error}",))
    return DeviceChoice("cuda")
