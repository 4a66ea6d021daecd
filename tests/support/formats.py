"""Runs a format around a stand-in for the model."""
# ruff: noqa: E501  (Sample documents read best on one line.)

import re

from dragoman.service.formats.documents import Draft, parse_documents, write_document
from dragoman.service.formats.format import File, Source
from dragoman.service.formats.skeleton import Limits
from dragoman.service.formats.table import source_of
from dragoman.service.formats.updating import UpdateRules
from dragoman.service.text.traced import join, trace

# Two messages, under the keys a and b.
SHAPES = {
    "en.json": '{{"a": "{}", "b": "{}"}}',
    "en.yml": 'en:\n  a: "{}"\n  b: "{}"\n',
    "a.arb": '{{"@@locale": "en", "a": "{}", "@a": {{"type": "text"}}, "b": "{}"}}',
    "a.properties": "a = {}\nb = {}\n",
    "a.strings": '"a" = "{}";\n"b" = "{}";\n',
    "a.xml": '<resources><string name="a">{}</string><string name="b">{}</string></resources>',
    "a.xlf": '<xliff version="1.2"><file><body><trans-unit id="a"><source>{}</source></trans-unit>'
    '<trans-unit id="b"><source>{}</source></trans-unit></body></file></xliff>',
    "a.xliff": '<xliff version="2.0"><file id="f"><unit id="a"><segment><source>{}</source></segment>'
    '</unit><unit id="b"><segment><source>{}</source></segment></unit></file></xliff>',
    "a.xcstrings": '{{"strings": {{'
    '"a": {{"localizations": {{"en": {{"stringUnit": {{"value": "{}"}}}}}}}}, '
    '"b": {{"localizations": {{"en": {{"stringUnit": {{"value": "{}"}}}}}}}}}}}}',
}


def parse(source, target="de", language="en"):
    """As a worker does, so the skeleton has been pickled."""
    limits = Limits(max_depth=500, max_passages=20_000, max_tokens=500_000)
    return parse_documents([source], language, target, limits)[0]


def convert(source, model, target="de"):
    """The written document, with the warnings of its parsing too."""
    parsed = parse(source, target)
    translations = [model(passage.text) for passage in parsed.passages]
    written = write_document(Draft(parsed.template, translations, "en", target))
    return written._replace(warnings=parsed.warnings + written.warnings)


def render(kind, text, model):
    return convert(Source(kind, text), model).content.decode()


def shout(text):
    return trace(text).upper()


def title(text):
    return trace(text.title())


def shouted(name, content, existing=None, target="de", asked=None):
    def model(text):
        (asked if asked is not None else []).append(text)
        return shout(text)

    content = content.encode() if isinstance(content, str) else content
    file = File(name, content, existing and existing.encode())
    return convert(source_of(file), model, target).content.decode()


class Locale:
    """A message file's translation and its record, from one run to the next."""

    def __init__(self, name, target="de", text=None):
        self.name, self.target, self.text = name, target, text
        self.record = None

    def update(self, source, model=shout, **rules):
        """Returns the counts that are not zero."""
        existing = None if self.text is None else self.text.encode()
        file = File(self.name, source.encode(), existing, UpdateRules(self.record, **rules))
        parsed = parse(source_of(file), self.target)
        self.passages, self.findings = parsed.passages, parsed.update.findings
        self.examples = parsed.update.examples
        translations = [model(passage.text) for passage in parsed.passages]
        written = write_document(Draft(parsed.template, translations, "en", self.target))
        self.text, self.record = written.content.decode(), written.record.encode()
        return dict(parsed.update.counts)

    def edit(self, old, new):
        assert old in self.text
        self.text = self.text.replace(old, new)


WORDS = {"The": "La", "house": "maison", "I": "Je", "1st": "1er", "3rd": "3.", "2nd": "second"}
ENTRY = "Green, C. (2004). Life in small towns. London: Blue House Press."


def unchanged(kind, text):
    return convert(Source(kind, text if kind == "xml" else text.encode()), trace).content.decode()


def word_by_word(text):
    source = trace(text)
    parts = (source.part(*word.span()) for word in re.finditer(r"(?s)\w+|.", text))
    return join(part.gives(WORDS.get(part.text, part.text)) for part in parts)
