"""A model as the HTTP process sees it: its name, languages and tokenizer, but not its weights."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

from dragoman.model.checkpoint import Task
from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.hub import Hub
from dragoman.model.spec import SearchOptions
from dragoman.model.tokenizer import Tokenizer
from dragoman.service.alphabet import Alphabet
from dragoman.service.errors import TranslationError, quoted
from dragoman.service.languages import language_of, name_of
from dragoman.service.schema import Language, Options

SEARCH_FIELDS = [
    field.name for field in fields(SearchOptions) if field.name in Options.model_fields
]


@dataclass(frozen=True)
class Direction:
    """One language pair of one model, with a request's search settings."""

    model: str
    source: str
    target: str
    tokenizer: Tokenizer
    alphabet: Alphabet
    prefix: str
    search: SearchOptions
    max_length: int
    max_new_tokens: int | None

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(self.prefix + text)

    def token_limit(self, source_tokens: int) -> int:
        return self.max_new_tokens or min(3 * source_tokens + 16, self.max_length)


class ServedModel:
    def __init__(self, name: str, hub: Hub, max_beams: int) -> None:
        """Downloads the model if it is not on disk."""
        self.folder = hub.locate(name)
        # A folder is served under its own name: clients have no need of the server's paths.
        self.name = self.folder.resolve().name if Path(name).is_dir() else name
        checkpoint = open_checkpoint(self.folder)
        self.family = checkpoint.family
        self._max_length = checkpoint.spec.max_length
        self._max_beams = max_beams
        self._tokenizer = checkpoint.read_tokenizer()
        self._alphabet = Alphabet(self._tokenizer, checkpoint.spec.target_vocabulary)
        try:
            self._tasks = {
                (language_of(task.source), language_of(task.target)): task
                for task in checkpoint.tasks
            }
        except TranslationError as error:
            raise ModelError(f"In the config of {name}, {error}") from None

    def languages(self) -> list[Language]:
        return [
            Language(
                code=code,
                name=name_of(code),
                targets=sorted(target for source, target in self._tasks if source == code),
            )
            for code in sorted({code for pair in self._tasks for code in pair})
        ]

    def _pair(self, options: Options) -> tuple[str, str]:
        if options.model not in (None, self.name):
            raise TranslationError(
                "unknown_model", f"{quoted(options.model)} is not loaded; use {self.name}."
            )
        target = language_of(options.target)
        if options.source is not None and options.source.lower() != "auto":
            return language_of(options.source), target
        sources = sorted({source for source, _ in self._tasks})
        if len(sources) > 1:
            raise TranslationError("invalid_request", f"Give source, one of: {', '.join(sources)}.")
        return sources[0], target

    def direction(self, options: Options) -> Direction:
        source, target = self._pair(options)
        task = self._tasks.get((source, target))
        if task is None and source == target and options.format != "raw":
            task = Task(source, target, SearchOptions())  # The text comes back unchanged.
        if task is None:
            served = ", ".join(f"{source} to {target}" for source, target in self._tasks)
            raise TranslationError(
                "unsupported_language", f"{source} to {target} is not served, only {served}."
            )
        if (options.max_new_tokens or 0) > self._max_length:
            raise TranslationError(
                "invalid_request", f"max_new_tokens is at most {self._max_length} for this model."
            )
        return Direction(
            model=self.name,
            source=source,
            target=target,
            tokenizer=self._tokenizer,
            alphabet=self._alphabet,
            prefix=task.prefix,
            search=self._search(task, options),
            max_length=self._max_length,
            max_new_tokens=options.max_new_tokens,
        )

    def _search(self, task: Task, options: Options) -> SearchOptions:
        if (options.beam_size or 0) > self._max_beams:
            raise TranslationError("invalid_request", f"beam_size is at most {self._max_beams}.")
        given = {name: getattr(options, name) for name in SEARCH_FIELDS}
        given["beam_size"] = options.beam_size or min(task.search.beam_size, self._max_beams)
        return replace(task.search, **{name: v for name, v in given.items() if v is not None})
