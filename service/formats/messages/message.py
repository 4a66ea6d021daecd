"""One message of a message file."""

import re
from dataclasses import dataclass
from typing import cast

from dragoman.service.formats.skeleton import Parsing, Skeleton, Slot, Writing
from dragoman.service.formats.tags import render_html
from dragoman.service.text.rendering import Rendering

_ELEMENT = re.compile(r"<([a-zA-Z]\w*)[^<>]*>.*</\1>", re.DOTALL)


@dataclass(kw_only=True)
class MessageWriting(Writing):
    rendering: Rendering


@dataclass(slots=True)
class Message(Slot):
    text: str

    def fill(self, writing: Writing) -> str:
        """Messages often hold a little HTML. Beside ICU choices or line breaks, tags are text."""
        text, rendering = self.text, cast(MessageWriting, writing).rendering
        is_html = _ELEMENT.search(text) and not re.search(
            r"\n|,\s*(plural|select)|&(?!#?\w+;)|<(?![\w/])", text
        )
        return render_html(text, rendering) if is_html else rendering.plain(text)


def parse_message(text: str, where: str, parsing: Parsing) -> Skeleton:
    return [Message(text)]
