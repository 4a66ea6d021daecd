"""The units of an XLIFF file, of version 1.2 or 2."""

from collections.abc import Iterator
from typing import NamedTuple

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.markup.xml_tree import XmlNode
from dragoman.service.formats.resources.xml_file import XmlFile
from dragoman.service.formats.skeleton import Parsing
from dragoman.service.languages.tags import code_of, is_one_language


class Version(NamedTuple):
    unit: str
    source_language: str  # An attribute of each file in 1.2, and of the root in 2,
    target_language: str  # as is this.
    for_review: dict[str, str | None]  # The attributes that mark our translations.
    untranslated: tuple[str, ...]  # States which say that a target is not translated yet.


VERSIONS = {
    "1": Version(
        "trans-unit",
        "source-language",
        "target-language",
        {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
        ("new", "needs-translation", "needs-l10n"),
    ),
    "2": Version(
        "unit",
        "srcLang",
        "trgLang",
        {"state": "translated", "subState": "dragoman:needs-review"},
        ("initial",),
    ),
}
# What a group says for all units within it.
INHERITED = ("translate", "xml:space", "size-unit", "minwidth", "maxwidth", "minbytes", "maxbytes")


class Unit(NamedTuple):
    node: XmlNode
    segments: list[
        XmlNode
    ]  # Each has a source, and perhaps a target. In 1.2 that is the unit itself.
    is_translatable: bool
    keeps_space: bool
    attributes: dict[str, str]  # Its own, and those of its groups that set defaults for it.
    file: XmlNode


class XliffFile(XmlFile):
    def __init__(self, text: str, name: str, parsing: Parsing) -> None:
        super().__init__(text, name, "xliff", parsing)
        number = self.get(self.root, "version") or "1.2"
        if number[:1] not in VERSIONS:
            message = f"{name} is XLIFF {quoted(number)}, and only 1.2 and 2 are supported."
            raise TranslationError("unsupported_format", message)
        self.version, self.is_version_1 = VERSIONS[number[0]], number[0] == "1"
        self.files: dict[str, XmlNode] = {}
        self.units: dict[tuple[str, str], Unit] = {}  # By their files' names and their ids.
        space = {"xml:space": self.get(self.root, "xml:space") or "default"}
        for file in self.root.all("file"):
            own = self.get(file, "original" if self.is_version_1 else "id")
            own += f" #{len(self.files)}" if own in self.files else ""
            self.files[own] = file
            for unit in self._units_in(file, file, space):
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
        """Empty if nobody has made one."""
        source, target = segment.all("source")[0], segment.child("target")
        if target is None or not (text := self.content(target)).strip():
            return ""
        return "" if self.untranslated_state(segment) and text == self.content(source) else text

    def untranslated_state(self, segment: XmlNode) -> str | None:
        """Returns the segment's state, if that says that it still needs a translation."""
        state = self.get(segment.child("target") if self.is_version_1 else segment, "state")
        return state if state in self.version.untranslated else None

    def language(self, attribute: str) -> str | None:
        """The code of the first that is given."""
        tags = (self.get(holder, attribute) for holder in self.language_holders)
        return next((code_of(tag) for tag in tags if is_one_language(tag)), None)

    def _units_in(self, node: XmlNode, file: XmlNode, inherited: dict[str, str]) -> Iterator[Unit]:
        attributes = inherited | self.attributes(node)
        if node.name == self.version.unit:
            holders = [node] if self.is_version_1 else node.all("segment")
            segments = [holder for holder in holders if holder.child("source")]
            is_translatable = attributes.get("translate") != "no"
            keeps_space = attributes.get("xml:space") == "preserve"
            yield Unit(node, segments, is_translatable, keeps_space, attributes, file)
        inherited = {name: attributes[name] for name in INHERITED if name in attributes}
        for child in node.all("body", "group", self.version.unit):
            yield from self._units_in(child, file, inherited)
