"""Alignment and scoring: passes over targets that are already known, for many sentences at once."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from dragoman.model.errors import NotFiniteError
from dragoman.model.interface import Backend, Memory
from dragoman.model.spec import Floats, Ints, Spec
from dragoman.service.engine.scheduler import BatchEntry


def align(backend: Backend, spec: Spec, entries: Sequence[BatchEntry]) -> list[list[Floats]]:
    """Returns for each finished entry what `Outcome.alignments` holds."""
    targets = [[entry.tokens, *(one.tokens for one in entry.hypotheses)] for entry in entries]
    memories, wholes = _after_openings(entries, targets)
    found = backend.attention(memories, [whole[: spec.max_length] for whole in wholes])
    first = 1 if spec.aligns_when == "read" else 0
    alignments = (
        weights[np.minimum(np.arange(first, first + len(whole) - 1), len(weights) - 1)]
        for whole, weights in zip(wholes, found, strict=True)
    )
    return [list(islice(alignments, len(own))) for own in targets]


def score(backend: Backend, entries: Sequence[BatchEntry]) -> list[list[list[float]]]:
    """Returns for each entry what `Outcome.scores` holds."""
    found: dict[BatchEntry, list[list[float]]] = {}
    for rough in (False, True):
        if alike := [entry for entry in entries if entry.query.rough == rough]:
            found |= zip(alike, _score(backend, alike, rough), strict=True)
    return [found[entry] for entry in entries]


def _score(backend: Backend, entries: Sequence[BatchEntry], rough: bool) -> list[list[list[float]]]:
    targets = [entry.query.targets for entry in entries]
    given = [len(entry.query.opening.tokens) for entry in entries for _ in entry.query.targets]
    found = backend.score(*_after_openings(entries, targets), given, rough)
    if any(np.isnan(scores).any() for scores in found):  # A banned token has minus infinity.
        raise NotFiniteError
    lists = (scores.tolist() for scores in found)
    return [list(islice(lists, len(own))) for own in targets]


def _after_openings(
    entries: Sequence[BatchEntry], targets: Sequence[Sequence[list[int]]]
) -> tuple[list[Memory], list[Ints]]:
    """Returns for each target of each entry the memory and the decoder's inputs."""
    memories, inputs = [], []
    for entry, own in zip(entries, targets, strict=True):
        assert entry.memory is not None
        for target in own:
            memories.append(entry.memory)
            inputs.append(np.array([*entry.query.opening.tokens, *target], np.int32))
    return memories, inputs
