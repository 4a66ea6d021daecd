"""gettext catalogues: what they gain, and what of a person's they keep."""

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.errors import TranslationError
from tests.support.formats import shouted, unchanged
from tests.support.messages import CATALOGUE

TEMPLATE = """\
#: new.c:1
#, c-format
msgid "same"
msgstr ""

msgid "now plural"
msgid_plural "plurals"
msgstr[0] ""

msgid "now single"
msgstr ""

msgid "back"
msgstr ""

msgid "new"
msgstr ""
"""
EXISTING = """\
# The team
msgid ""
msgstr "Language: de\\nX-Team: ours\\n"

# Checked
#. A note
#: old.c:1
#, max-length:9
msgid "same"
msgstr ""
"gleich"

msgid "now plural"
msgstr "eins"

msgid "now single"
msgid_plural "many"
msgstr[0] "einer"
msgstr[1] "viele"

msgid "gone"
msgstr "weg"

#~ msgid "back"
#~ msgstr "zurück"

# The end
"""


messages = st.lists(st.sampled_from(["Baba", " ", '"', "\\", "\n", "%d", "<b>é</b>"]), min_size=1)


@pytest.mark.parametrize(
    ("target", "forms"),
    [("de", ["A FILE", "FILES"]), ("zh", ["FILES"]), ("ro", ["A FILE", "FILES", "FILES"])],
)
def test_gettext(target, forms):
    opened, files, closed = polib.pofile(shouted("app.po", CATALOGUE, target=target))
    assert (opened.msgstr, opened.msgctxt, opened.comment) == ("OPEN", "menu", "A button")
    assert (set(opened.flags), opened.occurrences) == (
        {"fuzzy", "python-format"},
        [("app.py", "3")],
    )
    assert list(files.msgstr_plural.values()) == forms
    assert (closed.msgstr, closed.fuzzy) == ("Schließen", False)


def test_gettext_access_keys_stay_out_of_the_model_s_way():
    asked, messages = [], ["&Open", "Save _as...", "E&xit", "Q&A", "my_name"]
    text = "\n".join(f'msgid "{message}"\nmsgstr ""\n' for message in messages)
    entries = polib.pofile(shouted("app.po", text, asked=asked))
    assert asked == ["Open", "Save as...", "Exit", "Q&A", "my_name"]
    assert [entry.msgstr for entry in entries][:3] == ["&OPEN", "S_AVE AS...", "E&XIT"]


def test_gettext_keeps_what_the_output_already_has():
    existing = 'msgid ""\nmsgstr "Language: de\\n"\n\n# Checked\nmsgctxt "menu"\nmsgid "open"\nmsgstr "Auf"\n'
    entries = {
        entry.msgid: entry for entry in polib.pofile(shouted("app.pot", CATALOGUE, existing))
    }
    assert (entries["open"].msgstr, entries["open"].tcomment, entries["open"].fuzzy) == (
        "Auf",
        "Checked",
        False,
    )
    assert entries["a file"].msgstr_plural[1] == "FILES"


def test_gettext_keeps_every_form_comment_and_flag():
    result = shouted("a.pot", TEMPLATE, EXISTING)
    catalogue = polib.pofile(result)
    assert {
        entry.msgid: (entry.msgstr or [*entry.msgstr_plural.values()], entry.flags, entry.obsolete)
        for entry in catalogue
    } == {
        "same": ("gleich", ["max-length:9", "c-format"], False),
        "now plural": (["eins", "PLURALS"], ["fuzzy"], False),
        "now single": (["einer", "viele"], [], False),
        "gone": ("weg", [], True),
        "back": ("zurück", [], False),
        "new": ("NEW", ["fuzzy"], False),
    }
    assert (catalogue[0].occurrences, catalogue.metadata["X-Team"]) == ([("new.c", "1")], "ours")
    assert all(line in result for line in ("# The team", "# Checked", "#. A note", "# The end"))
    assert shouted("a.pot", TEMPLATE, result) == result


def test_a_catalogue_of_another_language_is_not_relabelled():
    with pytest.raises(TranslationError, match="is in de"):
        shouted("a.pot", TEMPLATE, EXISTING, target="fr")


@given(st.lists(messages.map("".join), unique=True, max_size=4), st.sampled_from([30, 78]))
def test_gettext_comes_back_as_it_was(ids, width):
    catalogue = polib.POFile(wrapwidth=width)
    catalogue.metadata = {
        "Language": "de",
        "Content-Type": "text/plain; charset=UTF-8",
        "Plural-Forms": "nplurals=2; plural=(n != 1);",
    }
    catalogue += [polib.POEntry(msgid=text, comment="A note", msgstr="") for text in ids]
    # An empty entry is filled in, which is the documented change.
    filled = polib.pofile(unchanged(".po", str(catalogue)))
    assert [(entry.msgid, entry.msgstr, entry.comment) for entry in filled] == [
        (text, text, "A note") for text in ids
    ]
    for entry in catalogue:
        entry.msgstr = "Mine"
    assert unchanged(".po", str(catalogue)) == str(catalogue)
