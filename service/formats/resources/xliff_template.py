"""The XLIFF file that is translated, without the targets that are in its own language.

Symfony and Xcode keep the source language's catalogue so. Its sources may be mere keys.
"""

from collections.abc import Iterator

from dragoman.service.errors import TranslationError
from dragoman.service.formats.markup.xml_tree import XmlNode
from dragoman.service.formats.resources.xliff_file import XliffFile
from dragoman.service.formats.skeleton import Edit, Parsing, edited_text
from dragoman.service.languages.tags import code_of


class Template:
    def __init__(self, text: str, parsing: Parsing) -> None:
        self.original = self.file = file = XliffFile(text, "The file", parsing)
        self.language = file.language(file.version.source_language)
        self._has_own_targets = False
        held = file.language(file.version.target_language)
        if held in (None, code_of(parsing.target)) or not file.has_translations:
            return
        if held != self.language:
            message = (
                f"The file holds translations in {held}; give the file that they were made from."
            )
            raise TranslationError("invalid_request", message)
        self._has_own_targets = True
        self.file = XliffFile(edited_text(text, self._removals()), "The file", parsing)

    def wording(self, unit: tuple[str, str], index: int) -> XmlNode | None:
        """The original's target of this segment, if that and not its source is what users read."""
        if not self._has_own_targets:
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
                tag = file.changed_tag(unit.node, {"approved": None})
                yield Edit(unit.node.start, unit.node.inner_start, [tag])
            for target in (one for segment in unit.segments for one in segment.all("target")):
                yield Edit(target.start - len(file.space_before(target)), target.end, [])
