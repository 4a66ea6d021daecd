"""What all families have in common whose folder has a config.json, as on the Hugging Face hub."""

from abc import abstractmethod
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from dragoman.model.checkpoint import Checkpoint, Frame, Task
from dragoman.model.errors import ModelError
from dragoman.model.spec import Activation, SearchOptions, Spec, TokenRules, Weights
from dragoman.model.storage import open_tensors, read_json

FORMAT = 1  # Of the folders that we write.

ACTIVATION_NAMES: dict[str, Activation] = {
    "relu": "relu",
    "swish": "silu",
    "silu": "silu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
}


class ConfiguredCheckpoint(Checkpoint):
    """A checkpoint whose spec, rules and search options come from its config files."""

    files: ClassVar[tuple[str, ...]]  # What to download beside config.json and the weights.

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.folder = folder
        self.config = read_json(folder / "config.json")
        self.trained = self.config.get("dragoman", {})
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

    @abstractmethod
    def _read_spec(self) -> Spec: ...

    def _open_tensors(self) -> Weights:
        return open_tensors(self.folder)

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
