"""Markup and file formats. Each is a function that `text/rendering.py` describes."""

from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.markdown import render_markdown
from dragoman.service.formats.messages.gettext import parse_gettext
from dragoman.service.formats.messages.json import parse_json
from dragoman.service.formats.messages.message import MessageWriting
from dragoman.service.formats.messages.yaml import parse_yaml
from dragoman.service.formats.skeleton import Parsing, Skeleton, too_deep
from dragoman.service.formats.subtitles import render_srt, render_vtt
from dragoman.service.formats.tags import render_html, render_xml
from dragoman.service.text.decoding import decode
from dragoman.service.text.rendering import Renderer, Rendering

MARKUP: dict[str, Callable[[str, Rendering], str]] = {
    "html": render_html,
    "xml": render_xml,
    "markdown": render_markdown,
}
# These take the translated file as it stands too, and keep the translations in it.
CATALOGUES: dict[str, Callable[[str, str | None, Parsing], Skeleton]] = {
    ".po": parse_gettext,
    ".pot": parse_gettext,
    ".json": parse_json,
    ".yaml": parse_yaml,
    ".yml": parse_yaml,
}
DOCUMENTS: dict[str, Callable[[str, Rendering], str]] = {
    ".txt": lambda text, rendering: rendering.plain(text),
    ".html": partial(render_html, is_file=True),
    ".htm": partial(render_html, is_file=True),
    ".md": render_markdown,
    ".markdown": render_markdown,
    ".srt": render_srt,
    ".vtt": render_vtt,
}


class File(NamedTuple):
    name: str
    content: bytes
    existing: bytes | None = None


def suffix_of(name: str) -> str:
    return PurePath(name).suffix.lower()


def translated_name(name: str, target: str) -> str:
    """guide.md becomes guide.de.md, and a template a catalogue."""
    path = PurePath(name)
    return f"{path.stem}.{target}{'.po' if suffix_of(name) == '.pot' else path.suffix}"


def renderer_of(file: File) -> Renderer:
    suffix = suffix_of(file.name)
    if suffix not in CATALOGUES and suffix not in DOCUMENTS:
        offered = ", ".join(sorted([*CATALOGUES, *DOCUMENTS]))
        kind = f"{quoted(suffix)} files" if suffix else "Files without an extension"
        raise TranslationError("unsupported_format", f"{kind} are not supported, only {offered}.")
    if file.existing is not None and suffix not in CATALOGUES:
        raise TranslationError("invalid_request", "Only message files take existing translations.")

    def render(rendering: Rendering) -> str:
        text = decode(file.content, "The file")
        # Libraries write LF, so a file that has CRLF is given it back.
        plain, line_end = text.replace("\r\n", "\n"), "\r\n" if "\r\n" in text else "\n"
        if suffix in DOCUMENTS:
            return DOCUMENTS[suffix](plain, rendering).replace("\n", line_end)
        existing = decode(file.existing, "The existing translation") if file.existing else None
        if existing and "\n" in existing:  # It keeps its own.
            line_end = "\r\n" if "\r\n" in existing else "\n"
            existing = existing.replace("\r\n", "\n")
        return _render_messages(suffix, plain, existing, rendering).replace("\n", line_end)

    return render


def _render_messages(suffix: str, text: str, existing: str | None, rendering: Rendering) -> str:
    source, target, depth = rendering.source, rendering.target, rendering.max_depth
    parsing = Parsing(source=source, target=target, max_depth=depth, max_passages=0)
    try:
        skeleton = CATALOGUES[suffix](text, existing, parsing)
    except RecursionError:
        raise too_deep(depth) from None
    for code, message, _ in parsing.warnings:
        rendering.warn(code, message)
    writing = MessageWriting(
        translations=[], source=source or "", target=target, rendering=rendering
    )
    return writing.fill(skeleton)
