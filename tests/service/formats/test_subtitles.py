"""SubRip and WebVTT: sentences across cues, and what stays around them."""

import pytest

from dragoman.service.formats.format import File, Source
from dragoman.service.formats.table import source_of
from tests.support.formats import convert, parse, shout, shouted

SUBTITLES = """\
7
00:00:01,000 --> 00:00:02,000 X1:5
<i>we went to the</i>

8
00:00:02,100 --> 00:00:04,000
old house
by the sea.

9
00:00:05,000 --> 00:00:06,000
- who?
- me.
"""


def test_a_sentence_across_cues_is_translated_whole_and_shared_out():
    asked = []
    result = shouted("film.srt", SUBTITLES, asked=asked)
    assert asked == ["we went to the old house by the sea.", "who?", "me."]
    assert result == SUBTITLES.upper().replace("I>", "i>")


def test_vtt_keeps_notes_names_and_settings():
    shape = "WEBVTT\n\nNOTE a note\n\nintro\n00:01.000 --> 00:02.000 line:0\n<v Anna>{}\n"
    assert shouted("film.vtt", shape.format("hello.")) == shape.format("HELLO.")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(encoding, line_end):
    text = SUBTITLES.replace("old house", "café’s “old” house")
    saved = text.replace("\n", line_end).encode(encoding)
    assert shouted("FILM.SRT", saved) == shouted("film.srt", text).replace("\n", line_end)


def test_a_cue_is_known_by_its_own_number():
    text = "".join(f"{number}\n00:00:01,000 --> 00:00:02,000\nBaba.\n\n" for number in (7, 9))
    assert [passage.where for passage in parse(Source(".srt", text)).passages] == ["cue 7", "cue 9"]


def test_a_line_that_a_cue_repeats_is_kept():
    cue = "1\n00:00:01,000 --> 00:00:02,000\n{0}\n{0}\n"
    assert convert(Source(".srt", cue.format("No!")), shout).content.decode() == cue.format("NO!")


@pytest.mark.parametrize("arrow", [" -> ", " – ", " ", "--->", " --&gt; ", " - - > "])
@pytest.mark.parametrize(
    ("name", "head", "comma"), [("a.srt", "", ","), ("a.vtt", "WEBVTT\n\n", ".")]
)
def test_a_damaged_timing_line_stays_and_is_warned_of(arrow, name, head, comma):
    cues = f"1\n00:00:01,000 --> 00:00:03,000\nours.\n\n2\n00:00:04,000{arrow}00:00:06,000\nours.\n"
    text = head + cues.replace(",", comma)
    written = convert(source_of(File(name, text.encode())), shout)
    assert written.content.decode() == text.replace("ours", "OURS")
    assert [(one.code, one.where) for one in written.warnings] == [("markup_misplaced", "cue 2")]


@pytest.mark.parametrize(
    ("speech", "sentences"),
    [(r"we must\Ngo now", ["we must go now"]), (r"- go\N- no", ["go", "no"])],
)
def test_a_hard_break_in_a_cue_is_a_line_break(speech, sentences):
    text, asked = f"1\n00:00:01,000 --> 00:00:03,000\n{speech}\n", []
    assert shouted("a.srt", text, asked=asked) == text.upper()
    assert asked == sentences
