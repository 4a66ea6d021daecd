"""The entries of a gettext catalogue, each with its lines as they were written.

The libraries write a catalogue anew, which wraps, reorders and drops what people wrote.
"""

import re
from dataclasses import dataclass, field

import polib

from dragoman.service.errors import TranslationError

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


@dataclass(slots=True)
class Entry:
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


def read_entries(text: str, name: str) -> tuple[list[Entry], str]:
    """The entries, and the comments and empty lines after the last."""
    entries: list[Entry] = []
    entry, keyword = Entry(), None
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
            entry, keyword = Entry(skipped, is_obsolete=bool(mark)), None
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
