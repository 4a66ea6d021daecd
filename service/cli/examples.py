"""`--examples`: reads its files, and gives their examples to requests."""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

import typer

from dragoman.service.languages.tags import named_language
from dragoman.service.schema.requests import MAX_EXAMPLES


class ExampleFiles:
    """The examples for each target. A server is sent them, and our own pipeline holds them."""

    def __init__(self, path: Path, source: str | None, targets: list[str]) -> None:
        if len(targets) > 1 and "{lang}" not in str(path) and path.suffix.lower() != ".tmx":
            raise typer.BadParameter("For several targets, --examples needs {lang} or a TMX file.")
        self._pairs = {target: _read(path, named_language(source), target) for target in targets}
        # An id tells its content, so that a corpus is resumed only with the same examples.
        self._ids = {
            target: hashlib.sha256(json.dumps(pairs).encode()).hexdigest()
            for target, pairs in self._pairs.items()
        }

    @property
    def memories(self) -> dict[str, dict[str, str]]:
        """What a pipeline has to hold, by id."""
        return {self._ids[target]: pairs for target, pairs in self._pairs.items()}

    def fields(self, target: str, is_for_server: bool) -> dict[str, Any]:
        """Returns the fields by which a request follows a target's examples."""
        if not is_for_server:
            return {"translation_memory_id": self._ids[target]}
        if len(pairs := self._pairs[target]) > MAX_EXAMPLES:
            raise typer.BadParameter(
                f"--examples has {len(pairs):,} examples, and a request to a server takes "
                f"{MAX_EXAMPLES:,}. Store the file with POST /v1/translation-memories, and give "
                "--translation-memory-id."
            )
        return {"examples": [{"source": text, "target": own} for text, own in pairs.items()]}


def _read(pattern: Path, source: str | None, target: str) -> dict[str, str]:
    """Returns one target's examples, and tells what was left out."""
    from dragoman.service.formats.tables.examples import read_examples  # Slow to import.

    path = Path(str(pattern).replace("{lang}", target))
    file = read_examples(str(path), path.read_bytes(), source, target)
    for reason, count in file.skipped.items():
        print(f"{path}: skipped {count:,} for {target}: {reason}.", file=sys.stderr)
    return file.pairs
