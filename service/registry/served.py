"""A model as the HTTP process sees it: its name, languages and tokenizer, but not its weights."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from dragoman.model.checkpoint import Frame, Task
from dragoman.model.errors import MissingFileError, ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.hub import Hub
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
from dragoman.service.registry.alphabet import Alphabet
from dragoman.service.registry.model_files import ModelFiles
from dragoman.service.registry.model_settings import ModelSettings

log = logging.getLogger(__name__)


class _Closeness(NamedTuple):
    """How well a checkpoint's spelling of a language suits a tag. Earlier fields count for more."""

    same_region: bool
    same_script: bool
    has_no_region: bool  # pt suits pt-AO better than pt-BR does.
    is_explicit: bool  # cmn_Hans is surer than cmn.
    is_own_code: bool  # ron is Romanian itself, where mol is only taken for it.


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

        def closeness(own: str) -> _Closeness:
            return _Closeness(
                same_region=regional_code(own) == regional_code(tag),
                same_script=code_of(own) == code_of(tag),
                has_no_region=regional_code(own) == code_of(own),
                is_explicit=names_variety(own),
                is_own_code=is_own_code(own),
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
            self.checkpoint = checkpoint = open_checkpoint(files.path)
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
        try:
            path = hub.locate(settings.location)
            # If a link to the folder is later turned to another version, this one is still found.
            return cls(settings, ModelFiles(path.resolve() if path.is_dir() else path))
        except MissingFileError:
            if hub.offline or Path(settings.location).exists():
                raise
        # Other tools share the hub's cache, and may have fetched the weights alone.
        return cls(settings, ModelFiles(hub.download(settings.location)))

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
