"""Which quotation marks, brackets and tags belong together."""

import pytest

from dragoman.service.text.marks import find_tag_pairs, missing_partner, unpaired_marks
from dragoman.service.text.syntaxes import PROSE
from tests.support.text import faults


@pytest.mark.parametrize(
    ("source", "written", "closed"),
    [
        ('He said, "It is cold."', "Il dit : « Il fait froid.", "Il dit : « Il fait froid. »"),
        ('It is called "Ada".', "Es heißt „Ada.", "Es heißt „Ada“."),
        ('"It is cold."', "Il fait froid. »", "« Il fait froid. »"),
        ("Il: \"Tap 'Go' now.\"", "Il : « Tapez « Go » ici.", "Il : « Tapez « Go » ici. »"),
        ("Il: \"Tap 'Go'.\"", 'Er: "Tippe "Go".', 'Er: "Tippe "Go"."'),
        ('"Go," I say, "now."', "« Va », dis-je, « vite.", "« Va », dis-je, « vite. »"),
        ('"Go," I say, "now."', "« Va, dis-je, vite.", "« Va, dis-je, vite. »"),
        ('The "boss" said: "Go."', "Le chef a dit : « Va.", "Le chef a dit : « Va. »"),
        ('"Go," I say to the "boss."', "« Va, dis-je au chef.", None),
        ('"Go," I say, "now."', "« Va, dis-je, « vite ».", None),
        ('Tap "Go" and then "End".', "Tapez « Go, puis Fin.", None),
        ('Tap "Go" and "End".', "Tapez « Go et « Fin ».", None),
        ('"Yes," he said, "it is."', "„Ja, sagte er, so ist es.", None),
        ('He said, "It is cold."', "„Es ist kalt, sagte er.", None),
        ('It is called "Ada".', "Es wird „Ada genannt.", None),
        ('No name before ".".', 'Kein Name vor "..', None),
        ('"Go," he said.', "« Allez, dit-il.", None),
        ("A file (at most one)", "Eine Datei (höchstens", None),
    ],
)
def test_a_lost_quotation_mark_is_put_back_where_its_place_is_known(source, written, closed):
    assert faults(source, written) == {"mark_left_open"}
    found = missing_partner(source, written)
    assert (found and written[: found[0]] + found[1] + written[found[0] :]) == closed


def test_a_mark_that_the_source_leaves_open_may_stay_so():
    assert not faults('"It is cold.', "« Il fait froid.")
    assert not faults("It is cold,' he said.", 'Es ist kalt", sagte er.')


@pytest.mark.parametrize(
    "text",
    [
        "Call __init__ or a_b_c now.",
        "Is 2 * 3 * 4 or a*b*c so?",
        "See https://a.org/_b_/c now.",
        "Run `a *b* c` or <code>make</code> now.",
        r"""Write "\'" or "\"" here, or \" and \".""",
        "An <b></b> empty one, and <i>an open one.",
        "{n, plural, one {<b>one</b>} other {more}}",
    ],
)
def test_what_only_looks_like_a_pair_is_none(text):
    assert find_tag_pairs(text, PROSE) == []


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
