"""JSON and YAML message files. Values are replaced where they stand; all else stays as written."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import yaml

from dragoman.service.errors import TranslationError
from dragoman.service.formats.tags import render_html
from dragoman.service.text.rendering import Rendering

Path: TypeAlias = tuple[str | int, ...]

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"(\s*:)?')
_ELEMENT = re.compile(r"<([a-zA-Z]\w*)[^<>]*>.*</\1>", re.DOTALL)


def translate_message(text: str, rendering: Rendering) -> str:
    """Messages often hold a little HTML. Beside ICU choices or line breaks, tags count as text."""
    is_html = _ELEMENT.search(text) and not re.search(
        r"\n|,\s*(plural|select)|&(?!#?\w+;)|<(?![\w/])", text
    )
    return render_html(text, rendering) if is_html else rendering.plain(text)


class _Pairs(list[tuple[str, Any]]):
    """A JSON object that keeps repeated keys."""


def _json_strings(text: str, what: str) -> Iterator[tuple[Path, str]]:
    """In the order in which they are written."""
    try:
        pending: list[tuple[Path, Any]] = [
            ((), json.loads(text, object_pairs_hook=_Pairs, parse_int=float))
        ]
    except json.JSONDecodeError as error:
        raise TranslationError("invalid_request", f"{what} is not JSON: {error}.") from None
    except RecursionError:
        raise TranslationError("too_large", f"{what} is nested too deep.") from None
    while pending:
        path, value = pending.pop()
        if isinstance(value, str):
            yield path, _whole_characters(value)
        elif isinstance(value, list):
            items = value if isinstance(value, _Pairs) else list(enumerate(value))
            pending += (((*path, key), item) for key, item in reversed(items))


def render_json(text: str, existing: str | None, rendering: Rendering) -> str:
    known = dict(_json_strings(existing, "The existing translation")) if existing else {}
    values = iter(list(_json_strings(text, "The file")))

    def replace(found: re.Match[str]) -> str:
        if found[1]:  # A key.
            return found[0]
        path, value = next(values)
        result = known.get(path) or translate_message(value, rendering)
        return found[0] if result == value else json.dumps(result, ensure_ascii=False)

    return _JSON_STRING.sub(replace, text)


def _yaml_strings(
    text: str, what: str, language: str
) -> Iterator[tuple[Path | None, yaml.ScalarNode]]:
    """Rails keeps all messages under the language's code; that key comes with no path."""
    try:
        roots = [root for root in yaml.compose_all(text, yaml.SafeLoader) if root]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", "a control character")
        cause += f" at line {mark.line + 1}" if mark else ""
        raise TranslationError("invalid_request", f"{what} is not YAML: {cause}.") from None
    except RecursionError:
        raise TranslationError("too_large", f"{what} is nested too deep.") from None
    pending: list[tuple[Path, yaml.Node]] = []
    for index, root in enumerate(roots):
        if isinstance(root, yaml.MappingNode) and [key.value for key, _ in root.value] == [
            language
        ]:
            yield None, root.value[0][0]
            root = root.value[0][1]
        pending.append(((index,), root))
    seen = set()  # An alias is the node that it names.
    while pending:
        path, node = pending.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, yaml.MappingNode):
            pending += (((*path, str(key.value)), item) for key, item in reversed(node.value))
        elif isinstance(node, yaml.SequenceNode):
            pending += (((*path, i), item) for i, item in reversed(list(enumerate(node.value))))
        elif isinstance(node, yaml.ScalarNode) and _is_message(node):
            yield path, node


def _is_message(node: yaml.ScalarNode) -> bool:
    # YAML reads a bare Yes or Off as a boolean, and Ruby a bare :name as a symbol.
    is_word = node.tag.endswith(":bool") and node.value.lower() not in ("true", "false")
    return is_word or (
        node.tag.endswith(":str") and not (node.style is None and node.value.startswith(":"))
    )


def render_yaml(text: str, existing: str | None, rendering: Rendering) -> str:
    earlier = _yaml_strings(existing or "", "The existing translation", rendering.target)
    known = {path: _whole_characters(node.value) for path, node in earlier}
    nodes = sorted(
        _yaml_strings(text, "The file", rendering.source or ""),
        key=lambda item: item[1].start_mark.index,
    )
    parts, position = [], 0
    for path, node in nodes:
        value = _whole_characters(node.value)
        result = (
            rendering.target
            if path is None
            else known.get(path) or translate_message(value, rendering)
        )
        if result != value:
            start, end = node.start_mark.index, node.end_mark.index
            written = text[start:end]
            anchor = re.match(r"(?:[&!]\S*\s+)*", written)
            parts += [
                text[position:start],
                anchor[0] if anchor else "",
                _scalar(result, node.style),
            ]
            position = start + len(written.rstrip())
    return "".join([*parts, text[position:]])


def _scalar(value: str, style: str | None) -> str:
    """On one line, and bare only if the source was and YAML reads it back as the same string."""
    if (
        style is None
        and re.fullmatch(r"[^\W\d][\w .!?'’-]*(?<! )", value)
        and yaml.safe_load(value) == value
    ):
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=2**30).rstrip("\n")


def _whole_characters(value: str) -> str:
    try:
        return value.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise TranslationError("invalid_request", "A value escapes half a character.") from None
