"""What a format is: a function that writes its document, asking for each passage's translation.

It is called first to learn the passages and then with their translations, so it must ask for the
same ones whatever it is answered. In return it needs no model of its own in between.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from dragoman.service.errors import TranslationError
from dragoman.service.schema import Notice
from dragoman.service.text.traced import Traced

# Text, and the places where markup starts or ends in it if origins are wanted.
Translate: TypeAlias = Callable[[str, Sequence[int] | None], Traced]


@dataclass
class Rendering:
    translate: Translate
    source: str | None  # None while it is being detected.
    target: str
    max_depth: int
    notices: list[Notice] = field(default_factory=list)

    def plain(self, text: str) -> str:
        return self.translate(text, None).text if any(map(str.isalpha, text)) else text

    def warn(self, code: str, message: str) -> None:
        self.notices.append(Notice(code=code, message=message))

    def check_depth(self, depth: int) -> None:
        if depth > self.max_depth:
            raise TranslationError("too_large", f"Markup nests at most {self.max_depth} deep.")


Renderer: TypeAlias = Callable[[Rendering], str]
