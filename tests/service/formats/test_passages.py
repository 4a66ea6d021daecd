"""Which of a file's text the model is given, and how it is written back."""

import json

import polib
import pytest

from dragoman.service.formats.format import File
from dragoman.service.formats.table import source_of
from dragoman.service.text.traced import trace
from tests.support.formats import convert, shouted


def test_settings_and_credits_stay():
    yaml = "en:\n  date:\n    order: [year, month]\n  mode: 'true'\n  a: b\n"
    assert shouted("en.yml", yaml) == yaml.replace("en:", "de:").replace("a: b", "a: B")
    [entry] = polib.pofile(shouted("a.pot", 'msgid "translator-credits"\nmsgstr ""\n'))
    assert (entry.msgstr, entry.flags) == ("", [])


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.json", '["the {name}"]', "l’{name}"),
        (
            "a.pot",
            "#, java-format\nmsgid \"the one {0} can''t use '{'\"\nmsgstr \"\"\n",
            "l''one {0} can''t use '{'\"\n",
        ),
    ],
)
def test_a_new_apostrophe_hides_no_placeholder(name, content, expected):
    written = convert(
        source_of(File(name, content.encode())), lambda text: trace(text.replace("the ", "l'"))
    )
    assert expected in written.content.decode()


def test_a_word_break_hint_cuts_no_word():
    asked = []
    result = shouted("a.html", "<p>The in<wbr>struc<wbr/>tions at a/<wbr>b.</p>", asked=asked)
    assert (asked[0][:19], result) == (
        "The instructions at",
        "<p>THE INSTRUCTIONS AT A/<wbr>B.</p>",
    )


@pytest.mark.parametrize(
    ("cues", "sentences"),
    [
        (["Thank you.\nThank you."], ["Thank you.", "Thank you."]),
        (["go\ngo", "go"], ["go", "go", "go"]),
        (["ANNA: No\nTOM: But why"], ["No", "But why"]),
        (["♪ la la ♪\n♪ lu lu ♪"], ["la la", "lu lu"]),
        (["[door closes]\nwho is it?"], ["[door closes]", "who is it?"]),
        (["One.\n\nTwo."], ["One.", "Two."]),
        (["Ask Mr.\nSmith now."], ["Ask Mr. Smith now."]),
        (
            ["There is a...", "...big tree", "All is quiet."],
            ["There is a... ...big tree", "All is quiet."],
        ),
        (["It ends. Then we", "went home."], ["It ends.", "Then we went home."]),
        (["we went", "- and you?"], ["we went", "and you?"]),
    ],
)
def test_each_sentence_of_a_subtitle_keeps_its_cues_and_lines(cues, sentences):
    text = "".join(
        f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{cue}\n\n" for n, cue in enumerate(cues, 1)
    )
    asked = []
    assert (shouted("a.srt", text, asked=asked), asked) == (text.upper(), sentences)


@pytest.mark.parametrize(
    "cue", [" \n{}\n", "{0}.\n \n{0}\n", "{}\n \nname\n00:03.000 --> 00:04.000\n"]
)
def test_a_line_of_spaces_ends_no_webvtt_cue(cue):
    shape = f"WEBVTT\n\n00:01.000 --> 00:02.000\n{cue}"
    assert shouted("a.vtt", shape.format("bread")) == shape.format("BREAD")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("{0} none|[1,19] some {{ a|b }}|]20,*[ many", [" none", " some {{ a|b }}", " many"]),
        ("no car | one car", ["no car ", " one car"]),
        ("F j, Y", []),
        ("N/A", ["N/A"]),
        ("has 10 m<sup>2</sup> now", ["has 10 \U000f0000 now"]),
    ],
)
def test_what_of_a_message_the_model_is_given(message, expected):
    asked = []
    shouted("a.json", json.dumps([message]), asked=asked)
    assert asked == expected


def test_a_regional_root_becomes_the_target():
    assert shouted("a.yml", "en-US:\n  a: b\n") == "de:\n  a: B\n"
