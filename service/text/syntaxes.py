"""Finds what no model may change: placeholders, addresses, code and ICU's choices.

All but the choices are rows of one table, and each passage says which rows apply.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, TypeAlias

import regex

Syntaxes: TypeAlias = frozenset[str]  # By their names.


class Syntax(NamedTuple):
    """One way of writing a placeholder, an address or a piece of code."""

    name: str
    example: str
    pattern: str  # For the `regex` module. Where two match at one place, the earlier row wins.
    # Something that each match has in its first word, and that is cheap to find, for `re`.
    hint: str
    in_prose: bool = True  # Or it applies only to messages, being ordinary text elsewhere.
    is_placeholder: bool = False  # A program fills it in, so every translation must have it.
    context: str = ""  # What must stand before the example, if anything.


# Balanced to a fixed depth: a recursive pattern takes quadratic time on braces that never close.
_BRACES = r"\{(?:[^{}]++|" * 16 + r"\{[^{}]*+\}" + r")*+\}" * 16
_PRINTF = (
    r"%(?:\(\w+\)|<\w+>|\d+\$)?[-+#0']*(?:\d+|\*(?:\d+\$)?)?(?:\.(?:\d+|\*(?:\d+\$)?))?"
    r"(?:hh|ll|I32|I64|[hlLqzjt])?"
)
# What java.util.Formatter, and so Android, has beyond C. Numbers take more flags than the rest.
_NUMBER = r"[-#+0,(<]*+\d*+(?:\.\d+)?[doxXeEfgGaA]"
_SPACED_NUMBER = r"[-#+0,(< ]*+\d*+(?:\.\d+)?[doxXeEfgGaA]"
_OTHER = r"[-#<]*+\d*+(?:\.\d+)?[bBhHsScC]"
_TIME = r"[-<]*+\d*+[tT][HIMSLNZQBACYRTDFklpzsbhayjmderc]"
_JAVA = "|".join(
    [
        rf"%\d+\$(?:{_SPACED_NUMBER}|{_TIME}|{_OTHER})",
        # Without a position it could be prose: "5%,down", "%(name)", "%<b>" or a URL's "%2C".
        r"(?<!\d)%(?!\([A-Za-z_]\w+\)|<\w+(?:/?>| [\w-]+=)|[\dA-F][A-C])"
        # A word may follow only what cannot be its own start, as in "%,dkm" but not "%Total".
        rf"(?:(?=[^A-Za-z])(?:{_NUMBER}|{_TIME}|{_OTHER})|{_TIME}(?<=[A-Z])"
        rf"|(?:{_NUMBER}|{_TIME}|{_OTHER})(?![A-Za-z\d]))",
        # A space is a flag too, but not in "100% done", "{n} % d'eau", "% a day" or "in % (d)".
        r"(?<![\d}]\s?|%[\d$.,]{0,9}\w\s?)%(?!,? [aAeEo]| \(\w\))"
        rf"{_SPACED_NUMBER}(?![\w'’-])",
    ]
)
# An address ends before the punctuation that follows it, but keeps its own balanced brackets.
_TAIL = r"""(?:\([^\s()]*\)|\[[\w:-]*\]|[^\s<>"“”()\[\]`\p{Co}，。])*(?<![.,;:!?'’*])"""
_CODE = r"\p{Latin}0-9_"  # Chinese and Japanese words may touch a piece of code.
_QUOTED = rf"""(?:"[^"\n]{{0,200}}+"|'[^'\n]{{0,200}}+')(?![{_CODE}])"""
_VALUE = rf"(?:[{_CODE}][{_CODE}+-]*+(?:[.,][{_CODE}]++)*+|<[^<>\n]{{1,80}}+>|{_QUOTED})"
_NAME = rf"[A-Za-z_][{_CODE}]{{0,80}}+(?:\.[{_CODE}]{{1,80}}+){{0,9}}+"
# Only what cannot be a citation or an ending, as in "Paris[1]" and "file[s]".
_INDEX = (
    r"\[(?:-\d|[jk]|[ijk] ?[-+] ?\w{1,20}|index|idx|key|row|str|int|float|bool"
    rf"|\w{{0,40}}_\w{{0,40}}|0?:-?\d{{0,9}}|\d{{1,9}}:|{_QUOTED})\]"
)
# After a word, [i] and [0] are notes and [] is a dropped ending, so they need a name such as these.
_CODE_NAME = (
    r"(?:[a-z]|\w{0,40}(?:_|[a-z][A-Z])\w{0,40}"
    r"|(?i:argv|args|arr|array|buf|items|values|string|int|integer|char|byte|float|double))"
)
_EXTENSIONS = (
    "com|org|net|io|dev|edu|gov|txt|md|rst|py|js|ts|json|ya?ml|toml|ini|cfg|conf|html?|css|xml|csv"
    "|pdf|png|jpe?g|svg|zip|gz|exe|sh|log"
)
# A date's pattern is a run of fields, some of which could be no words of a sentence.
_LONG_FIELD = "yyyy|YYYY|MMMM?|EEEE?|LLLL?|dddd?"
# The fields "a" and "do" are also English words, so no other word may follow them.
_FIELD = rf"(?:{_LONG_FIELD}|yy?|YY|MM?|dd?|D[Do]?|HH?|hh?|mm|ss|SSS|(?:do|[aAEzZ])(?! \w\w))\b"
_THEN = r"(?:[-/.:, ]{0,2}'[^']{1,12}' ?|[-/.:, ]{1,2})"  # Words in a pattern are quoted.
_SURE = rf"(?:{_LONG_FIELD})\b|[Hh]{{1,2}}:mm|mm:ss|MM?[-/.][dDyY]|[dD]{{1,2}}[-/.]M"
_DATE = rf"\b(?=(?:{_FIELD}{_THEN}){{0,8}}(?:{_SURE})){_FIELD}(?:{_THEN}{_FIELD}){{0,9}}"

SYNTAXES = [
    Syntax("quoted brace", "'{'", r"(?<!\w)'[{}][^']{0,100}+'", "[{}]", in_prose=False),
    Syntax("braces", "{name}", rf"[$%#]?{_BRACES}", r"\{", is_placeholder=True),
    Syntax("percent name", "%price%", r"%[A-Za-z_][\p{Latin}\d_]{2,}%", "%", is_placeholder=True),
    Syntax("stringsdict", "%#@files@", r"%(?:\d+\$)?(?:#@\w+@|arg\b)", "%", is_placeholder=True),
    Syntax(
        "printf",
        "%.1Lf",
        rf"{_PRINTF}(?!E[cCxXyY]\b)[diouxXeEfFgGcsrp@]|%%",
        "%",
        is_placeholder=True,
    ),
    Syntax("Java's formatter", "%1$,.2f", _JAVA, "%", is_placeholder=True),
    Syntax("line separator", "%n", r"(?<!\d)%(?:\d+\$)?n(?![a-z])", "%"),
    Syntax("Qt's argument", "%1", r"%(?:L?\d+|Ln)(?!\w)", "%", is_placeholder=True),
    Syntax("strftime", "%-y", r"%(?:[-_0^#]|:{1,2})?\d?[EO]?[A-Za-z]", "%", in_prose=False),
    Syntax("date pattern", "MMMM d, yyyy", _DATE, _DATE, in_prose=False),
    Syntax(
        "i18next reference",
        "$t(terms of use)",
        r"\$t\((?:[^()]{1,200}|\([^()]{0,200}\)){1,9}+\)",
        r"\$",
    ),
    Syntax(
        "vue-i18n reference",
        "@:errors.tooMany",
        rf"@(?:\.\w+)?:(?:\([\w.-]+\)|{_BRACES}|[\w-]+(?:\.[\w-]+)*)",
        "@",
    ),
    Syntax(
        "dollar name", "$USER$", r"\$[A-Za-z_]\w*\$", r"\$", in_prose=False, is_placeholder=True
    ),
    Syntax("shell variable", "$HOME", r"\$\(\w+\)|\$[A-Za-z_]\w+", r"\$"),
    Syntax(
        "dollar number", "$1", r"\$[1-9](?![.,]?\d)", r"\$", in_prose=False, is_placeholder=True
    ),
    Syntax("caret number", "^1", r"\^[1-9](?!\d)", r"\^", in_prose=False),
    Syntax("role", ":func:`open`", r"(?<!\w):[a-z][\w:.-]{0,30}:`[^`\n]{1,200}`", r":\w"),
    Syntax(
        "emoji name",
        ":coffee:",
        r"(?<![\w:])(?::(?:[a-z][a-z0-9_+-]{0,40}|[+-]1):)++(?!\w)",
        r":[\w+-]",
    ),
    Syntax(
        "colon name",
        ":attribute",
        r"(?<![\w:]):[A-Za-z_]\w+",
        r":\w",
        in_prose=False,
        is_placeholder=True,
    ),
    Syntax(
        "message colour code",
        "§6",
        r"(?:[§&]#[\da-fA-F]{6}|§[\da-fk-orxA-FK-OR])++"
        r"|(?<![\w&])(?:&[\da-fk-or])++(?=[\p{Lu}%{\[])|&r(?!\w)",
        "[§&]",
        in_prose=False,
    ),
    Syntax("colour code", "§c", r"(?:§[a-fk-or]|§\d(?=§|\p{Lu}\p{L}))++", "§"),
    Syntax("terminal colour code", "\x1b[31m", r"(?:\x1b\[[\d;:?]{0,40}[A-Za-z])++", "\x1b"),
    Syntax("backticks", "`make test`", r"``[^`\n]{1,200}``|`[^`\n]{1,200}`", "`"),
    Syntax(
        "code element",
        "[code]make test[/code]",
        r"<(?P<tag>code|kbd|tt)>[^<\n]{1,200}</(?P=tag)>"
        r"|\[(?P<code>code|img|url)\][^\[\n]{1,200}\[/(?P=code)\]",
        r"[<\[]",
    ),
    Syntax(
        "tag", "<color=red>", r"</?[\w:-]+(?:=[^<>]{1,200}|\s[^<>]{0,200}=[^<>]{0,200})?\s?/?>", "<"
    ),
    Syntax("Weblate's placeable", "[X12X]", r"\[X\d{1,9}X\]|@@PH\d{1,9}@@", r"[\[@]"),
    Syntax("bracket tag", "[size=12]", r"\[(?:/\w+|[bius]|\w+(?: \w+)?=[^\[\]\n]{1,200})\]", r"\["),
    Syntax("entity or escape", "&nbsp;", r"&#?\w+;|\\[ntr]|(?<![A-Z]{2})\\N", r"[&\\]"),
    Syntax(
        "escaped mark",
        "\\'",
        r"""(?<!\w)["'`]\\\S?["'](?!\w)|(?<![\w\\])(?:\\[\\'"\d]){1,9}+(?![\w\\])|\\["]""",
        r"\\",
    ),
    Syntax(
        "web address",
        "https://example.org/a",
        rf"\b(?:[a-z][a-z0-9+]{{1,15}}://|www\.|mailto:){_TAIL}",
        r"/|[.:]\w",
    ),
    Syntax("mail address", "me@example.org", r"(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+", "@"),
    Syntax("handle or hashtag", "@maria", r"(?<![\w&])[@#]\p{L}\w*(?:[.@-]\w+)*", "[@#]"),
    Syntax(
        "path",
        "/etc/hosts",
        rf"(?<![\w/])(?:~|\.{{0,2}})/[\w.]{_TAIL}|\b[A-Za-z]:\\{_TAIL}",
        r"[/\\]",
    ),
    Syntax(
        "file or host name",
        "guide.md",
        rf"(?<![\w./-])(?=[\w./-]{{1,200}}+(?![\w./-]))[\w./-]+\.(?:{_EXTENSIONS})\b(?:/{_TAIL})?",
        r"\.\w",
    ),
    Syntax(
        "class name",
        "com.example.MainActivity",
        r"(?<![\w.])(?:[a-z][a-z\d_]{1,40}+\.){2,20}+[A-Z][\w$]++(?:\.[A-Z][\w$]++){0,9}+",
        r"\.\w",
    ),
    # Before "am" or "pm" it is a time. In German, "am" is a word, and another follows it.
    Syntax(
        "version",
        "2.10.1",
        r"(?!\d\d?\.\d\d\.\d\d ?(?i:p\.?m\b|a\.m\b|am(?! ?\w)))"  # Neither a time
        r"(?!\d{1,3}(?:\.\d{3}){2,6},\d\d?(?!\.?\d))"  # nor an amount, as 2.364.749,99 is.
        r"\bv?\d++(?:\.\d++){2,}",
        r"\.\w",
    ),
    Syntax(
        "choice of arguments",
        "[(on|off):]level",
        r"(?<![\w\[])\[?(?:\(|(?<!\[)\[)[\w-]++(?:\|[\w-]++)++[)\]][\w:=|\[\]-]*(?<!:)",
        r"\|",
    ),
    Syntax(
        "flag",
        "--color=always",
        rf"(?<![{_CODE}-])(?:--|-(?=[{_CODE}-]++=))\p{{Latin}}[{_CODE}-]*+(?:={_VALUE})*+",
        r"--|\w=",
    ),
    Syntax("quoted setting", 'sep=","', rf"(?<![{_CODE}.-])[{_CODE}.-]{{1,80}}+={_QUOTED}", r"\w="),
    Syntax(
        "subscript",
        "items[index]",
        rf"(?<![{_CODE}.])(?:{_NAME}{_INDEX}|(?={_CODE_NAME}\[){_NAME}\[[i0]?\])"
        rf"(?:\[[{_CODE}\"'+:-]{{0,80}}+\]){{0,9}}+(?![{_CODE}(]|[^\[\n]{{0,200}}+\[/i\])",
        r"\[",
    ),
    # Three digits after a comma may be thousands, so of those only well-known ports count.
    Syntax(
        "list of ports",
        "80,443",
        r"(?<=\b[Pp]orts:? )\d++(?:,(?:443|445|465|587|636|993|995|\d\d|\d{4,5})\b)++(?![,.]\d)",
        r",\d",
        context="ports ",
    ),
    Syntax(
        "identifier",
        "user_id",
        r"(?<![\w.])(?=[\w.]{0,200}\w_\w|\w[\w.]{0,200}\(\))\w+(?:\.\w+)*(?:\(\))?",
        r"_|\(\)",
    ),
]
PROSE: Syntaxes = frozenset(syntax.name for syntax in SYNTAXES if syntax.in_prose)
MESSAGE: Syntaxes = frozenset(syntax.name for syntax in SYNTAXES)
PLACEHOLDERS: Syntaxes = frozenset(syntax.name for syntax in SYNTAXES if syntax.is_placeholder)


# Words of these scripts touch a piece of code with no space, so the one character that touches is
# hidden. After "/", "#" and the like they are part of the code, as in a path or a hashtag.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}]"
_AFTER_CODE = r"(?<=[A-Za-z0-9].)(?![/@#:])"  # Or "3人/月" would end in a path.
_BEFORE_CODE = rf"(?=[A-Za-z0-9]|/[a-z]++/)(?<!(?:[/\\=#@<$%_]|%\(){_UNSPACED}++)"
# A wiki's addresses end in titles, which mix scripts.
_TOUCHING = regex.compile(rf"{_UNSPACED}(?:{_AFTER_CODE}|{_BEFORE_CODE})(?<!/wiki/\S{{0,100}})")
_WORD_START = regex.compile(r"(?r)\S*")
_WORD_END = re.compile(r"\s|\Z")
# Placeholders that are filled in by position, tags and colour codes must also keep their order.
ORDERED = regex.compile(r"§|%(?!\d+\$|\(\w+\)|%|\{|<\w+>|\w{3,}%)|\{(?::[^{}]*)?\}|</?\w")
# Java's "%<tm" takes the argument of the placeholder before it.
RELATIVE = regex.compile(r"%(?:\d+\$)?[-#+ 0,(]*<(?!\w+>)")
# An "account", a "country" and an "enum" are no numbers.
_COUNT_NAME = r"(?:n|\w*(?:(?<!ac)count(?!r|y)|(?<!\be)num|total|amount)\w*)"
COUNTING = regex.compile(
    r"(?i)%[-+ ,(<'\d$.l]*[diuf]|%arg|#|%\(\w+\)d"
    rf"|[$%#]?\{{+\s*{_COUNT_NAME}\b[^{{}}]*\}}+"
    rf"|%[(<]{_COUNT_NAME}[)>]s|%{_COUNT_NAME}%|:{_COUNT_NAME}|\${_COUNT_NAME}\$"
)

_CHOICE = regex.compile(r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,")
_BRACE = regex.compile(r"[{}]")
MAX_CHOICE_CHARACTERS = 4000


@cache
def _compiled(syntaxes: Syntaxes) -> tuple[re.Pattern[str], regex.Pattern[str]]:
    """Compiles the syntaxes' cheap hints, and the slow patterns for words that have a hint."""
    rows = [syntax for syntax in SYNTAXES if syntax.name in syntaxes]
    hints = "|".join(dict.fromkeys(row.hint for row in rows))
    # \K starts the match.
    return re.compile(hints), regex.compile(rf"\S*?\K(?:{'|'.join(row.pattern for row in rows)})")


def find_patterns(text: str, syntaxes: Syntaxes = PROSE) -> Iterator[tuple[int, int]]:
    """Yields, in order, the span of each placeholder, address or piece of code."""
    position, (hints, in_word) = 0, _compiled(syntaxes)
    if not text.isascii() and hints.search(text):
        text = _TOUCHING.sub("，", text)
    while hint := hints.search(text, position):
        word = _WORD_START.match(text, position, hint.start())
        if found := in_word.match(text, word.start() if word else position):
            yield found.span()
            position = found.end()
        else:
            position = next(_WORD_END.finditer(text, hint.end())).start()


def hide_patterns(text: str, syntaxes: Syntaxes = PROSE) -> str:
    """Overwrites each of those spans with a word of the same length."""
    parts, position = [], 0
    for start, end in find_patterns(text, syntaxes):
        parts += [text[position:start], _word(end - start)]
        position = end
    return "".join([*parts, text[position:]])


def hide_choices(text: str) -> Iterator[str]:
    """Overwrites each ICU plural and select with a word of the same length.

    They may hold whole sentences and line breaks. The result comes in parts, each of which is
    little work.
    """
    position = 0
    while position < len(text):
        choice = _CHOICE.search(text, position, position + 2 * MAX_CHOICE_CHARACTERS)
        if choice is None:
            yield text[position : position + MAX_CHOICE_CHARACTERS]
            position += MAX_CHOICE_CHARACTERS
            continue
        start = choice.start()
        window = text[start : start + MAX_CHOICE_CHARACTERS]
        spans = branches(window)
        # One that never closes is passed over whole, or a text of openings would take for ever.
        length = window.index("}", spans[-1][1] + 1) + 1 if spans else len(window)
        yield text[position:start] + (_word(length) if spans else window)
        position = start + length


def has_choice(text: str) -> bool:
    return _CHOICE.search(text) is not None


def branches(text: str) -> list[tuple[int, int]]:
    """Returns the spans of the messages in the ICU choice that `text` starts with, if any."""
    found, depth, start = [], 0, 0
    for brace in _BRACE.finditer(text) if _CHOICE.match(text) else ():
        depth += 1 if brace[0] == "{" else -1
        if (brace[0], depth) == ("{", 2):
            start = brace.end()
        elif (brace[0], depth) == ("}", 1):
            found.append((start, brace.start()))
        elif depth == 0:
            return found
    return []


def _word(length: int) -> str:
    return "X".ljust(length, "x")
