"""A parser's function calls grow in proportion to its input.

What happens within one call, as in a regular expression, is timed by `benchmarks.parsers`.
"""

import sys

import pytest

from tests.support.growth import GROWTH, KINDS, growing_documents, process

pytestmark = pytest.mark.slow

CHARACTERS = 200
MOST_GROWTH = 15  # Counts have no noise, so this can be close to the input's.


def calls_for(source):
    calls = 0

    def count(_frame, event, _argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    sys.setprofile(count)
    try:
        process(source)
    finally:
        sys.setprofile(None)
    return calls


def growth_of(document):
    small, large = document.of_size(CHARACTERS), document.of_size(GROWTH * CHARACTERS)
    process(small)  # What is loaded once would hide the growth.
    return calls_for(large) / calls_for(small)


@pytest.mark.parametrize("kind", KINDS)
def test_ten_times_the_input_takes_about_ten_times_the_calls(kind):
    growths = {document.name: growth_of(document) for document in growing_documents(kind)}
    assert {name: growth for name, growth in growths.items() if growth > MOST_GROWTH} == {}
