"""The units of an XLIFF file, of version 1.2 or 2."""

from collections.abc import Iterator
from typing import NamedTuple

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.markup.xml_tree import XmlNode
from dragoman.service.formats.resources.xml_file import XmlFile
from dragoman.service.formats.skeleton import Edit, Parsing, edited_text
from dragoman.service.languages.tags import code_of, is_one_language

# What a group says for all units within it.
INHERITED = ("translate", "xml:space", "size-unit", "minwidth", "maxwidth", "minbytes", "maxbytes")


class XliffVersion(NamedTuple):
    unit: str
    source_language: str  # An attribute of each file in 1.2, and of the root in 2,
    target_language: str  # as is this.
    for_review: dict[str, str | None]  # The attributes that mark our translations.
    untranslated: tuple[str, ...]  # States which say that a target is not translated yet.


VERSIONS = {
    "1": XliffVersion(
        "trans-unit",
        "source-language",
        "target-language",
        {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
        ("new", "needs-translation", "needs-l10n"),
    ),
    "2": XliffVersion(
        "unit",
        "srcLang",
        "trgLang",
        {"state": "translated", "subState": "dragoman:needs-review"},
        ("initial",),
    ),
}


class XliffUnit(NamedTuple):
    node: XmlNode
    segments: list[XmlNode]  # Each has a source, and perhaps a target. In 1.2, the unit itself.
    is_translatable: bool
    keeps_space: bool
    attributes: dict[str, str]  # Its own, and those of its groups that set defaults for it.
    profiles: dict[str, str]  # Its file's, which say how sizes are counted.


class XliffFile(XmlFile):
    def __init__(self, text: str, name: str, parsing: Parsing) -> None:
        super().__init__(text, name, "xliff", parsing)
        number = self.get(self.root, "version") or "1.2"
        if number[:1] not in VERSIONS:
            message = f"{name} is XLIFF {quoted(number)}, and only 1.2 and 2 are supported."
            raise TranslationError("unsupported_format", message)
        self.version, self.is_version_1 = VERSIONS[number[0]], number[0] == "1"
        self.files: dict[str, XmlNode] = {}
        self.units: dict[tuple[str, str], XliffUnit] = {}  # By their files' names and their ids.
        space = {"xml:space": self.get(self.root, "xml:space") or "default"}
        for file in self.root.all("file"):
            own = self.get(file, "original" if self.is_version_1 else "id")
            own += f" #{len(self.files)}" if own in self.files else ""
            self.files[own] = file
            profiles = self.attributes(node) if (node := file.child("profiles")) else {}
            for unit in self._units_in(file, profiles, space):
                name = self.get(unit.node, "id")
                name += f" #{len(self.units)}" if (own, name) in self.units else ""
                self.units[own, name] = unit

    @property
    def language_holders(self) -> list[XmlNode]:
        return [*self.files.values()] if self.is_version_1 else [self.root]

    @property
    def has_translations(self) -> bool:
        units = (unit for unit in self.units.values() if unit.is_translatable)
        return any(self.translation(segment) for unit in units for segment in unit.segments)

    def translation(self, segment: XmlNode) -> str:
        """Returns the content of the segment's target; empty if nobody has made one."""
        source, target = segment.all("source")[0], segment.child("target")
        if target is None or not (text := self.content(target)).strip():
            return ""
        return "" if self.untranslated_state(segment) and text == self.content(source) else text

    def untranslated_state(self, segment: XmlNode) -> str | None:
        """Returns the segment's state, if that says that it still needs a translation."""
        state = self.get(segment.child("target") if self.is_version_1 else segment, "state")
        return state if state in self.version.untranslated else None

    def language(self, attribute: str) -> str | None:
        """Returns the code of the first language that this attribute gives."""
        tags = (self.get(holder, attribute) for holder in self.language_holders)
        return next((code_of(tag) for tag in tags if is_one_language(tag)), None)

    def _units_in(
        self, node: XmlNode, profiles: dict[str, str], inherited: dict[str, str]
    ) -> Iterator[XliffUnit]:
        attributes = inherited | self.attributes(node)
        if node.name == self.version.unit:
            holders = [node] if self.is_version_1 else node.all("segment")
            segments = [holder for holder in holders if holder.child("source")]
            is_translatable = attributes.get("translate") != "no"
            keeps_space = attributes.get("xml:space") == "preserve"
            yield XliffUnit(node, segments, is_translatable, keeps_space, attributes, profiles)
        inherited = {name: attributes[name] for name in INHERITED if name in attributes}
        for child in node.all("body", "group", self.version.unit):
            yield from self._units_in(child, profiles, inherited)


class XliffTemplate:
    """The file that is translated, without the targets that are in its own language.

    Symfony and Xcode keep the source language's catalogue so. Its sources may be mere keys.
    """

    def __init__(self, text: str, parsing: Parsing) -> None:
        self.original = self.file = file = XliffFile(text, "The file", parsing)
        self.language = file.language(file.version.source_language)
        held = file.language(file.version.target_language)
        if held in (None, code_of(parsing.target)) or not file.has_translations:
            return
        if held != self.language:
            message = (
                f"The file holds translations in {held}; give the file that they were made from."
            )
            raise TranslationError("invalid_request", message)
        self.file = XliffFile(edited_text(text, self._removals()), "The file", parsing)

    def wording(self, unit: tuple[str, str], index: int) -> XmlNode | None:
        """Returns the segment's original target, if users read that and not its source."""
        if self.file is self.original:  # It has no targets in its own language.
            return None
        file, segments = self.original, self.original.units[unit].segments
        if index >= len(segments):  # A tool has cut the translation into more.
            return None
        text, source = file.translation(segments[index]), segments[index].all("source")[0]
        return segments[index].child("target") if text not in ("", file.content(source)) else None

    def _removals(self) -> Iterator[Edit]:
        file = self.original
        for unit in (one for one in file.units.values() if one.is_translatable):
            if file.get(unit.node, "approved"):
                yield file.retagged(unit.node, {"approved": None})
            for target in (one for segment in unit.segments for one in segment.all("target")):
                yield Edit(target.start - len(file.space_before(target)), target.end, [])
