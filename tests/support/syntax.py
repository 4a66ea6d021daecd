"""Each format's tokens, from which tests build valid, broken and costly documents."""

from typing import NamedTuple

TIMING = "00:00:01,000 --> 00:00:02,000\n"
WORDS = ["Baba ", "dibo", ". ", " ", "\n", "1", "猫", "é", "{x}", "%s"]
TAGS = [
    *["<p>", "</p>", "<b>", "</b>", "<b>x</b>", "<br>", "<hr>", "<li>", "<td>", "<table>", "<a "],
    *["<", ">", "/", "=", '"', "'", "&", "&amp;", "&#", ";", "<!--", "-->", "<![CDATA[", "]]>"],
    *["<code>", "</code>", "<pre>", "<script>", '<img alt="a">', "<i translate=no>", "a=b "],
    *["<x/>", "<?", "\U000f0000"],
]


class Syntax(NamedTuple):
    tokens: list[str]
    # Starts and ends between which tokens are put, so that they reach deep into the parser.
    frames: list[tuple[str, str]]


_CUE_TOKENS = [
    *WORDS,
    "<i>",
    "</i>",
    "<",
    "{\\",
    "}",
    "- ",
    "♪",
    "A",
    ":",
    "]",
    "-->",
    "\n\n",
    "1 2\n",
    "?",
    '"',
]
_MESSAGE_TOKENS = [*WORDS, "<br>x", "<b>", "</b>", "<", "&", "{n, plural, ", "other {", "}", "\\n"]
_UNIT = '<xliff version="1.2"><file><trans-unit id="a">'
SYNTAXES = {
    ".txt": Syntax([*WORDS, "\t", "\x00"], [("", "")]),
    ".html": Syntax([*WORDS, *TAGS], [("Baba ", ""), ("<p id=x ", ">Baba</p>")]),
    "xml": Syntax([*WORDS, *TAGS, "&e;"], [("<a>Baba ", "</a>"), ("<a b='", "'>Baba</a>")]),
    ".md": Syntax(
        [
            *WORDS,
            *"*_`[]()!|\\#<>&~:$@",
            *["\n$$\n", "\n!!! a\n    ", "\n: ", "\n:::", "{{<", "{%", "[[", "{#", "\\(", "\n# "],
            *["**a** ", "[a](b)", "[a]", "![", "](", "[^", "]: a\n", "> ", "- ", "1. ", "    "],
            *[
                "\n\n",
                "```\n",
                "|-",
                "a|b\n",
                "<b>",
                "</b>",
                "<div>",
                "<!--",
                "<a ",
                "a://",
                "  \n",
            ],
        ],
        [("Baba ", ""), ("a|b\n-|-\n", ""), ("", "\n\n[a]: b"), ("---\ntitle: ", "\n---\n")],
    ),
    ".json": Syntax(
        [*_MESSAGE_TOKENS, "[", "]", "0,", '"a",', '"a":', "{", '"', "[],", "\\u0041", "null,"],
        [('{"a": "Baba ', '"}'), ("[", "0]"), ("[" * 400, "0" + "]" * 400)],
    ),
    ".yaml": Syntax(
        [
            *_MESSAGE_TOKENS,
            *[
                "- 1\n",
                "- a\n",
                "a: b\n",
                "a:\n ",
                "- *a\n",
                "&a ",
                "*a ",
                "[",
                "]",
                "a,",
                "? ",
                "# ",
            ],
            *["---\n", "|\n ", '"', "'", "!", "%YAML 1.", "\\U", "F", "- ", ":", "<<: *a\n"],
        ],
        [("", ""), ("a: Baba ", ""), ('a: "Baba ', '"'), ("- &a [b]\n", ""), ("a: |\n b", "")],
    ),
    ".po": Syntax(
        [*_MESSAGE_TOKENS, '"\n"', "#: a\n", "#, fuzzy\n", '#~ msgid "a"\n', "_", "\\", '\\"', "#"],
        [('msgid "Baba ', '"\nmsgstr ""\n'), ("", 'msgid "Baba"\nmsgstr ""\n')],
    ),
    ".properties": Syntax(
        [*_MESSAGE_TOKENS, "\\", "\\\n", "=", ":", "#", "a=b\n", "\\u00e9", "'", "{0}"],
        [("", ""), ("a = Baba ", "\n")],
    ),
    ".strings": Syntax(
        [*_MESSAGE_TOKENS, "\\", '"', '"a"="b";', "/*", "*/", "//", "=", ";", "\\U00e9"],
        [("", '"a" = "Baba";'), ('"a" = "Baba ', '";')],
    ),
    ".xlf": Syntax(
        [*_MESSAGE_TOKENS, "<g>x</g>", '<bx id="1"/>', '<ex id="1"/>', "<ph>a</ph>", "&amp;"],
        [(f"{_UNIT}<source>Baba ", "</source></trans-unit></file></xliff>")],
    ),
    ".arb": Syntax([*_MESSAGE_TOKENS, '","@a":"', '","@@b":"'], [('{"a": "Baba ', '"}')]),
    ".xcstrings": Syntax(
        [*_MESSAGE_TOKENS, '":{},"', '":{"localizations":{"en":{"stringUnit":0}}},"'],
        [('{"strings": {"Baba ', '": {}}}')],
    ),
    "<resources>": Syntax(
        [
            *_MESSAGE_TOKENS,
            "<b>x</b>",
            "<g>%d</g>",
            '"',
            "\\",
            "@",
            "&e;",
            "&amp;",
            "<![CDATA[a]]>",
        ],
        [('<resources><string name="a">Baba ', "</string></resources>")],
    ),
    ".srt": Syntax([*_CUE_TOKENS, f"\n\n2\n{TIMING}Baba"], [(f"1\n{TIMING}Baba", "dibo\n")]),
    ".vtt": Syntax(
        [*_CUE_TOKENS, "<v A>", "&", f"\n\n{TIMING.replace(',', '.')}Baba"],
        [(f"WEBVTT\n\n{TIMING.replace(',', '.')}Baba", "dibo\n")],
    ),
}
