"""Requests that once froze a server, exhausted its memory or gave status 500, and their like."""

import json
import random
from collections.abc import Callable
from typing import NamedTuple

from tests.support.office import bare_docx, pack, run, sample_epub, unpack

PAIR = {"source": "en", "target": "de", "beam_size": 1}
CUE = "1\n00:00:01,000 --> 00:00:02,000\n"
LARGEST = 10_400_000  # Characters that still fit a body.


class Case(NamedTuple):
    route: str
    make: Callable[[], dict]  # The keywords of `httpx.post`; large ones are made on demand.
    is_quick: bool  # It ends within a second or so, even with a model that writes nonsense.


def text(make, is_quick=False, route="/v1/translate", **fields):
    def body():
        return {"content": json.dumps(PAIR | {"text": make()} | fields, ensure_ascii=False)}

    return Case(route, body, is_quick)


def html(make, is_quick=False):
    return text(make, is_quick, format="html")


def markdown(make, is_quick=False):
    return text(make, is_quick, format="markdown")


def upload(name, make, is_quick=False):
    def body():
        return {"data": {key: str(PAIR[key]) for key in PAIR}, "files": {"file": (name, make())}}

    return Case("/v1/translate/file", body, is_quick)


def update(name, make, existing):
    def body():
        fields = upload(name, make).make()
        fields["files"]["existing"] = name, existing
        return fields

    return Case("/v1/translate/file", body, is_quick=False)


def raw(route, make, content_type="application/x-www-form-urlencoded"):
    return Case(
        route, lambda: {"content": make(), "headers": {"Content-Type": content_type}}, False
    )


def fill(unit):
    return unit * (LARGEST // len(json.dumps(unit, ensure_ascii=False)[1:-1].encode()))


def with_pictures(archive):
    return pack(unpack(archive) | {"pictures.jpg": random.Random(0).randbytes(49 * 2**20)})


def yaml_aliases(levels, value="[1]"):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, levels + 1)]
    return "\n".join([f"a0: &a0 {value}", *lines, f"? [*a{levels}]", ": Hello"])


def part(name, value):
    return f'--b\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'


def multipart(make):
    def body():
        return part("source", "en") + part("target", "de") + make() + "--b--\r\n"

    return raw("/translate", body, "multipart/form-data; boundary=b")


PRIVATE = range(0xF0000, 0x110000)
NESTED_TERMS = {" ".join("a" * count) + " b": "c" for count in range(1, 100)}
CASES = {
    # Patterns that took quadratic time.
    "markdown, a long word": markdown(lambda: "The key is " + "3f9a" * 5000, True),
    "html, a long attribute": html(lambda: "<p id=x " + "a" * 80_000 + ">Hello</p>", True),
    "html, tags that never end": html(lambda: "Hello " + "<a " * 100_000),
    "srt, spaces": upload("a.srt", lambda: f"{CUE}Hi{' ' * 100_000}you\n", True),
    "srt, digits": upload("a.srt", lambda: f"{CUE}Hi {'1' * 100_000} you\n", True),
    "srt, a long cue": upload("a.srt", lambda: f"{CUE}Hello.\n" + "1 2\n" * 20_000, True),
    "json, line breaks": upload("a.json", lambda: json.dumps(["<br>1" * 8000]), True),
    "markdown, short rows": markdown(
        lambda: ("|a" * 250 + "\n" + "|-" * 250 + "\n" + "1\n" * 260 + "\n") * 2
    ),
    "markdown, brackets": markdown(lambda: ["Hello " + "![" * 2000] * 16),
    "yaml, brackets": upload("a.yaml", lambda: "- " + ("[" * 490 + "]" * 490 + "\n- ") * 4, True),
    # Small files that took unbounded memory.
    "yaml, aliases in a key": upload("a.yaml", lambda: yaml_aliases(12), True),
    "yaml, aliases in an update": update(
        "a.yaml", lambda: yaml_aliases(6, f'"{"1 " * 1000}"'), "{z: 1}"
    ),
    "json, deep and wide": upload("a.json", lambda: "[" * 490 + "0," * 300_000 + "0" + "]" * 490),
    # Status 500.
    "yaml, an escape beyond Unicode": upload("a.yaml", lambda: 'a: "\\UFFFFFFFF"', True),
    "yaml, a long version": upload("a.yaml", lambda: f"%YAML 1.{'1' * 5000}\n---\na: b", True),
    "html, a long number": html(lambda: f"Hello &#{'1' * 5000};", True),
    "html, all private characters": html(lambda: f"<b>a<br>{''.join(map(chr, PRIVATE))}</b>", True),
    "html, many line breaks": html(lambda: "<b>Hello" + "<br>" * 140_000 + "</b>"),
    "html, deep": html(lambda: "<b>" * 200_000, True),
    # Linear, but heavy.
    "html, rules": html(lambda: "<hr>" * 490_000),
    "html, too many rules": html(lambda: fill("<hr>"), True),
    "html, a long paragraph": html(lambda: "<p>" + "The <b>train</b> is late. " * 19_000),
    "html, digits in an element": html(lambda: "<p>Hello. <b>" + "1 " * 490_000 + "</b>"),
    "html, many texts": html(lambda: ["<p>Hello <b>you</b>.</p>"] * 10_000),
    "html, entities": html(lambda: "Hello. " + fill("&#49;")),
    "markdown, a table": markdown(lambda: "a|b\n-|-\n" + "1|2\n" * 80_000),
    "markdown, emphasis": markdown(lambda: "Hello " + "*1* " * 240_000),
    "markdown, punctuation": markdown(lambda: "Hello " + fill("!")),
    "yaml, a list": upload("a.yaml", lambda: "- 1\n" * 160_000),
    "yaml, a long scalar": upload("a.yaml", lambda: "a: " + fill("1 ")),
    "po, comments": upload("a.po", lambda: "# a\n" * 490_000 + 'msgid "a"\nmsgstr ""\n'),
    "txt, another encoding": upload("a.txt", lambda: b"\xe4 1\n" + b"12 " * 3_400_000),
    # Plain text.
    "text, line breaks": text(lambda: fill("1\n") + "Hello.", split="paragraphs"),
    "text, choices": text(lambda: fill("{n,plural,a{1}}")),
    "text, braces": text(lambda: fill("a {")),
    "text, placeholders": text(lambda: fill("a %s ")),
    "text, emoji": text(lambda: fill("a 🎉 ")),
    "text, sentences": text(lambda: ("The train is late and " * 23 + "so am I.\n") * 20_000),
    "text, nested terms": text(lambda: fill("a ")[:9_000_000], glossary=NESTED_TERMS),
    "text, long terms": text(lambda: fill("a ")[:9_000_000], glossary={"a": "🎉" * 200}),
    "text, alternatives": text(lambda: fill("1 ") + "Hello.", True, alternatives=15),
    "text, alignment": text(lambda: fill("The train is late, and "), alignment=True),
    "text, detection": text(lambda: ["{x} 1, " * 140] * 10_000, source="auto"),
    "raw, long texts": text(lambda: ["late " * 200] * 10_000, format="raw"),
    "raw, long outputs": text(lambda: ["a b c " * 80] * 1000, format="raw", beam_size=16),
    "stream, digits": text(
        lambda: "Hello.\n" + "1234567890\n" * 800_000 + "Bye.", route="/v1/translate/stream"
    ),
    # Archives, all but the last of less than a megabyte.
    "docx, elements": upload("a.docx", lambda: bare_docx("<w:a/>" * 1_490_000 + run("Hi."))),
    "docx, spaces": upload("a.docx", lambda: bare_docx(" " * 41_900_000 + run("Hi."))),
    "docx, styles": upload(
        "a.docx", lambda: bare_docx((run("a ") + run("b ", "<w:b/>")) * 110_000)
    ),
    "docx, long text": upload("a.docx", lambda: bare_docx(run("1 " * 4_900_000 + "🎉 Hi."))),
    "epub, tags": upload("a.epub", lambda: sample_epub("<p>Hi<b>1</b></p>" + "<hr/>" * 490_000)),
    "docx, pictures and spaces": upload(
        "a.docx", lambda: with_pictures(bare_docx(" " * 41_900_000 + run("Hi.")))
    ),
    # Bodies.
    "form, escapes": raw("/translate", lambda: "source=en&target=de&q=" + "%31" * 3_400_000),
    "form, percent signs": raw("/translate", lambda: "source=en&target=de&q=" + fill("%")),
    "form, tag names": raw(
        "/v2/translate", lambda: "target_lang=de&text=1&ignore_tags=" + fill("a,")
    ),
    "multipart, fields": multipart(lambda: part("q", "1") * 10_000),
    "multipart, near boundaries": multipart(lambda: part("q", "\r\n--bb" * 1_700_000)),
}
