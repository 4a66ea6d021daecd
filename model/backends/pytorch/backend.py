"""The PyTorch back end: carries plans to the device and candidates back."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dragoman.model.backends.pytorch.forward import Bounds, Forward
from dragoman.model.backends.pytorch.teacher_forcing import ForcedPass, passes
from dragoman.model.interface import Bonuses, Candidates, Description, Later, Memory, Plan
from dragoman.model.pool import Pool
from dragoman.model.spec import Floats, Ints


@contextmanager
def computing() -> Iterator[None]:
    """Runs torch without gradients, and turns its lack of memory into a `MemoryError`."""
    try:
        with torch.inference_mode():
            yield
    except torch.OutOfMemoryError as error:
        raise MemoryError from error


class TorchBackend:
    """The eager `Backend`: runs each operation as Python reaches it, and waits for every copy.

    `graphs.GraphBackend` replays them instead, and does not wait.
    """

    def __init__(self, forward: Forward) -> None:
        self.forward = forward
        self.capacity = capacity = replace(forward.capacity, lanes=1)
        # Sorting and summing whole distributions takes up to four times the memory that a step
        # has for each row's logits.
        self._whole_rows = max(capacity.rows // 4, 1)
        on_gpu = forward.device.type == "cuda"
        self._encoder_seconds: Later[float] = lambda: 0.0
        self.description = Description(
            backend="pytorch",
            device=str(forward.device),
            precision=str(forward.dtype).removeprefix("torch."),
            kernels=forward.kernels.name,
            idle_bytes=0 if on_gpu else forward.own_bytes,
            device_bytes=forward.own_bytes if on_gpu else 0,
        )

    def slot_pool(self) -> Pool:
        return self.forward.store.pool

    def encode(self, sources: Sequence[Ints]) -> Sequence[Memory]:
        lengths = [len(source) for source in sources]
        positions, starts = _ragged(lengths)
        columns = [np.concatenate(sources), positions, starts, np.repeat(lengths, lengths)]
        with computing(), self._timing_encoder():
            memory = self._encode(np.stack(columns, axis=1, dtype=np.int32), max(lengths))
            # Copies, so that the cache frees each source's bytes when it drops that source.
            return self._copy_each(torch.split(memory, lengths))

    def encoder_seconds(self) -> Later[float]:
        return self._encoder_seconds

    def attach(self, memories: Sequence[Memory], rows: Ints, slots: Ints) -> None:
        tensors = cast(list[Tensor], list(memories))
        lengths = [tensor.shape[0] for tensor in tensors]
        indices = np.repeat(rows, lengths) * self.forward.spec.max_length + _ragged(lengths)[0]
        with computing():
            places = self._upload(np.stack([slots, indices], axis=1, dtype=np.int32))
            self.forward.attach(torch.cat(tensors), places)

    def launch(self, plan: Plan, bonuses: Bonuses | None = None) -> Later[Candidates]:
        with computing():
            best = self._step(np.ascontiguousarray(plan))
            draws = (plan["temperature"] > 0) | (plan["scored"] > 0)
            for rows, own, added in self._in_parts(np.flatnonzero(draws), plan, bonuses):
                best[:, :, 0].index_copy_(0, rows, self._draw(rows, own, added))
            if bonuses is not None:
                guided = np.flatnonzero((np.diff(bonuses.starts) > 0) & ~draws)
                for rows, own, added in self._in_parts(guided, plan, bonuses):
                    records = self._upload(as_integers(own))
                    chosen = self.forward.choose_again(rows, records, _bounds(own), added)
                    best.index_copy_(0, rows, chosen)
            download = self._download(best)

        def collect() -> Candidates:
            found = download()
            return Candidates(found[:, 0], found[:, 1].view(np.float32))

        return collect

    def take_unseen_seconds(self) -> float:
        return 0

    def attention(self, memories: Sequence[Memory], inputs: Sequence[Ints]) -> Sequence[Floats]:
        tensors = cast(Sequence[Tensor], memories)
        padded = self._force(tensors, inputs, ForcedPass.attention)
        return [
            weights[: len(own), : len(memory)]
            for weights, own, memory in zip(padded, inputs, tensors, strict=True)
        ]

    def score(
        self,
        memories: Sequence[Memory],
        inputs: Sequence[Ints],
        given: Sequence[int],
        rough: bool = False,
    ) -> Sequence[Floats]:
        read = partial(ForcedPass.scores, rows_at_once=self._whole_rows)
        padded = self._force(cast(Sequence[Tensor], memories), inputs, read)
        return [
            scores[first - 1 : len(own) - 1]
            for scores, own, first in zip(padded, inputs, given, strict=True)
        ]

    def trim(self) -> None:
        with computing():
            self.forward.trim()

    def is_usable(self) -> bool:
        """Says whether the device still works.

        After an illegal address or a failed assertion, CUDA fails every later call.
        """
        try:
            if self.forward.device.type == "cuda":
                torch.cuda.synchronize(self.forward.device)
        except RuntimeError:
            return False
        return True

    def _force(
        self,
        memories: Sequence[Tensor],
        inputs: Sequence[Ints],
        read: Callable[[ForcedPass], Tensor],
    ) -> list[Floats]:
        """Feeds the decoder known inputs, and returns what `read` gives for each, still padded."""
        found: list[Floats] = []
        with computing():
            for some in passes(memories, inputs, self.capacity.source_tokens):
                found += [
                    *read(ForcedPass(self.forward, memories[some], inputs[some])).cpu().numpy()
                ]
        return found

    def _encode(self, packed: Ints, longest: int) -> Tensor:
        return self.forward.encode(self._upload(packed), longest)

    def _step(self, plan: Plan) -> Tensor:
        return self.forward.step(self._upload(as_integers(plan)), _bounds(plan))

    def _in_parts(
        self, indices: NDArray[np.intp], plan: Plan, bonuses: Bonuses | None
    ) -> Iterator[tuple[Tensor, Plan, Tensor | None]]:
        """Yields as many of a plan's rows at a time as fit, with their records and bonuses."""
        for first in range(0, len(indices), self._whole_rows):
            some = indices[first : first + self._whole_rows]
            added = None if bonuses is None else _bonuses_of(some, bonuses)
            rows = self._upload(some.astype(np.int32)).long()
            yield rows, plan[some], None if added is None else self._upload(added)

    def _draw(self, rows: Tensor, plan: Plan, bonuses: Tensor | None) -> Tensor:
        cuts = bool((plan["top_k"] > 0).any() or (plan["top_p"] < 1).any())
        records = self._upload(as_integers(plan))
        return self.forward.draw(rows, records, _bounds(plan), cuts, bonuses)

    def _upload(self, array: Ints) -> Tensor:
        return torch.from_numpy(array).to(self.forward.device)

    def _download(self, tensor: Tensor) -> Later[Ints]:
        found: Ints = tensor.cpu().numpy()
        return lambda: found

    def _copy_each(self, parts: Sequence[Tensor]) -> Sequence[Tensor]:
        return [part.clone() for part in parts]

    @contextmanager
    def _timing_encoder(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        seconds = time.monotonic() - began
        self._encoder_seconds = lambda: seconds


def _bounds(plan: Plan) -> Bounds:
    return Bounds(
        target_length=int(plan["position"].max()) + 1,
        source_length=int(plan["source_length"].max()),
        largest_ngram=int(plan["no_repeat_ngram_size"].max()),
        any_penalty=bool((plan["repetition_penalty"] != 1).any()),
    )


def _bonuses_of(rows: NDArray[np.intp], bonuses: Bonuses) -> Ints | None:
    """Returns these rows' bonuses [N, 3]: an index into `rows`, a token, and a value's bits."""
    counts = np.diff(bonuses.starts)[rows]
    if not counts.any():
        return None
    places = bonuses.starts[rows].repeat(counts) + _ragged(counts.tolist())[0]
    owners = np.arange(len(rows), dtype=np.int32).repeat(counts)
    return np.column_stack([owners, as_integers(bonuses.entries[places])])


def as_integers(plan: Plan) -> Ints:
    """Views a plan as int32 [rows, fields]."""
    return plan.view(np.int32).reshape(len(plan), -1)


def _ragged(lengths: list[int]) -> tuple[Ints, Ints]:
    """Returns, for sequences laid end to end, each element's position and its sequence's start."""
    starts = np.repeat(np.cumsum(lengths) - lengths, lengths).astype(np.int32)
    return np.arange(len(starts), dtype=np.int32) - starts, starts
