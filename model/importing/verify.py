"""Checks an imported folder, on the path that serves it, against what the original model does."""

from collections.abc import Sequence

import numpy as np

from dragoman.model.backends import load_backend
from dragoman.model.backends.options import BackendOptions
from dragoman.model.checkpoint import Checkpoint
from dragoman.model.errors import ModelError
from dragoman.model.search.group import Search
from dragoman.model.search.offline import run_all
from dragoman.model.search.query import Query
from dragoman.model.spec import Opening, SearchOptions


def verify(checkpoint: Checkpoint, samples: Sequence[tuple[int, str, str]]) -> None:
    """Each sample is a line number, an input, and greedy search's output, apart from spaces."""
    if not samples:
        return
    spec, rules, tokenizer = checkpoint.spec, checkpoint.rules, checkpoint.tokenizer
    [task], searches = checkpoint.read_tasks(), []
    for line, text, expected in samples:
        source = np.array([*task.sources[""].before, *tokenizer.encode(text)], np.int32)
        if len(source) > spec.max_length:
            raise ModelError(f"The sample on line {line} is longer than max_length.")
        limit = min(spec.max_length, 2 * len(tokenizer.encode_target(expected)) + 8)
        query = Query(
            source=source.tobytes(),
            options=SearchOptions(),
            opening=Opening(task.opening),
            max_new_tokens=limit,
        )
        searches.append(Search(query))
    backend = load_backend(checkpoint, BackendOptions(device="cpu", precision="float32", threads=1))
    results, wrong = run_all(backend, spec, rules, searches), []
    for (line, _, expected), ids in zip(samples, results, strict=True):
        found = tokenizer.decode(ids)
        same_ids = ids == [*tokenizer.encode_target(expected), rules.end]
        if not same_ids and "".join(found.split()) != "".join(expected.split()):
            wrong.append(f"line {line} gives {found!r}, not {expected!r}")
    if wrong:
        raise ModelError(
            f"{len(wrong)} of {len(samples)} samples differ: {wrong[0]}. Check heads, norm_first, "
            "activation, embedding_scale, positions, and the ids."
        )
