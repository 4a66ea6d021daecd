"""The formats, by their names in a request and by their files' suffixes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.charsets import (
    GETTEXT_DECLARATION,
    HTML_DECLARATION,
    XML_DECLARATION,
    encode_xml,
)
from dragoman.service.formats.format import File, Format, Source, TextFormat
from dragoman.service.formats.markup.html import parse_html, parse_xml
from dragoman.service.formats.markup.markdown import parse_markdown
from dragoman.service.formats.markup.xml_tree import root_of
from dragoman.service.formats.messages.gettext import parse_gettext
from dragoman.service.formats.messages.json import parse_arb, parse_json
from dragoman.service.formats.messages.yaml import parse_yaml
from dragoman.service.formats.office.archive import PDF_ADVICE
from dragoman.service.formats.office.docx import read_docx
from dragoman.service.formats.office.epub import read_epub
from dragoman.service.formats.office.odf import read_odf
from dragoman.service.formats.office.package import ZippedFormat
from dragoman.service.formats.office.pptx import read_pptx
from dragoman.service.formats.office.xlsx import read_xlsx
from dragoman.service.formats.resources.android import parse_android
from dragoman.service.formats.resources.apple_strings import (
    parse_apple_strings,
    refuse_property_list,
)
from dragoman.service.formats.resources.locations import (
    Location,
    flutter_fallback,
    in_android_folder,
    in_apple_folder,
    in_itself,
    with_tag_after_dot,
    with_tag_in_name,
)
from dragoman.service.formats.resources.properties import LATIN_1, parse_properties
from dragoman.service.formats.resources.xcstrings import parse_xcstrings
from dragoman.service.formats.resources.xliff import parse_xliff
from dragoman.service.formats.skeleton import Parsing, Skeleton
from dragoman.service.formats.subtitles import parse_srt, parse_vtt
from dragoman.service.text.syntaxes import MESSAGE

_messages = partial(TextFormat, takes_existing=True, syntaxes=MESSAGE)

HTML = TextFormat(parse_html, tokens={"<": 1}, declaration=HTML_DECLARATION)
XML = TextFormat(parse_xml, tokens={"<": 1, "&": 1}, declaration=XML_DECLARATION)
MARKDOWN = TextFormat(parse_markdown, tokens={"\n": 2, "|": 4} | dict.fromkeys("*_`[<&\\", 1))
GETTEXT = _messages(parse_gettext, tokens={"\n": 1, "<": 1}, declaration=GETTEXT_DECLARATION)
JSON = _messages(parse_json, tokens=dict.fromkeys(",[{<", 1))
YAML = _messages(parse_yaml, tokens=dict.fromkeys("\n,[{", 3) | {"<": 1})
XML_FILE = replace(XML, encode=encode_xml)
XLIFF = replace(XML_FILE, parse_text=parse_xliff, takes_existing=True, syntaxes=MESSAGE)
ANDROID = replace(XLIFF, parse_text=parse_android)

_OOXML = "application/vnd.openxmlformats-officedocument"
_ODF = "application/vnd.oasis.opendocument"
ZIPPED = {
    ".docx": ZippedFormat(read_docx, f"{_OOXML}.wordprocessingml.document"),
    ".pptx": ZippedFormat(read_pptx, f"{_OOXML}.presentationml.presentation"),
    ".xlsx": ZippedFormat(read_xlsx, f"{_OOXML}.spreadsheetml.sheet"),
    ".odt": ZippedFormat(read_odf, f"{_ODF}.text"),
    ".odp": ZippedFormat(read_odf, f"{_ODF}.presentation"),
    ".epub": ZippedFormat(read_epub, "application/epub+zip"),
}
# Formats that people often send, and what they can do instead.
ADVICE = {
    ".doc": "This is Word's old format; open the file and save it as .docx.",
    ".xls": "This is Excel's old format; open the file and save it as .xlsx.",
    ".ppt": "This is PowerPoint's old format; open the file and save it as .pptx.",
    ".ods": "Open the file and save it as .xlsx.",
    ".rtf": "Open the file and save it as .docx.",
    ".pdf": PDF_ADVICE,
}

MARKUP: dict[str, Format] = {"html": HTML, "xml": XML, "markdown": MARKDOWN}

XML_ROOTS: dict[str, Format] = {"<resources>": ANDROID, "<xliff>": XLIFF}  # Of an .xml file.

# Where a platform looks for the translations of a file of these formats.
LOCATIONS: dict[str, Callable[[Path], Location | None]] = {
    "<resources>": in_android_folder,
    ".strings": in_apple_folder,
    ".xcstrings": in_itself,
    ".xlf": with_tag_after_dot,
    ".xliff": with_tag_after_dot,
    ".arb": with_tag_in_name,
    ".properties": with_tag_in_name,
}
# Where a platform demands a file for the bare language beside one for a region or script.
FALLBACKS: dict[str, Callable[[Path, str], Path | None]] = {".arb": flutter_fallback}


def parse_plain(text: str, parsing: Parsing) -> Skeleton:
    return [parsing.plain_text(text, where=None)]


SUFFIXES: dict[str, Format] = {
    ".txt": TextFormat(parse_plain, tokens={}),
    ".html": HTML,
    ".htm": HTML,
    ".md": MARKDOWN,
    ".markdown": MARKDOWN,
    ".mdx": MARKDOWN,
    ".po": GETTEXT,
    ".pot": GETTEXT,
    ".json": JSON,
    ".yaml": YAML,
    ".yml": YAML,
    ".srt": TextFormat(parse_srt, tokens={"\n": 1}),
    ".vtt": TextFormat(parse_vtt, tokens={"\n": 1}),
    ".xml": XML_FILE,
    ".xlf": XLIFF,
    ".xliff": XLIFF,
    ".strings": _messages(
        parse_apple_strings, tokens=dict.fromkeys(";<", 1), check_bytes=refuse_property_list
    ),
    ".xcstrings": _messages(parse_xcstrings, tokens=JSON.tokens),
    ".arb": _messages(parse_arb, tokens=JSON.tokens),
    ".properties": _messages(parse_properties, tokens=GETTEXT.tokens, legacy_encoding=LATIN_1),
    **ZIPPED,
}
FORMATS = MARKUP | SUFFIXES | XML_ROOTS


def suffix_of(name: str) -> str:
    return PurePath(name).suffix.lower()


def translated_name(name: str, target: str) -> str:
    """Names a file's translation: guide.md becomes guide.de.md, and a template a catalogue."""
    path = PurePath(name)
    return f"{path.stem}.{target}{'.po' if suffix_of(name) == '.pot' else path.suffix}"


def format_of(name: str, content: bytes) -> str:
    """Returns the file's key in FORMATS, if it has one."""
    suffix = suffix_of(name)
    return root if suffix == ".xml" and (root := f"<{root_of(content)}>") in XML_ROOTS else suffix


def source_of(file: File) -> Source:
    """Returns a file as a source in its format, or refuses it with advice."""
    suffix = suffix_of(file.name)
    if suffix in ADVICE:
        message = f"{quoted(suffix)} files are not supported. {ADVICE[suffix]}"
        raise TranslationError("unsupported_format", message)
    if suffix not in SUFFIXES:
        offered = ", ".join(sorted(SUFFIXES))
        kind = f"{quoted(suffix)} files" if suffix else "Files without an extension"
        raise TranslationError("unsupported_format", f"{kind} are not supported, only {offered}.")
    name = format_of(file.name, file.content)
    if file.existing is not None and not FORMATS[name].takes_existing:
        raise TranslationError("invalid_request", "Only message files take existing translations.")
    return Source(name, file.content, file.existing, rules=file.rules)
