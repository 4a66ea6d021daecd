"""The alignment that an OpenDocument paragraph inherits, and its mirror image."""

from dragoman.service.formats.office.language import Direction
from dragoman.service.formats.office.part import Part

# LibreOffice takes "start" for the left side of the page, whichever way the text runs.
MIRRORED = {
    "rtl": {"": "end", "start": "end", "left": "end"},
    "ltr": {"end": "start", "right": "start"},
}
MAX_ANCESTORS = 30  # Styles may name each other as parents.

StyleName = tuple[str, str]  # With its family first.


class Alignments:
    def __init__(self, *parts: Part) -> None:
        """A later part's automatic styles hide those of an earlier one."""
        self._parents: dict[StyleName, str] = {}
        self._own: dict[StyleName, str] = {}
        for part in parts:
            for style in (node for holder in part.root.children for node in holder.children):
                if style.name == "style:style":
                    values = part.attributes(style)
                    name = values.get("style:family", ""), values.get("style:name", "")
                    properties = style.child("style:paragraph-properties")
                    self._parents[name] = values.get("style:parent-style-name", "")
                    self._own[name] = part.get(properties, "fo:text-align")

    def mirrored(self, paragraph: str, shape: StyleName, direction: Direction | None) -> str | None:
        """None if it need not change. `shape` is the style of the shape around the paragraph."""
        if direction is None:
            return None
        return MIRRORED[direction].get(self._of(("paragraph", paragraph)) or self._of(shape))

    def _of(self, name: StyleName) -> str:
        for _ in range(MAX_ANCESTORS):
            if name not in self._own or self._own[name]:
                break
            name = name[0], self._parents[name]
        return self._own.get(name, "")
