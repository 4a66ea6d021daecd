"""One message of a message file: its place, its plural forms, and whether it is translated anew."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

from dragoman.service.errors import TranslationError
from dragoman.service.formats.markup.html import parse_html
from dragoman.service.formats.skeleton import (
    Edit,
    Parsing,
    Recorded,
    Rewritten,
    Skeleton,
    Slot,
    Writing,
)
from dragoman.service.formats.updating import Existing
from dragoman.service.languages.tags import code_of, is_one_language
from dragoman.service.text.placeholders import counted_by, placeholders_in, without_one
from dragoman.service.text.plurals import CATEGORIES, Count, forms_of, source_category

LONGEST_PLACE = 200

Parser: TypeAlias = Callable[[str, str, Parsing], Skeleton]  # Of a message's text and place.

_START_TAG = re.compile(r"<([a-zA-Z]\w*+)[^<>]*+>")
_END_TAG = re.compile(r"</(\w++)>")
# A line break, an ICU choice, a sign that HTML would have escaped, or a tag of another language.
_NOT_HTML = re.compile(r"\n|,\s*+(?:plural|select)|&(?!#?\w++;)|<(?![a-zA-Z/])|<\w++=")
# Values that programs read, by their place and by what they say.
_SETTING_PLACE = re.compile(
    r"(?:^|\.)(?:date\.order\[\d+\]|round_mode|translator[-_]credits)$"
    r"|^(?:link\.(?:type|id|slug)|className)$"  # In Docusaurus' _category_.json.
)
SETTING_VALUES = {"true", "false", "null", "ltr", "rtl", "LTR", "RTL"}
# PHP's and Django's patterns, as "F j, Y", have single letters.
_PHP_FIELD = "[aAbdDeEfFgGhHijlmMnNOPsTwWyY]S?"
_PHP_DATE = re.compile(rf"(?=.*[Yyjid])(?:{_PHP_FIELD}[-/.:, ]{{1,2}})++{_PHP_FIELD}")
# Laravel's and vue-i18n's plurals, as "{0} none|[1,*] some".
_BAR = re.compile(r"(?:\A|\|)(?: ?(?:\{\d++\}|[\[\]][-\w*]++, ?[\w*]++[\[\]]))?")
_QUOTED = re.compile(r"('[{}][^']*+')")

# i18next's `file_one` and `place_ordinal_one`, or a bare `one` as Rails has it.
_KEY = re.compile(rf"(?s)(.*_|)({'|'.join(CATEGORIES)})")
ORDINAL = "_ordinal_"
_COUNT = re.compile(r"\{[\s-]*count\b")


def place_of(parent: str, key: str | int) -> str:
    """Returns a nested value's place, as `menu.items[2].label`. A very long one keeps its end."""
    if isinstance(key, int):
        return f"{parent}[{key}]"[-LONGEST_PLACE:]
    return (f"{parent}.{key}" if parent else key)[-LONGEST_PLACE:]


def warn_of_other_shape(parsing: Parsing, where: str) -> None:
    message = "The existing translation has another kind of value here, so nothing was added."
    parsing.warn("existing_kept", message, where)
    parsing.updating.report(where, "Delete it, as the source has another kind of value now.")


def check_language(tag: str | None, parsing: Parsing) -> None:
    """Refuses a file whose translations are, by this tag, in another language than the target."""
    if tag and is_one_language(tag) and code_of(tag) != code_of(parsing.target):
        message = f"The existing translation is in {code_of(tag)}; choose another output."
        raise TranslationError("invalid_request", message)


def state_source(tag: str | None, parsing: Parsing) -> None:
    """Notes the language that the file claims to be in, if the tag names one."""
    if tag and is_one_language(tag):
        parsing.stated_source = code_of(tag)


def whole_characters(value: str) -> str:
    """Joins the surrogate pairs that two escapes make."""
    try:
        return value.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise TranslationError("invalid_request", "A value escapes half a character.") from None


@dataclass(slots=True)
class BeforeBrace(Slot):
    """Curls each apostrophe before a brace, where in ICU's syntax it would start a quotation."""

    message: Skeleton

    def fill(self, writing: Writing) -> str:
        return writing.fill(self.message).replace("'{", "’{")


class Plural(NamedTuple):
    """What a plural form has beyond its own text."""

    counter: Count | None
    texts: tuple[str, ...]  # All of the source's forms.


class Message(NamedTuple):
    key: str
    text: str
    plural: Plural | None = None
    context: str = ""


def update_message(
    message: Message,
    existing: Existing | None,
    parsing: Parsing,
    parse: Parser | None = None,
    find_placeholders: Callable[[str], set[str]] = placeholders_in,
) -> Skeleton | None:
    """Returns its new translation, or None if the existing one stays. One excluded is copied."""
    key, text, plural, context = message
    updating = parsing.updating
    if updating.excludes(key):
        updating.leave(key, copied=None if existing else text)
        return None if existing else [text]
    name = updating.decide(key, text, existing, partial(_mismatch, message, find_placeholders))
    if plural:  # One source has several translations.
        updating.approved.pop(key, None)
    elif context and key in updating.approved:
        updating.approved[key] = updating.approved[key]._replace(context=context)
    if name is None:
        return None
    parsing.counter, parsing.context = plural.counter if plural else None, context
    skeleton = (parse or parse_message)(text, key, parsing)
    parsing.counter, parsing.context = None, ""
    return [Recorded(name, skeleton)]


def new_message(message: Message, parsing: Parsing) -> Skeleton:
    """Returns the translation of a message that has none yet."""
    return update_message(message, None, parsing) or []


def _mismatch(message: Message, find: Callable[[str], set[str]], translation: str) -> str | None:
    own = find(translation)
    sources = [*map(find, message.plural.texts if message.plural else [message.text])]
    allowed, needed = set[str]().union(*sources), sources[0].intersection(*sources)
    if message.plural:  # Any form may show its number, or say it in words.
        counter = message.plural.counter
        allowed.add("{count}")
        needed = without_one(needed, counter.placeholder) if counter else needed
    if unknown := own - allowed:
        return f"The translation has {', '.join(sorted(unknown))}, which the source lacks."
    if missing := needed - own:
        return f"The translation lacks {', '.join(sorted(missing))}."
    return None


def parse_message(text: str, where: str, parsing: Parsing) -> Skeleton:
    """Adds a message's text as passages, unless it is a setting that programs read.

    Messages often hold a little HTML. In any other, the sentence's own rules place its tags.
    """
    if text in SETTING_VALUES or _SETTING_PLACE.search(where) or _PHP_DATE.fullmatch(text):
        return [text]
    if _has_element(text) and not _NOT_HTML.search(text):
        message = parse_html(text, parsing, where)
    else:
        message = [*_forms_between_bars(text, where, parsing)]
    return [BeforeBrace(message)] if "{" in text and "'{" not in text else message


def parse_java_message(text: str, where: str, parsing: Parsing) -> Skeleton:
    """Parses a pattern of MessageFormat, whose apostrophes are doubled."""
    value, quoted = text.replace("''", "'"), set(_QUOTED.findall(text.replace("''", "")))
    return [Rewritten(text, value, parse_message(value, where, parsing), partial(_doubled, quoted))]


def _doubled(quoted: set[str], text: str) -> str:
    """Doubles every apostrophe, but for those of the source's `quoted` braces."""
    parts = _QUOTED.split(text) if quoted else [text]
    return "".join(part if part in quoted else part.replace("'", "''") for part in parts)


def _forms_between_bars(text: str, where: str, parsing: Parsing) -> Iterator[str | Slot]:
    # In addresses, code and wiki links a bar has other meanings.
    has_forms = "|" in text and not any(mark in text for mark in ("://", "`", "[[", "<"))
    bars, position = _BAR.finditer(text) if has_forms else (), 0
    depth = counted = 0  # Of the braces up to there. A bar within them is a filter, or text.
    for bar in bars:
        depth += text.count("{", counted, bar.start()) - text.count("}", counted, bar.start())
        counted = bar.start()
        if depth <= 0:
            yield from (parsing.plain_text(text[position : bar.start()], where), bar[0])
            position = bar.end()
    yield parsing.plain_text(text[position:], where)


def _has_element(text: str) -> bool:
    last_ends = {tag[1]: tag.start() for tag in _END_TAG.finditer(text)}
    return any(tag.end() <= last_ends.get(tag[1], 0) for tag in _START_TAG.finditer(text))


class TargetForm(NamedTuple):
    category: str
    source_category: str  # The form that it translates.
    plural: Plural


def target_forms(
    texts: Mapping[str, str], parsing: Parsing, is_ordinal: bool = False
) -> list[TargetForm]:
    """Returns the target's plural forms. `texts` are the source's by category, with `other`."""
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
    """A member of a JSON object or a YAML mapping."""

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
    """Returns the edits that give a source the target's plural keys, and each key's form."""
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
    """Yields each plural's stem, and its members' indices by category."""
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
