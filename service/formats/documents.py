"""Parses and writes documents of any format. A worker process runs these for large ones."""

import pickle
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dragoman.service.formats.format import Source
from dragoman.service.formats.messages.examples import as_examples
from dragoman.service.formats.record import FormatWarning, digest, read_record
from dragoman.service.formats.skeleton import (
    Limits,
    Parsing,
    Passage,
    RequiredSource,
    Writing,
    too_deep,
)
from dragoman.service.formats.table import FORMATS
from dragoman.service.formats.updating import Finding, OwnEntry, State, Updating
from dragoman.service.languages.tags import regional_code, standard_tag
from dragoman.service.text.traced import Traced


class Template(NamedTuple):
    """All of a document but its passages."""

    format: str
    skeleton: Any
    updating: Any  # None unless it is a message file.
    is_file: bool
    source_size: int
    # Large ones stay pickled between workers: they would take long to open, and much memory.
    is_pickled: bool = False

    @property
    def takes_existing(self) -> bool:
        return FORMATS[self.format].takes_existing


class FileUpdate(NamedTuple):
    """What translating a file does to its existing translation."""

    counts: Mapping[State, int]
    findings: list[Finding]
    warnings: list[FormatWarning]  # From earlier runs, of the translations that stay.
    examples: Sequence[OwnEntry] = ()  # People's translations, for the new ones to follow.


class SourceHints(NamedTuple):
    """What tells a document's language besides its passages, which may be a word or two."""

    stated: str | None = None
    other_text: str = ""


class Parsed(NamedTuple):
    """A document's passages and template, and what else its parser found."""

    template: Template
    passages: list[Passage]
    warnings: list[FormatWarning]
    required_source: RequiredSource | None
    update: FileUpdate
    hints: SourceHints


class Draft(NamedTuple):
    """A document that is ready to be written."""

    template: Template
    translations: Sequence[Traced]
    source: str
    target: str
    warnings: Sequence[FormatWarning] = ()  # Of parsing and translating, for the record.

    @property
    def size(self) -> int:
        return self.template.source_size + sum(len(one.text) for one in self.translations)


class Written(NamedTuple):
    content: bytes
    warnings: list[FormatWarning]
    record: str | None  # For a message file.


def parse_document(source: Source, language: str | None, target: str, limits: Limits) -> Parsed:
    """Parses a document in its format, and compares it with any existing translation."""
    updating = Updating(source.rules, regional_code(target), read_record(source.rules.record))
    parsing = Parsing(
        updating=updating,
        source=language,
        target_tag=standard_tag(target),
        limits=limits,
        tag_rules=source.tag_rules,
        is_file=isinstance(source.content, bytes),
    )
    try:
        skeleton = FORMATS[source.format].parse(source, parsing)
    except RecursionError:
        raise too_deep(limits.max_depth) from None
    updating.doubt_shorter_lists()
    if parsing.warnings and FORMATS[source.format].takes_existing:
        parsing.warnings = updating.note_warnings(parsing.warnings, digest(source.content))
    follows = parsing.passages and source.rules.own_examples
    examples = as_examples(updating.own_entries()) if follows else []
    update = FileUpdate(updating.counts, updating.findings, updating.warnings, examples)
    updating.findings, updating.warnings, updating.approved = [], [], {}  # Not for writing.
    recorded = updating if FORMATS[source.format].takes_existing else None
    template = Template(source.format, skeleton, recorded, parsing.is_file, source.size)
    hints = SourceHints(parsing.stated_source, updating.sample if parsing.passages else "")
    return Parsed(
        template, parsing.passages, parsing.warnings, parsing.required_source, update, hints
    )


def parse_documents(
    sources: Sequence[Source], language: str | None, target: str, limits: Limits
) -> list[Parsed]:
    """Parses documents in a worker, and leaves their templates pickled."""
    results = []
    for source in sources:
        parsed = parse_document(source, language, target, limits)
        template = parsed.template._replace(
            skeleton=pickle.dumps(parsed.template.skeleton, pickle.HIGHEST_PROTOCOL),
            updating=pickle.dumps(parsed.template.updating, pickle.HIGHEST_PROTOCOL),
            is_pickled=True,
        )
        results.append(parsed._replace(template=template))
    return results


def write_document(draft: Draft) -> Written:
    """Fills a document's skeleton with its translations, and writes its new record."""
    template = draft.template
    skeleton, updating = template.skeleton, template.updating
    if template.is_pickled:
        skeleton, updating = pickle.loads(skeleton), pickle.loads(updating)
    writing = Writing(translations=draft.translations, source=draft.source, target=draft.target)
    content = FORMATS[template.format].write(skeleton, writing)
    warnings = [*draft.warnings, *writing.warnings]
    record = updating.new_record(writing.digests, warnings) if updating else None
    return Written(content, writing.warnings, record)


def write_documents(drafts: Sequence[Draft]) -> list[Written]:
    """Writes several documents in one call to a worker."""
    return [write_document(draft) for draft in drafts]
