"""Replays the encoder and the decode step as CUDA graphs, one for each bucket of rows.

A step of these small models is a hundred kernels that each take less time to run than to launch.
A graph launches them all at once, but only on fixed buffers, so inputs are padded to a bucket.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from dragoman.model.backends.pytorch.backend import TorchBackend, as_integers
from dragoman.model.backends.pytorch.capture import Capturer
from dragoman.model.backends.pytorch.forward import Bounds, Forward
from dragoman.model.interface import ROW, Capacity, Plan
from dragoman.model.spec import Ints


def buckets(smallest: int, largest: int) -> list[int]:
    """Doubling while rows cost next to nothing, then with at most a fifth of padding."""
    sizes, size = [], smallest
    while size < largest:
        sizes.append(size)
        size += size if size < 256 else 2 ** (size.bit_length() - 3)
    return [*sizes, largest]


class Replay:
    """A function from int32 [rows, fields] to [rows, ...], over fixed buffers.

    Off a GPU there is nothing to capture and the function is simply called, on the same buffers.
    """

    def __init__(
        self,
        function: Callable[[Tensor], Tensor],
        padding: Ints,
        sizes: list[int],
        device: torch.device,
        capturer: Capturer | None,
        to_host: bool,
    ) -> None:
        self._function, self._padding, self._sizes = function, padding, sizes
        on_gpu = device.type == "cuda"
        self._staged = torch.empty(sizes[-1], len(padding), dtype=torch.int32, pin_memory=on_gpu)
        self._staging = self._staged.numpy()
        self._staging[:] = padding
        self._input = self._staged.to(device, copy=True)
        sample = function(self._input[:1])
        self.output = torch.empty(
            (sizes[-1], *sample.shape[1:]),
            dtype=sample.dtype,
            device="cpu" if to_host else device,
            pin_memory=to_host and on_gpu,
        )
        self.graphs = capturer.capture(self._run, sizes) if capturer else {}
        self._stream = torch.cuda.current_stream() if capturer else None

    def __call__(self, records: Ints) -> None:
        """Leaves the result in the first rows of `output`."""
        size = self._sizes[bisect_left(self._sizes, len(records))]
        self._staging[: len(records)] = records
        self._staging[len(records) : size] = self._padding
        if self._stream is None:
            self._run(size)
        else:
            self.graphs[size].replay()
            self._stream.synchronize()

    def _run(self, size: int) -> None:
        rows = self._input[:size].copy_(self._staged[:size], non_blocking=True)
        self.output[:size].copy_(self._function(rows), non_blocking=True)


class GraphBackend(TorchBackend):
    def __init__(self, forward: Forward, capacity: Capacity) -> None:
        super().__init__(forward, capacity)
        self.description = replace(self.description, kernels=f"{forward.kernels.name}-graphs")
        longest, device = forward.spec.max_length, forward.device
        self._capturer = capturer = Capturer() if device.type == "cuda" else None

        idle = np.zeros(1, ROW)
        idle["row"] = idle["parent"] = idle["source_row"] = forward.spare_row
        idle["slot"] = forward.spare_slot
        idle["source_length"] = idle["candidates"] = idle["repetition_penalty"] = 1
        step = partial(forward.step, bounds=Bounds(longest, longest, longest, any_penalty=True))
        sizes = buckets(1, capacity.rows)
        self._steps = Replay(step, as_integers(idle)[0], sizes, device, capturer, to_host=True)
        self._best: Ints = self._steps.output.numpy()

        lone_token = np.array([0, 0, 0, 1], np.int32)
        encode = partial(forward.encode, longest=longest)
        sizes = buckets(64, capacity.source_tokens)
        self._encodings = Replay(encode, lone_token, sizes, device, capturer, to_host=False)
        self.graph_count = len(self._steps.graphs) + len(self._encodings.graphs)

    def _encode(self, packed: Ints, longest: int) -> Tensor:
        self._encodings(packed)
        return self._encodings.output[: len(packed)]

    def _step(self, plan: Plan) -> Ints:
        self._steps(as_integers(plan))
        return self._best[: len(plan)]
