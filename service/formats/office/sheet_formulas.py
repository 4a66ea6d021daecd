"""Works out what an Excel formula does with the texts of the cells that it refers to.

A function that is not listed here is taken to depend on every letter of its arguments.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Flag, IntEnum, auto
from functools import cached_property
from typing import NamedTuple

from dragoman.service.formats.office.sheet_areas import ANYWHERE, REFERENCE, Extent


class TextUse(Flag):
    """How a result depends on a cell's text."""

    NONE = 0  # It ignores the text, or only shows it.
    MATCHED = auto()  # On whether it matches a string or pattern that the formula has.
    COMPARED = auto()  # On whether it equals other cells' texts.
    CRITERION = auto()  # Likewise, and its wildcards and operator count.
    CONVERTED = auto()  # On the number, date or truth value that it may read as.
    INSPECTED = auto()  # In any other way, as on its length, a part of it or its order.


class TextOrigin(IntEnum):
    """Where a value's text may come from. Of several, the highest counts."""

    NO_TEXT = 0
    LITERAL = 1
    CELLS = 2
    COMPUTED = 3  # So it need not be any cell's text, and no translation keeps up with it.


class Reading(NamedTuple):
    """A formula's use of the texts in some cells."""

    reference: str
    use: TextUse
    extent: Extent


@dataclass
class FormulaEffects:
    readings: list[Reading] = field(default_factory=list)
    criteria: list[str] = field(default_factory=list)  # Strings that may have wildcards.


def _rows(table: dict[str, str]) -> dict[str, str]:
    return {name: roles for roles, names in table.items() for name in names.split()}


# A role for each argument; the last two take turns for any further ones.
#   .  Its text is ignored.           =  It may become the result.
#   !  It is inspected.               &  The result is made from it.
#   n  It is converted to a number, a date or a truth value, if it reads as one.
#   r  It is searched,                c  for the criterion, which is the next or the previous.
ROLES = _rows(
    {
        "..": """
            AND AVERAGE AVERAGEA COLUMN COLUMNS CORREL COUNT COUNTA COUNTBLANK FALSE INTERCEPT
            ISBLANK ISERR ISERROR ISFORMULA ISLOGICAL ISNA ISNONTEXT ISNUMBER ISTEXT MAX MEDIAN MIN
            MODE N NA NOW OR PRODUCT RAND ROW ROWS SLOPE STDEV STDEV.P STDEV.S STDEVP SUM SUMPRODUCT
            SUMSQ TODAY TRUE VAR VAR.P VAR.S XOR
            """,
        "nn": """
            + ABS CEILING CEILING.MATH DATE DAY DAYS EDATE EOMONTH EXP FLOOR FLOOR.MATH FV HOUR INT
            ISEVEN ISODD LN LOG LOG10 MINUTE MOD MONTH MROUND NETWORKDAYS NOT PMT POWER PV
            RANDBETWEEN ROUND ROUNDDOWN ROUNDUP SECOND SIGN SQRT TIME TRUNC WEEKDAY WEEKNUM WORKDAY
            XIRR XNPV YEAR
            """,
        ".n": """
            IRR LARGE PERCENTILE PERCENTILE.EXC PERCENTILE.INC QUARTILE QUARTILE.EXC QUARTILE.INC
            SMALL
            """,
        "n..": "FORECAST NPV RANK RANK.AVG RANK.EQ SUBTOTAL",
        "nn..": "AGGREGATE",
        "==": "( ANCHORARRAY HSTACK IFERROR IFNA SINGLE T TRANSPOSE VSTACK",
        "n==": "CHOOSE IF",
        "n=": "IFS",
        "=nn": "CHOOSECOLS CHOOSEROWS DROP INDEX OFFSET TAKE",
        "=n=": "FILTER",
        "!=": "HYPERLINK",
        "&&": "& CONCAT CONCATENATE LOWER PROPER REPT TEXTJOIN TRIM UPPER",
        "rc": "COUNTIF COUNTIFS",
        "rc..": "AVERAGEIF SUMIF",
        ".rc": "AVERAGEIFS MAXIFS MINIFS SUMIFS",
        "cr..": "MATCH XMATCH",
        "cr==..": "XLOOKUP",
        "cr...": "HLOOKUP VLOOKUP",
        "!!": "CODE DATEVALUE EXACT FIND LEN NUMBERVALUE SEARCH TIMEVALUE UNICODE VALUE",
    }
)
TABLE_EDGES: dict[str, Extent] = {"VLOOKUP": "first column", "HLOOKUP": "first row"}
# The argument that says whether a lookup is exact, and whether it is without that argument.
MODES = {
    **dict.fromkeys(TABLE_EDGES, (3, False)),
    "MATCH": (2, False),
    "XMATCH": (2, True),
    "XLOOKUP": (4, True),
}
_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"]|"")*+"?)|(?P<call>[\w.]{0,255}+\(|\{)|(?P<close>[)}])|(?P<comma>[,;])"""
    rf"|(?P<reference>{REFERENCE})|(?P<value>\d[\w.]*+|#[\w/]*+[!?]?)|(?P<operator><>|[<>]=|\S)"
)
_ORDERING = re.compile(r"(?s)(?:>|<(?!>)).*[^\W\d]")
# The operators from the loosest to the tightest, by the names that their expressions get.
_OPERATORS = {
    "<": {"<", ">", "<=", ">="},
    "=": {"=", "<>"},
    "&": {"&"},
    "+": {*"+-*/^%"},
    ":": {":"},
}


def is_ordering(criterion: str) -> bool:
    """Tells whether it selects texts by their order, as ">m" does."""
    return _ORDERING.match(criterion) is not None


@dataclass
class Expression:
    name: str  # A function's or an operator's, or "string", "reference" or "value".
    arguments: list["Expression"] = field(default_factory=list)
    text: str = ""

    @property
    def roles(self) -> str:
        listed, count = ROLES.get(self.name, "!!"), len(self.arguments)
        return (listed + listed[-2:] * count)[:count]

    @cached_property
    def origin(self) -> TextOrigin:
        if self.name == "string":
            if is_ordering(self.text):
                return TextOrigin.COMPUTED
            return TextOrigin.LITERAL if self.text else TextOrigin.NO_TEXT
        if self.name in ("reference", "INDIRECT", "UNIQUE", ":", *TABLE_EDGES):
            return TextOrigin.CELLS
        if self.name in ("value", "=", "<"):
            return TextOrigin.NO_TEXT
        if self.name not in ROLES or "&" in self.roles:
            return TextOrigin.COMPUTED
        passed = (one for one, role in zip(self.arguments, self.roles, strict=True) if role == "=")
        return max((one.origin for one in passed), default=TextOrigin.NO_TEXT)

    @property
    def is_zero(self) -> bool:
        """Whether it is 0 or FALSE. An argument that is left empty counts too."""
        return (self.name == "value" and self.text in ("", "0", "FALSE")) or self.name == "FALSE"

    def effects(self, use: TextUse, extent: Extent = "all") -> FormulaEffects:
        """Returns what it reads, if its own result is put to that use."""
        effects = FormulaEffects()
        _visit(self, use, effects, extent)
        return effects


def parse_formula(formula: str) -> Expression:
    """Makes what it can of any text, as Excel has judged it already."""
    return _group("(", _TOKEN.finditer(formula))


def _group(name: str, tokens: Iterator[re.Match[str]]) -> Expression:
    """Reads a function's arguments, up to its closing bracket."""
    arguments: list[list[Expression | str]] = [[]]
    for token in tokens:
        kind, text = token.lastgroup, token[0]
        if kind == "close":
            break
        if kind == "comma":
            arguments.append([])
        elif kind == "call":
            called = re.sub(r"^(?:_XL\w\w\.)+", "", text[:-1].upper())
            arguments[-1].append(_group(called or "(", tokens))
        elif kind == "string":
            arguments[-1].append(Expression(kind, text=text[1:-1].replace('""', '"')))
        elif kind == "value" or text in ("TRUE", "FALSE"):
            arguments[-1].append(Expression("value", text=text))
        elif kind == "reference":
            arguments[-1].append(Expression(kind, text=text))
        elif text != "+" or arguments[-1]:  # A leading plus leaves a text as it is.
            arguments[-1].append(text)
    parsed = [*map(_combined, arguments)]
    return parsed[0] if name == "(" and len(parsed) == 1 else _simplified(Expression(name, parsed))


def _combined(items: list[Expression | str]) -> Expression:
    for name, signs in _OPERATORS.items():
        parts: list[list[Expression | str]] = [[]]
        for item in items:
            if isinstance(item, str) and item in signs:
                parts.append([])
            else:
                parts[-1].append(item)
        if len(parts) > 1:
            return _simplified(Expression(name, [*map(_combined, parts)]))
    operands = [item for item in items if isinstance(item, Expression)]
    return operands[0] if len(operands) == 1 else Expression("(" if operands else "value", operands)


def _simplified(expression: Expression) -> Expression:
    """Rewrites two common tests that depend on far less of a text than their functions do."""
    match expression:
        case Expression("=" | "<", [Expression("LEN", [text]), number]) if number.is_zero:
            return Expression("ISBLANK", [text])
        case Expression(
            "ISNUMBER" | "ISERROR" | "ISERR",
            [Expression("SEARCH", [Expression("string", text=part), text])],
        ):
            return Expression("COUNTIF", [text, Expression("string", text=f"*{part}*")])
    return expression


def _visit(node: Expression, use: TextUse, effects: FormulaEffects, extent: Extent = "all") -> None:
    if node.name == "string" and TextUse.CRITERION in use:
        effects.criteria.append(node.text)
    elif node.name in ("reference", "INDIRECT") and use:
        effects.readings.append(Reading(node.text or ANYWHERE, use, extent))
    for argument, own_use, own_extent in _uses_of_arguments(node, use):
        _visit(argument, own_use, effects, own_extent)


def _uses_of_arguments(
    node: Expression, use: TextUse
) -> Iterator[tuple[Expression, TextUse, Extent]]:
    arguments = node.arguments
    if node.name in ("=", "<"):
        for index, argument in enumerate(arguments):
            other = arguments[index - 1]
            yield argument, _when_compared_with(other, is_exact=node.name == "="), "all"
        return
    if node.name == "UNIQUE":
        yield arguments[0], use | _when_compared_with(arguments[0], is_exact=True), "all"
        return
    roles = "=" * len(arguments) if node.name == ":" else node.roles
    passed: Extent = "sheet" if node.name in (":", "OFFSET") else "all"
    place, by_default = MODES.get(node.name, (len(arguments), True))
    is_exact = arguments[place].is_zero if place < len(arguments) else by_default
    to_criterion = -1 if roles.startswith("c") else 1
    for index, (argument, role) in enumerate(zip(arguments, roles, strict=True)):
        if role == "r" and 0 <= index + to_criterion < len(arguments):
            searched = _when_compared_with(arguments[index + to_criterion], is_exact)
            if to_criterion == 1:  # COUNTIF and its kin take a text for the number that it spells.
                searched |= TextUse.CONVERTED
            yield argument, searched, TABLE_EDGES.get(node.name, "all")
            if node.name in TABLE_EDGES and use and argument.name == "reference":
                yield argument, use, "all"
            elif node.name in TABLE_EDGES and use:  # One visit, or nested tables would double them.
                yield Expression("INDIRECT"), use, "all"
        elif role == "c" and 0 <= index - to_criterion < len(arguments):
            own = _when_compared_with(arguments[index - to_criterion], is_exact)
            yield argument, own | TextUse.CRITERION | TextUse.CONVERTED, "all"
        elif role == "n":
            yield argument, TextUse.CONVERTED, "all"
        elif role == "=":
            yield argument, use, passed
        else:
            is_inspected = role == "!" or (role == "&" and use)
            yield argument, TextUse.INSPECTED if is_inspected else TextUse.NONE, "all"


def _when_compared_with(other: Expression, is_exact: bool) -> TextUse:
    if other.origin is TextOrigin.NO_TEXT:
        return TextUse.NONE
    if other.origin is TextOrigin.COMPUTED or not is_exact:
        return TextUse.INSPECTED
    return TextUse.MATCHED if other.origin is TextOrigin.LITERAL else TextUse.COMPARED
