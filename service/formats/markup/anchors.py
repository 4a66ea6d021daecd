"""Keeps a Markdown document's links to its own headings, whose ids change with their words."""

import re
from collections import Counter
from urllib.parse import unquote

_LINK = re.compile(r"""(?:\]\(|\]: *+|href=["'])#([^\s)"']++)""")
_TARGET = re.compile(r"\]\([^()]*+\)|<[^<>]*+>")
_OWN_ID = re.compile(r"\{:? ?#")


class Anchors:
    def __init__(self, text: str) -> None:
        self._linked = {unquote(name) for name in _LINK.findall(text)}
        self._seen = Counter[str]()

    def pin(self, heading: str) -> str:
        """For each heading in turn: HTML with its old id, if a link needs that."""
        if not self._linked or _OWN_ID.search(heading):
            return ""
        slug = re.sub(r"[^\w -]", "", _TARGET.sub("", heading).strip().lower()).replace(" ", "-")
        earlier = self._seen[slug]
        self._seen[slug] += 1
        # As GitHub, Hugo and Docusaurus spell it, and as MkDocs does.
        single = re.sub("-+", "-", slug)
        names = [f"{slug}-{earlier}", f"{single}_{earlier}"] if earlier else [slug, single]
        linked = (name for name in dict.fromkeys(names) if name in self._linked)
        return "".join(f'<a id="{name}"></a>' for name in linked)
