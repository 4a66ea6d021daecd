"""Rectangles of cells."""

from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.formats.office.sheet_areas import Area, AreaIndex

SPANS = st.lists(st.integers(1, 9), min_size=2, max_size=2).map(sorted)
AREAS = st.builds(
    lambda s, rows, columns: Area(s, *rows, *columns), st.sampled_from("ab"), SPANS, SPANS
)


@given(st.lists(AREAS, max_size=6), AREAS)
def test_areas_overlap_if_they_share_a_cell(areas, asked):
    def cells(area):
        rows, columns = range(area.top, area.bottom + 1), range(area.left, area.right + 1)
        return {(area.sheet, row, column) for row in rows for column in columns}

    assert AreaIndex(areas).overlaps(asked) == any(cells(one) & cells(asked) for one in areas)
