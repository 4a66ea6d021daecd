"""Placeholders, paired marks, numbers and settings, in messages and in prose."""

import json
import re

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.formats.format import File
from dragoman.service.formats.table import source_of
from dragoman.service.pipeline.enclosed import put_back, take_out
from dragoman.service.text.glossary import Glossary, TermIndex
from dragoman.service.text.marks import DELIMITED, find_tag_pairs
from dragoman.service.text.patterns import find_patterns
from dragoman.service.text.protection import find_long_numbers, has_numbers
from dragoman.service.text.syntaxes import MESSAGE, PROSE, SYNTAXES
from dragoman.service.text.traced import trace
from tests.support.formats import convert, shouted

SHORT = {"beam_size": 1, "max_new_tokens": 12}


def found_in(text, syntaxes):
    return [text[start:end] for start, end in find_patterns(text, syntaxes)]


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.name)
@pytest.mark.parametrize("sentence", ["Use {} today.", "{}", "Open it ({}), please"])
def test_each_row_finds_its_example_by_itself_and_among_the_others(syntax, sentence):
    text = sentence.replace("{}", syntax.example, 1)
    for syntaxes in (frozenset([syntax.name]), MESSAGE):
        assert found_in(text, syntaxes) == [syntax.example]
    assert (found_in(text, PROSE) == [syntax.example]) == syntax.in_prose


@pytest.mark.parametrize(
    "span",
    [
        *[
            "%zu",
            "%L1",
            "'{name}'",
            "MMM d 'at' h:mm a",
            "%'d",
            "%1$*2$d",
            "%<total>.2f",
            "%y",
            "%-d",
            "%Ey",
            "%:z",
            "%3N",
            "%item_name%",
        ],
        *[
            "dd/MM/yyyy",
            "HH:mm:ss",
            "h:mm a",
            "EEE, d MMM",
            "MMMM Do, YYYY",
            "M/d/yy",
            "$9",
            ":Name",
        ],
        *[
            '$t(girls, {"count": 3})',
            "@.lower:app.name",
            "@:(a.b)",
            ":+1:",
            "&r",
            "§l§6",
            "&#FF00AA",
        ],
    ],
)
def test_a_message_s_pattern_is_found_whole(span):
    assert found_in(f"Now {span}, Done", MESSAGE) == found_in(span, MESSAGE) == [span]


@pytest.mark.parametrize(
    "text",
    [
        "Do it at 10:30:45, as a test.",
        "Note: 5% of R&D do a lot.",
        "It costs $10 or $1.50.",
        "See § 5.",
    ],
)
def test_a_message_s_words_are_left_to_the_model(text):
    assert found_in(text, MESSAGE) == []


def test_a_dollar_and_a_digit_are_money_in_prose_alone(server):
    assert found_in("It costs $5.", PROSE) == []
    upload = {"file": ("en.json", json.dumps({"a": "Baba $1 dibo :days §cbaba."}).encode())}
    result = server.client.post(
        "/v1/translate/file", data={"source": "en", "target": "de"} | SHORT, files=upload
    )
    assert sorted(re.findall(r"\$1|:days|§c", result.json()["a"])) == ["$1", ":days", "§c"]


PAIRS = [
    *(row.example.partition(row.pattern.search(row.example)[1])[::2] for row in DELIMITED),
    *[
        ("<1>", "</1>"),
        ("<b>", "</b>"),
        ("<color=#f00>", "</color>"),
        ("[url=https://a.org]", "[/url]"),
    ],
    *[
        ('[button size="2"]', "[/button]"),
        ("{{< tip >}}", "{{< /tip >}}"),
        ("[", "](https://a.org/b_(c))"),
    ],
]


@pytest.mark.parametrize(("opening", "closing"), PAIRS)
def test_paired_marks_come_back_around_words(server, opening, closing):
    text = f"Baba dibo {opening}gobe lüba{closing} dibo baba."
    assert take_out(text, find_tag_pairs(text, PROSE)).text == "Baba dibo gobe lüba dibo baba."
    result = server.translate(text, **SHORT)["translations"][0]["text"]
    assert re.search(rf"{re.escape(opening)}\S(.*\S)?{re.escape(closing)}", result)
    assert "gobe lüba" not in result


@pytest.mark.parametrize(
    "text",
    [
        "Call __init__ or a_b_c now.",
        "Is 2 * 3 * 4 or a*b*c so?",
        "See https://a.org/_b_/c now.",
        "Run `a *b* c` or <code>make</code> now.",
        "An <b></b> empty one, and <i>an open one.",
        "{n, plural, one {<b>one</b>} other {more}}",
    ],
)
def test_what_only_looks_like_a_pair_is_none(text):
    assert find_tag_pairs(text, PROSE) == []


@given(
    st.lists(
        st.sampled_from(
            ["<b>", "</b>", "[i]", "[/i]", "**", "_", "[", "](u)", "`", " ", "ba", "ba "]
        )
    ).map("".join)
)
def test_marks_go_back_where_they_were_if_nothing_is_translated(text):
    paragraph = take_out(text, find_tag_pairs(text, PROSE))
    result = put_back(paragraph, trace(paragraph.text))
    assert result is None or result.replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize(
    ("source", "result", "holds"),
    [
        ("Pay 12,345.50 now", "12.345,50 zahlen", True),
        ("Pay 12345 now", "12\u202f345", True),
        ("In 2018, 500 came", "2018 500 kamen", True),
        ("In 2018", "في ٢٠١٨", True),
        ("Only 999 here", "tausend", True),
        ("No. 99999999", "Nr. 999999999", False),
        ("From 2018 to 2019", "von 2018 bis 2018", False),
    ],
)
def test_a_long_number_must_keep_its_digits(source, result, holds):
    assert has_numbers(result, [source[a:b] for a, b in find_long_numbers(source)]) == holds


def test_a_number_that_the_model_loses_comes_back_with_a_warning_also_in_a_stream(server):
    *deltas, (_, reply) = server.stream("Baba 20481 dibo 5 m² baba.", **SHORT)
    [translation] = reply["translations"]
    assert "".join(delta["text"] for _, delta in deltas) == translation["text"]
    assert re.search(r"20481.*m²", translation["text"])
    assert "translated_around" in [warning["code"] for warning in translation["warnings"]]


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


def test_a_short_term_in_capitals_matches_only_in_capitals():
    glossary = Glossary(TermIndex({"IT": "EDV", "SERVER": "Server"}))
    assert [term.text for term in glossary.find("Ask IT if it is the server.")] == ["EDV", "Server"]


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
