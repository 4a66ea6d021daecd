"""Examples in batches of JSON, as they are stored and as they pass between processes.

Each batch takes about a millisecond to decode, so that a large memory never holds up a process.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pydantic_core import from_json, to_json

from dragoman.service.formats.tables.examples import ExampleFile, read_examples, read_json_body
from dragoman.service.schema.memories import MoreExamples

BATCH_CHARACTERS = 100_000


class PackedExamples(NamedTuple):
    """An `ExampleFile` whose pairs are in batches."""

    source: str | None
    target: str | None
    name: str | None
    batches: list[bytes]
    pair_count: int
    skipped: dict[str, int]


def pack(pairs: Iterable[tuple[str, str]]) -> Iterator[bytes]:
    """Yields batches, each a JSON array of pairs."""
    batch, characters = [], 0
    for pair in pairs:
        batch.append(pair)
        characters += len(pair[0]) + len(pair[1])
        if characters >= BATCH_CHARACTERS:
            yield to_json(batch)
            batch, characters = [], 0
    if batch:
        yield to_json(batch)


def unpack(batch: bytes) -> list[tuple[str, str]]:
    return [(source, target) for source, target in from_json(batch, cache_strings=False)]


def pack_file(name: str, content: bytes, source: str | None, target: str | None) -> PackedExamples:
    """Reads a file of examples into batches."""
    return _packed(read_examples(name, content, source, target))


def pack_json_body(content: bytes, shape: type[MoreExamples]) -> PackedExamples:
    """Reads a request's JSON into batches."""
    return _packed(read_json_body(content, shape))


def _packed(file: ExampleFile) -> PackedExamples:
    batches = [*pack(file.pairs.items())]
    return PackedExamples(
        file.source, file.target, file.name, batches, len(file.pairs), file.skipped
    )
