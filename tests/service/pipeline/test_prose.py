"""Ordinary prose: quotations across sentences, wrapped lines, and what stands among the words."""

import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.pipeline.attempts import Attempts
from dragoman.service.pipeline.enclosed import translate_enclosed
from dragoman.service.text.marks import find_tag_pairs, unpaired_marks
from dragoman.service.text.patterns import COUNTING, find_patterns
from dragoman.service.text.protection import Kept, restore
from dragoman.service.text.splitting import find_sentences, hide_wraps, unwrap
from dragoman.service.text.syntaxes import PROSE
from dragoman.service.text.traced import trace

WORDS = {"re", "port", "report", "well", "known", "pre", "and", "thousand", "the", "art"}


def translated(sentence, answer, target="de"):
    def translate(_, part):
        yield from ()
        return part.gives(answer(part.text))

    attempts, source = (
        Attempts(SimpleNamespace(source="en", target=target), None, 4, ()),
        trace(sentence),
    )
    calls = translate_enclosed(source, PROSE, attempts, translate) or translate(attempts, source)
    with pytest.raises(StopIteration) as ending:
        next(calls)
    return ending.value.value.text


@pytest.mark.parametrize(
    ("sentence", "answers", "expected"),
    [
        ("(We asked.", {"We asked.": "Wir fragten."}, "(Wir fragten."),
        ('We left".', {"We left": "Wir gingen."}, 'Wir gingen".'),
        ("**Stop.", {"Stop.": "Halt."}, "**Halt."),
        ("「止まれ。", {"止まれ。": "Halt."}, "“Halt."),
        ('He said, "Go.', {'He said, "Go.': "Er sagte: „Geh."}, 'Er sagte: "Geh.'),
        ('He said, "Go.', {'He said, "Go.': 'Er sagte: "Geh".'}, 'Er sagte: "Geh.'),
        ('Go," he said.', {'Go," he said.': "„Geh“, sagte er."}, 'Geh", sagte er.'),
        (
            'He said, "Go.',
            {'He said, "Go.': "Er sagte, geh.", "He said,": "Er sagte,", "Go.": "Geh."},
            'Er sagte, "Geh.',
        ),
    ],
)
def test_one_end_of_a_pair_is_carried_over_whatever_the_model_does(sentence, answers, expected):
    assert translated(sentence, answers.__getitem__) == expected


def test_an_aside_is_translated_by_sentences_and_the_one_around_it_whole():
    asked = []
    text = '"The inn (we asked them twice. Nobody came) is full (incl. VAT).'
    assert translated(text, lambda part: asked.append(part) or part.upper()) == text.upper()
    outer = "The inn (\U000f0000) is full (incl. VAT)."
    assert asked == [outer, "we asked them twice.", "Nobody came"]


def test_french_gets_its_own_marks_at_both_ends():
    answers = {'He said, "Go.': "Il a dit : « Va. »", "Now.": "Vite."}
    results = [translated(one, answers.get, "fr") for one in ('He said, "Go.', 'Now."')]
    assert results == ["Il a dit : « Va.", "Vite. »"]


@given(
    st.lists(st.sampled_from([*"\"'()[]“”«»*_.,", " ", " ", "Ab", "cd", "1", "a b cd. Ef"])).map(
        "".join
    )
)
def test_a_sentence_with_any_marks_keeps_its_words(sentence):
    assert re.findall(r"[^\W_]", translated(sentence, str)) == re.findall(r"[^\W_]", sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "1) Open it :)",
        "The boys' car of the '90s :(",
        'It is 5" long.',
        "Pass *args or _id",
        "(a) b",
    ],
)
def test_apostrophes_inches_smileys_and_items_are_no_marks(sentence):
    assert unpaired_marks(sentence, PROSE) == []


def test_a_quotation_keeps_its_marks_on_a_model_that_loses_all(server):
    text = 'It is full. (We asked. Nobody came.) He said, "It is cold. Go home," and left.'
    [result] = server.translate(text, beam_size=1, max_new_tokens=3)["translations"]
    assert re.fullmatch(r'.+ \(.+\) .+ ".+" .+', result["text"])


def unwrapped(text):
    spans = [span for found in find_sentences(text, "en", "paragraphs") for span in found]
    for start, end in reversed(spans):
        sentence = unwrap(trace(text[start:end]), PROSE, WORDS.__contains__)
        text = f"{text[:start]}<{sentence.text}>{text[end:]}"
    return text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A re-\nport by the govern- \r\n  ment", "<A report by the government>"),
        (
            "A well-\nknown state-of-the-\nart GOV-\nERNMENT",
            "<A well-known state-of-the-art GOVERNMENT>",
        ),
        ("Non-\nEnglish, EU-\nwide, COVID-\n19", "<Non-English, EU-wide, COVID-19>"),
        ("A thous-\nand pre-\nand post-war co\xad\nins", "<A thousand pre- and post-war coins>"),
        ("Yes -\nor no", "<Yes - or no>"),
        (
            "> We should\n> meet.\n> Do re-\n> port.\n\nGood.",
            "> <We should meet.>\n> <Do report.>\n\n<Good.>",
        ),
        (
            ">> One\n> > two\n> three\n>\n> four\nfive",
            ">> <One two>\n> <three>\n>\n> <four>\n<five>",
        ),
        ("> Buy\n> - milk", "> <Buy>\n> <- milk>"),
        ("See {n, plural,\none {a}\nother {b}}", "<See {n, plural,\none {a}\nother {b}}>"),
    ],
)
def test_wrapped_lines_are_joined_within_a_sentence(text, expected):
    assert unwrapped(text) == expected


@given(st.text(" \t\r\n>-a"))
def test_hiding_wraps_moves_no_letter(text):
    assert re.sub("[^a]", " ", "".join(hide_wraps(text))) == re.sub("[^a]", " ", text)


def test_the_model_gets_a_quoted_mail_as_it_would_one_line(server):
    texts = ["> We should\n> meet on Mon\xad\n> day.", "We should meet on Monday."]
    reply = server.translate(texts, split="paragraphs", beam_size=1, max_new_tokens=6)
    quoted, plain = (one["text"] for one in reply["translations"])
    assert quoted == f"> {plain}"


@pytest.mark.parametrize(
    ("placeholder", "counts"),
    [
        *((one, True) for one in ["%(count)s", "%(num_files)s", "%{total}", ":count", "%count%"]),
        *((one, False) for one in ["%(name)s", "%(account)s", "{country}", ":name", "%s"]),
    ],
)
def test_a_placeholder_is_a_number_if_its_name_says_so(placeholder, counts):
    assert bool(COUNTING.fullmatch(placeholder)) == counts


@pytest.mark.parametrize(
    ("span", "answer", "expected"),
    [
        (":first", "Zorbekului", None),
        ("$HOME", "Zorbekului", None),
        ("https://example.org/a", "Zorbeks", None),
        (":first", "lZorbek", None),
        (":first", "Zorbek-ului", ":first-ului"),
        (":first", "Zorbek的", ":first的"),
        ("{first}", "Zorbekului", "{first}ului"),
        ("%s", "Zorbekului", "%sului"),
    ],
)
def test_an_ending_may_not_change_a_placeholder(span, answer, expected):
    kept = [Kept(0, len(span), span, "pattern")]
    result = restore(trace(answer), trace(span), kept, ["Zorbek"])
    assert (result and result.text) == expected


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("Write <a>, then </a>.", 0),
        ("The tags <h1> and </h1> mark a <b>title</b>.", 1),
        ("Use [b] and [/b] for it.", 0),
        ("<b>Note: </b> it is late.", 1),
        ("Click<1> here </1>now.", 1),
        ("<p> It is late. </p>", 1),
    ],
)
def test_tags_that_are_only_mentioned_are_no_pair(text, pairs):
    assert len(find_tag_pairs(text, PROSE)) == pairs


@pytest.mark.parametrize("span", ["\x1b[1;31m", "\x1b[38;5;208m\x1b[4m", "\x1b[K", "\\N", "[b]"])
def test_a_code_that_touches_words_is_found_whole(span):
    text = f"Stop{span}Error"
    assert [text[start:end] for start, end in find_patterns(text)] == [span]
