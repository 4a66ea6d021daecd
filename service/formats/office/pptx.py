"""PowerPoint's presentations."""

from dragoman.service.formats.markup.xml_tree import XmlNode
from dragoman.service.formats.office.chart_data import drawings_with_data
from dragoman.service.formats.office.drawing import DrawingReader
from dragoman.service.formats.office.package import Package
from dragoman.service.formats.office.reader import Relationships

SHOWN_PLACEHOLDERS = ("ftr", "hdr")  # A layout's others hold prompts, which no slide shows.


def read_pptx(package: Package) -> None:
    related = Relationships(package)
    drawings = drawings_with_data(related)
    main = related.open_main("p:presentation", "a PowerPoint presentation")
    slides = {one.id: one.target for one in related.of(main.name, "slide")}
    listed = [main.get(node, "r:id") for node in main.root.descendants("p:sldId")]
    for number, name in enumerate((slides[one] for one in listed if one in slides), start=1):
        if not related.is_first_visit(name):
            continue
        place = f"slide {number}"
        DrawingReader(package, package.open(name), place).read()
        related.read_related(name, drawings, place)
        related.read_related(name, {"notesSlide": DrawingReader}, f"{place}, notes")
        related.read_related(name, {"comments": _CommentsReader}, f"{place}, comments")
    layouts = ("slideMaster", "slideLayout", "notesMaster", "handoutMaster")
    readers = drawings | dict.fromkeys(layouts, _LayoutReader)
    related.read_related(main.name, readers, "slide master")
    related.read_properties()


class _CommentsReader(DrawingReader):
    def visit(self, node: XmlNode) -> None:
        if node.name == "p:text":
            self.add_label(node)
        else:
            super().visit(node)


class _LayoutReader(DrawingReader):
    def read(self) -> None:
        super().read()
        if self.package.direction:  # Slides inherit their alignment from here.
            self.package.save(self.part)

    def visit(self, node: XmlNode) -> None:
        if node.name == "p:sp" and self._holds_prompt(node):
            for style in node.descendants("a:lstStyle"):
                super().visit(style)
        else:
            super().visit(node)

    def _holds_prompt(self, shape: XmlNode) -> bool:
        placeholder = next(shape.descendants("p:ph"), None)
        return (
            placeholder is not None
            and self.part.get(placeholder, "type") not in SHOWN_PLACEHOLDERS
            and self.part.get(placeholder, "hasCustomPrompt") not in ("1", "true")
        )
