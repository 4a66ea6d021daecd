"""gettext catalogues. New translations are marked fuzzy; a person's are left alone.

Entries keep their lines as written. The libraries write a catalogue anew, which wraps, reorders and
drops what people wrote.
"""

import re
from dataclasses import dataclass, field
from functools import partial
from gettext import c2py

import polib
from babel import localedata
from babel.messages.plurals import get_plural

from dragoman.service.errors import TranslationError
from dragoman.service.formats.charsets import GETTEXT_DECLARATION, declared_in
from dragoman.service.formats.messages.message import (
    LONGEST_PLACE,
    Message,
    Plural,
    check_language,
    parse_java_message,
    parse_message,
    update_message,
)
from dragoman.service.formats.skeleton import (
    Parsing,
    RequiredSource,
    Rewritten,
    Skeleton,
    Slot,
    Writing,
)
from dragoman.service.formats.updating import Existing
from dragoman.service.languages.tags import code_of, is_one_language, language_of
from dragoman.service.text.placeholders import counted_by
from dragoman.service.text.plurals import Form, forms_by

_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"')
_LINE = re.compile(
    rf"(msgctxt|msgid_plural|msgid|msgstr(?:\[\d{{1,2}}\])?)?\s*+((?:{_STRING.pattern}\s*+)++)"
)
_OBSOLETE = re.compile(r"\s*#~(?!\|) ?")
# The keywords that may come before each; None is the entry's start.
_PREDECESSORS = {
    "msgctxt": (None,),
    "msgid": (None, "msgctxt"),
    "msgid_plural": ("msgid",),
    "msgstr": ("msgid",),
}

_ACCESS_KEY = re.compile(r"(?<!\S)[&_](?=[a-zA-Z]+(?![\w;(]))|(?<=[a-zA-Z])&(?=[a-z]+(?![\w;=]))")
_ESCAPED_BYTE = re.compile(r"\\(?:[23][0-7]{2}|x[89a-fA-F][0-9a-fA-F])")
LONGEST_MENU_ITEM = 60
CREDITS = ("translator-credits", "translator_credits", "Your names", "Your emails")  # GNOME, KDE.
GENERATED_COMMENTS = ("#.", "#:")  # By the tool that made the template, not by a translator.


@dataclass(slots=True)
class GettextEntry:
    comments: list[str] = field(default_factory=list)  # With the empty lines before the entry.
    id_lines: list[str] = field(default_factory=list)  # msgctxt, msgid and msgid_plural.
    translation_lines: list[str] = field(default_factory=list)
    strings: dict[str, list[str]] = field(default_factory=dict)  # By keyword, still escaped.
    is_obsolete: bool = False

    def value(self, keyword: str) -> str:
        return polib.unescape("".join(self.strings.get(keyword, ())))

    @property
    def key(self) -> tuple[str | None, str]:
        return self.value("msgctxt") if "msgctxt" in self.strings else None, self.value("msgid")

    @property
    def is_header(self) -> bool:
        return self.key == (None, "") and not self.is_obsolete

    @property
    def is_plural(self) -> bool:
        return "msgid_plural" in self.strings

    @property
    def is_translated(self) -> bool:
        return any(any(own) for name, own in self.strings.items() if name.startswith("msgstr"))

    @property
    def flags(self) -> list[str]:
        lines = (line.strip()[2:] for line in self.comments if line.strip().startswith("#,"))
        return [flag.strip() for line in lines for flag in line.split(",") if flag.strip()]

    def set_flags(self, flags: list[str]) -> None:
        if set(flags) == set(self.flags):
            return
        others = [line for line in self.comments if not line.strip().startswith("#,")]
        place = next((i for i, line in enumerate(others) if line.startswith("#|")), len(others))
        own = [f"#, {', '.join(dict.fromkeys(flags))}\n"] if flags else []
        self.comments = [*others[:place], *own, *others[place:]]

    def set_obsolete(self, is_obsolete: bool) -> None:
        if is_obsolete == self.is_obsolete:
            return
        self.is_obsolete = is_obsolete
        for lines in (self.id_lines, self.translation_lines):
            for index, line in enumerate(lines):
                if line.strip():
                    lines[index] = f"#~ {line}" if is_obsolete else _OBSOLETE.sub("", line, 1)
        old, new = ("#|", "#~|") if is_obsolete else ("#~|", "#|")
        self.comments = [new + c[len(old) :] if c.startswith(old) else c for c in self.comments]


def read_entries(text: str, name: str) -> tuple[list[GettextEntry], str]:
    """Returns the entries, and the comments and empty lines after the last."""
    entries: list[GettextEntry] = []
    entry, keyword = GettextEntry(), None
    skipped: list[str] = []  # Comments and empty lines whose entry is not yet known.
    number = 0
    for number, line in enumerate(re.findall(r".*\n|.+", text), 1):
        mark = _OBSOLETE.match(line)
        content = line[mark.end() if mark else 0 :].strip()
        found = _LINE.fullmatch(content)
        if not found and (mark or not content or content.startswith("#")):
            skipped.append(line)
            continue
        is_complete = bool(entry.translation_lines)
        if found and found[1] in ("msgctxt", "msgid") and (is_complete or not entries):
            entry, keyword = GettextEntry(skipped, is_obsolete=bool(mark)), None
            entries.append(entry)
            skipped = []
        if not found or not _may_follow(found[1], keyword):
            raise _syntax_error(name, number)
        keyword = str(found[1] or keyword)
        entry.strings.setdefault(keyword, []).extend(_STRING.findall(found[2]))
        lines = entry.translation_lines if keyword.startswith("msgstr") else entry.id_lines
        lines += [*skipped, line]
        skipped = []
    if entries and not entry.translation_lines:
        raise _syntax_error(name, number)
    return entries, "".join(skipped)


def write_string(keyword: str, value: str) -> str:
    """Writes a keyword and its value, with one string for each of the value's lines."""
    lines = re.findall(r".*\n|.+", value)
    if len(lines) > 1:
        return f'{keyword} ""\n' + "".join(f'"{polib.escape(line)}"\n' for line in lines)
    return f'{keyword} "{polib.escape(value)}"\n'


def _may_follow(keyword: str | None, previous: str | None) -> bool:
    if keyword is None:  # A string that goes on.
        return previous is not None
    if keyword in _PREDECESSORS:
        return previous in _PREDECESSORS[keyword]
    return previous is not None and previous.startswith(("msgid_plural", "msgstr["))


def _syntax_error(name: str, line: int) -> TranslationError:
    return TranslationError("invalid_request", f"{name} has a gettext syntax error at line {line}.")


@dataclass(slots=True)
class GettextString(Slot):
    keyword: str
    message: Skeleton

    def fill(self, writing: Writing) -> str:
        return write_string(self.keyword, writing.fill(self.message))


def parse_gettext(text: str, parsing: Parsing) -> Skeleton:
    entries, ending = read_entries(text, "The file")
    if language := _other_language(entries, parsing.target):
        # Only the source language's own catalogue can serve as a template.
        refusal = f"The catalogue holds {language} translations; give its template."
        if parsing.source and code_of(parsing.source) != language:
            raise TranslationError("invalid_request", refusal)
        parsing.required_source = RequiredSource(language, refusal)
        for entry in entries:
            if not (entry.is_header or entry.is_obsolete):
                entry.strings = {k: v for k, v in entry.strings.items() if "msgstr" not in k}
    if parsing.existing:
        earlier, ending = read_entries(parsing.existing, "The existing translation")
        check_language(_other_language(earlier, parsing.target), parsing)
        had_template_s_keys = _current_keys(earlier) == _current_keys(entries)
        entries = _merged(earlier, entries)

    parsing.updating.existing_keys = {key for entry in entries for key in _translated_keys(entry)}
    rule = _set_header(entries, parsing.target)
    forms = _forms(rule) if any(entry.is_plural for entry in entries) else []
    skeleton: Skeleton = []
    for entry in entries:
        translation = _translation(entry, forms, parsing)
        skeleton += ["".join(entry.comments + entry.id_lines), *translation]
    if parsing.existing and had_template_s_keys and all(isinstance(p, str) for p in skeleton):
        return [parsing.existing]  # References that have moved are no reason to change it.
    return [*skeleton, ending]


def _key(entry: GettextEntry) -> str:
    context, text = entry.key
    return (text if context is None else f"{context}|{text}")[:LONGEST_PLACE]


def _translated_keys(entry: GettextEntry) -> list[str]:
    """Returns the record's key for each msgstr, also of an obsolete entry."""
    keywords = (keyword for keyword in entry.strings if keyword.startswith("msgstr"))
    return [_key(entry) + keyword.removeprefix("msgstr") for keyword in keywords]


def _current_keys(entries: list[GettextEntry]) -> set[tuple[object, str]]:
    current = (entry for entry in entries if not (entry.is_obsolete or entry.is_header))
    return {(entry.key, entry.value("msgid_plural")) for entry in current}


def _header_fields(entries: list[GettextEntry]) -> dict[str, str]:
    header = next((entry.value("msgstr") for entry in entries if entry.is_header), "")
    parts = (line.partition(":") for line in header.split("\n"))
    return {name.strip(): value.strip() for name, _, value in parts}


def _language(entries: list[GettextEntry]) -> str | None:
    tag = _header_fields(entries).get("Language", "").partition("@")[0]
    return code_of(tag) if is_one_language(tag) else None


def _other_language(entries: list[GettextEntry], target: str) -> str | None:
    """Returns the language of the catalogue's translations, if any and if not the target."""
    language = _language(entries)
    has_translations = any(entry.is_translated and not entry.is_header for entry in entries)
    return language if has_translations and language != code_of(target) else None


def _merged(earlier: list[GettextEntry], template: list[GettextEntry]) -> list[GettextEntry]:
    """Merges them as `msgmerge` does: an entry that the template lacks stays, marked obsolete."""
    unmatched = {entry.key: entry for entry in template if not entry.is_obsolete}
    current = set(unmatched)
    # An obsolete entry is revived only if no other has its key.
    for entry in sorted(earlier, key=lambda entry: entry.is_obsolete):
        model = unmatched.pop(entry.key, None)
        if model and not entry.is_header:
            entry.set_obsolete(False)
            _update(entry, model)
        elif entry.key not in current and not entry.is_header:
            entry.set_obsolete(True)
    if unmatched and earlier and not earlier[-1].translation_lines[-1].endswith("\n"):
        earlier[-1].translation_lines.append("\n")
    for entry in unmatched.values():
        if not entry.is_header and entry.comments[:1] != ["\n"]:
            entry.comments.insert(0, "\n")
    # The header comes first.
    return sorted([*earlier, *unmatched.values()], key=lambda entry: not entry.is_header)


def _update(entry: GettextEntry, model: GettextEntry) -> None:
    """Takes over what the template says of a message."""
    generated = [line for line in model.comments if line.startswith(GENERATED_COMMENTS)]
    if not any(line.startswith("#.") for line in generated):  # Then a person may have written them.
        generated = [*(line for line in entry.comments if line.startswith("#.")), *generated]
    if generated != [line for line in entry.comments if line.startswith(GENERATED_COMMENTS)]:
        own = [line for line in entry.comments if not line.startswith(GENERATED_COMMENTS)]
        place = next((i for i, line in enumerate(own) if line.startswith(("#,", "#|"))), len(own))
        entry.comments = [*own[:place], *generated, *own[place:]]
    own_flags = [flag for flag in entry.flags if not re.fullmatch(r"(?!no-).*-format", flag)]
    taken = (flag for flag in model.flags if flag != "fuzzy" and f"no-{flag}" not in own_flags)
    entry.set_flags([*own_flags, *taken])
    # A message that has lost its plural keeps its forms, of which gettext uses the first.
    if model.is_plural and model.value("msgid_plural") != entry.value("msgid_plural"):
        entry.id_lines = model.id_lines
        entry.strings["msgid_plural"] = model.strings["msgid_plural"]


def _set_header(entries: list[GettextEntry], target: str) -> str:
    """Makes it true of the result, and returns its rule for plurals."""
    if not any(entry.is_header for entry in entries):
        if entries and entries[0].comments[:1] != ["\n"]:
            entries[0].comments.insert(0, "\n")
        entries.insert(0, GettextEntry(id_lines=['msgid ""\n'], strings={"msgid": [""]}))
    fields, changes = _header_fields(entries), {}
    if _language(entries) != code_of(target):
        changes["Language"] = target.replace("-", "_")
    if "charset=utf-8" not in fields.get("Content-Type", "").lower():
        _refuse_escaped_bytes(entries, fields.get("Content-Type", ""))
        changes["Content-Type"] = "text/plain; charset=UTF-8"
    is_template = not any(entry.is_translated and not entry.is_header for entry in entries)
    has_rules = re.search(r"nplurals *= *[1-9]", fields.get("Plural-Forms", ""))
    if not has_rules or (is_template and "Language" in changes):
        language = language_of(target)
        plural = get_plural(language if localedata.exists(language) else "en")
        changes["Plural-Forms"] = plural.plural_forms
    if changes:
        header = next(entry for entry in entries if entry.is_header)
        lines = {
            line.partition(":")[0].strip(): line for line in header.value("msgstr").split("\n")
        }
        lines |= {name: f"{name}: {value}" for name, value in changes.items()}
        text = "".join(f"{line}\n" for line in lines.values() if line)
        header.translation_lines = [write_string("msgstr", text)]
    return (fields | changes)["Plural-Forms"]


def _refuse_escaped_bytes(entries: list[GettextEntry], content_type: str) -> None:
    """Refuses an escape such as \\374: it is a byte, which would mean something else in UTF-8."""
    lines = (line for entry in entries for line in entry.translation_lines)
    is_declared = declared_in(f"Content-Type:{content_type}".encode(), GETTEXT_DECLARATION)
    if is_declared and any(_ESCAPED_BYTE.search(line.replace("\\\\", "")) for line in lines):
        message = "The catalogue has escaped bytes of a code page; run msgconv --to-code=UTF-8."
        raise TranslationError("invalid_request", message)


def _forms(rule: str) -> list[Form | None]:
    """Returns the forms of the catalogue's own rule; None for one that no usual number has."""
    count = int(re.findall(r"nplurals *= *([1-9])", rule)[0])
    expression = re.search(r"\bplural *=([^;]*)", rule)
    try:
        forms = forms_by(c2py(expression[1].strip() if expression else "n != 1"))
    except (ValueError, ArithmeticError, SyntaxError):
        message = "The header's Plural-Forms has no valid expression; mend or delete that line."
        raise TranslationError("invalid_request", message) from None
    return [forms.get(index) for index in range(count)]


def _translation(entry: GettextEntry, forms: list[Form | None], parsing: Parsing) -> Skeleton:
    """Returns the entry's msgstr lines, and marks it fuzzy if any of them is new."""
    if entry.is_header or entry.is_obsolete:
        return list(entry.translation_lines)
    key = _key(entry)
    # Only a translator has credits to give.
    is_credit = entry.value("msgid") in CREDITS and not entry.is_plural
    if is_credit or parsing.updating.excludes(key):
        for message in _messages(entry, key, forms).values():
            parsing.updating.leave(message.key, copied=None)
        if entry.is_translated:
            return list(entry.translation_lines)
        return [write_string(keyword, "") for keyword in _messages(entry, key, forms)]

    has_become_plural = entry.is_plural and "msgstr" in entry.strings
    if has_become_plural:
        entry.strings["msgstr[0]"] = entry.strings.pop("msgstr")
    elif not entry.is_plural and entry.is_translated and "msgstr" not in entry.strings:
        return list(entry.translation_lines)  # Its forms are from when it had a plural.
    parse = partial(_parse, is_java="java-format" in entry.flags)
    new: dict[str, Slot] = {}
    is_fuzzy = "fuzzy" in entry.flags  # As ours are, and those that msgmerge takes from others.
    for keyword, message in _messages(entry, key, forms).items():
        own = entry.value(keyword)
        existing = Existing(own, is_approved=not is_fuzzy, may_be_guess=is_fuzzy) if own else None
        if translation := update_message(message, existing, parsing, parse):
            new[keyword] = GettextString(keyword, translation)
    if not (new or has_become_plural):
        return list(entry.translation_lines)
    entry.set_flags(["fuzzy", *entry.flags])
    kept = {
        keyword: f"{keyword} " + "".join(f'"{line}"\n' for line in lines)
        for keyword, lines in entry.strings.items()
        if keyword.startswith("msgstr") and any(lines)
    }
    if kept.keys() <= new.keys():  # Nothing translates the previous msgid any more.
        entry.comments = [line for line in entry.comments if not line.startswith("#|")]
    comments = [line for line in entry.translation_lines if line.lstrip().startswith("#")]
    lines: dict[str, str | Slot] = {**kept, **new}
    return [*comments, *(lines[keyword] for keyword in sorted(lines))]


def _messages(entry: GettextEntry, key: str, forms: list[Form | None]) -> dict[str, Message]:
    """Returns the entry's messages, by the keywords of their translations."""
    singular, plural = entry.value("msgid"), entry.value("msgid_plural")
    context = entry.value("msgctxt")
    if not entry.is_plural:
        return {"msgstr": Message(key, singular, context=context)}
    placeholder, messages = counted_by(plural), {}
    for index, form in enumerate(forms):
        is_singular = form is not None and form.example(placeholder is not None) == 1
        messages[f"msgstr[{index}]"] = Message(
            f"{key}[{index}]",
            singular if is_singular else plural,
            Plural(form.counter(placeholder) if form else None, (singular, plural)),
            context,
        )
    return messages


def _parse(text: str, where: str, parsing: Parsing, is_java: bool) -> Skeleton:
    """Parses a message without its access key (&Open, _Open), as no model knows such a word."""
    marks = list(_ACCESS_KEY.finditer(text)) if len(text) < LONGEST_MENU_ITEM else []
    parse = parse_java_message if is_java else parse_message
    if len(marks) != 1:
        return parse(text, where, parsing)
    place = marks[0].start()
    plain = text[:place] + text[place + 1 :]
    write = partial(_with_access_key, text[place], text[place + 1])
    return [Rewritten(text, plain, parse(plain, where, parsing), write)]


def _with_access_key(mark: str, letter: str, text: str) -> str:
    """Puts the mark before the same letter if there is one, or else before the first."""
    places = []
    for word in re.finditer(r"\S+", text):
        if word[0].rstrip(".:…").isalpha():
            places += [i for i in range(*word.span()) if re.match("[a-zA-Z]", text[i])]
    if not places:
        return f"{text}({mark}{letter.upper()})"
    place = next((i for i in places if text[i].lower() == letter.lower()), places[0])
    return text[:place] + mark + text[place:]
