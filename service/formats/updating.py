"""Decides, for each message or whole document, whether its translation is made, replaced or kept.

Only what the record shows as ours and unedited is ever replaced.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, TypeAlias

from dragoman.service.formats.record import (
    Entries,
    Entry,
    FormatWarning,
    Record,
    digest,
    write_record,
)
from dragoman.service.languages.tags import code_of, is_one_language
from dragoman.service.text.words import SAMPLE

State: TypeAlias = Literal["new", "changed", "kept", "stale"]
WHOLE_FILE = "file"  # The key of a document, which is replaced or kept as a whole.
SOURCE_CHANGED = "The source has changed since a person wrote or edited the translation."
MAY_BE_GUESS = "It is fuzzy and not ours, so it may translate another message, as msgmerge's do."
MAY_HAVE_SHIFTED = "The source's list is longer, so this may translate another of its items."
NOTHING = "0"  # In place of a digest.
UNKNOWN_SOURCE = "00"  # Likewise, for a translation that may be a tool's guess,
UNKNOWN_ITEM = "000"  # and for one that may have moved within its list.
DOUBTS = {UNKNOWN_SOURCE: MAY_BE_GUESS, UNKNOWN_ITEM: MAY_HAVE_SHIFTED}
_INDEX = re.compile(r"\[\d+\]")


class UpdateRules(NamedTuple):
    record: bytes | None = None
    force: bool = False  # Translates all of our own text again.
    exclude: Sequence[str] = ()  # Globs of the keys that are left alone.
    anchors: Sequence[str] = ()  # Those to which other files link.
    review: bool = False  # Our translations are listed, the unchanged ones among the findings.
    own_examples: bool = True  # New translations follow those that people wrote in the file.


class Existing(NamedTuple):
    """A translation as it stands."""

    text: str | bytes
    is_approved: bool = False  # Its format's mark for review is gone, which counts as an edit.
    source: str | None = None  # What it translates, in a format that holds both.
    may_be_guess: bool = False  # A tool may have taken it from another message.
    warnings: tuple[FormatWarning, ...] = ()  # The record's, that no edit has ended.


class OwnEntry(NamedTuple):
    """A translation that a person wrote or approved, and that is up to date."""

    source: str
    target: str
    context: str = ""  # gettext's, which sets apart the senses of one source.


class Finding(NamedTuple):
    """A translation that is listed for review, or by a check that changes nothing."""

    state: State
    where: str
    source: str
    translation: str
    warnings: list[str]


@dataclass
class Updating:
    """Decides on each translation of one file and target, and writes the new record."""

    rules: UpdateRules
    target: str
    record: Record  # As it was.

    counts: Counter[State] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)
    warnings: list[FormatWarning] = field(default_factory=list)  # The record's, that still hold.
    approved: dict[str, OwnEntry] = field(default_factory=dict)  # By their keys.
    sample: str = ""  # The first of the messages that need no translating.
    # What the file files a target under. Targets for which it is the same have one translation.
    filed_under: Callable[[str], str] = code_of
    existing_keys: set[str] | None = None  # All that the translation holds, if the format tells.
    # Those of parsing that concern no new translation, and so come up in every run.
    file_warnings: list[FormatWarning] = field(default_factory=list)
    shorter_lists: set[str] = field(default_factory=set)  # Than the source's, by their keys.
    _entries: Entries = field(default_factory=dict)  # `new_record` completes them.
    _keys: dict[str, str] = field(default_factory=dict)  # Of the entries decided on, by name.
    # What the entries that need a person would be, were they accepted.
    _if_accepted: Entries = field(default_factory=dict)
    _uses: Counter[str] = field(default_factory=Counter)
    # Those that are longer than the source's, and whether the record shows that that has shrunk.
    _longer_lists: dict[str, bool] = field(default_factory=dict)

    @cached_property
    def noted(self) -> Entries:
        """The record's lines for the target, however earlier runs spelled it."""
        tables = [self.record[name] for name in self._spellings]
        return {key: entry for table in tables for key, entry in table.items()}

    @cached_property
    def _spellings(self) -> list[str]:
        """The names of the target's tables, with this run's last."""
        own = self.filed_under(self.target)
        others = (name for name in self.record if name != self.target and is_one_language(name))
        spellings = [name for name in others if self.filed_under(name) == own]
        return [*spellings, self.target] if self.target in self.record else spellings

    def excludes(self, key: str) -> bool:
        return matches_key(key, self.rules.exclude)

    def decide(
        self,
        key: str,
        source: str | bytes,
        existing: Existing | None,
        find_mismatch: Callable[[str], str | None] = lambda _: None,
    ) -> str | None:
        """Returns the name under which to record a new translation; None if the old one stays."""
        name = self._name(key)
        own, noted = Entry(digest(source), "", is_ours=False), None
        if existing:
            own = own._replace(translation=digest(existing.text), warnings=existing.warnings)
            noted = self._origin(name, own, existing)
        is_unedited = noted is not None and noted.translation == own.translation
        reason = None
        state: State
        if existing is None:
            state, entry = "new", own._replace(is_ours=True)
        elif noted and noted.is_ours and is_unedited and not existing.is_approved:
            if self.rules.force or noted.source != own.source:
                state, entry = "changed", own._replace(is_ours=True, warnings=())
            else:
                state, entry = "kept", noted
        elif noted and noted.source != own.source and (is_unedited or not noted.is_stale):
            state, entry = "stale", own._replace(source=noted.source, is_stale=True)
            reason = DOUBTS.get(noted.source, SOURCE_CHANGED)
        elif noted and noted.is_accepted and is_unedited:
            state, entry = "kept", noted
        else:
            reason = find_mismatch(_as_text(existing.text))
            state, entry = "stale" if reason else "kept", own

        self._entries[name], self._keys[name] = entry, key
        self.counts[state] += 1
        if existing and state == "kept" and not entry.is_ours and not existing.may_be_guess:
            self.approved[key] = OwnEntry(_as_text(source), _as_text(existing.text))
        self.warnings += entry.warnings
        if state == "stale":
            self._if_accepted[name] = own._replace(is_accepted=True, warnings=())
        elif entry.warnings:
            self._if_accepted[name] = entry._replace(warnings=())
        if state in ("kept", "stale") and len(self.sample) < SAMPLE:
            self.sample += f"{_as_text(source)[:SAMPLE]}\n"
        if state != "kept" or (self.rules.review and (entry.is_ours or entry.warnings)):
            texts = _as_text(source), _as_text(existing.text if existing else "")
            reasons = [reason] if reason else []
            reasons += (_within(key, one) for one in entry.warnings)
            self.findings.append(Finding(state, key, *texts, reasons))
        return name if state in ("new", "changed") else None

    def doubt_shorter_lists(self) -> None:
        """Makes the unrecorded items of `shorter_lists` stale. Call it after the last `decide`.

        Items are paired by position, and nothing tells where the source has gained its others.
        """
        for name, key in self._keys.items() if self.shorter_lists else ():
            is_unrecorded = key in self.approved and name not in self.noted
            if is_unrecorded and not self.shorter_lists.isdisjoint(map(_list_of, _items_in(key))):
                own, texts = self._entries[name], self.approved.pop(key)
                self._entries[name] = own._replace(source=UNKNOWN_ITEM, is_stale=True)
                self._if_accepted[name] = own._replace(is_accepted=True)
                self.counts -= Counter(["kept"])
                self.counts["stale"] += 1
                self.findings.append(Finding("stale", key, *texts[:2], [MAY_HAVE_SHIFTED]))

    def own_entries(self) -> list[OwnEntry]:
        """Returns the approved translations, but for those in a list that may have shifted.

        Items are paired by their position alone. That holds only if people have translated as many
        as the source has: ours at a list's end show that it was shorter in an earlier run.
        """
        items = {item for key in self._keys.values() for item in _items_in(key)}
        items -= {item for key in self.approved for item in _items_in(key)}
        shifted = {*map(_list_of, items), *self._longer_lists}
        return [
            entry
            for key, entry in self.approved.items()
            if shifted.isdisjoint(map(_list_of, _items_in(key)))
        ]

    def _origin(self, name: str, own: Entry, existing: Existing) -> Entry | None:
        """Returns what is known of where an existing translation came from."""
        if noted := self.noted.get(name):
            return None if noted.source == UNKNOWN_SOURCE and existing.is_approved else noted
        if existing.source is not None:
            return own._replace(source=digest(existing.source))
        if not existing.may_be_guess:
            return None
        lenders = self._by_translation.get(own.translation, {})
        if lenders and all(entry.is_ours for entry in lenders.values()):
            return lenders.get(own.source) or next(iter(lenders.values()))
        return own._replace(source=UNKNOWN_SOURCE)

    @cached_property
    def _by_translation(self) -> dict[str, dict[str, Entry]]:
        """The record's lines by their translation and then their source; a person's prevail."""
        found: dict[str, dict[str, Entry]] = defaultdict(dict)
        for entry in sorted(self.noted.values(), key=lambda entry: not entry.is_ours):
            found[entry.translation][entry.source] = entry
        return found

    def leave(self, key: str, copied: str | None) -> None:
        """Records an excluded key.

        A value that is `copied` from the source is noted as ours, from no source, so it is
        translated once the key is no longer excluded.
        """
        name = self._name(key)
        if copied is not None:
            self._entries[name] = Entry(NOTHING, digest(copied), is_ours=True)
        elif noted := self.noted.get(name):
            self._entries[name] = noted

    def report(self, key: str, reason: str) -> None:
        """Reports a translation that stays, and needs a person."""
        if not self.excludes(key):
            self.counts["stale"] += 1
            self.findings.append(Finding("stale", key, "", "", [reason]))

    def report_surplus(self, key: str) -> None:
        """Reports the first item of a list beyond the source's, unless a person added it."""
        index = bisect_left(self._recorded, key)
        has_shrunk = "".join(self._recorded[index : index + 1]).startswith(key)
        self._longer_lists[_list_of(key)] = has_shrunk
        if has_shrunk:
            self.report(key, "The source's list has become shorter; delete this item.")

    @cached_property
    def _recorded(self) -> list[str]:
        return sorted(self.noted)

    def note_warnings(self, warnings: Sequence[FormatWarning], source: str) -> list[FormatWarning]:
        """Takes the warnings of parsing, and returns those that have not been accepted.

        One that concerns no new translation gets a line of its own. It stays accepted as long as
        `source`, the digest of the whole source, is the same.
        """
        new = {one.where for one in self.findings if one.state in ("new", "changed")}
        by_name, accepted = defaultdict(list), set()
        for warning in dict.fromkeys(warnings):
            if warning.where not in new:
                by_name[f"{warning.where} ({warning.code})"].append(warning)
        if_accepted = Entry(source, NOTHING, is_ours=True, is_accepted=True)
        for label, own in by_name.items():
            name = self._name(label)
            if self.noted.get(name) == if_accepted:
                self._entries[name] = if_accepted
                accepted.update(own)
            else:
                self._entries[name] = Entry(source, NOTHING, is_ours=True, warnings=tuple(own))
                self._keys[name], self._if_accepted[name] = own[0].where, if_accepted
                self.file_warnings += own
        return [warning for warning in warnings if warning not in accepted]

    def new_record(self, digests: Mapping[str, str], warnings: Iterable[FormatWarning] = ()) -> str:
        """Writes the record with the new translations.

        `digests` are theirs, by the names that `decide` gave. Each keeps the `warnings` whose place
        is its key or its list, as an XLIFF unit is of its segments, and those that have no place.
        """
        by_place = defaultdict(list)
        have_own_lines = set(self.file_warnings)
        for warning in (one for one in dict.fromkeys(warnings) if one not in have_own_lines):
            by_place[warning.where].append(warning)
        entries = self._dormant() | self._entries
        for name, translation in digests.items():
            key = self._keys[name]
            places = "", *map(_list_of, _items_in(key)), key
            own = tuple(dict.fromkeys(warning for place in places for warning in by_place[place]))
            entries[name] = entries[name]._replace(translation=translation, warnings=own)
        return self.record_with(entries)

    def _dormant(self) -> Entries:
        """Returns the lines of keys that have left the source but whose translations may stay,
        which count again if those keys return.
        """
        left = {
            name: entry
            for name, entry in self.noted.items()
            if name not in self._entries and entry.translation != NOTHING
        }
        if self.existing_keys is not None:
            return {name: entry for name, entry in left.items() if name in self.existing_keys}
        # A list that has become shorter on both sides has lost its last items for good.
        items = {item for name in self._entries for item in _items_in(name)} if left else set()
        lists = {name for name in map(_list_of, items) if not self._longer_lists.get(name)}
        return {
            name: entry
            for name, entry in left.items()
            if all(i in items or _list_of(i) not in lists for i in _items_in(name))
        }

    def record_with(self, entries: Entries) -> str:
        """Writes the record with these lines for the target."""
        others = {name: own for name, own in self.record.items() if name not in self._spellings}
        return write_record(others | {self.target: entries})

    def document_record(
        self, translation: str, warnings: Iterable[FormatWarning], passages: Entries
    ) -> str:
        """Writes the record of a newly translated document, whose one entry has all warnings.

        `passages` are the lines of those that the warnings concern, by their places.
        """
        entry = self._entries[WHOLE_FILE]._replace(translation=translation, warnings=(*warnings,))
        return self.record_with(passages | {WHOLE_FILE: entry})

    def accepted(self, globs: Sequence[str]) -> Entries:
        """Returns these keys' entries that are stale or have warnings, as once accepted."""
        waiting = self._if_accepted.items()
        return {name: entry for name, entry in waiting if matches_key(self._keys[name], globs)}

    def _name(self, key: str) -> str:
        """Gives a key a name of its own: `{"a.b": …}` and `{"a": {"b": …}}` have one key."""
        self._uses[key] += 1
        name = key if self._uses[key] == 1 else f"{key} #{self._uses[key]}"
        return self._name(name) if name in self._entries else name


def matches_key(key: str, globs: Iterable[str]) -> bool:
    """Tells whether a glob matches the key, or one under which it lies."""
    return any(_glob(pattern).match(key) for pattern in globs)


def _items_in(key: str) -> list[str]:
    """Returns the items that a key lies in: for `a[1].b[2].c`, `a[1]` and `a[1].b[2]`."""
    return [key[: index.end()] for index in _INDEX.finditer(key)]


def _list_of(item: str) -> str:
    return item.rpartition("[")[0]


def _within(key: str, warning: FormatWarning) -> str:
    """Returns a warning's message, after its place if that is more exact than the key."""
    return warning.message if warning.where in (key, "") else f"{warning.where}: {warning.message}"


@lru_cache(maxsize=256)
def _glob(pattern: str) -> re.Pattern[str]:
    """Compiles a glob. Only * and ? are special, as a key's brackets are its own."""
    first, *others = (re.escape(part).replace(r"\?", ".") for part in pattern.split("*"))
    # Each middle part is taken at its first place, so many stars cannot make matching slow.
    middle = "".join(f"(?>.*?{part})" for part in others[:-1])
    last = f".*{others[-1]}" if others else ""
    return re.compile(rf"(?s){first}{middle}{last}(?:[.\[]|\Z)")


def _as_text(content: str | bytes) -> str:
    """Returns a message's text for a finding. A whole document is not shown."""
    return content if isinstance(content, str) else ""
