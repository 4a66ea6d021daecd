"""The folders that `train` and `import` make: the spec itself, and weights under our own names."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from dragoman.model.checkpoint import Frame, Task
from dragoman.model.families.configured import ConfiguredCheckpoint
from dragoman.model.spec import Spec, Weights, shapes
from dragoman.model.storage import read_json
from dragoman.model.tokenizer import PieceTokenizer, Tokenizer
from dragoman.model.vocabulary import Side, Subwords, Words

TIEABLE = ("target_embedding.weight", "output.weight")


def own_config(
    spec: Spec, source: dict[str, Any], target: dict[str, Any], beams: int
) -> dict[str, Any]:
    """Returns the config.json of a model that `train` or `import` has made.

    Each side has a `kind`, the ids `unknown`, `start`, `end` and `padding` (None where there is no
    such token), and for words and characters `pattern` and `lowercase`.
    """
    banned = {target["start"], target["padding"]} - {None, target["end"]}
    return {
        "model_type": "dragoman",
        "spec": asdict(spec),
        "source": source,
        "target": target,
        "decoder_start_token_id": target["start"],
        "eos_token_id": target["end"],
        "suppress_tokens": sorted(banned),
        "num_beams": beams,
    }


class Own(ConfiguredCheckpoint):
    """A model that `train` or `import` has made."""

    family = "dragoman"
    files = ("source.spm", "target.spm", "source.json", "target.json")

    def _read_spec(self) -> Spec:
        return Spec(**self.config["spec"])

    def _read_tokenizer(self) -> Tokenizer:
        end = self.config["source"]["end"]
        return PieceTokenizer(
            self._side("source"), self._side("target"), [] if end is None else [end]
        )

    def _side(self, name: str) -> Side:
        side = self.config[name]
        special = [side["start"], side["end"], side["padding"]]
        if side["kind"] == "sentencepiece":
            return Subwords(self.folder / f"{name}.spm", special=special)
        vocabulary = read_json(self.folder / f"{name}.json")
        return Words(vocabulary, side["unknown"], special, side["pattern"], side["lowercase"])

    def read_tasks(self) -> list[Task]:
        start = self.config["source"]["start"]
        return [replace(self._task("", ""), sources={"": Frame(() if start is None else (start,))})]

    def weight_sources(self, stored: Weights) -> dict[str, Sequence[str]]:
        return {name: [name] for name in shapes(self.spec) if name in stored or name not in TIEABLE}
