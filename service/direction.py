"""One language pair of one model, with a request's search settings."""

from dataclasses import dataclass, replace

from dragoman.model.checkpoint import Frame, Task
from dragoman.model.spec import SearchOptions
from dragoman.model.tokenizer import Tokenizer
from dragoman.service.alphabet import Alphabet
from dragoman.service.errors import TranslationError
from dragoman.service.schema import Options
from dragoman.service.served import ServedModel

# No token is nearly this long, so a longer text is too long without being tokenized.
CHARACTERS_PER_TOKEN = 32
SEARCH_FIELDS = ("length_penalty", "repetition_penalty", "no_repeat_ngram_size")


@dataclass(frozen=True)
class Direction:
    model: ServedModel
    source: str
    target: str
    task: Task
    frame: Frame
    prefix: str
    search: SearchOptions
    max_new_tokens: int | None = None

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
        return [*self.frame.before, *self.tokenizer.encode(self.prefix + text), *self.frame.after]

    def encode_whole(self, text: str) -> list[int]:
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
        wanted = (self.max_new_tokens or 3 * source_tokens + 16) - self.task.counts_opening
        return max(1, min(wanted, self.max_length - forced_tokens))

    def tuned(self, options: Options, max_beams: int, is_last: bool) -> "Direction":
        """Only the last model of a route samples: noise in a pivot would be of use to nobody."""
        if (options.max_new_tokens or 0) > self.max_length:
            raise TranslationError(
                "invalid_request", f"max_new_tokens is at most {self.max_length} for this model."
            )
        given = {name: v for name in SEARCH_FIELDS if (v := getattr(options, name)) is not None}
        given["beam_size"] = options.beam_size or min(self.search.beam_size, max_beams)
        if options.samples and is_last:
            temperature = 1.0 if options.temperature is None else options.temperature
            given |= {"beam_size": 1, "temperature": temperature, "top_k": options.top_k or 0}
            given["top_p"] = options.top_p or 1.0
        search = replace(self.search, **given)
        return replace(self, search=search, max_new_tokens=options.max_new_tokens)
