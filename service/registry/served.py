"""A model as the HTTP process sees it: its characters, languages and directions, but no weights."""

import logging
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import regex

from dragoman.model.checkpoint import Frame, Task
from dragoman.model.errors import MissingFileError, ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.hub import Hub
from dragoman.model.search.query import Query
from dragoman.model.spec import Opening, SearchOptions
from dragoman.model.tokenizer import Tokenizer
from dragoman.service.errors import TranslationError
from dragoman.service.languages.tags import (
    code_of,
    is_one_language,
    is_own_code,
    language_of,
    name_of,
    names_variety,
    parse_pairs,
    regional_code,
)
from dragoman.service.registry.model_files import ModelFiles, ModelSettings
from dragoman.service.schema.requests import Options
from dragoman.service.text.words import JOINERS


class Ligature(NamedTuple):
    letter: str
    plain: str  # Its first half.
    followers: tuple[str, ...]


# Punctuation that a plainer mark stands for, where a vocabulary lacks it.
PLAINER = {"‘’‚‛′": "'", "“”„‟″«»": '"', "‐‑‒–—―−": "-"}
# Accented letters that start words. t5-small has most of them only as small letters.
INITIALS = {"de": "äöü", "es": "áéíóúñ", "fr": "àâçéêîô", "pt": "áàâéêíóú", "ro": "îșțşţ"}
# t5-small lacks these altogether. No other letter that it lacks comes before their followers.
LIGATURES = {"fr": [Ligature("œ", "o", ("u", "il"))]}
SOFT_HYPHEN = "\u00ad"
_WITHIN_WORD = regex.compile(
    rf"(?<=[\p{{L}}\p{{M}}])(?:{SOFT_HYPHEN}(?=\p{{L}})|[{JOINERS}](?!\p{{So}}))"
    r"|(?<=\p{L})\\(?='(?:[tsdm]|re|ve|ll)\b)"  # As a string in code has "don't".
)
log = logging.getLogger(__name__)
# No token is nearly this long, so a longer text is too long without being tokenized.
CHARACTERS_PER_TOKEN = 32
# A request's option reaches the search under its own name.
SEARCH_FIELDS = {field.name for field in fields(SearchOptions)} & Options.model_fields.keys()
SAMPLING_DEFAULTS = {"temperature": 1.0, "top_k": 0, "top_p": 1.0}


class Alphabet:
    """The characters that a model's tokenizer keeps, and plainer marks for some that it lacks."""

    def __init__(self, tokenizer: Tokenizer, target_vocabulary: int) -> None:
        self._target_vocabulary = target_vocabulary
        self._tokenizer = tokenizer
        self.reads = lru_cache(maxsize=2**16)(self._reads)
        self.missing_capitals = cache(self._missing_capitals)
        self.missing_ligatures = cache(self._missing_ligatures)
        self._ascii = set(filter(self.reads, map(chr, range(128))))
        self.folding = {
            ord(mark): plain
            for marks, plain in PLAINER.items()
            for mark in marks
            if not self.reads(mark)
        }

    def unreadable(self, text: str) -> set[int]:
        """Returns the positions of the characters that would not reach the model as they are."""
        if not (others := set(text) - self._ascii):
            return set()
        # A vocabulary may have a letter only within its words, or only on its own.
        spans = self._tokenizer.unspelt(text)
        places = {index for span in spans for index in range(*span) if not text[index].isspace()}
        if changed := set(filter(_is_changed, others)):
            places.update(index for index, character in enumerate(text) if character in changed)
        return places

    def silent_places(self, text: str) -> list[int]:
        """Returns where words hold invisible characters or escapes that the model is not to see."""
        return [
            match.start()
            for match in _WITHIN_WORD.finditer(text)
            if match[0] in (SOFT_HYPHEN, "\\") or not self._tokenizer.spells(match[0])
        ]

    def _reads(self, character: str) -> bool:
        """Whether a character on its own reaches the model unchanged."""
        return not _is_changed(character) and (
            character.isspace() or self._tokenizer.spells(character)
        )

    def _missing_capitals(self, language: str) -> list[int]:
        """Returns the ids of the language's small letters whose capitals the model lacks."""
        letters = [x for x in INITIALS.get(language, "") if not self.reads(x.upper())]
        return [i for i in range(self._target_vocabulary) if self._tokenizer.piece(i) in letters]

    def _missing_ligatures(self, language: str) -> list[tuple[Ligature, int]]:
        """Returns the language's ligatures that the model lacks, each with its first half's id."""
        return [
            (ligature, token)
            for ligature in LIGATURES.get(language, ())
            if not self.reads(ligature.letter)
            for token in range(self._target_vocabulary)
            if self._tokenizer.piece(token) == ligature.plain
        ]


def _is_changed(character: str) -> bool:
    """Whether normalising changes or drops a character, as ™ to TM or ² to 2.

    Joiners are spelling, and go on to the model.
    """
    if character.isspace() or character in JOINERS or character == "°":
        return False
    is_symbol = unicodedata.category(character) in ("So", "No", "Co", "Cc", "Cf", "Me")
    return is_symbol or character == "▁" or "\ufe00" <= character <= "\ufe0f"


class Tasks:
    """A checkpoint's tasks, found by any spelling of their languages."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._by_target = defaultdict(list)
        for task in tasks:
            self._by_target[task.target].append(task)
        spellings = {language for task in tasks for language in (task.target, *task.sources)}
        codes = {own: regional_code(own) for own in sorted(spellings) if is_one_language(own)}
        self._spellings = defaultdict(list)
        for own in codes:
            self._spellings[language_of(own)].append(own)
        self.targets: dict[str, set[str]] = defaultdict(set)  # By source.
        for task in (task for task in tasks if task.target in codes):
            for source in filter(codes.__contains__, task.sources):
                self.targets[codes[source]].add(codes[task.target])

    def find(self, source: str, target: str, unnamed: bool = False) -> tuple[Task, Frame] | None:
        """Returns the task for a pair, and the tags around its source, by the closest spellings.

        With `unnamed`, a language that the checkpoint does not name may take any open place.
        """
        rest = [""] if unnamed else []
        # A model reads a language in any script, but must write the one that was asked for.
        sources = [*self._closest(source, any_script=True), *rest]
        targets = [*self._closest(target, any_script=not names_variety(target)), *rest]
        for own_target, own_source in product(targets, sources):
            for task in self._by_target.get(own_target, ()):
                if own_source in task.sources:
                    return task, task.sources[own_source]
        return None

    def _closest(self, tag: str, any_script: bool) -> list[str]:
        """Returns the checkpoint's spellings of a tag's language, closest first."""

        def closeness(own: str) -> tuple[bool, ...]:
            return (
                regional_code(own) == regional_code(tag),
                code_of(own) == code_of(tag),
                regional_code(own) == code_of(own),  # pt suits pt-AO better than pt-BR does.
                names_variety(own),  # cmn_Hans is surer than cmn.
                is_own_code(own),  # ron is Romanian itself, where mol is only taken for it.
            )

        found = self._spellings.get(language_of(tag), ())
        usable = (own for own in found if any_script or code_of(own) == code_of(tag))
        return sorted(usable, key=closeness, reverse=True)


class ServedModel:
    """An open checkpoint, confined to the pairs that it is to serve."""

    def __init__(self, settings: ModelSettings, files: ModelFiles) -> None:
        self.settings, self.name, self.files = settings, settings.served_name, files
        self.path = files.path
        with files.unchanged():
            self.checkpoint = checkpoint = open_checkpoint(files.path, files.adapter)
            self.alphabet = Alphabet(checkpoint.tokenizer, checkpoint.spec.target_vocabulary)
            tasks = checkpoint.read_tasks()
        self.prefix = (
            checkpoint.trained.get("prefix") if settings.prefix is None else settings.prefix
        )
        if pairs := settings.pairs or parse_pairs(checkpoint.trained.get("pairs", ())):
            tasks = [*self._only(Tasks(tasks), pairs)]
        self.tasks = Tasks([task for task in tasks if task.by_default])
        if not self.tasks.targets:
            raise ModelError(
                f"{self.name} does not say which languages it translates; add them, as in --model "
                f"'{settings.location};pairs=en:de', with ;prefix=TEXT if it has a task prefix."
            )

    @classmethod
    def find(cls, settings: ModelSettings, hub: Hub) -> "ServedModel":
        """Opens the model that the settings name, and first downloads it if it is not on disk."""
        hub = settings.hub(hub)
        adapter = Path(settings.adapter).resolve() if settings.adapter else None
        try:
            path = hub.locate(settings.location)
            # If a link to the folder is later turned to another version, this one is still found.
            path = path.resolve() if path.is_dir() else path
            return cls(settings, ModelFiles(path, adapter=adapter))
        except MissingFileError:
            if hub.offline or Path(settings.location).exists():
                raise
        # Other tools share the hub's cache, and may have fetched the weights alone.
        return cls(settings, ModelFiles(hub.download(settings.location), adapter=adapter))

    def task_prefix(self, task: Task, source: str, target: str) -> str:
        """Returns the text that goes before each source: the user's, or else the checkpoint's."""
        if self.prefix is None:
            return task.prefix
        prefix = self.prefix.replace("{source}", name_of(language_of(source)))
        return f"{prefix.replace('{target}', name_of(language_of(target))).strip()} ".lstrip()

    def _only(self, tasks: Tasks, pairs: Iterable[tuple[str, str]]) -> Iterable[Task]:
        """Yields a task for each of these pairs, and for no other."""
        for source, target in pairs:
            if not (found := tasks.find(source, target, unnamed=True)):
                tags = ", ".join(self.checkpoint.tokenizer.tags)
                raise ModelError(f"{self.name} has no tags for {source} to {target}, only {tags}.")
            task, frame = found
            is_told = task.target or self.prefix is not None or self.checkpoint.trained
            if tasks.targets and not is_told:
                unsure = "%s does not name %s as a target, and has no prefix that asks for it."
                log.warning(unsure, self.name, target)
            # A region is kept only where the checkpoint has a tag for it.
            named = task.target if is_one_language(task.target) else code_of(target)
            yield replace(task, target=named, sources={code_of(source): frame}, by_default=True)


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
