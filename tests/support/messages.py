"""Message files, and strategies for generating them."""

from hypothesis import strategies as st

CATALOGUE = """\
msgid ""
msgstr ""
"Language: \\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n"

#. A button
#: app.py:3
#, python-format
msgctxt "menu"
msgid "open"
msgstr ""

msgid "a file"
msgid_plural "files"
msgstr[0] ""
msgstr[1] ""

msgid "close"
msgstr "Schließen"
"""

keys = st.sampled_from(["a", "b", "c", "one", "few", "other", "two words"])
scalars = st.sampled_from(["", "file", "a: b", "x\ny\n", "wie?", "long " * 30, None, 2, 3.5, False])
values = st.recursive(
    scalars,
    lambda inner: st.dictionaries(keys, inner, max_size=4) | st.lists(inner, max_size=3),
    max_leaves=12,
)
trees = st.dictionaries(keys, values, min_size=1, max_size=5)
yaml_styles = st.fixed_dictionaries(
    {
        "default_flow_style": st.sampled_from([False, False, None, True]),
        "indent": st.sampled_from([2, 4]),
        "default_style": st.sampled_from([None, None, '"', "|"]),
    }
)


def translated(value):
    if isinstance(value, dict):
        return {key: translated(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [translated(inner) for inner in value]
    return value.upper() if isinstance(value, str) else value


def updated(source, existing):
    if isinstance(source, dict) and isinstance(existing, dict):
        return translated(source) | {
            key: updated(source[key], own) if key in source else own
            for key, own in existing.items()
        }
    if isinstance(source, list) and isinstance(existing, list):
        both = [*map(updated, source, existing)]
        return both + existing[len(both) :] + translated(source[len(both) :])
    is_missing = existing in ("", None) and isinstance(source, str | dict | list) and source
    return translated(source) if is_missing else existing
