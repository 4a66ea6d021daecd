"""Parses and writes documents of any format. A worker process runs these for large ones."""

import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

from dragoman.service.formats.format import Source
from dragoman.service.formats.skeleton import (
    FormatWarning,
    Limits,
    Parsing,
    Passage,
    RequiredSource,
    Writing,
    too_deep,
)
from dragoman.service.formats.table import FORMATS
from dragoman.service.text.traced import Traced


class Template(NamedTuple):
    """All of a document but its passages."""

    format: str
    skeleton: Any
    is_file: bool
    source_size: int
    # A large skeleton stays pickled between workers: it would take long to open, and much memory.
    is_pickled: bool = False


class Parsed(NamedTuple):
    template: Template
    passages: list[Passage]
    warnings: list[FormatWarning]
    required_source: RequiredSource | None


class Draft(NamedTuple):
    """A document that is ready to be written."""

    template: Template
    translations: Sequence[Traced]
    source: str
    target: str

    @property
    def size(self) -> int:
        return self.template.source_size + sum(len(one.text) for one in self.translations)


class Written(NamedTuple):
    content: bytes
    warnings: list[FormatWarning]


def parse_document(source: Source, language: str | None, target: str, limits: Limits) -> Parsed:
    parsing = Parsing(
        source=language,
        target=target,
        limits=limits,
        tag_rules=source.tag_rules,
        is_file=isinstance(source.content, bytes),
    )
    try:
        skeleton = FORMATS[source.format].parse(source, parsing)
    except RecursionError:
        raise too_deep(limits.max_depth) from None
    template = Template(source.format, skeleton, parsing.is_file, source.size)
    return Parsed(template, parsing.passages, parsing.warnings, parsing.required_source)


def parse_documents(
    sources: Sequence[Source], language: str | None, target: str, limits: Limits
) -> list[Parsed]:
    """For a worker."""
    results = []
    for source in sources:
        parsed = parse_document(source, language, target, limits)
        pickled = pickle.dumps(parsed.template.skeleton, pickle.HIGHEST_PROTOCOL)
        template = parsed.template._replace(skeleton=pickled, is_pickled=True)
        results.append(parsed._replace(template=template))
    return results


def write_document(draft: Draft) -> Written:
    template = draft.template
    skeleton = pickle.loads(template.skeleton) if template.is_pickled else template.skeleton
    writing = Writing(translations=draft.translations, source=draft.source, target=draft.target)
    return Written(FORMATS[template.format].write(skeleton, writing), writing.warnings)


def write_documents(drafts: Sequence[Draft]) -> list[Written]:
    """For a worker."""
    return [write_document(draft) for draft in drafts]
