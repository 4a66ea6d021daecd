"""Sets the language and direction in Word's properties of runs, paragraphs and tables.

Word refuses a file whose properties are not in the order of its schema.
"""

import re

from dragoman.service.formats.markup.xml_tree import XmlNode, enclose
from dragoman.service.formats.office.items import Style
from dragoman.service.formats.office.language import Direction, Language
from dragoman.service.formats.office.part import Part

# For each kind of properties, the schema's order up to the last one that is set here.
_ORDERS = {
    "rPr": "rStyle rFonts b bCs i iCs caps smallCaps strike dstrike outline shadow emboss imprint "
    "noProof snapToGrid vanish webHidden color spacing w kern position sz szCs highlight u effect "
    "bdr shd fitText vertAlign rtl cs em lang",
    "pPr": "pStyle keepNext keepLines pageBreakBefore framePr widowControl numPr "
    "suppressLineNumbers pBdr shd tabs suppressAutoHyphens kinsoku wordWrap overflowPunct "
    "topLinePunct autoSpaceDE autoSpaceDN bidi",
    "tblPr": "tblStyle tblpPr tblOverlap bidiVisual",
}
RANKS = {
    kind: {f"w:{name}": rank for rank, name in enumerate(order.split())}
    for kind, order in _ORDERS.items()
}
LANGUAGE_ATTRIBUTES = {"western": "w:val", "asian": "w:eastAsia", "complex": "w:bidi"}
FOR_COMPLEX_SCRIPTS = {"w:b": "bCs", "w:i": "iCs", "w:sz": "szCs"}
# These say which script the source was in, or hold the spelling checker back.
SOURCE_PROPERTIES = dict.fromkeys(("rtl", "cs", "noProof"), "")
_LARGE_SIZE = re.compile(r"4[89]|[5-9]\d|\d{3,}")  # In half points, so from 24 pt.
_REVISION_ID = re.compile(r"""\s[^\s=:]++:rsid\w*+=(?:"[^"]*+"|'[^']*+')""")


class RunStyles:
    """Of one part. Its thousands of runs have few different properties."""

    def __init__(self, part: Part, language: Language) -> None:
        self._part = part
        self._language = language
        self._known: dict[tuple[str, str], Style] = {}

    def of(self, run: XmlNode) -> Style:
        properties = run.child("w:rPr")
        tag = _REVISION_ID.sub("", self._part.tag(run))
        key = tag, self._part.written(properties) if properties else ""
        if key not in self._known:
            self._known[key] = self._build(run, tag, properties)
        return self._known[key]

    def _build(self, run: XmlNode, tag: str, properties: XmlNode | None) -> Style:
        part, language = self._part, self._language
        own = {node.name: node for node in properties.children} if properties else {}
        stated = {LANGUAGE_ATTRIBUTES[language.kind]: language.tag}
        changes = SOURCE_PROPERTIES | {"lang": part.new_tag(run, "lang", stated)}
        if (fonts := own.get("w:rFonts")) and part.attributes(fonts).keys() <= {"w:hint"}:
            changes["rFonts"] = ""
        for name, twin in FOR_COMPLEX_SCRIPTS.items():
            if name in own and language.kind == "complex":
                value = part.get(own[name], "w:val") or None
                changes[twin] = part.new_tag(run, twin, {"w:val": value})
        text = part.name_beside(run, "t")

        def before(changes: dict[str, str]) -> str:
            return f'{tag}{_changed(part, run, changes)}<{text} xml:space="preserve">'

        is_shifted = part.get(own.get("w:vertAlign"), "w:val") in ("superscript", "subscript")
        font = part.get(fonts, "w:ascii")
        style = Style(before(changes), f"</{text}>{part.end_tag(run)}", is_shifted, font)
        size = part.get(own.get("w:sz"), "w:val")
        style = style._replace(is_large=_LARGE_SIZE.fullmatch(size) is not None)
        if not language.is_right_to_left:
            return style
        marked = before(changes | {"rtl": part.new_tag(run, "rtl", {})})
        return style._replace(before=marked, before_latin=style.before)


def set_direction(part: Part, owner: XmlNode, direction: Direction) -> None:
    """Of a paragraph or a table. Left to right is stated too, as a style may say otherwise."""
    kind, switch = ("pPr", "bidi") if owner.name == "w:p" else ("tblPr", "bidiVisual")
    element = part.new_tag(owner, switch, {"w:val": None if direction == "rtl" else "0"})
    properties = owner.child(f"w:{kind}")
    if properties is None:
        part.prepend(owner, enclose(part.new_tag(owner, kind, {}), element))
        return
    # Only this one element is put in, as others, such as a table's caption, have edits.
    ranks = RANKS[kind]
    earlier = [node for node in properties.children if node.name in ranks]
    if own := properties.child(f"w:{switch}"):
        part.replace(own.start, own.end, [element])
    elif earlier:
        part.replace(earlier[-1].start, earlier[-1].end, [part.written(earlier[-1]), element])
    else:
        part.prepend(properties, element)


def _changed(part: Part, run: XmlNode, changes: dict[str, str]) -> str:
    """The run's properties with these elements, by their local names, in place of its own."""
    properties, ranks = run.child("w:rPr"), RANKS["rPr"]
    changes = {f"w:{name}": element for name, element in changes.items()}
    elements = [
        (node.name, part.written(node))
        for node in (properties.children if properties else ())
        if node.name not in changes
    ]
    elements = sorted([*elements, *changes.items()], key=lambda one: ranks.get(one[0], len(ranks)))
    tag = part.tag(properties) if properties else part.new_tag(run, "rPr", {})
    return enclose(tag, "".join(element for _, element in elements))
