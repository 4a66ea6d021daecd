"""A Markdown file's front matter, in YAML or TOML. All but its words for readers stays."""

import re
import tomllib

import yaml

from dragoman.service.formats.skeleton import Parsing, Rewritten, Skeleton, json_string

_BLOCK = re.compile(r"(?s)(---|\+\+\+)[ \t]*+\r?\n(?!\r?\n)(?:.*?\n)??\1[ \t]*+(?:\r?\n|\Z)")
_KEYS = "title|description|subtitle|summary|linkTitle|sidebar_label"
_QUOTED = r""""(?:[^"\\\n]|\\.)*+"(?!")|'(?:[^'\n]|'')++'"""
# A value on one line, or in YAML one that goes on in indented lines.
_FIELDS = {
    "---": re.compile(
        rf"(?m)^(?:{_KEYS}):[ \t]++({_QUOTED}|[^\s\[{{&*!#](?:(?! #).)*+(?:\n[ \t]++\S.*+)*+)"
    ),
    "+++": re.compile(rf"(?m)^(?:{_KEYS})[ \t]*+=[ \t]*+({_QUOTED})"),
}
LONGEST_VALUE = 4000


def parse_front_matter(text: str, parsing: Parsing) -> tuple[Skeleton, int]:
    """With its length, which is 0 if there is none."""
    if not (block := _BLOCK.match(text)):
        return [], 0
    skeleton: Skeleton = []
    position, line = 0, 1
    # In TOML, keys after the first table belong to that table.
    table = re.search(r"(?m)^\[", block[0]) if block[1] == "+++" else None
    for field in _FIELDS[block[1]].finditer(text, 0, table.start() if table else block.end()):
        written = field[1].rstrip()
        if value := _read(written, block[1]):
            line += text.count("\n", position, field.start(1))
            slot = Rewritten(
                written, value, [parsing.plain_text(value, f"line {line}")], json_string
            )
            skeleton += [text[position : field.start(1)], slot]
            position = field.start(1) + len(written)
            line += written.count("\n")
    return [*skeleton, text[position : block.end()]], block.end()


def _read(written: str, fence: str) -> str:
    """Empty for what is no string."""
    if len(written) > LONGEST_VALUE:
        return ""
    try:
        value = (
            tomllib.loads(f"a = {written}") if fence == "+++" else yaml.safe_load(f"a: {written}")
        )["a"]
        return value.encode().decode().strip() if isinstance(value, str) else ""
    except (yaml.YAMLError, ValueError, OverflowError):
        return ""
