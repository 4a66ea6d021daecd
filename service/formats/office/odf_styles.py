"""OpenDocument's styles: direct formatting, language, direction and inherited alignment."""

from dragoman.service.formats.markup.xml_tree import XmlNode, enclose
from dragoman.service.formats.office.package import ADDRESSES, DocumentLanguage, Part, TextDirection

LANGUAGE_PROPERTIES = {
    "western": "fo:language fo:country fo:script style:rfc-language-tag",
    "asian": "style:language-asian style:country-asian style:script-asian "
    "style:rfc-language-tag-asian",
    "complex": "style:language-complex style:country-complex style:script-complex "
    "style:rfc-language-tag-complex",
}
_OF_LANGUAGE = {name for names in LANGUAGE_PROPERTIES.values() for name in names.split()}
WRITING_MODES = {"rtl": "rl-tb", "ltr": "lr-tb"}

_Properties = dict[str, dict[str, str | None]]  # Attributes, by their element's local name.

# LibreOffice takes "start" for the left side of the page, whichever way the text runs.
MIRRORED = {
    "rtl": {"": "end", "start": "end", "left": "end"},
    "ltr": {"end": "start", "right": "start"},
}
MAX_ANCESTORS = 30  # Styles may name each other as parents.

StyleName = tuple[str, str]  # With its family first.


class AutomaticStyles:
    def __init__(
        self, part: Part, language: DocumentLanguage, direction: TextDirection | None
    ) -> None:
        self._part = part
        self._language = language
        self._direction = direction
        self._container = part.root.child("office:automatic-styles")
        self._nodes = {
            (part.get(node, "style:family"), part.get(node, "style:name")): node
            for node in (self._container.children if self._container else ())
            if node.name == "style:style"
        }
        # The names of new paragraph styles, by their originals' and their alignment.
        self._added: dict[tuple[str, str | None], str] = {}
        self._last_number = 0
        # LibreOffice starts a span, with a style of its own, for each session's typing.
        self._first_alike: dict[str, str | None] = {}
        by_look: dict[tuple[object, ...], str | None] = {(): None}
        for (family, name), node in self._nodes.items():
            if family == "text":
                self._first_alike[name] = by_look.setdefault(self._look(node), name)

    def for_span(self, name: str) -> str | None:
        """Returns the one name for all text styles that look like this; None for a plain one."""
        return self._first_alike.get(name, name)

    def is_shifted(self, name: str) -> bool:
        position = self._text_property(name, "style:text-position")
        return not position.startswith("0") and bool(position)

    def font(self, name: str) -> str:
        return self._text_property(name, "style:font-name")

    def for_paragraph(self, name: str, alignment: str | None) -> str:
        """Names a style like this one that will have the target's language and this alignment."""
        if ("paragraph", name) in self._nodes and alignment is None:
            return name
        while (name, alignment) not in self._added:
            self._last_number += 1
            if ("paragraph", added := f"Translated{self._last_number}") not in self._nodes:
                self._added[name, alignment] = added
        return self._added[name, alignment]

    def write(self) -> None:
        """Edits the part: sets the styles' language and direction, and adds the new ones."""
        part = self._part
        for (family, name), node in self._nodes.items():
            if properties := self._properties_for(family):
                part.replace(node.start, node.end, [self._changed(node, name, properties)])
        added = "".join(self._new_style(name, *like) for like, name in self._added.items())
        if self._container and added:
            part.prepend(self._container, added)
        elif added and (
            after := part.root.child("office:body") or part.root.child("office:master-styles")
        ):
            container = enclose(part.new_tag(after, "automatic-styles", {}), added)
            part.replace(after.start, after.inner_start, [container, part.tag(after)])

    def _text_property(self, name: str, attribute: str) -> str:
        node = self._nodes.get(("text", name))
        return self._part.get(node and node.child("style:text-properties"), attribute)

    def _look(self, style: XmlNode) -> tuple[object, ...]:
        parent = self._part.get(style, "style:parent-style-name")
        values = [one for node in style.children for one in self._part.attributes(node).items()]
        shown = [
            one for one in values if one[0] not in _OF_LANGUAGE and not one[0].endswith("rsid")
        ]
        return (parent, *sorted(shown)) if parent or shown else ()

    def _properties_for(self, family: str) -> _Properties:
        code, script, region, kind, _ = self._language
        stated = code, region or "none", script, self._language.tag if script else None
        properties: _Properties = {}
        if self._direction and family in ("paragraph", "table"):
            mode = WRITING_MODES[self._direction]
            properties[f"{family}-properties"] = {"style:writing-mode": mode}
        if family in ("paragraph", "text"):
            names = LANGUAGE_PROPERTIES[kind].split()
            properties["text-properties"] = dict(zip(names, stated, strict=True))
        return properties

    def _changed(self, style: XmlNode, name: str, properties: _Properties) -> str:
        part, elements = self._part, []
        for node in style.children:
            tag = part.changed_tag(node, properties.pop(node.local_name, {}))
            elements.append((node.local_name, tag + part.text[node.inner_start : node.end]))
        elements += [(name, self._new_tag(name, values)) for name, values in properties.items()]
        # The schema wants a paragraph's properties before those of its text, and conditions last.
        elements.sort(key=lambda one: {"text-properties": 1, "map": 2}.get(one[0], 0))
        tag = part.changed_tag(style, self._declarations() | {"style:name": name})
        return enclose(tag, "".join(element for _, element in elements))

    def _new_style(self, name: str, original: str, alignment: str | None) -> str:
        """Writes a paragraph style like the original. An automatic one can only be copied."""
        properties = self._properties_for("paragraph")
        if alignment:
            properties["paragraph-properties"]["fo:text-align"] = alignment
        if automatic := self._nodes.get(("paragraph", original)):
            return self._changed(automatic, name, properties)
        values = {"style:name": name, "style:family": "paragraph"}
        inherited = {"style:parent-style-name": original or None}
        tag = self._new_tag("style", self._declarations() | values | inherited)
        return enclose(tag, "".join(self._new_tag(*one) for one in properties.items()))

    def _new_tag(self, local_name: str, values: dict[str, str | None]) -> str:
        return self._part.with_attributes(f"<{self._part.spelled(f'style:{local_name}')}/>", values)

    def _declarations(self) -> dict[str, str | None]:
        """Returns the declarations of the namespaces that a part without styles may lack."""
        missing = [prefix for prefix in ("style", "fo") if not self._part.declares(prefix)]
        return {f"xmlns:{prefix}": ADDRESSES[prefix] for prefix in missing}


class Alignments:
    def __init__(self, *parts: Part) -> None:
        """Reads the parts' styles. A later part's automatic ones hide an earlier one's."""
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

    def mirrored(
        self, paragraph: str, shape: StyleName, direction: TextDirection | None
    ) -> str | None:
        """Returns a paragraph's new alignment, by its own style or its shape's; else None."""
        if direction is None:
            return None
        return MIRRORED[direction].get(self._of(("paragraph", paragraph)) or self._of(shape))

    def _of(self, name: StyleName) -> str:
        for _ in range(MAX_ANCESTORS):
            if name not in self._own or self._own[name]:
                break
            name = name[0], self._parents[name]
        return self._own.get(name, "")
