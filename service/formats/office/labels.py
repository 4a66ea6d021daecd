"""Text without formatting, in an element or an attribute: a title, an image's description."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from dragoman.service.formats.markup.xml_tree import XmlNode, escape, escape_value, split_end
from dragoman.service.formats.office.items import has_words
from dragoman.service.formats.office.part import Part
from dragoman.service.formats.skeleton import Parsing, Passage, Skeleton, Slot, Writing


@dataclass(slots=True)
class Label(Slot):
    passage: int
    escape: Callable[[str], str]

    def fill(self, writing: Writing) -> str:
        return self.escape(writing.translations[self.passage].text)


def add_label(part: Part, node: XmlNode, where: str, parsing: Parsing) -> None:
    if has_words(text := part.text_of(node)):
        label = Label(parsing.add(Passage(text, where)), escape)
        part.replace(node.inner_start, node.inner_end, [label])


def attribute_labels(
    part: Part, node: XmlNode, names: tuple[str, ...], where: str, parsing: Parsing
) -> dict[str, Slot]:
    """For those of these attributes that have words."""
    values = part.attributes(node)
    return {
        name: Label(parsing.add(Passage(values[name], where)), escape_value)
        for name in names
        if has_words(values.get(name, ""))
    }


def set_slots(
    part: Part, node: XmlNode, slots: Mapping[str, Slot], without: tuple[str, ...] = ()
) -> None:
    """As the values of attributes. If there are any, the attributes in `without` are removed."""
    if not slots:
        return
    start, end = split_end(part.changed_tag(node, dict.fromkeys([*slots, *without])))
    tag: Skeleton = [start]
    for name, slot in slots.items():
        tag += [f' {part.spelled(name)}="', slot, '"']
    part.replace(node.start, node.inner_start, [*tag, end])
