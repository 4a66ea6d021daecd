"""XLIFF. Units without a translation get one, marked for review; all else stays as written."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dragoman.service.errors import TranslationError
from dragoman.service.formats.markup.inline import Atom, ClosingTag, OpeningTag, Piece
from dragoman.service.formats.markup.xml_tree import (
    XmlNode,
    escape,
    with_attributes,
    with_valid_characters,
)
from dragoman.service.formats.messages.message import (
    Message,
    check_language,
    place_of,
    update_message,
)
from dragoman.service.formats.resources.xliff_file import XliffFile, XliffTemplate, XliffUnit
from dragoman.service.formats.resources.xliff_sizes import check_sizes, size_limits
from dragoman.service.formats.resources.xml_file import XmlFile, parse_content
from dragoman.service.formats.skeleton import Edit, Parsing, Skeleton, edited, edited_text
from dragoman.service.formats.updating import Existing
from dragoman.service.languages.tags import code_of, is_one_language
from dragoman.service.text.placeholders import placeholders_in
from dragoman.service.text.syntaxes import has_choice

AROUND_TEXT = ("g", "pc", "mrk")  # Any other element holds the original's code, or nothing.
# Pairs that stand before and after their text, and the name of each one's partner.
OPENINGS = {"bpt": "ept", "bx": "ex", "sc": "ec", "sm": "em"}
_ANGULAR_PAIR = re.compile(r"(START|CLOSE)_(.*?)(?:_\d+)?")
_CODE = re.compile(r"""<(?:\w+:)?(?:x|ph)\s[^<>]*?\bid=["']([^"'<>]*+)""")
_TAG = re.compile(r"""<(?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+>""")
_LINE_BREAK = re.compile(r"(?<! ) *+\n\s*+")


class _Original(NamedTuple):
    """What a segment's target translates."""

    file: XliffFile
    node: XmlNode
    segmented: XmlNode | None = None  # The same text, with the segments that a target must have.
    old_text: str | None = None  # What the existing file had in its place.


def parse_xliff(text: str, parsing: Parsing) -> Skeleton:
    template = XliffTemplate(text, parsing)
    source = file = template.file
    parsing.stated_source = template.language
    earlier: XliffFile | None = None
    if parsing.existing.strip() and parsing.existing != file.text:
        file = earlier = XliffFile(parsing.existing, "The existing translation", parsing)
        if edits := [*_follow_source(earlier, template, parsing)]:
            file = XliffFile(edited_text(earlier.text, edits), "The result", parsing)
    edits = [*_set_language(file, parsing)]
    for (file_name, name), unit in file.units.items():
        where = place_of("", f"{file_name}|{name}" if len(source.files) > 1 else name)
        model = source.units.get((file_name, name))
        if not (model and model.is_translatable and unit.is_translatable):
            continue
        before = earlier.units.get((file_name, name)) if earlier else None
        old_sources = _sources(earlier, before) if earlier and before else []
        made: dict[XmlNode, Skeleton] = {}  # The new translations, by their segments.
        for index, segment in enumerate(unit.segments):
            key = place_of(where, index) if len(unit.segments) > 1 else where
            old_source = old_sources[index] if old_sources else None
            origin = _Original(
                file, segment.all("source")[0], segment.child("seg-source"), old_source
            )
            if wording := template.wording((file_name, name), index):
                origin = _Original(template.original, wording)
            if content := _translate(file, unit, segment, key, origin, parsing):
                made[segment] = content
                edits += _place(file, segment, content, parsing)
        if made:
            # The unit's approval is not of our text. In version 2 our mark withdraws it.
            if file.get(unit.node, "approved") == "yes":
                edits.append(file.retagged(unit.node, {"approved": None}))
            edits += check_sizes(file, unit, made, size_limits(model, source.is_version_1), where)
    return edited(file.text, edits)


def _set_language(file: XliffFile, parsing: Parsing) -> Iterator[Edit]:
    attribute = file.version.target_language
    has_translations = file.has_translations
    for holder in file.language_holders:
        tag = file.get(holder, attribute)
        if has_translations:
            check_language(tag, parsing)
        if not is_one_language(tag) or code_of(tag) != code_of(parsing.target):
            yield file.retagged(holder, {attribute: parsing.target_tag})


def _source_of(segment: XmlNode) -> XmlNode:
    return segment.child("seg-source") or segment.all("source")[0]


def _translate(
    file: XliffFile,
    unit: XliffUnit,
    segment: XmlNode,
    key: str,
    origin: _Original,
    parsing: Parsing,
) -> Skeleton | None:
    """Returns the segment's new translation, or None if its target stays."""
    text, marks = file.translation(segment), file.version.for_review
    message = Message(key, origin.file.content(origin.node))
    if not message.text.strip() or parsing.updating.excludes(key):
        return None
    if text and (state := file.untranslated_state(segment)):
        # It may be a person's draft, or a tool's "TODO": nothing tells which.
        reason = f'The target has the state "{state}"; change that, or empty the target.'
        parsing.updating.leave(key, copied=None)
        parsing.updating.report(key, reason)
        return None
    marked = segment.child("target") if file.is_version_1 else segment
    is_marked = marked is not None and marks.items() <= file.attributes(marked).items()
    is_approved = not is_marked or file.get(unit.node, "approved") == "yes"
    existing = Existing(text, is_approved, origin.old_text) if text else None
    keeps_space = unit.keeps_space or file.get(_source_of(segment), "xml:space") == "preserve"

    def parse(_: str, where: str, parsing: Parsing) -> Skeleton:
        return parse_source(
            origin.file, origin.segmented or origin.node, keeps_space, where, parsing
        )

    return update_message(message, existing, parsing, parse, placeholders_of)


def _place(
    file: XliffFile, segment: XmlNode, content: Skeleton, parsing: Parsing
) -> Iterator[Edit]:
    """Makes the content the segment's target, marked for review."""
    source, target, marks = _source_of(segment), segment.child("target"), file.version.for_review
    changes = dict(marks) if file.is_version_1 else {}
    if not file.is_version_1:
        yield file.retagged(segment, marks)
    if file.get(target or source, "xml:lang"):
        changes["xml:lang"] = parsing.target_tag
    if space := file.get(source, "xml:space"):
        changes["xml:space"] = space
    if target:
        yield file.filled(target, content, file.changed_tag(target, changes))
    else:
        name = file.name_beside(source, "target")
        yield file.after(source, [with_attributes(f"<{name}>", changes), *content, f"</{name}>"])


def _sources(file: XliffFile, unit: XliffUnit) -> list[str]:
    return [file.content(segment.all("source")[0]) for segment in unit.segments]


def _follow_source(
    existing: XliffFile, template: XliffTemplate, parsing: Parsing
) -> Iterator[Edit]:
    """Gives an existing translation the source's new units, and its changed source texts."""
    source = template.file
    if existing.version != source.version:
        message = "The existing translation has another version of XLIFF; choose another output."
        raise TranslationError("invalid_request", message)
    previous: dict[str, XmlNode] = {}  # In each file, the unit that last had a counterpart.
    unplaced: dict[str, list[Skeleton]] = {}
    for (file_name, name), unit in source.units.items():
        if own := existing.units.get((file_name, name)):
            previous[file_name] = own.node
            # Symfony's translations may show the wording as their source, with the key elsewhere.
            wording = template.wording((file_name, name), 0)
            if not wording or _sources(existing, own) != [template.original.content(wording)]:
                yield from _follow_unit(existing, own, source, unit, name, parsing)
        elif unit.is_translatable and file_name in previous:
            yield existing.after(previous[file_name], [source.written(unit.node)])
        elif unit.is_translatable:
            unplaced.setdefault(file_name, []).append([source.written(unit.node)])
    new_files: list[Skeleton] = []
    for file_name, units in unplaced.items():
        if own_file := existing.files.get(file_name):
            yield from existing.appended(own_file.child("body") or own_file, units, "\n")
        else:
            new_files.append([source.written(source.files[file_name])])
    if new_files:
        yield from existing.appended(existing.root, new_files, "\n")


def _follow_unit(
    existing: XliffFile,
    own: XliffUnit,
    source: XliffFile,
    unit: XliffUnit,
    where: str,
    parsing: Parsing,
) -> Iterator[Edit]:
    old, new = _sources(existing, own), _sources(source, unit)
    if "".join("".join(old).split()) == "".join("".join(new).split()):
        return  # A tool may have cut it into segments.
    codes = [
        [file.written(data) for data in one.node.all("originalData", "seg-source")]
        for file, one in ((existing, own), (source, unit))
    ]
    if len(old) != len(new) or codes[0] != codes[1]:
        message = "The source has other segments or codes now; delete this unit to have it anew."
        parsing.warn("existing_kept", message, where)
        return
    for segment, content in zip(own.segments, new, strict=True):
        yield existing.filled(segment.all("source")[0], [content])


def parse_source(
    file: XmlFile, source: XmlNode, keeps_space: bool, where: str, parsing: Parsing
) -> Skeleton:
    """Parses a source's content, with the inline elements of versions 1.2 and 2."""
    written = file.content(source)
    # A branch of a choice may be repeated for the target, and so its marks cannot be aligned.
    pieces = [*_pieces(file, source, finds_pairs=not has_choice(written))]
    if not keeps_space and source.children:  # Then its lines are a template's, not sentences.
        pieces = [_LINE_BREAK.sub(" ", one) if isinstance(one, str) else one for one in pieces]
    return [parse_content(written, pieces, _escape, where, parsing)]


def placeholders_of(written: str) -> set[str]:
    """Returns the placeholders and inline codes of a source or a target."""
    codes = {f"<{name}>" for name in _CODE.findall(written)}
    return codes | placeholders_in(_TAG.sub(" ", written))


def _pieces(file: XmlFile, node: XmlNode, finds_pairs: bool) -> Iterator[Piece]:
    pairs = _pairs(file, node)
    closings, protected_until = set(pairs.values()), 0
    for part in file.texts_and_nodes(node):
        if isinstance(part, str):
            if not protected_until:
                yield part
        elif protected_until:
            protected_until = 0 if part.end == protected_until else protected_until
        elif part in pairs and _is_protected(file, part):
            protected_until = pairs[part].end
            yield Atom(file.text[part.start : protected_until])
        elif finds_pairs and (part in pairs or part in closings):
            yield (OpeningTag if part in pairs else ClosingTag)(file.written(part))
        elif part.name in AROUND_TEXT and file.content(part) and not _is_protected(file, part):
            yield OpeningTag(file.tag(part))
            yield from _pieces(file, part, finds_pairs)
            yield ClosingTag(file.end_tag(part))
        else:
            attributes = file.attributes(part)
            kinds = {attributes.get(name) for name in ("ctype", "subType")}
            is_break = not kinds.isdisjoint({"lb", "xlf:lb"})
            yield Atom(file.written(part), part.name not in ("#other", "it"), is_break)


def _is_protected(file: XmlFile, node: XmlNode) -> bool:
    attributes = file.attributes(node)
    return attributes.get("translate") == "no" or attributes.get("mtype") == "protected"


def _pairs(file: XmlFile, parent: XmlNode) -> dict[XmlNode, XmlNode]:
    """Returns each opening's closing, among those that nest."""
    pairs: dict[XmlNode, XmlNode] = {}
    unclosed: list[tuple[XmlNode, tuple[str, str]]] = []  # With the name and id of their closings.
    for node in parent.children:
        attributes = file.attributes(node)
        own = attributes.get("startRef") or attributes.get("rid") or attributes.get("id", "")
        name, is_opening = OPENINGS.get(node.name, node.name), node.name in OPENINGS
        if angular := _ANGULAR_PAIR.fullmatch(own) if node.name == "x" else None:
            own, is_opening = angular[2], angular[1] == "START"
        if is_opening:
            unclosed.append((node, (name, own)))
        elif unclosed and unclosed[-1][1] == (name, own):
            pairs[unclosed.pop()[0]] = node
    return pairs


def _escape(text: str) -> str:
    return escape(with_valid_characters(text))
