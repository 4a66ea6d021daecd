"""How `dragoman eval` reads its files, and what it makes of a system's translations."""

import pytest

from dragoman.service.cli.scorecard import (
    AlignedTexts,
    SystemOutput,
    as_text,
    build_scorecard,
    read_aligned,
)
from dragoman.service.library import TranslationError
from dragoman.service.schema.results import Notice, Translation
from tests.support.checkpoints import sentences
from tests.support.sacrebleu import write_lines

SOURCES = sentences(40, seed=3)
LINES = ["Grüße aus Köln.", "", "Eins\u2028zwei\x85drei\x0cvier\u2029fünf.", "Schluß."]


def test_warnings_are_counted_by_line_and_the_worst_lines_stay_text():
    def translation(text, codes=""):
        warnings = [Notice(code=code, message="") for code in codes.split()]
        return Translation.model_construct(text=text, warnings=warnings)

    sources = ["One.", "", "Two \x1b[2J[bold]\x9b\u202e.", "Three.", "Four."]
    translations = {
        0: translation("Eins.", "a a b"),
        2: translation("xx", "a"),
        3: translation("Drei"),
        4: translation("Vier."),
    }
    output = SystemOutput("mine", ["t5"], translations, output_tokens=8, seconds=2)
    texts = AlignedTexts(sources, [["Eins.", "", "Zwei\u00a0!", "Drei.", ""]], [])
    card = build_scorecard([output], texts, "de", worst=2)
    [system] = card.systems
    assert (system.warned_share, system.warnings) == (0.5, {"a": 0.5, "b": 0.25})
    assert (system.lines_per_second, system.output_tokens_per_second) == (2, 4)
    assert [poor.line for poor in system.worst] == [3, 4]
    assert as_text(card).splitlines()[1:5] == [
        "  Line 3: chrF 0.0, a",
        "    source       Two \\x1b[2J[bold]\\x9b\\u202e.",
        "    reference    Zwei\u00a0!",
        "    translation  xx",
    ]
    assert "\n  a  50.0%\n  b  25.0%\n" in as_text(card)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_however_a_file_is_saved_its_lines_keep_their_places(tmp_path, encoding, line_end):
    source = write_lines(tmp_path / "source", ["One.", "", "Three.", "Four."])
    for final_ends in range(4):
        content = line_end.join(LINES) + line_end * final_ends
        (tmp_path / "reference").write_bytes(content.encode(encoding))
        found = read_aligned(source, [tmp_path / "reference"])
        assert found == (["One.", "", "Three.", "Four."], [LINES], [])


def test_accents_saved_apart_and_marks_of_joined_files_make_no_difference(tmp_path):
    file = write_lines(tmp_path / "text", ["Zwo\u0308lf.", "\ufeffDrei."])
    assert read_aligned(file, [file]).references == [["Zwölf.", "Drei."]]


def test_files_beyond_the_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("dragoman.service.cli.scorecard.MAX_LINES", 40)
    monkeypatch.setattr("dragoman.service.cli.scorecard.MAX_MEGABYTES", 1)
    full = write_lines(tmp_path / "full", [*SOURCES, "", ""])
    assert read_aligned(full, [full]).sources == SOURCES
    for lines, limit in (([*SOURCES, "More."], "40 lines"), (["a" * 10**6], "1 MB")):
        with pytest.raises(TranslationError, match=f"has over {limit}"):
            read_aligned(full, [write_lines(tmp_path / "over", lines)])
