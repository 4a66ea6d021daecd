"""Turns the plural forms of a source's message into those that the target needs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dragoman.service.formats.messages.message import Plural
from dragoman.service.formats.skeleton import Edit, Parsing
from dragoman.service.text.placeholders import counted_by
from dragoman.service.text.plurals import CATEGORIES, forms_of, source_category

# i18next's `file_one` and `place_ordinal_one`, or a bare `one` as Rails has it.
_KEY = re.compile(rf"(?s)(.*_|)({'|'.join(CATEGORIES)})")
ORDINAL = "_ordinal_"
_COUNT = re.compile(r"\{[\s-]*count\b")


class TargetForm(NamedTuple):
    category: str
    source_category: str  # The form that it translates.
    plural: Plural


def target_forms(
    texts: Mapping[str, str], parsing: Parsing, is_ordinal: bool = False
) -> list[TargetForm]:
    """`texts` are by category, and have `other`."""
    placeholder, all_texts = counted_by(texts["other"]), tuple(texts.values())
    # Rails, i18next and Apple take `zero` for 0 in any language.
    forms = {"zero": TargetForm("zero", "zero", Plural(None, all_texts))} if "zero" in texts else {}
    for category, form in forms_of(parsing.target, is_ordinal).items():
        example = form.example(shows_number=placeholder is not None)
        source = source_category(example, parsing.source, texts, is_ordinal)
        if category not in forms or example != 0:
            plural = Plural(form.counter(placeholder), all_texts)
            forms[category] = TargetForm(category, source, plural)
    return list(forms.values())


class Member(NamedTuple):
    """Of a JSON object or a YAML mapping."""

    name: str
    text: str | None  # None unless it is a message that can be moved.
    start: int
    end: int
    key: str  # As written, with its colon.
    value: str  # On one line.
    separator: str  # What would stand between it and a new neighbour.


def rewrite_keys(
    members: Sequence[Member], parsing: Parsing
) -> tuple[list[Edit], dict[str, Plural]]:
    """The edits that give a source the target's keys, and what those keys are forms of."""
    edits: list[Edit] = []
    plurals: dict[str, Plural] = {}
    for stem, group in _groups(members, parsing.source):
        given = {category: members[index] for category, index in group.items()}
        texts = {category: member.text or "" for category, member in given.items()}
        forms = target_forms(texts, parsing, is_ordinal=stem.endswith(ORDINAL))
        plurals |= {stem + form.category: form.plural for form in forms}
        if {(form.category, form.source_category) for form in forms} == {(c, c) for c in given}:
            continue
        other = given["other"]
        before, _, after = other.key.rpartition("other")
        written = [f"{before}{f.category}{after}{given[f.source_category].value}" for f in forms]
        # The source's places are filled in turn. The last takes all that are left.
        last = len(group) - 1
        written[last:] = [other.separator.join(written[last:])] if written[last:] else []
        for place, index in enumerate(group.values()):
            member = members[index]
            if place < len(written):
                edits.append(Edit(member.start, member.end, [written[place]]))
            else:
                edits.append(Edit(members[index - 1].end, member.end, []))
    return edits, plurals


def _groups(members: Sequence[Member], source: str | None) -> Iterator[tuple[str, dict[str, int]]]:
    """Each plural's stem, and its members' indices by category."""
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    for index, member in enumerate(members):
        if key := _KEY.fullmatch(member.name):
            groups[key[1]].setdefault(key[2], index)
    if len({member.name for member in members}) < len(members):
        return  # Which of two equal keys is meant is the reader's choice.
    for stem, group in groups.items():
        if "other" not in group or not all(members[index].text for index in group.values()):
            continue
        other = members[group["other"]]
        # "Other" is also a choice in a menu, as in `reason_other`.
        is_counted = _COUNT.search(other.text or "") is not None
        is_alone = bool(stem) or len(group) == len(members)
        categories = forms_of(source or "en", stem.endswith(ORDINAL)).keys() | {"zero"}
        has_source_s_forms = is_alone and "one" in group and group.keys() <= categories
        if "other" in other.key and (is_counted or has_source_s_forms):
            yield stem, group
