"""What a release offered stays. Each file here is one release's, and is never edited."""

from pathlib import Path

import pytest

from tests.released.surface import surface

RELEASES = sorted(Path(__file__).parent.glob("*.txt"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nothing_that_was_released_has_gone_or_changed(server, release):
    assert sorted(set(release.read_text().splitlines()) - surface(server)) == []
