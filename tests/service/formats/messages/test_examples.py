"""Which of a message file's entries are examples."""

from dragoman.service.formats.messages.examples import as_examples


def test_only_plain_entries_with_one_translation_are_examples():
    good = [("Hello, {first_name}", "Hallo, {first_name}"), ("Save", "Sichern")]
    ambiguous = [("May", "Mai"), ("May", "Darf")]
    others = [("OK", "OK"), ("_Open", "Ö_ffnen"), ("Tool", "L\\'outil"), ("Both", "A &amp; B")]
    assert as_examples([*good, good[1], *ambiguous, *others]) == good
