"""Decides, for each message or whole document, whether its translation is made, replaced or kept.

Only what the record shows as ours and unedited is ever replaced.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, TypeAlias

from dragoman.service.formats.record import Entries, Entry, Record, digest, write_record
from dragoman.service.text.sample import SAMPLE

State: TypeAlias = Literal["new", "changed", "kept", "stale"]
SOURCE_CHANGED = "The source has changed since a person wrote or edited the translation."


class UpdateRules(NamedTuple):
    record: bytes | None = None
    force: bool = False  # Translates all of our own text again.
    exclude: Sequence[str] = ()  # Globs of the keys that are left alone.
    anchors: Sequence[str] = ()  # Those to which other files link.
    review: bool = False  # Our translations are listed, the unchanged ones among the findings.


class Existing(NamedTuple):
    """A translation as it stands."""

    text: str | bytes
    is_approved: bool = False  # Its format's mark for review is gone, which counts as an edit.
    source: str | None = None  # What it translates, in a format that holds both.


class Finding(NamedTuple):
    """For review, or for a check that changes nothing."""

    state: State
    where: str
    source: str
    translation: str
    warnings: list[str]


@dataclass
class Updating:
    """Of one file and target."""

    rules: UpdateRules
    target: str
    record: Record  # As it was.

    counts: Counter[State] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)
    sample: str = ""  # The first of the messages that need no translating.
    _entries: Entries = field(default_factory=dict)  # `new_record` completes them.
    _uses: Counter[str] = field(default_factory=Counter)

    def excludes(self, key: str) -> bool:
        """A glob also covers all that lies under a key which it matches."""
        return any(_glob(pattern).match(key) for pattern in self.rules.exclude)

    def decide(
        self,
        key: str,
        source: str | bytes,
        existing: Existing | None,
        find_mismatch: Callable[[str], str | None] = lambda _: None,
    ) -> str | None:
        """The name under which a new translation is to be recorded; None if the old one stays."""
        name = self._name(key)
        noted = self.record.get(self.target, {}).get(name)
        own = Entry(digest(source), digest(existing.text) if existing else "", is_ours=False)
        if noted is None and existing and existing.source is not None:
            noted = own._replace(source=digest(existing.source))
        is_unedited = noted is not None and noted.translation == own.translation
        reason = None
        state: State
        if existing is None:
            state, entry = "new", own._replace(is_ours=True)
        elif noted and noted.is_ours and is_unedited and not existing.is_approved:
            is_outdated = self.rules.force or noted.source != own.source
            state, entry = "changed" if is_outdated else "kept", own._replace(is_ours=True)
        elif noted and noted.source != own.source and (is_unedited or not noted.is_stale):
            state, entry = "stale", own._replace(source=noted.source, is_stale=True)
            reason = SOURCE_CHANGED
        else:
            reason = find_mismatch(_as_text(existing.text))
            state, entry = "stale" if reason else "kept", own

        self._entries[name] = entry
        self.counts[state] += 1
        if state in ("kept", "stale") and len(self.sample) < SAMPLE:
            self.sample += f"{_as_text(source)[:SAMPLE]}\n"
        if state != "kept" or (entry.is_ours and self.rules.review):
            texts = _as_text(source), _as_text(existing.text if existing else "")
            self.findings.append(Finding(state, key, *texts, [reason] if reason else []))
        return name if state in ("new", "changed") else None

    def leave(self, key: str, copied: str | None) -> None:
        """For an excluded key. A value that is `copied` from the source is noted as ours, from no
        source, so it is translated once the key is no longer excluded.
        """
        name = self._name(key)
        if copied is not None:
            self._entries[name] = Entry("0", digest(copied), is_ours=True)
        elif noted := self.record.get(self.target, {}).get(name):
            self._entries[name] = noted

    def report(self, key: str, reason: str) -> None:
        """Of a translation that stays, and needs a person."""
        if not self.excludes(key):
            self.counts["stale"] += 1
            self.findings.append(Finding("stale", key, "", "", [reason]))

    def report_surplus(self, key: str) -> None:
        """For the first item of a list beyond the source's. A person may have added it."""
        index = bisect_left(self._recorded, key)
        if (name := "".join(self._recorded[index : index + 1])).startswith(key):
            self._entries[name] = self.record[self.target][name]
            self.report(key, "The source's list has become shorter; delete this item.")

    @cached_property
    def _recorded(self) -> list[str]:
        return sorted(self.record.get(self.target, {}))

    def new_record(self, digests: Mapping[str, str]) -> str:
        """`digests` are those of the new translations, by the names that `decide` gave."""
        entries = self._entries | {
            name: self._entries[name]._replace(translation=own) for name, own in digests.items()
        }
        return write_record(self.record | {self.target: entries})

    def _name(self, key: str) -> str:
        """Two places can have one key, as `{"a.b": …}` and `{"a": {"b": …}}` do."""
        self._uses[key] += 1
        name = key if self._uses[key] == 1 else f"{key} #{self._uses[key]}"
        return self._name(name) if name in self._entries else name


@lru_cache(maxsize=256)
def _glob(pattern: str) -> re.Pattern[str]:
    """Only * and ? are special, as a key's brackets are its own."""
    first, *others = (re.escape(part).replace(r"\?", ".") for part in pattern.split("*"))
    # Each middle part is taken at its first place, so many stars cannot make matching slow.
    middle = "".join(f"(?>.*?{part})" for part in others[:-1])
    last = f".*{others[-1]}" if others else ""
    return re.compile(rf"(?s){first}{middle}{last}(?:[.\[]|\Z)")


def _as_text(content: str | bytes) -> str:
    """A whole document is not shown."""
    return content if isinstance(content, str) else ""
