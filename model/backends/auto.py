"""What `--device auto` takes, and why."""

import ctypes
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from dragoman.model.backends.options import BackendOptions
from dragoman.model.errors import ModelError

DRIVER_LIBRARY = "libcuda.so.1"
DRIVER_DEVICE = Path("/dev/nvidiactl")


class DeviceChoice(NamedTuple):
    device: str
    notices: tuple[str, ...] = ()  # There is a GPU, which cannot be used.
    details: tuple[str, ...] = ()


def choose_device(options: BackendOptions) -> DeviceChoice:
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
