"""A model folder, whatever its family."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from dragoman.model.errors import ModelError
from dragoman.model.spec import (
    Activation,
    Floats,
    SearchOptions,
    Spec,
    TokenRules,
    Weights,
    shapes,
)
from dragoman.model.storage import open_tensors, read_json
from dragoman.model.tokenizer import Tokenizer

FORMAT = 1  # Of the folders that we write.

ACTIVATION_NAMES: dict[str, Activation] = {
    "relu": "relu",
    "swish": "silu",
    "silu": "silu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
}


class Frame(NamedTuple):
    """The tokens before a source's text, and those after its end token."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Task:
    """How a checkpoint translates into one language. Languages are spelt as it spells them, and
    "" stands for one that it does not name.
    """

    target: str
    sources: Mapping[str, Frame]
    search: SearchOptions
    opening: tuple[int, ...]  # The start token, and the target's tag if the decoder takes it.
    prefix: str = ""
    by_default: bool = True  # Or it is served only if its pair is asked for.
    counts_opening: bool = False  # Its forced token is no tag, and so counts as a new token.


class Checkpoint(ABC):
    """A family is a subclass that maps config keys, weight names and languages onto ours.

    Opening reads only the configs: the HTTP process goes on to read the tokenizer, and the engine's
    the weights.
    """

    family: str
    files: ClassVar[tuple[str, ...]]  # What to download beside config.json and the weights.
    position_offset: ClassVar[int] = 0  # Rows of a stored table before the first position.

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = read_json(folder / "config.json")
        # What `train` and `import` add to a folder: its format, and how to serve it.
        self.trained: dict[str, Any] = self.config.get("dragoman", {})
        if self.trained.get("format", FORMAT) > FORMAT:
            raise ModelError(f"{folder} was made by a later version of Dragoman; upgrade this one.")
        # Older checkpoints keep their generation settings in config.json.
        given = read_json(folder / "generation_config.json", required=False)
        self.generation = {
            key: value
            for key, value in (*self.config.items(), *given.items())
            if value is not None and (not given or key in given or key.endswith("_token_id"))
        }
        try:
            self.spec = self._read_spec()
            self.rules = self._read_rules()
        except KeyError as error:
            raise ModelError(f"{folder / 'config.json'} lacks {error}; restore that key.") from None

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self._read_tokenizer()

    @abstractmethod
    def read_tasks(self) -> list[Task]: ...

    @abstractmethod
    def weight_sources(self, stored: Weights) -> dict[str, Sequence[str]]:
        """For each of our weights, the stored ones that are joined, row-wise, to make it. One that
        has none is zero.
        """

    @abstractmethod
    def _read_tokenizer(self) -> Tokenizer: ...

    @abstractmethod
    def _read_spec(self) -> Spec: ...

    def read_weights(self) -> Weights:
        stored, expected = open_tensors(self.folder), shapes(self.spec)
        sources = self.weight_sources(stored)
        if missing := [part for parts in sources.values() for part in parts if part not in stored]:
            raise ModelError(f"The weights in {self.folder} lack {missing[0]}; check its config.")

        def read(name: str) -> Floats:
            parts = [stored[part]() for part in sources[name]]
            if not parts:
                return np.zeros(expected[name], np.float32)
            joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
            if len(expected[name]) == 1:
                joined = joined.reshape(-1)
            elif name.endswith("positions.weight"):
                joined = joined[self.position_offset :]
            if joined.shape != expected[name]:
                raise ModelError(
                    f"{sources[name][0]} in {self.folder} has the shape {joined.shape}, but "
                    f"config.json calls for {expected[name]}; the two are from different models."
                )
            if not _is_finite(joined, may_ban=name == "output.bias"):
                raise ModelError(
                    f"{sources[name][0]} in {self.folder} has values that are not finite; copy or "
                    "download the model again."
                )
            return joined

        return {name: partial(read, name) for name in sources}

    def _read_rules(self) -> TokenRules:
        generation = self.generation
        ends = np.atleast_1d(generation["eos_token_id"]).tolist()
        phrases = generation.get("bad_words_ids", [])
        if len(ends) != 1 or any(len(phrase) != 1 for phrase in phrases):
            raise ModelError(
                f"{self.folder} has several end tokens or bans a phrase of several tokens, which "
                "is not supported; edit eos_token_id or bad_words_ids in its generation config."
            )
        banned = {phrase[0] for phrase in phrases} - set(ends)
        rules = TokenRules(
            start=generation.get("decoder_start_token_id", ends[0]),
            end=ends[0],
            banned=tuple(sorted(banned.union(generation.get("suppress_tokens", [])))),
            renormalize=generation.get("renormalize_logits", False),
            forces_end="forced_eos_token_id" in generation,
        )
        for token in (rules.start, rules.end, *rules.banned):
            if not 0 <= token < self.spec.target_vocabulary:
                raise ModelError(
                    f"Token {token} in {self.folder}'s config is not in its vocabulary."
                )
        return rules

    def _task(self, source: str, target: str, settings: dict[str, Any] | None = None) -> Task:
        return Task(
            target=target,
            sources={source: Frame()},
            search=self._search_options(settings or {}),
            opening=(self.rules.start,),
            prefix=(settings or {}).get("prefix", ""),
        )

    def _search_options(self, task_settings: dict[str, Any]) -> SearchOptions:
        settings = self.generation | task_settings
        settings["beam_size"] = settings.get("num_beams", 1)
        names = {field.name for field in fields(SearchOptions)} - {"temperature", "top_k", "top_p"}
        return SearchOptions(**{name: settings[name] for name in names if name in settings})

    def _activation(self, name: str) -> Activation:
        if name not in ACTIVATION_NAMES:
            raise ModelError(f"{self.folder} uses the activation {name}, which is not supported.")
        return ACTIVATION_NAMES[name]


def _is_finite(weights: Floats, may_ban: bool) -> bool:
    """With `may_ban`, minus infinity is allowed: as a bias, that is how some models ban a token."""
    # A NaN spreads to both extremes, so no array of flags is needed.
    return bool(np.isfinite(weights.max()) and (may_ban or np.isfinite(weights.min())))
