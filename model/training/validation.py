"""Scores a saved folder on held-out pairs, by translating them as the server would."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from dragoman.model.backends import load_backend
from dragoman.model.backends.options import BackendOptions
from dragoman.model.families import open_checkpoint
from dragoman.model.metrics import metrics_for
from dragoman.model.search.batch import run_all
from dragoman.model.search.group import Search
from dragoman.model.search.query import Query
from dragoman.model.spec import Opening, SearchOptions
from dragoman.model.training.batches import Example


@dataclass(frozen=True)
class Validation:
    """The held-out pairs, and how they are translated."""

    examples: Sequence[Example]
    references: Sequence[str]
    language: str
    search: SearchOptions
    opening: Opening
    limits: Sequence[int]  # Each one's most new tokens.

    def scores(self, folder: Path) -> tuple[float, float]:
        """Translates the pairs with the folder's model, and returns BLEU and chrF."""
        found, references = self._translate(folder), [self.references]
        metrics = metrics_for(self.language)
        bleu, chrf = (metrics[name].corpus_score(found, references) for name in ("bleu", "chrf"))
        return bleu.score, chrf.score

    def _translate(self, folder: Path) -> list[str]:
        # On the CPU, as a GPU's memory belongs to training.
        checkpoint, threads = open_checkpoint(folder), torch.get_num_threads()
        options = BackendOptions(device="cpu", threads=threads, max_beams=self.search.beam_size)
        backend = load_backend(checkpoint, options)
        searches = [
            Search(
                Query(
                    source=example.source.tobytes(),
                    options=self.search,
                    opening=self.opening,
                    max_new_tokens=limit,
                )
            )
            for example, limit in zip(self.examples, self.limits, strict=True)
        ]
        results = run_all(backend, checkpoint.spec, checkpoint.rules, searches)
        return [*map(checkpoint.tokenizer.decode, results)]
