"""Brings one translated file and its record up to date, or finds what that would change."""

import sys
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, TypeAlias

from dragoman.model.storage import locked, replacing, status_of_regular_file, write_file
from dragoman.service.errors import TranslationError
from dragoman.service.formats.documents import FileUpdate, Parsed, parse_document
from dragoman.service.formats.format import File
from dragoman.service.formats.record import Entries, Entry, FormatWarning, digest, read_record
from dragoman.service.formats.skeleton import Limits
from dragoman.service.formats.table import FORMATS, format_of, source_of
from dragoman.service.formats.updating import WHOLE_FILE, Existing, Finding, UpdateRules, Updating
from dragoman.service.languages.tags import code_of, named_language, regional_code
from dragoman.service.pipeline.warnings import MAX_PLACES, as_notices
from dragoman.service.schema.requests import Options
from dragoman.service.schema.results import Counts, FileReply, ReviewItem
from dragoman.service.settings import Settings
from dragoman.service.text.traced import LineCounter

Translate: TypeAlias = Callable[[File], Awaitable[FileReply]]
RECORD_SUFFIX = ".dragoman"
MAX_ROUNDS = 3  # Of translating a file whose output changes meanwhile.
MOST_FINAL_LINE_ENDS = 3  # That a document of ours is taken to have had, if an editor changed them.


class FileTask(NamedTuple):
    """One source file, and where its translation into one target goes."""

    source: Path
    destination: Path
    options: Options
    anchors: Sequence[str] = ()  # Of its headings, to which other files link.

    @property
    def record(self) -> Path:
        return record_of(self.destination)


def record_of(translation: Path) -> Path:
    """Returns the path of a translation's record.

    It is hidden, so that no build takes it for a page or a locale.
    """
    return translation.with_name(f".{translation.name}{RECORD_SUFFIX}")


async def update(
    task: FileTask, rules: UpdateRules, translate: Translate
) -> tuple[FileReply, bool]:
    """Brings a translation and its record up to date, and tells whether the former has changed."""
    # Another run or a person may write the output meanwhile, and what they wrote must stay.
    for _ in range(MAX_ROUNDS):
        file = _read(task, rules)
        if _is_message_file(file):
            reply = await translate(file)
        else:
            reply = await _update_document(task, file, translate)
        if _replace(task, file, reply):
            return reply, reply.content != file.existing
    raise OSError(f"{task.destination} keeps changing, and was left alone; try again.")


def check(task: FileTask, rules: UpdateRules) -> FileReply:
    """Finds what an update would change, and the warnings that stand. It needs no model."""
    _, found = _examine(task, _read(task, rules))
    return _reply(found, content=b"", record=None)


def accept(task: FileTask, rules: UpdateRules, globs: Sequence[str]) -> list[str]:
    """Records that these keys' translations are right as they stand; returns those it changed."""
    if not globs or not task.destination.exists():
        return []
    with locked(task.destination.parent, wait=True):
        updating, _ = _examine(task, _read(task, rules))
        if accepted := updating.accepted(globs):
            write_file(task.record, updating.record_with(updating.noted | accepted).encode())
    return list(accepted)


def _examine(task: FileTask, file: File) -> tuple[Updating, FileUpdate]:
    """Compares a file with its translation and record, without translating."""
    if not _is_message_file(file):
        updating, _ = _decide(task, file)
        return updating, _update_of(updating)
    named = named_language(task.options.source)
    parsed = _parse_locally(file, code_of(named) if named else None, task.options.target)
    updating, (counts, findings, earlier, _) = parsed.template.updating, parsed.update
    findings += (
        Finding("kept", one.where, "", "", [one.message]) for one in updating.file_warnings
    )
    return updating, FileUpdate(counts, findings, [*parsed.warnings, *earlier])


def _update_of(updating: Updating) -> FileUpdate:
    return FileUpdate(updating.counts, updating.findings, updating.warnings)


def _reply(found: FileUpdate, content: bytes, record: str | None) -> FileReply:
    """Returns the reply for a file of which nothing has been translated."""
    return FileReply(
        content=content,
        warnings=as_notices(found.warnings),
        record=record,
        counts=Counts.model_validate(found.counts),
        review=[ReviewItem(**finding._asdict()) for finding in found.findings],
    )


async def _update_document(task: FileTask, file: File, translate: Translate) -> FileReply:
    """Translates a file that has no keys as a whole, unless its translation is to stay."""
    updating, name = _decide(task, file)
    if name is None:
        return _reply(_update_of(updating), file.existing or b"", updating.new_record({}))
    reply = await translate(File(file.name, file.content, rules=file.rules._replace(record=None)))
    warnings = [FormatWarning(one.code, one.message, one.where or "") for one in reply.warnings]
    passages = _warned_passages(file, reply.content, warnings, updating.target)
    record = updating.document_record(digest(_with_line_feeds(reply.content)), warnings, passages)
    counts = Counts.model_validate(updating.counts)
    return reply.model_copy(update={"record": record, "counts": counts})


def is_our_document(path: Path) -> bool:
    """Whether its record shows it as a document that we wrote, and nobody has edited."""
    record = read_record(_read_if_there(record_of(path)), str(record_of(path)))
    entries = [own[WHOLE_FILE] for own in record.values() if WHOLE_FILE in own]
    if len(entries) != 1 or not entries[0].is_ours:
        return False
    return digest(_as_recorded(path.read_bytes(), entries[0])) == entries[0].translation


def _decide(task: FileTask, file: File) -> tuple[Updating, str | None]:
    """Returns a document's state, and its name if it is to be translated."""
    target = regional_code(task.options.target)
    updating = Updating(file.rules, target, read_record(file.rules.record))
    # A new link from another file changes what the translation must hold.
    source = _with_line_feeds(file.content) + " ".join(task.anchors).encode()
    return updating, updating.decide(WHOLE_FILE, source, _existing_document(file, updating))


def _existing_document(file: File, updating: Updating) -> Existing | None:
    """Returns the translation that is there, or None if it is missing or blank."""
    if file.existing is None:
        return None
    noted = updating.noted.get(WHOLE_FILE)
    content = _as_recorded(file.existing, noted)
    if noted and noted.is_ours and noted.translation == digest(content):
        return Existing(content)
    if _is_blank(content) and not _is_blank(file.content):
        return None
    warnings = _lasting_warnings(File(file.name, file.existing), updating.noted, updating.target)
    return Existing(content, warnings=warnings)


def _is_blank(content: bytes) -> bool:
    return not content.removeprefix(BOM_UTF8).strip()


def _as_recorded(content: bytes, noted: Entry | None) -> bytes:
    """Undoes what an editor does in merely saving: a byte-order mark, and the last line ends."""
    content = _with_line_feeds(content)
    if noted is None or digest(content) == noted.translation:
        return content
    body = content.removeprefix(BOM_UTF8).rstrip(b"\n")
    earlier = (body + b"\n" * count for count in range(MOST_FINAL_LINE_ENDS + 1))
    return next((own for own in earlier if digest(own) == noted.translation), content)


def _with_line_feeds(content: bytes) -> bytes:
    """Turns CRLF into LF: Git may check a file out with other line ends, which is no edit."""
    return content.replace(b"\r\n", b"\n")


def _is_message_file(file: File) -> bool:
    return FORMATS[format_of(file.name, file.content)].takes_existing


def _read(task: FileTask, rules: UpdateRules) -> File:
    record = _read_if_there(task.record)
    read_record(record, str(task.record))  # So that a fault names its file.
    rules = rules._replace(record=record, anchors=task.anchors)
    return File(task.source.name, task.source.read_bytes(), _read_if_there(task.destination), rules)


def _read_if_there(path: Path) -> bytes | None:
    return path.read_bytes() if status_of_regular_file(path) else None


def _replace(task: FileTask, old: File, new: FileReply) -> bool:
    """Writes the output and its record, or returns False if either is no longer as it was read."""
    task.destination.parent.mkdir(parents=True, exist_ok=True)
    with locked(task.destination.parent, wait=True):
        current = _read_if_there(task.destination), _read_if_there(task.record)
        if current != (old.existing, old.rules.record):
            return False
        record = new.record and new.record.encode()
        # Both are written before either is put in place, so a full disk changes neither. The
        # record takes its place last: after a crash between the two, our text counts as a person's.
        mode = task.source.stat().st_mode & 0o666  # What is private stays so.
        with ExitStack() as files:
            if record and read_record(record) != read_record(old.rules.record):
                files.enter_context(replacing(task.record, mode)).write_bytes(record)
            if new.content != old.existing:
                files.enter_context(replacing(task.destination, mode)).write_bytes(new.content)
    return True


def _parse_locally(file: File, source: str | None, target: str) -> Parsed:
    """Parses a file of the user's own, to which a server's limits on size do not apply."""
    depth = Settings.model_fields["max_markup_depth"].default
    limits = Limits(max_depth=depth, max_passages=sys.maxsize, max_tokens=sys.maxsize)
    return parse_document(source_of(file), source, target, limits)


def _warned_passages(
    file: File, translation: bytes, warnings: Sequence[FormatWarning], target: str
) -> Entries:
    """Returns the record's lines for the warnings' places, where each is plainly one passage.

    With them, only an edit of that passage ends a warning.
    """
    if not warnings:
        return {}
    sources = _passages(File(file.name, file.content), target)
    translations = _passages(File(file.name, translation), target)
    if not sources or not translations or len(sources) != len(translations):
        return {}
    places = {warning.where for warning in warnings}
    for code, count in Counter(warning.code for warning in warnings).items():
        if count >= MAX_PLACES:  # The last one stands for all that are not listed.
            places.discard([warning.where for warning in warnings if warning.code == code][-1])
    uses = Counter(place for place, _ in sources)
    return {
        place: Entry(source, own, is_ours=True)
        for (place, source), (_, own) in zip(sources, translations, strict=True)
        if place in places and uses[place] == 1
    }


def _lasting_warnings(translation: File, noted: Entries, target: str) -> tuple[FormatWarning, ...]:
    """Returns the record's warnings, but for those whose passage has been edited or deleted."""
    warnings = noted[WHOLE_FILE].warnings if WHOLE_FILE in noted else ()
    if not warnings or (passages := _passages(translation, target)) is None:
        return warnings
    present = {own for _, own in passages}
    return tuple(
        warning
        for warning in warnings
        if warning.where not in noted or noted[warning.where].translation in present
    )


def _passages(file: File, target: str) -> list[tuple[str, str]] | None:
    """Returns each passage's place and digest, or None for a file that cannot be parsed.

    Edits move lines about, so a passage is known by the digest of its words.
    """
    try:
        parsed = _parse_locally(file, None, target)
    except TranslationError:
        return None
    texts = []
    for passage in parsed.passages:
        if passage.where is not None:
            texts.append((passage.where, passage.text))
            continue
        lines, start = LineCounter(passage.text), 0  # Plain text is one passage.
        for line in passage.text.split("\n"):
            texts.append((lines.place_of(start), line))
            start += len(line) + 1
    words = ((place, "".join(filter(str.isalnum, text))) for place, text in texts)
    return [(place, digest(own)) for place, own in words if own]
