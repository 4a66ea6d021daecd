"""Xcode's string catalogues. One file holds every language, and gains the target's entries."""

from typing import TypeAlias

from dragoman.service.errors import TranslationError
from dragoman.service.formats.messages.json import JsonFile, JsonValue, read_json
from dragoman.service.formats.messages.message import (
    Message,
    Plural,
    new_message,
    place_of,
    state_source,
    target_forms,
    update_message,
)
from dragoman.service.formats.resources.locations import apple_tag
from dragoman.service.formats.skeleton import (
    Edit,
    Parsing,
    Rewritten,
    Skeleton,
    edited,
    edited_text,
    json_string,
)
from dragoman.service.formats.updating import Existing

# What the target needs: an object, JSON that is copied, or the message of a `stringUnit`.
Tree: TypeAlias = "dict[str, Tree] | str | Message"
FOR_REVIEW = "needs_review"
# A person may vary a message where the source does not, or the reverse. Then theirs stays whole.
SHAPES = {"stringUnit", "variations", "substitutions", "plural", "device"}


def parse_xcstrings(text: str, parsing: Parsing) -> Skeleton:
    parsing.updating.filed_under = apple_tag
    source = _read(text, "The file", parsing)
    catalogue = source
    if parsing.existing.strip() and parsing.existing != text:
        catalogue = _with_keys_of(source, parsing)
    language = source.string(source.root.by_key().get("sourceLanguage")) or "en"
    state_source(language, parsing)
    reader, writer = _CatalogueReader(source, parsing), _CatalogueWriter(catalogue, parsing)
    entries, target = _entries(catalogue), apple_tag(parsing.target_tag)
    for key, entry in _entries(source).items():
        fields, where = entry.by_key(), place_of("", key)
        is_wanted = "shouldTranslate" not in fields or source.kind(fields["shouldTranslate"]) != "f"
        if not is_wanted or parsing.updating.excludes(where) or target == language:
            continue
        own = fields["localizations"].by_key().get(language) if "localizations" in fields else None
        # Without an entry for the source's language, the key is the text.
        tree: Tree = reader.tree(own, where) if own else {"stringUnit": Message(where, key)}
        if key and tree:
            writer.merge({"localizations": {target: tree}}, entries[key], depth=2)
    return edited(catalogue.text, writer.edits)


def _read(text: str, name: str, parsing: Parsing) -> JsonFile:
    file = read_json(text, name, parsing)
    if (strings := file.root.by_key().get("strings")) is None or file.kind(strings) != "{":
        message = f'{name} is no string catalogue: it has no "strings".'
        raise TranslationError("invalid_request", message)
    return file


def _entries(file: JsonFile) -> dict[str, JsonValue]:
    return {str(key): entry for key, entry in file.root.by_key()["strings"].by_key().items()}


def _with_keys_of(source: JsonFile, parsing: Parsing) -> JsonFile:
    """Returns an existing catalogue that is another file than the source, with its new keys."""
    existing = _read(parsing.existing, "The existing translation", parsing)
    strings, known = existing.root.by_key()["strings"], _entries(existing)
    if not known:
        return source
    missing: list[Skeleton] = [
        [source.text[entry.key_start : entry.end]]
        for key, entry in _entries(source).items()
        if key not in known
    ]
    edits = existing.insert(strings, strings.members[-1], missing) if missing else ()
    return _read(edited_text(existing.text, edits), "The result", parsing)


class _CatalogueReader:
    def __init__(self, source: JsonFile, parsing: Parsing) -> None:
        self._source = source
        self._parsing = parsing

    def tree(self, value: JsonValue, where: str, plural: Plural | None = None) -> dict[str, Tree]:
        """Returns what the target needs for one of the source's values."""
        tree: dict[str, Tree] = {}
        for key, member in value.by_key().items():
            name = str(key)
            if name == "stringUnit":
                tree[name] = Message(where, self._text(value), plural)
            elif name == "stringSet":
                message = "The phrases of an App Shortcut were not translated."
                self._parsing.warn("markup_misplaced", message, where)
            elif name == "plural" and "other" in member.by_key():
                tree[name] = self._plural(member, where)
            elif self._source.kind(member) == "{":
                tree[name] = self.tree(member, where if name in SHAPES else place_of(where, name))
            else:
                tree[name] = self._source.written(member)
        return tree

    def _plural(self, plural: JsonValue, where: str) -> Tree:
        cases = plural.by_key()
        texts = {str(category): self._text(case) for category, case in cases.items()}
        return {
            category: self.tree(cases[source], place_of(where, category), own)
            for category, source, own in target_forms(texts, self._parsing)
        }

    def _text(self, case: JsonValue) -> str:
        unit = case.by_key().get("stringUnit")
        return (self._source.string(unit.by_key().get("value")) if unit else None) or ""


class _CatalogueWriter:
    """Lays out what it adds as Xcode does, with sorted keys."""

    def __init__(self, catalogue: JsonFile, parsing: Parsing) -> None:
        self.edits: list[Edit] = []
        self._file = catalogue
        self._parsing = parsing
        self._indent = catalogue.indent()[:8]

    def merge(self, tree: Tree, value: JsonValue, depth: int) -> None:
        """Adds to a value of the catalogue what it lacks of the tree, and updates the rest."""
        fields = value.by_key()
        if isinstance(tree, str) or self._file.kind(value) != "{":
            return
        if not fields:
            self.edits.append(Edit(value.start, value.end, self._write(tree, depth)))
        elif isinstance(tree, Message):
            self._update(tree, value, depth)
        elif SHAPES.intersection(tree) == SHAPES.intersection(fields):
            missing: dict[JsonValue | None, list[Skeleton]] = {}  # By what they follow.
            for key in sorted(tree):
                if key in fields:
                    self.merge(tree[key], fields[key], depth + 1)
                else:
                    before = (one for one in reversed(value.members) if str(one.key) < key)
                    member = self._member(key, tree[key], depth + 1)
                    missing.setdefault(next(before, None), []).append(member)
            for previous, members in missing.items():
                self.edits += self._file.insert(value, previous, members)

    def _update(self, message: Message, unit: JsonValue, depth: int) -> None:
        fields, file = unit.by_key(), self._file
        text, state = (file.string(fields.get(name)) for name in ("value", "state"))
        if not message.text:
            return
        if not text or (state == "new" and text == message.text):
            self.edits.append(Edit(unit.start, unit.end, self._write(message, depth)))
        elif new := update_message(message, Existing(text, state != FOR_REVIEW), self._parsing):
            value = fields["value"]
            slot = Rewritten(file.written(value), text, new, json_string)
            self.edits.append(Edit(value.start, value.end, [slot]))

    def _write(self, tree: Tree, depth: int) -> Skeleton:
        if isinstance(tree, str):
            return [tree]
        if isinstance(tree, Message):
            value = Rewritten(
                '""', "", new_message(tree, self._parsing) if tree.text else [], json_string
            )
            members: list[Skeleton] = [[f'"state" : "{FOR_REVIEW}"'], ['"value" : ', value]]
        else:
            members = [self._member(key, tree[key], depth + 1) for key in sorted(tree)]
        parts = [part for member in members for part in (",", self._line(depth + 1), *member)]
        return ["{", *parts[1:], self._line(depth), "}"]

    def _member(self, key: str, tree: Tree, depth: int) -> Skeleton:
        return [f"{json_string(key)} : ", *self._write(tree, depth)]

    def _line(self, depth: int) -> str:
        return "\n" + self._indent * depth if self._indent else " "
