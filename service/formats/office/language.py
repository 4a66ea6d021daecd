"""The target language, in the terms in which documents state one."""

import re
from typing import Literal, NamedTuple, Self, TypeAlias

import langcodes

from dragoman.service.formats.markup.xml_tree import without_tags

RIGHT_TO_LEFT_SCRIPTS = {"Adlm", "Arab", "Hebr", "Nkoo", "Rohg", "Syrc", "Thaa"}
EAST_ASIAN_SCRIPTS = {"Hans", "Hant", "Jpan", "Kore"}
COMPLEX_SCRIPTS = RIGHT_TO_LEFT_SCRIPTS | {
    *("Beng", "Deva", "Gujr", "Guru", "Khmr", "Knda", "Laoo", "Mlym"),
    *("Mymr", "Orya", "Sinh", "Taml", "Telu", "Thai", "Tibt"),
}
# The blocks of those scripts.
_RIGHT_TO_LEFT_WORD = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U0001e900-\U0001e95f]+")

Direction: TypeAlias = Literal["rtl", "ltr"]


class Language(NamedTuple):
    code: str
    script: str | None  # Only if the code and the region do not imply it.
    region: str | None
    # Editors keep a language, a font and a size for each of these kinds of script.
    kind: Literal["western", "asian", "complex"]
    is_right_to_left: bool

    @classmethod
    def of(cls, tag: str) -> Self:
        """Spelling checkers go by language and region, so the likeliest region is filled in."""
        full = langcodes.Language.get(tag).maximize()
        code, script = full.language or tag, full.script
        region = full.territory if (full.territory or "").isalpha() else None
        usual_script = langcodes.Language.make(code, territory=region).maximize().script
        kind: Literal["western", "asian", "complex"] = "western"
        if script in EAST_ASIAN_SCRIPTS:
            kind = "asian"
        elif script in COMPLEX_SCRIPTS:
            kind = "complex"
        own_script = None if script == usual_script else script
        return cls(code, own_script, region, kind, script in RIGHT_TO_LEFT_SCRIPTS)

    @property
    def tag(self) -> str:
        return "-".join(filter(None, (self.code, self.script, self.region)))


def runs_right_to_left(xml: str) -> bool:
    """Whether most of its text does."""
    if not _RIGHT_TO_LEFT_WORD.search(xml):
        return False
    text = without_tags(xml)
    others = _RIGHT_TO_LEFT_WORD.sub("", text)
    return len(text) - len(others) > sum(map(str.isalpha, others))
