"""What a formula does with the texts that it reads."""

from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.formats.office.sheet_formulas import TextUse, parse_formula

PIECES = [
    *"()\"',!:[]{}&=<>$#@ 1é",
    "A1",
    "A",
    "LEN(",
    "COUNTIF(",
    "VLOOKUP(",
    "UNIQUE(",
    "XLOOKUP(",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_formula_hides_a_later_argument_or_fails(nonsense):
    readings = parse_formula(f"LEN(Z9)+{nonsense}").effects(TextUse.COMPARED).readings
    assert ("Z9", TextUse.INSPECTED, "all") in readings
