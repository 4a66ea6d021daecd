"""Keeps the links to a Markdown document's headings, whose ids change with their words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Set
from urllib.parse import unquote

_OWN_LINK = re.compile(r"""(?:\]\(|\]: *+|href=["'])#([^\s)"']++)""")
# Also in Hugo's `ref "page#id"`. An address with a scheme leads to another site.
_LINK = re.compile(r"""(?:\]\(<?|\]: *+|href=["']|ref ")[^\s#:()\[\]"']++#([^\s)>"']++)""")
_HEADING = re.compile(r"(?m)^[ \t>]*+#{1,6}+[ \t]++(.*+)|^(.++)\n[=-]++[ \t\r]*+$")
_TARGET = re.compile(r"\]\([^()]*+\)|<[^<>]*+>")
_OWN_ID = re.compile(r"\{:? ?#")


class Anchors:
    """Finds the ids by which links name a document's headings. It must see each in turn."""

    def __init__(self, linked: Set[str]) -> None:
        self._linked = linked
        self._seen = Counter[str]()

    def pin(self, heading: str) -> str:
        """Returns HTML that keeps the heading's old id, if a link needs that."""
        return "".join(f'<a id="{name}"></a>' for name in self.needed(heading))

    def needed(self, heading: str) -> list[str]:
        """Returns those of the heading's ids that are linked to."""
        if not self._linked or _OWN_ID.search(heading):
            return []
        words = _TARGET.sub("", heading).rstrip("# \r").strip().lower()
        slug = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        earlier = self._seen[slug]
        self._seen[slug] += 1
        # As GitHub, Hugo and Docusaurus spell it, and as MkDocs does.
        plain = unicodedata.normalize("NFKD", slug).encode("ascii", "ignore").decode()
        single = re.sub("-+", "-", plain)
        names = [f"{slug}-{earlier}", f"{single}_{earlier}"] if earlier else [slug, single]
        names += [] if earlier else [single.strip("-")]
        return [name for name in dict.fromkeys(names) if name in self._linked]


def own_links(text: str) -> set[str]:
    """Returns the ids that a text's links name within that text."""
    return {unquote(name) for name in _OWN_LINK.findall(text)}


def links_to_other_files(text: str) -> set[str]:
    """Returns the ids that a text's links name in other files."""
    return {unquote(name) for name in _LINK.findall(text)}


def ids_among(linked: Set[str], text: str) -> list[str]:
    """Returns those of the linked ids that may be of this text's headings."""
    anchors = Anchors(linked)
    headings = (found[1] or found[2] or "" for found in _HEADING.finditer(text))
    return sorted({name for heading in headings for name in anchors.needed(heading)})
