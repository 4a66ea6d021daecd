"""Reads an import's config: what a state dict cannot tell, and its user must."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from dragoman.model.errors import ModelError

UNANSWERED = "?"
Id = Annotated[int, Field(ge=0)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class SideConfig(Section):
    """The vocabulary, embedding and special ids of the source or of the target."""

    language: str
    embedding: str
    position_table: str | Literal[False] = False
    kind: Literal["words", "characters", "sentencepiece"]
    vocabulary: str
    pattern: str | None = None
    lowercase: bool | None = None
    unknown: Id | Literal[False] | None = None
    start: Id | Literal[False]
    end: Id | Literal[False]
    padding: Id | Literal[False] = False

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        needed = {"words": ["pattern"], "characters": [], "sentencepiece": []}[self.kind]
        needed += [] if self.kind == "sentencepiece" else ["lowercase", "unknown"]
        if missing := [name for name in needed if getattr(self, name) is None]:
            raise ValueError(f"for {self.kind}, also fill in {', '.join(missing)}")
        if self.kind == "sentencepiece" and self.lowercase:
            raise ValueError("lowercase does not apply to SentencePiece")
        try:
            re.compile(self.pattern or "")
        except re.error as error:
            raise ValueError(f"pattern is no regular expression ({error})") from None
        return self


class Config(Section):
    """The whole of an import's config file."""

    heads: int = Field(ge=1)
    norm_first: bool
    activation: Literal["relu", "gelu"]
    layer_norm_eps: float = Field(gt=0)
    embedding_scale: Literal["sqrt"] | float
    positions: Literal["interleaved", "halves", "table"]
    max_length: int = Field(ge=8, le=4096)
    output: str
    ignore: list[str] = []
    source: SideConfig
    target: SideConfig


def parse_config(text: str, path: Path) -> Config:
    """Parses the config's TOML, and names all that is wrong or unanswered in one error."""
    try:
        return Config.model_validate(_answered(tomllib.loads(text)))
    except tomllib.TOMLDecodeError as error:
        raise ModelError(f"{path} is not TOML: {error}.") from None
    except ValidationError as error:
        missing, wrong = [], dict[str, str]()
        for finding in error.errors():
            place = finding["loc"][: 2 if finding["loc"][0] in ("source", "target") else 1]
            if finding["type"] == "missing":
                missing.append(".".join(map(str, place)))
            else:
                wrong.setdefault(
                    ".".join(map(str, place)), finding["msg"].removeprefix("Value error, ")
                )
        faults = [f"{name}: {message}" for name, message in wrong.items()]
        faults += [f"fill in {', '.join(missing)}"] if missing else []
        raise ModelError(f"In {path}, {'; '.join(faults)}.") from None


def _answered(table: dict[str, Any]) -> dict[str, Any]:
    """Drops the keys that still have the template's question mark."""
    return {
        key: _answered(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if value != UNANSWERED
    }
