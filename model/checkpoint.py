"""A model folder, whatever its family."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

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

ACTIVATION_NAMES: dict[str, Activation] = {
    "relu": "relu",
    "swish": "silu",
    "silu": "silu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
}


@dataclass(frozen=True)
class Task:
    """One direction that a checkpoint translates, with the languages as it spells them."""

    source: str
    target: str
    search: SearchOptions
    prefix: str = ""


class Checkpoint(ABC):
    """A family is a subclass that maps config keys, weight names and languages onto ours.

    Opening reads only the configs: the HTTP process goes on to read the tokenizer, and the engine's
    the weights.
    """

    family: ClassVar[str]
    files: ClassVar[tuple[str, ...]]  # What to download beside config.json and the weights.

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = read_json(folder / "config.json")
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
            self.tasks = self._read_tasks()
        except KeyError as error:
            raise ModelError(f"{folder / 'config.json'} lacks {error}; restore that key.") from None

    @abstractmethod
    def read_tokenizer(self) -> Tokenizer: ...

    @abstractmethod
    def _read_spec(self) -> Spec: ...

    @abstractmethod
    def _read_tasks(self) -> list[Task]: ...

    @abstractmethod
    def _weight_sources(self, stored: Weights) -> dict[str, Sequence[str]]:
        """For each of our weights, the stored ones that are joined, row-wise, to make it."""

    def read_weights(self) -> Weights:
        stored, expected = open_tensors(self.folder), shapes(self.spec)
        sources = self._weight_sources(stored)
        if missing := [part for parts in sources.values() for part in parts if part not in stored]:
            raise ModelError(f"The weights in {self.folder} lack {missing[0]}; check its config.")

        def read(name: str) -> Floats:
            parts = [stored[part]() for part in sources[name]]
            joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
            if len(expected[name]) == 1:
                joined = joined.reshape(-1)
            if joined.shape != expected[name]:
                raise ModelError(
                    f"{sources[name][0]} in {self.folder} has the shape {joined.shape}, but "
                    f"config.json calls for {expected[name]}; the two are from different models."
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
            start=generation["decoder_start_token_id"],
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

    def _search_options(self, task_settings: dict[str, Any]) -> SearchOptions:
        settings = self.generation | task_settings
        settings["beam_size"] = settings.get("num_beams", 1)
        names = [field.name for field in fields(SearchOptions)]
        return SearchOptions(**{name: settings[name] for name in names if name in settings})

    def _activation(self, name: str) -> Activation:
        if name not in ACTIVATION_NAMES:
            raise ModelError(f"{self.folder} uses the activation {name}, which is not supported.")
        return ACTIVATION_NAMES[name]
