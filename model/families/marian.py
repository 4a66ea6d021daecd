"""Marian (OPUS-MT): the paper's post-norm Transformer. With several targets, a tag picks one."""

import re
from dataclasses import replace

from dragoman.model.checkpoint import Frame, Task
from dragoman.model.families.bart import BartLayout
from dragoman.model.storage import read_json
from dragoman.model.tokenizer import PieceTokenizer, Tokenizer
from dragoman.model.vocabulary import Subwords

TAG = re.compile(r">>(\w+)<<")


class Marian(BartLayout):
    """One of Marian's models as converted for `transformers`."""

    family = "marian"
    files = (
        "generation_config.json",
        "tokenizer_config.json",
        "source.spm",
        "target.spm",
        "vocab.json",
        "target_vocab.json",
    )
    pre_norm = False
    positions = "halves"

    def _read_tokenizer(self) -> Tokenizer:
        source = target = read_json(self.folder / "vocab.json")
        if read_json(self.folder / "tokenizer_config.json").get("separate_vocabs"):
            target = read_json(self.folder / "target_vocab.json")
        return PieceTokenizer(
            Subwords(self.folder / "source.spm", source, TAG),
            Subwords(self.folder / "target.spm", target, TAG),
        )

    def read_tasks(self) -> list[Task]:
        settings = read_json(self.folder / "tokenizer_config.json")
        # Several languages are joined by a plus. A group's name, such as roa, lists none of them.
        sources = [*(settings.get("source_lang") or "").split("+"), ""]
        frames = {target: Frame((tag,)) for target, tag in self.tokenizer.tags.items()}
        if not frames:
            frames = dict.fromkeys([settings.get("target_lang") or "", ""], Frame())
        return [
            replace(self._task("", target), sources=dict.fromkeys(sources, frame))
            for target, frame in frames.items()
        ]
