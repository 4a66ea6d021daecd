"""BART: post-norm, with learned positions. It is an English model, until it is fine-tuned."""

from dataclasses import replace

from dragoman.model.checkpoint import Frame, Task
from dragoman.model.families.bart_layout import BartLayout
from dragoman.model.json_tokenizer import JsonTokenizer
from dragoman.model.tokenizer import Tokenizer


class Bart(BartLayout):
    family = "bart"
    files = ("generation_config.json", "tokenizer.json")
    pre_norm = False
    positions = "learned"

    def _read_tokenizer(self) -> Tokenizer:
        return JsonTokenizer(self.folder / "tokenizer.json", self.rules.end)

    def read_tasks(self) -> list[Task]:
        frame = Frame((self.config.get("bos_token_id", 0),))
        first = self.generation.get("forced_bos_token_id")
        task = replace(
            self._task("", ""),
            sources={"en": frame, "": frame},
            opening=(self.rules.start,) if first is None else (self.rules.start, first),
            counts_opening=first is not None,
        )
        return [replace(task, target="en"), task]
