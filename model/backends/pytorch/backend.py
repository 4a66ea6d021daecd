"""The PyTorch back end: carries plans to the device and candidates back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dragoman.model.backends.pytorch.forward import Bounds, Forward
from dragoman.model.interface import Candidates, Capacity, Description, Memory, Plan
from dragoman.model.spec import Floats, Ints


@contextmanager
def computing() -> Iterator[None]:
    try:
        with torch.inference_mode():
            yield
    except torch.OutOfMemoryError as error:
        raise MemoryError from error


class TorchBackend:
    """Runs each operation as Python reaches it. `graphs.GraphBackend` replays them instead."""

    def __init__(self, forward: Forward, capacity: Capacity) -> None:
        self.forward = forward
        self.capacity = capacity
        self.description = Description(
            backend="pytorch",
            device=str(forward.device),
            precision=str(forward.cache.dtype).removeprefix("torch."),
            kernels=forward.kernels.name,
        )

    def encode(self, sources: Sequence[Ints]) -> Sequence[Memory]:
        lengths = [len(source) for source in sources]
        positions, starts = _ragged(lengths)
        columns = [np.concatenate(sources), positions, starts, np.repeat(lengths, lengths)]
        with computing():
            memory = self._encode(np.stack(columns, axis=1, dtype=np.int32), max(lengths))
            # Copies, so that the cache frees each source's bytes when it drops that source.
            return [part.clone() for part in torch.split(memory, lengths)]

    def attach(self, memories: Sequence[Memory], rows: Ints, slots: Ints) -> None:
        tensors = cast(list[Tensor], list(memories))
        lengths = [tensor.shape[0] for tensor in tensors]
        indices = np.repeat(rows, lengths) * self.forward.spec.max_length + _ragged(lengths)[0]
        with computing():
            places = self._upload(np.stack([slots, indices], axis=1, dtype=np.int32))
            self.forward.attach(torch.cat(tensors), places)

    def step(self, plan: Plan) -> Candidates:
        with computing():
            best = self._step(np.ascontiguousarray(plan))
            if len(indices := np.flatnonzero((plan["temperature"] > 0) | (plan["scored"] > 0))):
                best[indices, :, 0] = self._draw(indices, plan[indices])
        return Candidates(best[:, 0], best[:, 1].view(np.float32))

    def attention(self, memory: Memory, inputs: Ints) -> Floats:
        with computing():
            weights = self.forward.attention(cast(Tensor, memory), self._upload(inputs).long())
            found: Floats = weights.cpu().numpy()
            return found

    def score(self, memory: Memory, inputs: Ints, given: int) -> Floats:
        with computing():
            model, tokens = self.forward.model, self._upload(inputs).long()[None]
            whole = cast(Tensor, memory)[None]
            padding = torch.zeros_like(whole[..., 0], dtype=torch.bool)
            scores = model.decode(tokens[:, :-1], whole, padding).float().log_softmax(2)
            found: Floats = scores.gather(2, tokens[:, 1:, None]).flatten().cpu().numpy()
            return found[given - 1 :]

    def _encode(self, packed: Ints, longest: int) -> Tensor:
        return self.forward.encode(self._upload(packed), longest)

    def _step(self, plan: Plan) -> Ints:
        best = self.forward.step(self._upload(as_integers(plan)), _bounds(plan))
        return cast(Ints, best.cpu().numpy())

    def _draw(self, indices: NDArray[np.intp], plan: Plan) -> Ints:
        cuts = bool((plan["top_k"] > 0).any() or (plan["top_p"] < 1).any())
        rows, records = self._upload(indices.astype(np.int32)), self._upload(as_integers(plan))
        return cast(Ints, self.forward.draw(rows, records, _bounds(plan), cuts).cpu().numpy())

    def _upload(self, array: Ints) -> Tensor:
        return torch.from_numpy(array).to(self.forward.device)


def _bounds(plan: Plan) -> Bounds:
    return Bounds(
        target_length=int(plan["position"].max()) + 1,
        source_length=int(plan["source_length"].max()),
        largest_ngram=int(plan["no_repeat_ngram_size"].max()),
        any_penalty=bool((plan["repetition_penalty"] != 1).any()),
    )


def as_integers(plan: Plan) -> Ints:
    return plan.view(np.int32).reshape(len(plan), -1)


def _ragged(lengths: list[int]) -> tuple[Ints, Ints]:
    """For sequences laid end to end, each element's position and its sequence's first index."""
    starts = np.repeat(np.cumsum(lengths) - lengths, lengths).astype(np.int32)
    return np.arange(len(starts), dtype=np.int32) - starts, starts
