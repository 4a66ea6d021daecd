"""The prefix by which our code names each namespace, whichever one a document has chosen."""

_TRANSITIONAL = "http://schemas.openxmlformats.org"
_STRICT = "http://purl.oclc.org/ooxml"
_MICROSOFT = "http://schemas.microsoft.com/office"
_ODF = "urn:oasis:names:tc:opendocument:xmlns"

# Office Open XML has two addresses for each of these.
_OOXML = {
    "a": ("drawingml", "main"),
    "c": ("drawingml", "chart"),
    "p": ("presentationml", "main"),
    "r": ("officeDocument", "relationships"),
    "w": ("wordprocessingml", "main"),
    "x": ("spreadsheetml", "main"),
}
ADDRESSES = {
    **{prefix: f"{_TRANSITIONAL}/{area}/2006/{name}" for prefix, (area, name) in _OOXML.items()},
    **{
        name: f"{_ODF}:{name}:1.0"
        for name in ("manifest", "office", "presentation", "style", "table", "text")
    },
    "dc": "http://purl.org/dc/elements/1.1/",
    "draw": f"{_ODF}:drawing:1.0",
    "fo": f"{_ODF}:xsl-fo-compatible:1.0",
    "svg": f"{_ODF}:svg-compatible:1.0",
    "threads": f"{_MICROSOFT}/spreadsheetml/2018/threadedcomments",
    "v": "urn:schemas-microsoft-com:vml",
    "xlink": "http://www.w3.org/1999/xlink",
}
PREFIXES = {address: prefix for prefix, address in ADDRESSES.items()} | {
    f"{_STRICT}/{area}/{name}": prefix for prefix, (area, name) in _OOXML.items()
}
