"""The processes that train together: one, or those that `torchrun` started."""

import gc
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module

import torch
from torch import distributed

from dragoman.model.backends.pytorch.devices import find_device
from dragoman.model.resources import available_cores


@dataclass(frozen=True)
class ProcessGroup:
    """This process's device, and its place among those that train together."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """Whether this is the one process that writes and reports."""
        return self.rank == 0

    def sum(self, *values: float) -> list[float]:
        """Sums each value over all processes."""
        if self.size == 1:
            return list(values)
        sums = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(sums)
        return sums.tolist()

    def barrier(self) -> None:
        """Waits for all other processes."""
        self.sum(0)


@contextmanager
def join_process_group(device_name: str, threads: int | None) -> Iterator[ProcessGroup]:
    """Picks this process's device and threads, and joins any others that `torchrun` started.

    The caller must keep no `Learner` past the block. It would keep the group's threads running,
    and one of those aborts the process if it frees a tensor while Python shuts down.
    """
    size, local = int(os.getenv("WORLD_SIZE", "1")), os.getenv("LOCAL_RANK", "0")
    if device_name == "auto":
        device_name = "cuda" if torch.cuda.is_available() else "cpu"
    device = find_device(f"cuda:{local}" if device_name == "cuda" else device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    neighbours = int(os.getenv("LOCAL_WORLD_SIZE", "1"))
    torch.set_num_threads(threads or max(1, available_cores() // neighbours))
    if size == 1:
        yield ProcessGroup(device)
        return
    # The optimizer would import this later, and its default arguments would then hold the group.
    import_module("torch.distributed.nn")
    # The others wait while the leader learns the vocabulary, and while it validates.
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=timedelta(hours=3))
    try:
        yield ProcessGroup(device, distributed.get_rank(), size)
    except BaseException as error:
        traceback.clear_frames(error.__traceback__)  # Their variables hold the learner.
        raise
    finally:
        gc.collect()  # The group's threads are joined only if nothing else refers to it.
        distributed.destroy_process_group()
