"""One language pair of one model, with a request's search settings."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any

from dragoman.model.checkpoint import Frame, Task
from dragoman.model.search.query import Query
from dragoman.model.spec import Opening, SearchOptions
from dragoman.model.tokenizer import Tokenizer
from dragoman.service.errors import TranslationError
from dragoman.service.registry.alphabet import Alphabet
from dragoman.service.registry.served import ServedModel
from dragoman.service.schema.requests import Options

# No token is nearly this long, so a longer text is too long without being tokenized.
CHARACTERS_PER_TOKEN = 32
# A request's option reaches the search under its own name.
SEARCH_FIELDS = {field.name for field in fields(SearchOptions)} & Options.model_fields.keys()
SAMPLING_DEFAULTS = {"temperature": 1.0, "top_k": 0, "top_p": 1.0}


@dataclass(frozen=True)
class Direction:
    """One language pair of one model, with a request's search settings."""

    model: ServedModel
    source: str
    target: str
    task: Task
    frame: Frame
    prefix: str
    search: SearchOptions
    max_new_tokens: int | None = None
    seed: int | None = None

    @property
    def tokenizer(self) -> Tokenizer:
        return self.model.checkpoint.tokenizer

    @property
    def alphabet(self) -> Alphabet:
        return self.model.alphabet

    @property
    def max_length(self) -> int:
        return self.model.checkpoint.spec.max_length

    def encode(self, text: str) -> list[int]:
        """Returns the model's input for a text: its tokens with the prefix and language tags."""
        return [*self.frame.before, *self.tokenizer.encode(self.prefix + text), *self.frame.after]

    def encode_whole(self, text: str) -> list[int]:
        """Encodes a text that may not be split, and refuses one that is too long for the model."""
        if len(text) <= self.max_length * CHARACTERS_PER_TOKEN:
            ids = self.encode(text)
            if len(ids) <= self.max_length:
                return ids
        raise TranslationError(
            "too_large",
            f"A raw or scored text is at most {self.max_length} tokens for this model; the format "
            "text splits longer ones into sentences.",
        )

    def token_limit(self, source_tokens: int, forced_tokens: int = 0) -> int:
        """Returns how many tokens a translation may have after the forced ones."""
        wanted = (self.max_new_tokens or 3 * source_tokens + 16) - self.task.counts_opening
        return max(1, min(wanted, self.max_length - forced_tokens))

    def query(self, source: list[int], forced: Sequence[int] = ()) -> Query:
        """Returns the engine's query for a translation that starts with the `forced` tokens."""
        opening = (*self.task.opening, *forced)
        return Query(
            source=array("i", source).tobytes(),
            options=self.search,
            opening=Opening(opening, len(opening) if forced else 1),
            max_new_tokens=self.token_limit(len(source), len(opening) - 1),
            seed=self.seed,
        )

    def tuned(self, options: Options, max_beams: int, is_last: bool) -> "Direction":
        """Returns this direction with a request's search options.

        Only the last model of a route samples: noise in a pivot would be of use to nobody.
        """
        if (options.max_new_tokens or 0) > self.max_length:
            raise TranslationError(
                "invalid_request", f"max_new_tokens is at most {self.max_length} for this model."
            )
        given = {name: getattr(options, name) for name in SEARCH_FIELDS}
        given = {name: value for name, value in given.items() if value is not None}
        given.setdefault("beam_size", min(self.search.beam_size, max_beams))
        if options.samples and is_last:
            given = SAMPLING_DEFAULTS | given | {"beam_size": 1}
        else:
            given = {name: value for name, value in given.items() if name not in SAMPLING_DEFAULTS}
        return self._tuned(tuple(given.items()), options.max_new_tokens, options.seed)

    @cached_property
    def _tuned(self) -> Callable[..., "Direction"]:
        """Returns a function that makes tuned copies, and caches them: most requests are alike."""

        @lru_cache(maxsize=32)
        def tuned(
            search: tuple[Any, ...], max_new_tokens: int | None, seed: int | None
        ) -> Direction:
            options = replace(self.search, **dict(search))
            return replace(self, search=options, max_new_tokens=max_new_tokens, seed=seed)

        return tuned
