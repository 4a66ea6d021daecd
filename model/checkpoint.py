"""A stored model, whatever its family."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from dragoman.model.adapter import Adapter
from dragoman.model.errors import ModelError
from dragoman.model.spec import Floats, SearchOptions, Spec, TokenRules, Weights, shapes
from dragoman.model.tokenizer import Tokenizer


class Frame(NamedTuple):
    """The tokens before a source's text, and those after its end token."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Task:
    """How a checkpoint translates into one language.

    Languages are spelt as it spells them, and "" stands for one that it does not name.
    """

    target: str
    sources: Mapping[str, Frame]
    search: SearchOptions
    opening: tuple[int, ...]  # The start token, and the target's tag if the decoder takes it.
    prefix: str = ""
    by_default: bool = True  # Or it is served only if its pair is asked for.
    counts_opening: bool = False  # Its forced token is no tag, and so counts as a new token.


class Checkpoint(ABC):
    """A stored model: its spec, tokenizer, tasks and weights.

    A family is a subclass that maps config keys, weight names and languages onto ours. Opening
    reads only the configs: the HTTP process goes on to read the tokenizer, and the engine's the
    weights.
    """

    family: str
    spec: Spec
    rules: TokenRules
    position_offset: ClassVar[int] = 0  # Rows of a stored table before the first position.

    def __init__(self, path: Path) -> None:
        self.path = path
        # What `train` and `import` add to a folder: its format, and how to serve it.
        self.trained: dict[str, Any] = {}
        self.adapter: Adapter | None = None

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self._read_tokenizer()

    @abstractmethod
    def read_tasks(self) -> list[Task]:
        """Returns a task for each language that the model translates into."""

    @abstractmethod
    def weight_sources(self, stored: Weights) -> dict[str, Sequence[str]]:
        """Maps each of our weights to the stored ones that are joined, row-wise, to make it.

        One that has none is zero.
        """

    @abstractmethod
    def _read_tokenizer(self) -> Tokenizer: ...

    @abstractmethod
    def _open_tensors(self) -> Weights:
        """Returns the tensors under their stored names. Matrices are [outputs, inputs]."""

    def read_weights(self) -> Weights:
        """Returns the weights under our names. Each is checked as it is read."""
        stored, expected = self._open_tensors(), shapes(self.spec)
        sources = self.weight_sources(stored)
        if missing := [part for parts in sources.values() for part in parts if part not in stored]:
            raise ModelError(f"The weights in {self.path} lack {missing[0]}; check its config.")
        if self.adapter:
            stored = self.adapter.merged(stored, _untied(sources))

        def read(name: str) -> Floats:
            parts = [stored[part]() for part in sources[name]]
            if not parts:
                return np.zeros(expected[name], np.float32)
            if len({part.shape[1:] for part in parts}) > 1:
                raise ModelError(f"{', '.join(sources[name])} in {self.path} do not fit together.")
            joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
            if len(expected[name]) == 1:
                joined = joined.reshape(-1)
            elif name.endswith("positions.weight"):
                joined = joined[self.position_offset :]
            if joined.shape != expected[name]:
                raise ModelError(
                    f"{sources[name][0]} in {self.path} has the shape {joined.shape}, but "
                    f"its config calls for {expected[name]}; the two are from different models."
                )
            if not _is_finite(joined, may_ban=name == "output.bias"):
                raise ModelError(
                    f"{sources[name][0]} in {self.path} has values that are not finite; copy or "
                    "download the model again."
                )
            return joined

        return {name: partial(read, name) for name in sources}


def _untied(sources: Mapping[str, Sequence[str]]) -> set[str]:
    """Returns the stored weights that are used, and in one place only."""
    tied = set()
    if "target_embedding.weight" not in sources:
        tied.add("source_embedding.weight")
    if "output.weight" not in sources:
        tied.add("target_embedding.weight")
    return {part for name, parts in sources.items() if name not in tied for part in parts}


def _is_finite(weights: Floats, may_ban: bool) -> bool:
    """Says whether all values are finite.

    With `may_ban`, minus infinity is allowed: as a bias, that is how some models ban a token.
    """
    # A NaN spreads to both extremes, so no array of flags is needed.
    return bool(np.isfinite(weights.max()) and (may_ban or np.isfinite(weights.min())))
