"""Office documents and e-books for tests, and stand-ins for a model."""
# ruff: noqa: E501  (XML reads best with an element on a line.)

import io
import re
import subprocess
import zipfile
from functools import cache

import docx
import pptx
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from lxml import etree
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches

from dragoman.service.formats.documents import Draft, write_document
from dragoman.service.formats.format import File
from dragoman.service.formats.office.package import ADDRESSES
from dragoman.service.formats.table import source_of
from dragoman.service.text.traced import join, trace
from tests.support.formats import parse, shout

RELATIONSHIPS = ADDRESSES["r"]
ODF_NAMESPACES = " ".join(
    f'xmlns:{prefix}="{ADDRESSES[prefix]}"'
    for prefix in ("office", "text", "style", "fo", "table", "draw", "svg", "presentation", "dc")
)


def backwards(text):
    """A model that reverses the words between any two breaks, and knows where each came from."""
    source, parts = trace(text), []
    for line in re.finditer(r"([^\t\n]*)([\t\n]?)", text):
        words = [word.span() for word in re.compile(r"\S+|\s+").finditer(text, *line.span(1))]
        parts += [source.part(*span) for span in [*reversed(words), line.span(2)]]
    return join(parts).upper()


def translate(suffix, content, model=shout, target="de", source="en"):
    parsed = parse(source_of(File(f"a{suffix}", content)), target, source)
    translations = [model(passage.text) for passage in parsed.passages]
    written = write_document(Draft(parsed.template, translations, source, target))
    return written._replace(warnings=parsed.warnings + written.warnings)


def passages(suffix, content):
    """Their places by their texts, in which each atom is a #."""
    found = parse(source_of(File(f"a{suffix}", content))).passages
    return {re.sub("\t?[\U000f0000-\U0010ffff]\t?", "#", one.text): one.where for one in found}


def pack(parts):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content, zipfile.ZIP_STORED if name == "mimetype" else None)
    return packed.getvalue()


def unpack(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def select(content, part, path):
    """By XPath, with the product's prefixes."""
    namespaces = ADDRESSES | {"h": "http://www.w3.org/1999/xhtml"}
    return etree.fromstring(unpack(content)[part]).xpath(path, namespaces=namespaces)


def saved(document):
    document.save(content := io.BytesIO())
    return content.getvalue()


def picture():
    Image.new("RGB", (60, 40), "teal").save(content := io.BytesIO(), "PNG")
    return content


def relationships(*targets):
    """Of pairs of a kind and a target."""
    rows = "".join(
        f'<Relationship Id="{kind}" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>'
        for kind, target in targets
    )
    address = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{address}">{rows}</Relationships>'


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(code, result):
    begin, separate, end = (
        f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end")
    )
    return f"{begin}<w:r><w:instrText>{code}</w:instrText></w:r>{separate}{result}{end}"


def bare_docx(*paragraphs, prologue=""):
    body = "".join(f"<w:p>{paragraph}</w:p>" for paragraph in paragraphs)
    document = f"{prologue}<w:document {nsdecls('w', 'r')}><w:body>{body}</w:body></w:document>"
    return pack(
        {
            "_rels/.rels": relationships(("officeDocument", "word/document.xml")),
            "word/document.xml": document,
        }
    )


@cache
def sample_docx():
    document = docx.Document()
    document.core_properties.title = "The annual report"
    document.sections[0].header.paragraphs[0].text = "The head of the page"
    document.add_heading("A good year", 1)
    paragraph = document.add_paragraph("We bought a ")
    paragraph.add_run("new house").bold = True
    last = paragraph.add_run(" in the city.")
    document.add_comment(last, "Please check the address.", author="Ann")
    table = document.add_table(1, 2, "Table Grid")
    table.cell(0, 0).text, table.cell(0, 1).text = "The price", "1,200"
    document.add_picture(picture())._inline.docPr.set("descr", "A green wall")
    box = f"<w:txbxContent><w:p>{run('Words in a box')}</w:p></w:txbxContent>"
    shape = f'<v:shape style="width:150pt;height:30pt"><v:textbox>{box}</v:textbox></v:shape>'
    for parent, content in [
        (
            document.element.body,
            run("The garden")
            + '<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr>'
            + '<w:footnoteReference w:id="2"/></w:r>'
            + run(" is small.")
            + f'<w:r><w:pict xmlns:v="{ADDRESSES["v"]}">{shape}</w:pict></w:r>',
        ),
        (document.sections[0].footer._element, run("This is page ") + field("PAGE", run("1"))),
    ]:
        parent[-1].addprevious(parse_xml(f"<w:p {nsdecls('w')}>{content}</w:p>"))
    parts = unpack(saved(document))
    note = f'<w:footnote w:id="2"><w:p><w:r><w:footnoteRef/></w:r>{run(" It has two trees.")}'
    parts["word/footnotes.xml"] = (
        f"<w:footnotes {nsdecls('w')}>{note}</w:p></w:footnote></w:footnotes>"
    )
    media_type = "application/vnd.openxmlformats-officedocument.wordprocessingml.footnotes+xml"
    for name, added in {
        "[Content_Types].xml": f'<Override PartName="/word/footnotes.xml" ContentType="{media_type}"/>',
        "word/_rels/document.xml.rels": f'<Relationship Id="notes" Type="{RELATIONSHIPS}/footnotes" Target="footnotes.xml"/>',
    }.items():
        parts[name] = parts[name].decode().replace("</", f"{added}</")
    return pack(parts)


@cache
def sample_pptx():
    deck = pptx.Presentation()
    second, first = (deck.slides.add_slide(deck.slide_layouts[layout]) for layout in (5, 1))
    deck.slides._sldIdLst.append(deck.slides._sldIdLst[0])  # Their files' names now mislead.
    first.shapes.title.text = "A good year"
    paragraph = first.placeholders[1].text_frame.paragraphs[0]
    for text in ("We bou", "ght a ", "new house", " in ", "the city"):
        paragraph.add_run().text = text
    paragraph.runs[1].font._element.set("err", "1")
    paragraph.runs[2].font.bold = True
    paragraph.runs[4].hyperlink.address = "https://example.org/"
    first.notes_slide.notes_text_frame.text = "Speak slowly."
    second.shapes.title.text = "The results"
    inch = Inches(1)
    second.shapes.add_table(1, 1, inch, 2 * inch, 3 * inch, inch).table.cell(
        0, 0
    ).text = "The price"
    second.shapes.add_textbox(inch, 4 * inch, 3 * inch, inch).text = "Words in a box"
    image = second.shapes.add_picture(picture(), inch, 5 * inch)
    image._element.nvPicPr.cNvPr.set("descr", "A green wall")
    data = CategoryChartData()
    data.categories = ["Spring", "Summer"]
    data.add_series("Houses", [1, 2])
    second.shapes.add_chart(
        XL_CHART_TYPE.BAR_CLUSTERED, 5 * inch, 2 * inch, 4 * inch, 3 * inch, data
    )
    return saved(deck)


@cache
def sample_xlsx():
    workbook = xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True})
    sheet = workbook.add_worksheet("Costs")
    headers = [{"header": name} for name in ("The item", "Price", "Paid", "Cost\nand tax")]
    rows = [("A new house", 1200.5, "Yes", "007"), ("A small garden", 30, "No", True)]
    sheet.add_table("A1:D3", {"name": "Items", "columns": headers, "data": rows})
    sheet.write_rich_string(
        "A5", "We need ", workbook.add_format({"bold": True}), "more money", " now"
    )
    sheet.write_row("B5", ["=SUM(Items[Price])", '=COUNTIF(C2:C3,"yes")'])
    sheet.write_comment("A2", "Please check the address.")
    sheet.set_footer("&CThis is page &P")
    choices = {"validate": "list", "source": ["No", "Later"], "input_title": "Choose one"}
    sheet.data_validation("C3", choices)
    sheet.insert_textbox("A7", "Words in a box")
    sheet.set_column("A:A", 35)
    workbook.add_worksheet("Numbers").write("A1", 5)
    workbook.close()
    return content.getvalue()


def odf(kind, body, styles=""):
    media_type = f"application/vnd.oasis.opendocument.{kind}"
    entries = {"/": media_type, "content.xml": "text/xml"}
    rows = "".join(
        f'<manifest:file-entry manifest:full-path="{path}" manifest:media-type="{own}"/>'
        for path, own in entries.items()
    )
    return pack(
        {
            "mimetype": media_type,
            "META-INF/manifest.xml": f'<manifest:manifest xmlns:manifest="{ADDRESSES["manifest"]}" manifest:version="1.2">{rows}</manifest:manifest>',
            "content.xml": f'<office:document-content {ODF_NAMESPACES} xmlns:editor="urn:editor" office:version="1.2"><office:automatic-styles>{styles}</office:automatic-styles><office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>',
        }
    )


def text_style(name, properties):
    return f'<style:style style:name="{name}" style:family="text"><style:text-properties {properties}/></style:style>'


def sample_odt():
    styles = text_style("T1", 'fo:font-weight="bold"')
    styles += text_style("T2", 'editor:rsid="1" fo:language="en"')
    styles += text_style("T3", 'editor:rsid="2" fo:font-weight="bold"')
    body = """
    <text:tracked-changes><text:changed-region text:id="c"><text:deletion><office:change-info>
      <dc:creator>Ann</dc:creator><dc:date>2024-01-01T00:00:00</dc:date></office:change-info>
      <text:p>old</text:p></text:deletion></text:changed-region></text:tracked-changes>
    <text:h text:outline-level="1">A good year</text:h>
    <text:p text:style-name="Standard">We bou<text:span text:style-name="T2">ght</text:span> a
      <text:span text:style-name="T1">new ho</text:span><text:span text:style-name="T3">use</text:span>
      in <text:bookmark-start text:name="b"/>town<text:bookmark-end text:name="b"/> today</text:p>
    <text:p>The garden<text:note text:note-class="footnote"><text:note-citation>1</text:note-citation><text:note-body><text:p>It has two trees.</text:p></text:note-body></text:note>
      is<text:change text:change-id="c"/> <text:s/>on page <text:page-number>1</text:page-number></text:p>
    <table:table><table:table-column table:number-columns-repeated="2"/><table:table-row>
      <table:table-cell office:value-type="string"><text:p>The price</text:p></table:table-cell>
      <table:table-cell office:value-type="date" office:date-value="2024-05-01"><text:p>1 May</text:p></table:table-cell>
    </table:table-row></table:table>
    <text:p><draw:frame text:anchor-type="paragraph" svg:width="5cm"><draw:text-box><text:p>Words in a box</text:p></draw:text-box><svg:desc>A green wall</svg:desc></draw:frame></text:p>
    """
    return odf("text", body, styles)


def sample_odp():
    def frame(text):
        return f'<draw:frame svg:x="2cm" svg:y="2cm" svg:width="15cm" svg:height="3cm"><draw:text-box><text:p>{text}</text:p></draw:text-box></draw:frame>'

    notes = f"<presentation:notes>{frame('Speak slowly.')}</presentation:notes>"
    pages = [frame("A good year") + notes, frame("The results")]
    return odf("presentation", "".join(f"<draw:page>{page}</draw:page>" for page in pages))


def sample_epub(chapter=None):
    def page(body):
        return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE html>\n<html xmlns="http://www.w3.org/1999/xhtml" xmlns:epub="http://www.idpf.org/2007/ops" lang="en">\n<head><title>A good year</title></head>\n<body>{body}</body></html>'

    chapter = chapter or (
        '<p lang="en-GB">We bought a <b>new house</b> in<br></br> the city.</p>\n'
        '<p><img src="wall.png" alt="A green wall"/><code>print</code></p>'
    )
    identifier = "urn:uuid:6f1c0f0e-5a52-4c8e-9d55-0b7a3e7a9c11"
    book = f"""<package xmlns="http://www.idpf.org/2007/opf" version="3.0" unique-identifier="id">
      <metadata xmlns:dc="{ADDRESSES["dc"]}"><dc:identifier id="id">{identifier}</dc:identifier>
        <dc:title>The annual report</dc:title><dc:creator>Ann Green</dc:creator>
        <dc:language>en</dc:language><meta property="dcterms:modified">2024-01-01T00:00:00Z</meta>
      </metadata><manifest>
        <item id="nav" href="nav.xhtml" media-type="application/xhtml+xml" properties="nav"/>
        <item id="ncx" href="toc.ncx" media-type="application/x-dtbncx+xml"/>
        <item id="one" href="%C3%A4.xhtml" media-type="application/xhtml+xml"/>
        <item id="wall" href="wall.png" media-type="image/png"/>
      </manifest><spine toc="ncx"><itemref idref="one"/></spine></package>"""
    contents = f"""<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/" version="2005-1" xml:lang="en">
      <head><meta name="dtb:uid" content="{identifier}"/></head>
      <docTitle><text>The annual report</text></docTitle>
      <navMap><navPoint id="a" playOrder="1"><navLabel><text>The old contents</text></navLabel>
      <content src="%C3%A4.xhtml"/></navPoint></navMap></ncx>"""
    return pack(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container version="1.0" xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles><rootfile full-path="book/book.opf" media-type="application/oebps-package+xml"/></rootfiles></container>',
            "book/book.opf": book,
            "book/toc.ncx": contents,
            "book/nav.xhtml": page(
                '<nav epub:type="toc"><ol><li><a href="%C3%A4.xhtml">The new contents</a></li></ol></nav>'
            ),
            "book/ä.xhtml": page(chapter),
            "book/wall.png": picture().getvalue(),
        }
    )


SAMPLES = {
    ".docx": sample_docx,
    ".pptx": sample_pptx,
    ".xlsx": sample_xlsx,
    ".odt": sample_odt,
    ".odp": sample_odp,
    ".epub": sample_epub,
}


def workbook_of(fill):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as workbook:
        fill(workbook, workbook.add_worksheet("Costs"))
    return content.getvalue()


def convert(paths, kind, folder):
    """Has LibreOffice save the documents as another kind."""
    profile = f"-env:UserInstallation={(folder.parent / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", folder, *paths]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
