"""Replays the encoder and the decode step as CUDA graphs, one for each bucket of rows.

A step of these small models is a hundred kernels that each take less time to run than to launch.
A graph launches them all at once, but only on fixed buffers, so inputs are padded to a bucket.
"""

import gc
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from weakref import WeakSet

import numpy as np
import torch
from torch import Tensor

from dragoman.model.backends.pytorch.backend import TorchBackend, as_integers
from dragoman.model.backends.pytorch.forward import Bounds, Forward
from dragoman.model.interface import ROW, Bonuses, Candidates, Later, Plan
from dragoman.model.spec import Ints

STREAMS = 32  # torch hands out this many in turn, and then the same ones again.


class Capturer:
    """Captures one back end's graphs, on a stream of its own.

    cuBLAS keeps a workspace for each stream, which torch may free with any graph that was captured
    there. So only graphs that end together may share a stream.
    """

    def __init__(self) -> None:
        gc.collect()  # An unloaded back end gives up its stream.
        taken = {capturer.stream for capturer in _alive}
        streams = (torch.cuda.Stream() for _ in range(STREAMS))
        stream = next((one for one in streams if one not in taken), None)
        if stream is None:
            raise RuntimeError(f"at most {STREAMS} models at a time can have graphs")
        self.stream: torch.cuda.Stream = stream
        self.bytes = 0  # That its graphs keep for their working memory.
        _alive.add(self)

    def capture(
        self, run: Callable[[int], None], sizes: Sequence[int]
    ) -> dict[int, torch.cuda.CUDAGraph]:
        """Captures a graph of `run` for each of the rising sizes."""
        graphs, pool = {}, torch.cuda.graph_pool_handle()
        reserved = _reserved_bytes()
        self.stream.wait_stream(torch.cuda.current_stream())
        was_collecting = gc.isenabled()
        gc.disable()  # To free any graph during a capture breaks that capture.
        try:
            # This restores the current stream, which a capture that fails at its end does not.
            with torch.cuda.stream(self.stream):
                for size in reversed(sizes):  # Largest first, so that the rest fit in its memory.
                    run(size)  # Compiling and cuBLAS's set-up cannot happen inside a capture.
                    graphs[size] = torch.cuda.CUDAGraph()
                    with torch.cuda.graph(graphs[size], pool, self.stream):
                        run(size)
        finally:
            if was_collecting:
                gc.enable()
        torch.cuda.current_stream().wait_stream(self.stream)
        self.bytes += max(0, _reserved_bytes() - reserved)
        return graphs


def _reserved_bytes() -> int:
    torch.cuda.empty_cache()
    return torch.cuda.memory_reserved()


_alive = WeakSet[Capturer]()


def buckets(smallest: int, largest: int) -> list[int]:
    """Returns the sizes that rows are padded to.

    They double while rows cost next to nothing, and then leave at most a fifth of padding.
    """
    sizes, size = [], smallest
    while size < largest:
        sizes.append(size)
        size += size if size < 256 else 2 ** (size.bit_length() - 3)
    return [*sizes, largest]


def _staging(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """Returns host memory from which a copy to the device does not wait.

    Each copy needs its own, as the device may not yet have read the last. torch reuses them.
    """
    return torch.empty(shape, dtype=torch.int32, pin_memory=device.type == "cuda")


class Replay:
    """Runs a function from int32 [rows, fields] to [rows, ...] as graphs, over fixed buffers.

    Off a GPU there is nothing to capture and the function is simply called, on the same buffers.
    """

    def __init__(
        self,
        function: Callable[[Tensor], Tensor],
        padding: Ints,
        sizes: list[int],
        device: torch.device,
        capturer: Capturer | None,
    ) -> None:
        self._function, self._padding, self._sizes = function, padding, sizes
        self._input = torch.from_numpy(padding).repeat(sizes[-1], 1).to(device)
        sample = function(self._input[:1])
        self._output = sample.new_empty(sizes[-1], *sample.shape[1:])
        self.graphs = capturer.capture(self._run, sizes) if capturer else {}

    def __call__(self, records: Ints) -> Tensor:
        """Starts the function. Its result is overwritten by that of the next call."""
        size = self._sizes[bisect_left(self._sizes, len(records))]
        staged = _staging((size, len(self._padding)), self._input.device)
        staging = staged.numpy()
        staging[: len(records)], staging[len(records) :] = records, self._padding
        self._input[:size].copy_(staged, non_blocking=True)
        if self.graphs:
            self.graphs[size].replay()
        else:
            self._run(size)
        return self._output[: len(records)]

    def _run(self, size: int) -> None:
        self._output[:size] = self._function(self._input[:size])


class DeviceClock:
    """Times one model's work on a GPU, by marks in the stream."""

    def __init__(self) -> None:
        self.unseen_seconds = 0.0  # As `Backend.take_unseen_seconds` defines them.

    def mark(self) -> torch.cuda.Event:
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def wait_for(self, start: torch.cuda.Event, end: torch.cuda.Event) -> float:
        """Waits for the work between two marks, and returns its seconds."""
        began = time.monotonic()
        end.synchronize()
        seconds = float(start.elapsed_time(end)) / 1000
        self.unseen_seconds += seconds - (time.monotonic() - began)
        return seconds


class GraphBackend(TorchBackend):
    """The `Backend` that replays graphs.

    Only alignment and scoring wait for the device, so steps can overlap.
    """

    def __init__(self, forward: Forward) -> None:
        super().__init__(forward)
        self.capacity = capacity = forward.capacity
        longest, device = forward.spec.max_length, forward.device
        self._capturer = capturer = Capturer() if device.type == "cuda" else None
        self._clock = DeviceClock() if device.type == "cuda" else None

        idle = np.zeros(1, ROW)
        idle["row"] = idle["parent"] = idle["source_row"] = forward.spare_row
        idle["slot"] = forward.spare_slot
        idle["source_length"] = idle["candidates"] = idle["repetition_penalty"] = 1
        step = partial(forward.step, bounds=Bounds(longest, longest, longest, any_penalty=True))
        sizes = buckets(1, capacity.rows)
        self._steps = Replay(step, as_integers(idle)[0], sizes, device, capturer)

        lone_token = np.array([0, 0, 0, 1], np.int32)
        encode = partial(forward.encode, longest=longest)
        sizes = buckets(64, capacity.source_tokens)
        self._encodings = Replay(encode, lone_token, sizes, device, capturer)
        self.graph_count = len(self._steps.graphs) + len(self._encodings.graphs)
        self.description = replace(
            self.description,
            kernels=f"{forward.kernels.name}-graphs",
            device_bytes=self.description.device_bytes + (capturer.bytes if capturer else 0),
        )

    def launch(self, plan: Plan, bonuses: Bonuses | None = None) -> Later[Candidates]:
        if (clock := self._clock) is None:
            return super().launch(plan, bonuses)
        start = clock.mark()
        read = super().launch(plan, bonuses)
        end = clock.mark()

        def collect() -> Candidates:
            clock.wait_for(start, end)
            return read()

        return collect

    def take_unseen_seconds(self) -> float:
        if self._clock is None:
            return 0
        seconds, self._clock.unseen_seconds = self._clock.unseen_seconds, 0
        return seconds

    def _encode(self, packed: Ints, longest: int) -> Tensor:
        return self._encodings(packed)

    def _step(self, plan: Plan) -> Tensor:
        return self._steps(as_integers(plan))

    def _upload(self, array: Ints) -> Tensor:
        staged = _staging(array.shape, self.forward.device)
        staged.numpy()[:] = array
        return staged.to(self.forward.device, non_blocking=True)

    def _download(self, tensor: Tensor) -> Later[Ints]:
        """Starts the copy. It has ended once `launch` has waited for its step."""
        return _staging(tensor.shape, tensor.device).copy_(tensor, non_blocking=True).numpy

    def _copy_each(self, parts: Sequence[Tensor]) -> Sequence[Tensor]:
        return torch._foreach_mul(list(parts), 1)  # One launch, where cloning takes one for each.

    @contextmanager
    def _timing_encoder(self) -> Iterator[None]:
        if (clock := self._clock) is None:
            with super()._timing_encoder():
                yield
            return
        start = clock.mark()
        yield
        self._encoder_seconds = partial(clock.wait_for, start, clock.mark())
