"""YAML message files. Values are replaced where they stand; all else stays as written.

An existing translation stays as it is, comments too, and gains the source's missing members.
"""

import re
from collections import defaultdict
from functools import partial

from dragoman.service.errors import TranslationError
from dragoman.service.formats.messages.message import (
    place_of,
    update_message,
    warn_of_other_shape,
    whole_characters,
)
from dragoman.service.formats.messages.yaml_source import (
    CHARACTERS_PER_TOKEN,
    LanguageKey,
    YamlCopier,
    YamlSource,
    indented,
    write_scalar,
)
from dragoman.service.formats.messages.yaml_tree import (
    YamlNode,
    column_of,
    only_key,
    read_yaml,
    value_span,
)
from dragoman.service.formats.skeleton import Edit, Parsing, Rewritten, Skeleton, edited
from dragoman.service.formats.updating import Existing
from dragoman.service.languages.tags import is_one_language, language_of

_Member = tuple[YamlNode, YamlNode]  # A key and its value.
_BEFORE_DASH = re.compile(r"(?:[&!]\S*+|#.*+|\s)*+")  # A block sequence's anchor and tag.


def parse_yaml(text: str, parsing: Parsing) -> Skeleton:
    existing = parsing.existing
    source = YamlSource(text, parsing)
    earlier = read_yaml(existing, "The existing translation", parsing)
    if existing and any(root.start < root.end for root in earlier):
        return _YamlUpdater(source, existing, earlier, parsing).update()
    copier = YamlCopier(source, parsing, provide_anchor=lambda _: False)
    skeleton = copier.copy(0, len(source.text), [(root, "") for root in source.roots])
    comments = re.findall(r"#.*", existing)
    return [*(f"{line}\n" for line in comments if line not in text), *skeleton]


class _YamlUpdater:
    def __init__(
        self, source: YamlSource, existing: str, earlier: list[YamlNode], parsing: Parsing
    ) -> None:
        self._messages = source
        self._source, self._roots = source.text, source.roots
        self._existing, self._earlier = existing, earlier
        self._parsing = parsing
        self._anchor_starts = {
            node.anchor: node.start
            for root in earlier
            for node in root.descendants()
            if node.anchor and node.kind != "alias"
        }
        self._copier = YamlCopier(source, parsing, self._provide_anchor)
        # For the source's nodes with anchors: the existing value in the same place, and its key.
        self._counterparts: dict[YamlNode, tuple[YamlNode, YamlNode | None]] = {}
        self._edits: list[Edit] = []
        self._position = 0  # Of the edit that is being made.
        self._ends_in_line_break = existing.endswith("\n")
        self._renamed: dict[YamlNode, str] = {}  # The source's language key, as the target has it.

    def update(self) -> Skeleton:
        source, existing = self._source, self._existing
        for root, earlier in zip(self._roots, self._earlier, strict=False):
            self._match_language_keys(root, earlier)
            self._merge(root, earlier, None, "")
        for root in self._roots[len(self._earlier) :]:
            self._position = len(existing)
            copied = self._copier.copy(root.start, root.end, [(root, "")])
            self._insert_lines(["---\n", " " * column_of(source, root.start), *copied, "\n"])

        skeleton = edited(existing, self._edits)  # At one position, nested members come first.
        if self._edits:
            self._check(skeleton)
        return skeleton

    def _match_language_keys(self, root: YamlNode, earlier: YamlNode) -> None:
        key = only_key(root)
        if key is None or earlier.kind != "mapping" or not is_one_language(key.value):
            return
        names = [own.value for own, _ in earlier.members()]
        target = self._parsing.target
        alike = [n for n in names if is_one_language(n) and language_of(n) == language_of(target)]
        if alike:
            self._renamed[key] = target if target in alike else alike[0]

    def _merge(
        self, node: YamlNode, earlier: YamlNode, earlier_key: YamlNode | None, where: str
    ) -> None:
        """Adds to `earlier` what it lacks of the source's `node`."""
        if node.anchor:
            self._counterparts[node] = earlier, earlier_key
        if earlier.is_empty and earlier.kind in ("scalar", node.kind):
            self._fill_empty(node, earlier, earlier_key, where)
        elif node.kind == earlier.kind == "sequence":
            for index, (item, own) in enumerate(zip(node.children, earlier.children, strict=False)):
                self._merge(item, own, None, place_of(where, index))
            self._append_items(node, earlier, where)
            if len(earlier.children) > len(node.children):
                self._parsing.updating.report_surplus(place_of(where, len(node.children)))
            elif len(earlier.children) < len(node.children):
                self._parsing.updating.shorter_lists.add(where)
        elif node.kind == earlier.kind == "mapping":
            members = {self._name(self._source, key): (key, value) for key, value in node.members()}
            missing = self._missing_members(members, earlier)
            self._add_first(missing.pop(None, []), earlier, where)
            for key, value in earlier.members():
                name = self._name(self._existing, key)
                if name in members:
                    source_key, source_value = members[name]
                    self._merge(
                        source_value, value, key, self._messages.place_of(where, source_key)
                    )
                self._add_after(missing.pop(name, []), key, value, where)
        elif node.children and earlier.kind != "alias":
            warn_of_other_shape(self._parsing, where)
        elif (source := node.aliased or node).is_message and source.value:
            self._update_message(source, earlier, where)

    def _update_message(self, node: YamlNode, earlier: YamlNode, where: str) -> None:
        if earlier.kind != "scalar":
            return
        start, end = value_span(self._existing, earlier)
        written, text = self._existing[start:end], whole_characters(earlier.value)
        has_comment = written.startswith(("|", ">")) and "#" in written.partition("\n")[0]
        existing = Existing(text, is_approved=has_comment)
        if new := update_message(self._messages.message(node, where), existing, self._parsing):
            write = partial(write_scalar, earlier.is_plain, earlier.in_flow)
            self._edits.append(Edit(start, end, [Rewritten(written, text, new, write)]))

    def _name(self, text: str, key: YamlNode) -> str:
        if key in self._renamed:
            return self._renamed[key]
        return key.value if key.kind == "scalar" else text[key.start : key.end]

    def _missing_members(
        self, members: dict[str, _Member], earlier: YamlNode
    ) -> dict[str | None, list[_Member]]:
        """Groups the missing members by the existing key that they follow; None if first."""
        own = {self._name(self._existing, key) for key, _ in earlier.members()}
        inherited = _inherited_keys(earlier)
        missing: dict[str | None, list[_Member]] = defaultdict(list)
        previous = None
        for name, member in members.items():
            if name in own:
                previous = name
            elif name not in inherited:
                missing[previous].append(member)
        return missing

    def _add_first(self, members: list[_Member], mapping: YamlNode, where: str) -> None:
        if not members:
            return
        key, value = next(mapping.members())
        if mapping.is_flow or not _starts_line(self._existing, key.start):
            self._add_after(members, key, value, where)
        else:
            self._position = _comments_start(self._existing, key)
            self._add_block(members, column_of(self._existing, key.start), where)

    def _add_after(
        self, members: list[_Member], key: YamlNode, value: YamlNode, where: str
    ) -> None:
        if not key.in_flow:
            self._position = _next_line(self._existing, value.end)
            self._add_block(members, column_of(self._existing, key.start), where)
            return
        self._position = value.end
        for member in members:
            self._insert([", ", *self._flow_member(member, where)])

    def _add_block(self, members: list[_Member], column: int, where: str) -> None:
        source = self._source
        for key, value in members:
            if key.in_flow or key.kind != "scalar":
                self._insert_lines([" " * column, *self._flow_member((key, value), where), "\n"])
                continue
            shift = column - column_of(source, key.start)
            comments = source[_comments_start(source, key) : key.start].rpartition("\n")[0]
            end = _next_line(source, value.end)
            member = YamlNode("mapping", key.start, end, None, False, children=[key, value])
            self._insert_lines(
                [
                    indented(f"\n{comments}\n", shift)[1:] if comments else "",
                    " " * column,
                    *self._copier.copy(key.start, end, [(member, where)], shift),
                    "" if source[end - 1] == "\n" else "\n",
                ]
            )

    def _flow_member(self, member: _Member, where: str) -> Skeleton:
        key, value = member
        as_flow = self._copier.as_flow
        return [*as_flow(key, None), ": ", *as_flow(value, self._messages.place_of(where, key))]

    def _append_items(self, node: YamlNode, earlier: YamlNode, where: str) -> None:
        existing, last = self._existing, earlier.children[-1]
        self._position = last.end if earlier.is_flow else _next_line(existing, last.end)
        for index in range(len(earlier.children), len(node.children)):
            item = self._copier.as_flow(node.children[index], place_of(where, index))
            if earlier.is_flow:
                self._insert([", ", *item])
            else:
                column = column_of(
                    existing, next(_BEFORE_DASH.finditer(existing, earlier.start)).end()
                )
                self._insert_lines([" " * column, "- ", *item, "\n"])

    def _fill_empty(
        self, node: YamlNode, empty: YamlNode, key: YamlNode | None, where: str
    ) -> None:
        source = node.aliased or node
        if source.is_empty or not (source.children or source.is_message):
            return
        existing = self._existing
        end = empty.start + len(existing[empty.start : empty.end].rstrip())
        self._position = empty.start
        if "#" in existing[empty.start : end]:
            message = "The existing translation has only a comment here, so nothing was added."
            self._parsing.warn("existing_kept", message, where)
        elif key and not key.in_flow and node.kind == "mapping" and not empty.anchor:
            start = key.end + len(existing[key.end : empty.start].rstrip(" "))
            self._edits.append(Edit(start, end, []))
            self._position = _next_line(existing, empty.end)
            self._add_block([*node.members()], column_of(existing, key.start) + 2, where)
        else:
            space = " " if empty.start == end else ""
            anchor = f"&{empty.anchor} " if empty.anchor else ""
            value = self._copier.as_flow(source if anchor else node, where)
            self._edits.append(Edit(empty.start, end, [space, anchor, *value]))

    def _insert(self, skeleton: Skeleton) -> None:
        self._edits.append(Edit(self._position, self._position, skeleton))

    def _insert_lines(self, skeleton: Skeleton) -> None:
        if self._position == len(self._existing) and not self._ends_in_line_break:
            self._insert(["\n"])
            self._ends_in_line_break = True
        self._insert(skeleton)

    def _provide_anchor(self, node: YamlNode) -> bool:
        """Tells whether an alias written here can name the anchor of the source's `node`.

        Where it can, it gives the anchor to a person's translation, so aliases lead to their words.
        """
        name = node.anchor or ""
        if name not in self._anchor_starts and node in self._counterparts:
            own, key = self._counterparts[node]
            if own.anchor or own.is_empty or own.kind != node.kind:
                return False
            if own.kind == "scalar" or own.is_flow:
                self._edits.append(Edit(own.start, own.start, [f"&{name} "]))
            elif key and self._existing.startswith(":", key.end):
                self._edits.append(Edit(key.end + 1, key.end + 1, [f" &{name}"]))
            else:
                return False
            self._anchor_starts[name] = own.start
        return self._anchor_starts.get(name, self._position) < self._position

    def _check(self, skeleton: Skeleton) -> None:
        """Reads the result again, as YAML has too many forms for edits to be trusted unread."""
        parts = (p.written if isinstance(p, Rewritten | LanguageKey) else p for p in skeleton)
        text = "".join(map(str, parts))
        growth = len(text) - len(self._source) - len(self._existing)  # As by deep indentation.
        self._parsing.count_tokens(max(0, growth) // CHARACTERS_PER_TOKEN)
        try:
            updated = read_yaml(text, "", self._parsing)
        except TranslationError:
            updated = []
        is_whole = len(updated) >= len(self._earlier) and all(map(_keeps, updated, self._earlier))
        if not is_whole or not self._copier.anchors.isdisjoint(self._anchor_starts):
            raise TranslationError(
                "invalid_request",
                "The missing keys cannot be added to the existing translation without changing "
                "it; add them to it with empty values.",
            )


def _keeps(updated: YamlNode, earlier: YamlNode) -> bool:
    """Tells whether all that `earlier` says is in `updated`."""
    pending = [(updated, earlier)]
    while pending:
        new, old = pending.pop()
        if old.is_empty:
            continue
        # A block scalar at the end of a file gains the line break that it lacked.
        values = new.value.removesuffix("\n"), old.value.removesuffix("\n")
        if new.kind != old.kind or old.anchor not in (None, new.anchor) or values[0] != values[1]:
            return False
        if old.kind == "mapping":
            # The old members are among the new ones in their order.
            remaining = new.members()
            for key, value in old.members():
                found = next((own for name, own in remaining if name.value == key.value), None)
                if found is None:
                    return False
                pending.append((found, value))
        elif len(new.children) < len(old.children):
            return False
        else:
            pending += zip(new.children, old.children, strict=False)
    return True


def _inherited_keys(mapping: YamlNode) -> set[str]:
    """Returns the keys that `<<` merges into the mapping."""
    keys: set[str] = set()
    seen: set[YamlNode] = set()
    pending = [value for key, value in mapping.members() if key.type == "merge"]
    while pending:
        node = pending.pop()
        node = node.aliased or node
        if node in seen:
            continue
        seen.add(node)
        if node.kind == "mapping":
            keys.update(key.value for key, _ in node.members())
            pending += [value for key, value in node.members() if key.type == "merge"]
        else:
            pending += node.children
    return keys


def _starts_line(text: str, position: int) -> bool:
    return not text[position - column_of(text, position) : position].strip()


def _next_line(text: str, position: int) -> int:
    """Returns where the next line starts, unless one starts at `position`."""
    return text.find("\n", position - 1) + 1 or len(text)


def _comments_start(text: str, key: YamlNode) -> int:
    """Returns where the key's line starts, or the comments that stand above it in its column."""
    if not _starts_line(text, key.start):
        return key.start
    column = column_of(text, key.start)
    start = key.start - column
    while start > 0:
        above = start - 1 - column_of(text, start - 1)
        # Those at the top of the file are about all of it.
        if not text.startswith(" " * column + "#", above) or above == 0:
            break
        start = above
    return start
